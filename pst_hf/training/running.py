"""Running a trainer as a stage: its progress bar, its charts, and checkpoints that can be trusted."""

import json
import logging
import shutil
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tqdm.auto import tqdm
from transformers import PrinterCallback, ProgressCallback, Trainer, TrainerCallback, TrainerControl, TrainerState

from pst_hf.errors import require_extra
from pst_hf.models.loading import quiet_transformers
from pst_hf.utils import distributed
from pst_hf.utils.files import sync_tree
from pst_hf.utils.progress import progress_bar

logger = logging.getLogger(__name__)

# It holds the size of each of the checkpoint's files.
COMPLETE_MARK = "complete"


def train_or_resume(trainer: Trainer, description: str) -> None:
    """Train from the last whole checkpoint in the trainer's folder."""
    folder = Path(trainer.args.output_dir)
    checkpoint = distributed.on_main(lambda: _last_whole_checkpoint(folder))
    trainer.remove_callback(PrinterCallback)
    trainer.remove_callback(ProgressCallback)
    bar = progress_bar(description, trainer.args.max_steps, "step", done=_step(checkpoint))
    trainer.add_callback(_StageCallback(bar))
    with bar, quiet_transformers():
        trainer.train(resume_from_checkpoint=checkpoint and str(checkpoint))
    trainer.accelerator.unwrap_model(trainer.model_wrapped, keep_fp32_wrapper=False)


def remove_checkpoints(folder: Path, keep: Path | None = None) -> None:
    for checkpoint in [each for each in folder.glob("checkpoint-*") if each != keep]:
        (checkpoint / COMPLETE_MARK).unlink(missing_ok=True)
        shutil.rmtree(checkpoint)


def _last_whole_checkpoint(folder: Path) -> Path | None:
    whole = [mark.parent for mark in folder.glob(f"checkpoint-*/{COMPLETE_MARK}") if _is_intact(mark)]
    remove_checkpoints(folder, last := max(whole, key=_step, default=None))
    return last


def _is_intact(mark: Path) -> bool:
    """Tell whether a checkpoint's files are as large as when it was marked. A broken copy leaves them short."""
    try:
        is_intact = json.loads(mark.read_bytes() or "{}").items() <= _sizes(mark.parent).items()
    except ValueError:
        is_intact = False
    if not is_intact:
        logger.warning(f"The checkpoint {mark.parent} is damaged, so its steps are trained again.")
    return is_intact


def _sizes(checkpoint: Path) -> dict[str, int]:
    return {file.name: file.stat().st_size for file in checkpoint.iterdir()}


def _step(checkpoint: Path | None) -> int:
    return int(checkpoint.name.rpartition("-")[2]) if checkpoint else 0


@dataclass
class _StageCallback(TrainerCallback):
    """Advances the bar, and marks each checkpoint once it is whole, since `Trainer` would resume from half of one."""

    bar: tqdm

    def on_step_end(self, args: Any, state: TrainerState, control: TrainerControl, **_: Any) -> None:
        self.bar.update()
        if state.global_step >= state.max_steps:  # the stage's model is about to be saved anyway
            control.should_save = False

    def on_save(self, args: Any, state: TrainerState, control: TrainerControl, **_: Any) -> None:
        distributed.barrier()
        if distributed.is_main():
            checkpoint = Path(args.output_dir) / f"checkpoint-{state.global_step}"
            sync_tree(checkpoint)
            (checkpoint / COMPLETE_MARK).write_text(json.dumps(_sizes(checkpoint)))
            _last_whole_checkpoint(checkpoint.parent)
        distributed.barrier()

    def on_log(self, *args: Any, logs: dict[str, float], **_: Any) -> None:
        if "loss" in logs:
            self.bar.set_postfix(loss=f"{logs['loss']:.3f}", refresh=False)


class TensorBoardWriter(TrainerCallback):
    """Draws charts, among them each stage's loss. It does nothing until it is opened."""

    _writer: Any = None

    def open(self, folder: Path) -> None:
        require_extra("tensorboard", "--report_to tensorboard", "tensorboard")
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
