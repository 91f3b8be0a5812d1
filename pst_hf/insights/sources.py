"""Opening whatever holds extracted terms, a file or data in memory, as rows that have a text and `terms`."""

import os
from collections import Counter
from collections.abc import Hashable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from pst_hf.data.files.arrow import read_dataset
from pst_hf.data.files.columns import ROWS_EXAMINED, Fields, find_text_column, require_column
from pst_hf.data.files.detect import read_table
from pst_hf.data.files.source import rereadable
from pst_hf.data.files.table import Entry, Reading
from pst_hf.data.inputs import as_dataset, cells, column_labels, input_name, is_frame, is_path

if TYPE_CHECKING:
    from pandas import DataFrame

# The columns that `Extractor.extract` adds.
_TERM_COLUMNS = ("term", "start", "end", "label", "score", "polarity", "polarity_score")


def separate_inputs(data: Any) -> list[Any]:
    """List the inputs in `data`, which is one of them or a list of them. A list of records is one input."""
    if not isinstance(data, list | tuple):
        return [data]
    return [data] if not data or isinstance(data[0], Mapping) else list(data)


@contextmanager
def opened(data: Any, reading: Reading) -> Iterator[Iterator[Entry]]:
    if is_path(data):
        with rereadable(os.fspath(data)) as local:
            yield read_table(local, reading).entries
    elif isinstance(data, list | tuple):
        reading.format = "records"
        yield _from_list(data, reading)
    elif is_frame(data) and "terms" not in data and {"term", "start", "end"} <= set(data):
        reading.format = "a row for each term"
        yield _from_term_table(data, reading)
    else:
        reading.format = "records"
        yield read_dataset(as_dataset(data, input_name(data))).entries


def _from_list(records: Any, reading: Reading) -> Iterator[Entry]:
    for number, record in enumerate(records, 1):
        if not isinstance(record, Mapping):
            raise reading.error(
                f"expected a record with `text` and `terms`, not {type(record).__name__}", f"row {number}"
            )
        yield Entry(f"row {number}", dict(record))


def _from_term_table(frame: "DataFrame", reading: Reading) -> Iterator[Entry]:
    """Put the rows of `Extractor.extract` together again as reviews, even if they were sorted or renumbered since."""
    labels = column_labels(frame, reading.name)
    rows = [dict(zip(labels, row, strict=True)) for row in zip(*(cells(v) for _, v in frame.items()), strict=True)]
    terms = [{name: row.pop(name, None) for name in _TERM_COLUMNS} for row in rows]
    if not rows:
        return iter(())
    if named := reading.options.text_name or str(frame.attrs.get("text_column", "")):
        text_column = require_column(list(rows[0]), named, reading)
    else:
        text_column = find_text_column(rows[:ROWS_EXAMINED], reading)
    reading.options = replace(reading.options, text_column=text_column)
    reviews: dict[Hashable, Entry] = {}
    times: Counter[Hashable] = Counter()
    has_own_index = frame.index.has_duplicates
    for label, row, term in zip(frame.index, rows, terms, strict=True):
        identity = (label, str(row[text_column])) if has_own_index else repr(row)
        # A span that comes again belongs to another review with the same text.
        times[identity, term["start"]] += 1
        key = (identity, times[identity, term["start"]])
        fields: Fields = reviews.setdefault(key, Entry(f"index {label!r}", row | {"terms": []})).fields
        if term["term"] is not None:
            fields["terms"].append(term)
    return iter(reviews.values())
