"""Running a trainer as a stage: one progress bar, and checkpoints that can be trusted."""

import json
import logging
import shutil
from pathlib import Path
from typing import Any

from tqdm.auto import tqdm
from transformers import PrinterCallback, ProgressCallback, Trainer, TrainerCallback, TrainerControl, TrainerState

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
    trainer.add_callback(_MarkWholeCheckpoints())
    with (
        progress_bar(description, trainer.args.max_steps, "step", done=_step(checkpoint)) as bar,
        quiet_transformers(),
    ):
        trainer.add_callback(_Advance(bar))
        trainer.train(resume_from_checkpoint=checkpoint and str(checkpoint))
    trainer.accelerator.unwrap_model(trainer.model_wrapped, keep_fp32_wrapper=False)


def remove_checkpoints(folder: Path) -> None:
    for checkpoint in folder.glob("checkpoint-*"):
        _remove(checkpoint)


def _last_whole_checkpoint(folder: Path) -> Path | None:
    whole = [mark.parent for mark in folder.glob(f"checkpoint-*/{COMPLETE_MARK}") if _is_intact(mark)]
    last = max(whole, key=_step, default=None)
    for checkpoint in folder.glob("checkpoint-*"):
        if checkpoint != last:
            _remove(checkpoint)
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


def _remove(checkpoint: Path) -> None:
    (checkpoint / COMPLETE_MARK).unlink(missing_ok=True)
    shutil.rmtree(checkpoint)


def _step(checkpoint: Path | None) -> int:
    return int(checkpoint.name.rpartition("-")[2]) if checkpoint else 0


class _MarkWholeCheckpoints(TrainerCallback):
    """Marks a checkpoint once it is whole. `Trainer` writes one file by file, and would resume from half of it."""

    def on_step_end(self, args: Any, state: TrainerState, control: TrainerControl, **_: Any) -> None:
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


class _Advance(TrainerCallback):
    def __init__(self, bar: tqdm) -> None:
        self.bar = bar

    def on_step_end(self, *args: Any, **_: Any) -> None:
        self.bar.update()

    def on_log(self, *args: Any, logs: dict[str, float], **_: Any) -> None:
        if "loss" in logs:
            self.bar.set_postfix(loss=f"{logs['loss']:.3f}", refresh=False)
