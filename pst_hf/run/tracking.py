"""One TensorBoard run for all stages. Left to the `Trainer`, each would be its own, in a folder that is deleted."""

from importlib.util import find_spec
from pathlib import Path
from typing import Any

from transformers import TrainerCallback, TrainerControl, TrainerState

from pst_hf.errors import PSTError
from pst_hf.utils import distributed


class TensorBoardWriter(TrainerCallback):
    """Draws charts, among them each stage's loss. It does nothing until it is opened."""

    _writer: Any = None

    def open(self, folder: Path) -> None:
        if not find_spec("tensorboard"):
            raise PSTError("--report_to tensorboard needs TensorBoard. Install pst-hf with its extra `tensorboard`.")
        if distributed.is_main():
            from torch.utils.tensorboard import SummaryWriter

            self._writer = SummaryWriter(str(folder))

    def add(self, chart: str, value: float, step: int) -> None:
        if self._writer:
            self._writer.add_scalar(chart, value, step)

    def close(self) -> None:
        if self._writer:
            self._writer.close()

    def on_step_end(self, args: Any, state: TrainerState, control: TrainerControl, **_: Any) -> None:
        if state.global_step == state.max_steps:  # or a stage shorter than logging_steps would have no chart
            control.should_log = True

    def on_log(self, args: Any, state: TrainerState, *_: Any, logs: dict[str, float], **__: Any) -> None:
        if "loss" in logs:
            stage = Path(args.output_dir).name.rpartition("-")[0]  # not run_name, which the user may set
            self.add(f"loss/{stage}", logs["loss"], state.global_step)
