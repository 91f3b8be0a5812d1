"""The progress bar of a stage."""

import sys
from collections.abc import Iterable
from typing import Any

from tqdm.auto import tqdm

from pst_hf.utils import distributed


def progress_bar(
    description: str, total: int, unit: str, done: int = 0, iterable: Iterable[Any] | None = None
) -> tqdm:
    """Show a bar in the main process. It is redrawn rarely when it goes to a log file."""
    interval = 0.2 if sys.stderr.isatty() or "ipykernel" in sys.modules else 30
    intervals = {"mininterval": interval, "maxinterval": interval}
    return tqdm(iterable, description, total, initial=done, unit=unit, disable=not distributed.is_main(), **intervals)
