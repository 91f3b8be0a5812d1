"""Read data however a Python caller holds it: as a pandas DataFrame, a `datasets.Dataset` or a path."""

import json
import math
import os
import sys
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from typing import TYPE_CHECKING, Any, TypeAlias, TypeGuard

from pst_hf.data.files.columns import listed
from pst_hf.data.files.options import DEFAULT_OPTIONS, ReadOptions
from pst_hf.data.files.source import source_name
from pst_hf.data.labels.labelled import Labelled, labelled_from_dataset, read_labelled
from pst_hf.data.reviews.raw import Row, read_rows, rows_from_dataset
from pst_hf.errors import DataError
from pst_hf.text.spans import without_surrogates

if TYPE_CHECKING:
    import pyarrow as pa
    from datasets import Dataset
    from pandas import DataFrame, Series

Data: TypeAlias = "DataFrame | Dataset | str | os.PathLike[str]"


def rows_from(data: Data, options: ReadOptions = DEFAULT_OPTIONS, name: str | None = None) -> Iterator[Row]:
    """Stream raw texts with their other fields. Messages call data that is in memory by `name`."""
    if is_path(data):
        return read_rows(os.fspath(data), options)
    name = name or input_name(data)
    return rows_from_dataset(as_dataset(data, name), name, options)


def labelled_from(data: Data, options: ReadOptions = DEFAULT_OPTIONS, name: str | None = None) -> Labelled:
    """Read labelled data in any layout. Messages call data that is in memory by `name`."""
    if is_path(data):
        return read_labelled(os.fspath(data), options)
    name = name or input_name(data)
    return labelled_from_dataset(as_dataset(data, name), name, options)


def input_name(data: Data) -> str:
    """Give the name by which a message refers to the data."""
    if is_path(data):
        return source_name(os.fspath(data))
    return "the DataFrame" if is_frame(data) else "the data"


def is_path(data: Any) -> TypeGuard["str | os.PathLike[str]"]:
    return isinstance(data, str | os.PathLike)


def is_frame(data: Any) -> TypeGuard["DataFrame"]:
    """Tell whether this is a DataFrame, without the time that importing pandas takes."""
    return "pandas" in sys.modules and isinstance(data, sys.modules["pandas"].DataFrame)


def is_missing(value: Any) -> bool:
    """Tell whether a value is None, NaN, or one of pandas' own marks for a missing value."""
    if "pandas" in sys.modules:
        return sys.modules["pandas"].isna(value) is True
    return value is None or (isinstance(value, float) and math.isnan(value))


def as_dataset(data: "DataFrame | Dataset", name: str) -> "Dataset":
    """Turn a DataFrame's columns into a data set, and pass a data set through. The index is left out."""
    import pyarrow as pa
    from datasets import Dataset

    if isinstance(data, Dataset):
        return data
    if not is_frame(data):
        raise not_data(data, name)
    return Dataset(pa.table(dict(zip(column_labels(data, name), (_array(v) for _, v in data.items()), strict=True))))


def not_data(value: Any, name: str) -> TypeError:
    return TypeError(f"{name} must be a pandas DataFrame, a datasets.Dataset or a path, not {type(value).__name__}")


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
