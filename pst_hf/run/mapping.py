"""Applying a batched `datasets` map function that holds a model, across processes."""

from collections.abc import Callable, Sequence
from typing import Any

from pst_hf.utils import distributed
from pst_hf.utils.progress import progress_bar

Row = dict[str, Any]


def map_rows(function: Callable[..., Any], rows: Sequence[Row], description: str) -> list[Row]:
    """Return the rows with the columns that `function` adds. Each process maps its share, and all get every row."""
    from datasets import Dataset

    def map_share(share: list[Row]) -> list[Row]:
        # Unlike a `Dataset`, an iterable one neither hashes the function, weights and all, nor guesses column types.
        mapped = Dataset.from_list(share).to_iterable_dataset().map(function, batched=True)
        return list(progress_bar(description, len(share), "sentence", iterable=mapped))

    return distributed.sharded(map_share, rows)
