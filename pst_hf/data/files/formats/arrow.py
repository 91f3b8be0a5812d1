"""Read typed tables through Arrow: Parquet files, Hugging Face data sets, and pandas and polars DataFrames."""

import json
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pyarrow as pa
import pyarrow.parquet as pq

from pst_hf.data.files.source import Source, is_frame
from pst_hf.data.files.table import Entry, Table, listed
from pst_hf.errors import DataError, PSTError
from pst_hf.text.spans import without_surrogates

if TYPE_CHECKING:
    from datasets import Dataset
    from pandas import DataFrame, Series

BATCH_ROWS = 1000
BUFFER_BYTES = 2**20


def read_parquet(source: Source) -> Table:
    @contextmanager
    def opened() -> Iterator[pq.ParquetFile]:
        try:
            with pq.ParquetFile(source.path, buffer_size=BUFFER_BYTES, pre_buffer=False) as file:
                yield file
        except (pa.ArrowException, OSError, ValueError, OverflowError) as error:
            raise source.reading.error(f"not a readable Parquet file: {error}") from error

    def entries() -> Iterator[Entry]:
        with opened() as file:
            yield from _entries(file.iter_batches(BATCH_ROWS))

    with opened() as file:
        groups = map(file.metadata.row_group, range(file.num_row_groups))
        source.check_unpacked_size(sum(max(group.total_byte_size, group.num_rows) for group in groups))
        return Table("Parquet", entries(), arrow_schema=file.schema_arrow)


def read_folder(folder: Path) -> Table:
    # The library would read the text `NA` in a CSV file as missing, and the id `007` as 7.
    if not any(path.suffix in (".arrow", ".parquet") for path in folder.rglob("*")):
        raise PSTError(f"the folder {folder} is neither a saved data set nor one of Parquet files. Name a file in it")
    if len(splits := _load_splits(str(folder), None)) != 1:
        raise PSTError(f"{folder} holds the splits {listed(list(splits))}. Name the folder or file of one")
    return read_in_memory(splits.popitem()[1], str(folder))


def read_in_memory(data: Any, name: str) -> Table:
    """Read a DataFrame, a data set, or a list of dictionaries."""
    if isinstance(data, list | tuple):
        return Table("records", _records(data, name))
    if is_frame(data):
        # A named index is a column that was moved there, such as the reviews' ids or dates.
        levels = [level for level in data.index.names if level is not None and level not in data.columns]
        entries = _entries(_as_arrow(data.reset_index(levels) if levels else data, name).to_batches(BATCH_ROWS))
        return Table("data set", entries, text_column=str(data.attrs.get("text_column", "")))
    if is_frame(data, "polars"):
        return Table("data set", _entries(data.to_arrow().to_batches(BATCH_ROWS)))
    # As Arrow, so that the data set's own format (torch, pandas) and its image decoders stay out of it.
    dataset = as_dataset(data, name).with_format("arrow")
    return Table("data set", _entries(dataset.iter(BATCH_ROWS)), arrow_schema=dataset.features.arrow_schema)


def _entries(batches: Iterable[Any]) -> Iterator[Entry]:
    rows = (row for batch in batches for row in batch.to_pylist())
    return (Entry(f"row {number}", row) for number, row in enumerate(rows, 1))


def _records(records: Sequence[Any], name: str) -> Iterator[Entry]:
    for number, record in enumerate(records, 1):
        if not isinstance(record, Mapping):
            raise DataError(name, f"expected a dictionary of columns, not {type(record).__name__}", f"row {number}")
        yield Entry(f"row {number}", dict(record))


def load_split(name: str, config: str | None, split: str, *, required: bool = True) -> "Dataset | None":
    """Load one split, or None if it is missing and not `required`. A data set without splits counts as `train`."""
    splits = _load_splits(name, config)
    if required and split not in splits:
        raise PSTError(f"the data set {name} has no split {split!r}, only {listed(list(splits))}")
    return splits.get(split)


def _load_splits(name: str, config: str | None) -> "dict[str, Dataset]":
    import datasets

    is_saved = any(Path(name, marker).is_file() for marker in ("dataset_dict.json", "state.json"))
    try:
        loaded = datasets.load_from_disk(name) if is_saved else datasets.load_dataset(name, config)
    except Exception as error:  # The library's errors share no base class, and each one is about the user's data set.
        raise PSTError(f"cannot load the data set {name}: {error.__cause__ or error}") from error
    return {"train": loaded} if isinstance(loaded, datasets.Dataset) else dict(loaded)


def as_dataset(data: "DataFrame | Dataset", name: str) -> "Dataset":
    """Turn a DataFrame's columns into a data set, and pass a data set through. The index is left out."""
    from datasets import Dataset

    if is_frame(data) or is_frame(data, "polars"):
        return Dataset(_as_arrow(data, name) if is_frame(data) else data.to_arrow())
    if not isinstance(data, Dataset):
        raise TypeError(f"{name} must be a pandas DataFrame, a datasets.Dataset or a path, not {type(data).__name__}")
    return data


def column_labels(frame: "DataFrame", name: str) -> list[str]:
    """List a DataFrame's column names as text, and refuse a name that stands for two columns."""
    labels = [str(column) for column in frame.columns]
    if repeated := [label for label, count in Counter(labels).items() if count > 1]:
        raise DataError(name, f"several columns are named {listed(repeated)}. Rename or drop them")
    return labels


def cells(column: "Series") -> list[Any]:
    """List a column's values, with None for each of pandas' ways to say that one is missing."""
    return [None if missing else value for value, missing in zip(column.tolist(), column.isna(), strict=True)]


def _as_arrow(frame: "DataFrame", name: str) -> pa.Table:
    return pa.table([_array(cells(column)) for _, column in frame.items()], column_labels(frame, name))


def _array(values: list[Any]) -> pa.Array:
    """Convert a column. One that has no single Arrow type becomes text, as it would in a CSV file."""
    with suppress(pa.ArrowException, OverflowError, TypeError, ValueError):
        return pa.array(values, from_pandas=True)
    return pa.array([None if value is None else _as_cell_text(value) for value in values], pa.string())


def _as_cell_text(value: Any) -> str:
    if isinstance(value, list | tuple | dict):
        return json.dumps(value, default=lambda inner: inner.tolist() if hasattr(inner, "tolist") else str(inner))
    return without_surrogates(str(value))
