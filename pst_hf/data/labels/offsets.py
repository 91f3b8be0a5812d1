"""Read a text and a list of spans: our own records, doccano's exports, and their like."""

from collections.abc import Iterator, Sequence

from pst_hf.data.files.columns import Fields, as_text, find_text_column
from pst_hf.data.files.table import Entry, Reading, RowError
from pst_hf.data.labels.cells import as_list, items_of, span_marks
from pst_hf.data.labels.marks import Example
from pst_hf.data.labels.tokens import TOKEN_COLUMNS, align_tokens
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
