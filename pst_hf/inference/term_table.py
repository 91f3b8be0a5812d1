"""A table of reviews in, and a DataFrame with a row for each of their terms out."""

import logging
from collections.abc import Callable, Hashable, Sequence
from typing import Any

import pandas as pd

from pst_hf.data.files.cells import as_text
from pst_hf.data.files.columns import find_text_column, require_column, warn_of_unread_prose
from pst_hf.data.files.formats.arrow import as_dataset, cells, column_labels, read_in_memory
from pst_hf.data.files.source import Data, input_name, is_frame, is_path
from pst_hf.data.files.table import ROWS_EXAMINED, Reading, ReadOptions, RowError, listed
from pst_hf.data.reviews.raw import read_rows
from pst_hf.text.spans import TERM_TYPES, Term
from pst_hf.utils.progress import progress_bar

logger = logging.getLogger(__name__)

# The result's columns, and the field of a term that each one holds.
TERM_COLUMNS = {"term": "text", "start": "start", "end": "end", "label": "label", "score": "score"}
POLARITY_COLUMNS = {"polarity": "polarity", "polarity_score": "polarity_score"}
CHUNK_ROWS = 500  # A larger table gets a progress bar.

_PANDAS_TYPES = {"int64": "Int64", "float64": "float64", "string": None}
_NO_TERM: Any = {}


def term_table(
    data: Data,
    text_column: str | Sequence[str] | None,
    find_terms: Callable[[list[str]], list[list[Term]]],
    has_polarities: bool,
) -> pd.DataFrame:
    """Repeat each review once for each of its terms, or once if it has none, and add the terms' columns."""
    # Without a header row, pandas numbers the columns.
    options = ReadOptions(text_column=str(text_column) if isinstance(text_column, int) else text_column)
    reading = Reading(input_name(data), options)
    reviews, column = _from_file(data, reading) if is_path(data) else _from_frame(data, reading)
    # Even beside a model without polarities, a column `polarity` would be taken for the terms'.
    _check_unused(reviews, [*TERM_COLUMNS, *POLARITY_COLUMNS], reading)
    texts = _texts(reviews[column], reading)
    starts = range(0, len(texts), CHUNK_ROWS)
    chunks = progress_bar("Extracting", len(starts), "chunk", iterable=starts) if len(starts) > 1 else starts
    found = [terms for start in chunks for terms in find_terms(texts[start : start + CHUNK_ROWS])]
    table = reviews.take([position for position, terms in enumerate(found) for _ in range(len(terms) or 1)])
    rows: list[Any] = [term for terms in found for term in terms or [_NO_TERM]]
    for name, field in (TERM_COLUMNS | POLARITY_COLUMNS if has_polarities else TERM_COLUMNS).items():
        values = [row.get(field) for row in rows]
        # As an array, or pandas would align the values on an index that now repeats.
        table[name] = pd.Series(values, dtype=_PANDAS_TYPES[TERM_TYPES[field]]).array
    table.attrs["text_column"] = column
    return table


def _from_file(path: Data, reading: Reading) -> tuple[pd.DataFrame, Hashable]:
    """Read a file as `pst-hf extract` does. The text's column is called `text` unless the caller named it."""
    rows = list(read_rows(path, reading.options))
    reviews = pd.DataFrame([row.fields for row in rows], index=range(len(rows)))
    column = reading.options.text_name or "text"
    _check_unused(reviews, [column], reading)
    reviews.insert(0, column, [row.text for row in rows])
    return reviews, column


def _from_frame(data: Data, reading: Reading) -> tuple[pd.DataFrame, Hashable]:
    """Find the text's column. Where several are named, add one that joins them."""
    frame = data if is_frame(data) else as_dataset(data, "the data").to_pandas()
    labels = column_labels(frame, reading.name)
    by_label = dict(zip(labels, frame.columns, strict=True))
    named = [by_label[require_column(labels, name, reading)] for name in reading.options.text_columns]
    if len(named) == 1:
        return frame, named[0]
    if named:
        _check_unused(frame, [joined := reading.options.text_name], reading)
        parts = zip(*(_texts(frame[column], reading) for column in named), strict=True)
        return frame.assign(**{joined: ["\n".join(filter(str.strip, each)) for each in parts]}), joined
    entries = read_in_memory(frame.head(ROWS_EXAMINED).reset_index(drop=True), reading.name).entries
    head = [row for _, row in entries] or [dict.fromkeys(labels)]
    label = find_text_column(head, reading)
    warn_of_unread_prose(head, label, reading)
    for note in reading.notes():
        logger.warning(f"{reading.name}: {note}")
    return frame, by_label[label]


def _texts(column: pd.Series, reading: Reading) -> list[str]:
    texts = []
    for label, cell in zip(column.index, cells(column), strict=True):
        try:
            texts.append(as_text(cell.tolist() if hasattr(cell, "tolist") else cell))
        except RowError as error:
            raise reading.error(str(error), f"index {label!r}") from None
    return texts


def _check_unused(reviews: pd.DataFrame, names: Sequence[str], reading: Reading) -> None:
    if taken := [name for name in names if name in reviews.columns]:
        renamed = {name: f"input_{name}" for name in taken}
        cause = f"the result keeps the name {listed(taken)} for a column of its own"
        raise reading.error(f"{cause}. Rename the input's first, as in frame.rename(columns={renamed})")
