"""The progress bar of a stage."""

import sys

from tqdm.auto import tqdm

from pst_hf import distributed


def progress_bar(description: str, total: int, unit: str, done: int = 0) -> tqdm:
    """Show a bar in the main process. It is redrawn rarely when it goes to a log file."""
    interval = 0.2 if sys.stderr.isatty() or "ipykernel" in sys.modules else 30
    return tqdm(
        desc=description, total=total, initial=done, unit=unit, mininterval=interval, maxinterval=interval,
        disable=not distributed.is_main(),
    )  # fmt: skip
