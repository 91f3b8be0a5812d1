"""Read a text and its spans: our own records, doccano's and spaCy's exports, and CLUENER."""

from collections.abc import Iterator, Sequence
from typing import Any

from pst_hf.data.files.columns import Fields, as_text, find_text_column
from pst_hf.data.files.table import Entry, Reading, RowError, shown
from pst_hf.data.files.tokens import TOKEN_COLUMNS, align_tokens
from pst_hf.data.labels.cells import as_list, as_offset, items_of, span_marks
from pst_hf.data.labels.marks import Example, Mark
from pst_hf.text.spans import Span


def read(entries: Sequence[Entry], reading: Reading, column: str) -> Iterator[Example]:
    text_column = find_text_column([row for _, row in entries], reading, besides=column)
    for where, row in entries:
        with reading.at(where):
            if text_column not in row:
                raise RowError(f"the row has no {text_column!r}")
            if column not in row:
                reading.count("rows that nobody labelled skipped")
                continue
            reading.count(f"rows with null for {column!r}, taken to have no terms", row[column] is None)
            marks = [mark for item in as_list(row[column]) for mark in span_marks(item)]
            text = as_text(row[text_column])
            yield Example(where, text, marks, _token_places(row, text) if marks else ())


def _token_places(row: Fields, text: str) -> Sequence[Span]:
    tokens = next((items_of(row[name]) for name in TOKEN_COLUMNS if name in row), [])
    return (tokens and all(isinstance(token, str) for token in tokens) and align_tokens(tokens, text, ())) or ()


def is_cluener(row: Fields) -> bool:
    return isinstance(row.get("label"), dict) and any(isinstance(terms, dict) for terms in row["label"].values())


def read_cluener(entries: Sequence[Entry], reading: Reading) -> Iterator[Example]:
    """Read `{"label": {type: {term: [[first, last], ...]}}}`, where the last character belongs to the term."""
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
