"""Applying the functions of `pst_hf.stages` with `Dataset.map` and `Dataset.filter`."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import datasets
from datasets import Dataset

from pst_hf.utils import distributed
from pst_hf.utils.progress import progress_bar

Row = dict[str, Any]

BATCH_SIZE = 1000
# Without a fingerprint, `datasets` would hash the function with the weights that it holds.
_UNHASHED = {"new_fingerprint": "stage"}


def map_rows(function: Callable[..., Any], rows: Sequence[Mapping[str, Any]], **options: Any) -> list[Row]:
    """Map a batched function over rows. `options` are those of `Dataset.map`."""
    if not rows:
        return []
    # One batch, since Arrow cannot infer the type of `terms` from a first batch that has none.
    with _without_bars():
        mapped = Dataset.from_list(list(rows)).map(function, batched=True, batch_size=None, **_UNHASHED, **options)
    return mapped.to_list()


def map_across_processes(function: Callable[..., Any], rows: Sequence[Row], description: str) -> list[Row]:
    """Map a function that adds columns. Each process maps its share, and all get every row."""

    def map_share(share: list[Row]) -> list[Row]:
        mapped: list[Row] = []
        with progress_bar(description, len(share), "sentence") as bar:
            for start in range(0, len(share), BATCH_SIZE):
                mapped += map_rows(function, share[start : start + BATCH_SIZE])
                bar.update(len(mapped) - start)
        return mapped

    return distributed.sharded(map_share, rows)


def mark_kept(keep: Callable[[Row], Any], rows: list[Row]) -> list[Row]:
    """Add `kept` to rows with distinct texts: whether the filter lets each through."""
    with _without_bars():
        kept = Dataset.from_list(rows).filter(lambda row: bool(keep(row)), **_UNHASHED)
    texts = {row["text"] for row in kept.to_list()}
    return [{**row, "kept": row["text"] in texts} for row in rows]


@contextmanager
def _without_bars() -> Iterator[None]:
    had_bars = datasets.is_progress_bar_enabled()
    if had_bars:
        datasets.disable_progress_bars()
    try:
        yield
    finally:
        if had_bars:
            datasets.enable_progress_bars()
