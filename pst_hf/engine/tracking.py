"""One TensorBoard run for all stages. Left to the `Trainer`, each would be its own, in a folder that is deleted."""

from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any

from transformers import TrainerCallback, TrainerControl, TrainerState

from pst_hf import distributed
from pst_hf.errors import PSTError

if TYPE_CHECKING:
    from pst_hf.config import PSTConfig


class Board:
    """One run with a chart for each stage's loss, and charts by round. Without a writer it records nothing."""

    def __init__(self, writer: Any = None) -> None:
        self._writer = writer

    def add(self, chart: str, value: float, step: int) -> None:
        if self._writer:
            self._writer.add_scalar(chart, value, step)

    def callbacks(self, stage: str) -> list[TrainerCallback]:
        return [_LogLoss(self, stage)]


class _LogLoss(TrainerCallback):
    def __init__(self, board: Board, stage: str) -> None:
        self.board, self.stage = board, stage

    def on_step_end(self, args: Any, state: TrainerState, control: TrainerControl, **_: Any) -> None:
        if state.global_step == state.max_steps:  # or a stage shorter than logging_steps would have no chart
            control.should_log = True

    def on_log(self, args: Any, state: TrainerState, *_: Any, logs: dict[str, float], **__: Any) -> None:
        if "loss" in logs:
            self.board.add(f"loss/{self.stage}", logs["loss"], state.global_step)


def wants_board(config: "PSTConfig") -> bool:
    if "tensorboard" in config.report_to and not find_spec("tensorboard"):
        raise PSTError("--report_to tensorboard needs TensorBoard. Install pst-hf with its extra `tensorboard`.")
    return "tensorboard" in config.report_to


@contextmanager
def open_board(config: "PSTConfig", folder: Path) -> Iterator[Board]:
    if not wants_board(config) or not distributed.is_main():
        yield Board()
        return
    from torch.utils.tensorboard import SummaryWriter

    with SummaryWriter(str(folder)) as writer:
        yield Board(writer)
