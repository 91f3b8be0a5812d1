"""Read CLUENER: `{"label": {type: {term: [[first, last], ...]}}}`, where the last character belongs to the term."""

from collections.abc import Iterator, Sequence
from typing import Any

from pst_hf.data.files.columns import Fields, as_text, find_text_column
from pst_hf.data.files.table import Entry, Reading, RowError, shown
from pst_hf.data.labels.cells import as_list, as_offset
from pst_hf.data.labels.marks import Example, Mark


def is_row(row: Fields) -> bool:
    return isinstance(row.get("label"), dict) and any(isinstance(terms, dict) for terms in row["label"].values())


def read(entries: Sequence[Entry], reading: Reading) -> Iterator[Example]:
    text_column = find_text_column([row for _, row in entries], reading)
    for where, row in entries:
        if "label" not in row:
            reading.count("rows that nobody labelled skipped")
            continue
        with reading.at(where):
            yield Example(where, as_text(row.get(text_column)), list(_marks(row["label"])))


def _marks(labels: Any) -> Iterator[Mark]:
    for label, terms in _pairs(labels):
        for term, places in _pairs(terms):
            for place in as_list(places):
                if not isinstance(place, list) or len(place) != 2:
                    raise RowError(f"the place of {shown(term)} should be [first, last], not {shown(place)}")
                yield Mark(as_offset(place[0]), as_offset(place[1]) + 1, label, copy=term)


def _pairs(value: Any) -> list[tuple[str, Any]]:
    if not isinstance(value, dict | None):
        raise RowError(f"expected an object, not {shown(value)}")
    return list((value or {}).items())
