"""Read data that a Python caller holds in memory: a pandas or polars DataFrame, a `datasets.Dataset`, or records."""

import json
import math
import os
import sys
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING, Any, TypeAlias, TypeGuard

from pst_hf.data.files.columns import listed
from pst_hf.data.files.formats.arrow import read_arrow, read_dataset
from pst_hf.data.files.table import Entry, Table
from pst_hf.errors import DataError
from pst_hf.text.spans import without_surrogates

if TYPE_CHECKING:
    import pyarrow as pa
    from datasets import Dataset
    from pandas import DataFrame, Series

Data: TypeAlias = "DataFrame | Dataset | str | os.PathLike[str]"


def is_path(data: Any) -> TypeGuard["str | os.PathLike[str]"]:
    return isinstance(data, str | os.PathLike)


def is_frame(data: Any, library: str = "pandas") -> TypeGuard["DataFrame"]:
    """Tell whether this is a DataFrame, without the time that importing its library takes."""
    return library in sys.modules and isinstance(data, sys.modules[library].DataFrame)


def is_missing(value: Any) -> bool:
    """Tell whether a value is None, NaN, or one of pandas' own marks for a missing value."""
    if "pandas" in sys.modules:
        return sys.modules["pandas"].isna(value) is True
    return value is None or (isinstance(value, float) and math.isnan(value))


def read_in_memory(data: Any, name: str) -> Table:
    if isinstance(data, list | tuple):
        return Table("records", _records(data, name))
    if is_frame(data):
        # A named index is a column that was moved there, such as the reviews' ids or dates.
        levels = [level for level in data.index.names if level is not None and level not in data.columns]
        table = read_arrow(_as_arrow(data.reset_index(levels) if levels else data, name))
        return replace(table, text_column=str(data.attrs.get("text_column", "")))
    return read_arrow(data.to_arrow()) if is_frame(data, "polars") else read_dataset(as_dataset(data, name))


def _records(records: Sequence[Any], name: str) -> Iterator[Entry]:
    for number, record in enumerate(records, 1):
        if not isinstance(record, Mapping):
            raise DataError(name, f"expected a dictionary of columns, not {type(record).__name__}", f"row {number}")
        yield Entry(f"row {number}", dict(record))


def as_dataset(data: "DataFrame | Dataset", name: str) -> "Dataset":
    """Turn a DataFrame's columns into a data set, and pass a data set through. The index is left out."""
    from datasets import Dataset

    if isinstance(data, Dataset):
        return data
    if is_frame(data, "polars"):
        return Dataset(data.to_arrow())
    if not is_frame(data):
        raise TypeError(f"{name} must be a pandas DataFrame, a datasets.Dataset or a path, not {type(data).__name__}")
    return Dataset(_as_arrow(data, name))


def _as_arrow(frame: "DataFrame", name: str) -> "pa.Table":
    import pyarrow as pa

    return pa.table(dict(zip(column_labels(frame, name), (_array(v) for _, v in frame.items()), strict=True)))


def column_labels(frame: "DataFrame", name: str) -> list[str]:
    """List a DataFrame's column names as text, and refuse a name that stands for two columns."""
    labels = [str(column) for column in frame.columns]
    if repeated := [label for label, count in Counter(labels).items() if count > 1]:
        raise DataError(name, f"several columns are named {listed(repeated)}. Rename or drop them")
    return labels


def cells(column: "Series") -> list[Any]:
    """List a column's values, with None for each of pandas' ways to say that one is missing."""
    return [None if missing else value for value, missing in zip(column.tolist(), column.isna(), strict=True)]


def _array(column: "Series") -> "pa.Array":
    """Convert a column. One that has no single Arrow type becomes text, as it would in a CSV file."""
    import pyarrow as pa

    values = cells(column)
    with suppress(pa.ArrowException, OverflowError, TypeError, ValueError):
        return pa.array(values, from_pandas=True)
    return pa.array([None if value is None else _as_cell_text(value) for value in values], pa.string())


def _as_cell_text(value: Any) -> str:
    if isinstance(value, list | tuple | dict):
        return json.dumps(value, default=lambda inner: inner.tolist() if hasattr(inner, "tolist") else str(inner))
    return without_surrogates(str(value))
