"""`Dataset.map` and `Dataset.filter` for functions that hold a model."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any
from uuid import uuid4

from pst_hf import distributed
from pst_hf.data.hub import terms_feature
from pst_hf.progress import progress_bar

if TYPE_CHECKING:
    from datasets import Dataset, Features

Row = dict[str, Any]
BatchFunction = Callable[[Mapping[str, Any]], Mapping[str, Any]]

BATCH_ROWS = 1000


def _features(columns: Sequence[str]) -> "Features":
    """Declare the columns' types, which would be inferred wrongly from a first batch without terms."""
    from datasets import Features, List, Value

    known = {
        "text": Value("string"),
        "ease": Value("float64"),
        "terms": terms_feature("start", "end", "text", "label", "score"),
        "probabilities": List(List(Value("float64"))),
        "acceptance": List(Value("float64")),
    }
    return Features({column: known[column] for column in columns})


def map_rows(function: BatchFunction, rows: Sequence[Row], column: str, description: str) -> list[Row]:
    """Add one column. Each process maps its share, and all get every row back in order."""

    def map_share(share: list[Row]) -> list[Row]:
        with progress_bar(description, len(share), "sentence") as bar, _without_own_bars():

            def map_batch(batch: Mapping[str, Any]) -> Mapping[str, Any]:
                added = function(batch)
                bar.update(len(batch["text"]))
                return added

            mapped = _dataset(share).map(
                map_batch, batched=True, batch_size=BATCH_ROWS, features=_features([*share[0], column]), **_uncached()
            )
        return mapped.to_list()

    return distributed.sharded(map_share, rows)


def passes(keep: Callable[[Mapping[str, Any]], bool], rows: Sequence[Row]) -> list[bool]:
    """Return whether `Dataset.filter` keeps each row."""

    def filter_share(share: list[Row]) -> list[bool]:
        numbered = _dataset(share).add_column("index", range(len(share)))
        with _without_own_bars():
            kept = set(numbered.filter(keep, **_uncached())["index"][:])
        return [index in kept for index in range(len(share))]

    return distributed.sharded(filter_share, rows)


def _dataset(rows: list[Row]) -> "Dataset":
    from datasets import Dataset

    return Dataset.from_list(rows, features=_features(list(rows[0])))


def _uncached() -> dict[str, Any]:
    """Give `datasets` a fingerprint, so that it does not hash the function, weights and all."""
    return {"new_fingerprint": uuid4().hex, "keep_in_memory": True}


@contextmanager
def _without_own_bars() -> Iterator[None]:
    import datasets

    were_on = not datasets.are_progress_bars_disabled()
    if were_on:
        datasets.disable_progress_bars()
    try:
        yield
    finally:
        if were_on:
            datasets.enable_progress_bars()
