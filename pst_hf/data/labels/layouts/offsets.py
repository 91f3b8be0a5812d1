"""Read a text or its tokens, with spans or tags: our own records, doccano, spaCy, CLUENER and data sets."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from pst_hf.data.files.cells import as_text
from pst_hf.data.files.columns import column_names, find_column, find_text_column
from pst_hf.data.files.table import Entry, Fields, Reading, RowError, shown
from pst_hf.data.files.tokens import TOKEN_COLUMNS, align_tokens, join_tokens, tagged_record
from pst_hf.data.labels.counting import from_tokens
from pst_hf.data.labels.marks import Example, Mark, as_list, as_offset, items_of, marks_in

TAG_COLUMNS = ("ner_tags", "tags", "labels", "ner", "bio_tags")


def read_spans(entries: Sequence[Entry], reading: Reading, column: str, skips_null: bool) -> Iterator[Example]:
    """Read a text and its spans. With `skips_null`, null means that nobody has labelled the row."""
    text_column = find_text_column([row for _, row in entries], reading, besides=[column])
    for where, row in entries:
        with reading.at(where):
            if text_column not in row:
                raise RowError(f"the row has no {text_column!r}")
            if column not in row or (skips_null and row[column] is None):
                reading.count("rows that nobody labelled skipped")
                continue
            reading.count(f"rows with null for {column!r}, taken to have no terms", row[column] is None)
            marks = list(_cluener_marks(row[column])) if is_cluener(row[column]) else marks_in(row[column])
            text = as_text(row[text_column])
            tokens = next((items_of(row[name]) for name in TOKEN_COLUMNS if name in row and marks), [])
            words = align_tokens(tokens, text, ()) if all(isinstance(token, str) for token in tokens) else None
            yield Example(where, text, marks, words or ())


def is_cluener(cell: Any) -> bool:
    """Recognise CLUENER's terms by type. In Parquet and in data sets, a type that the row lacks is null."""
    return isinstance(cell, dict) and all(isinstance(terms, dict | None) for terms in cell.values())


def _cluener_marks(cell: Fields) -> Iterator[Mark]:
    """Read `{type: {term: [[first, last], ...]}}`, where the last character belongs to the term."""
    for label, terms in cell.items():
        for term, places in (terms or {}).items():
            for place in as_list(places):
                if not isinstance(place, list) or len(place) != 2:
                    raise RowError(f"the place of {shown(term)} should be [first, last], not {shown(place)}")
                yield Mark(as_offset(place[0]), as_offset(place[1]) + 1, label, copy=term)


def find_tokens(rows: Sequence[Fields], reading: Reading) -> str | None:
    names = [reading.options.text_name] if reading.options.text_name else TOKEN_COLUMNS
    column = find_column(column_names(rows), *names)
    return column if column and any(isinstance(i, str) for row in rows for i in items_of(row.get(column))) else None


def as_tokens(cell: Any) -> list[str]:
    tokens = as_list(cell)
    if not all(isinstance(token, str) for token in tokens):
        raise RowError(f"the tokens should be strings, not {shown(tokens)}")
    return tokens


def read_tags(entries: Sequence[Entry], reading: Reading, tokens: str, tags: str) -> Iterator[Example]:
    for where, row in entries:
        with reading.at(where):
            sentence = row["text"] if isinstance(row.get("text"), str) else None
            record = tagged_record(as_tokens(row.get(tokens)), as_list(row.get(tags)), sentence)
            if record["text"]:
                yield Example(where, record["text"], marks_in(record["terms"]))
            else:
                reading.count("empty rows skipped")


def read_token_spans(entries: Sequence[Entry], reading: Reading, tokens: str, spans: str) -> Iterable[Example]:
    """Read spans that count the tokens, as SpERT has them, and GLiNER with inclusive ends."""
    examples = []
    for where, row in entries:
        with reading.at(where):
            text, words = join_tokens(as_tokens(row.get(tokens)))
            examples.append(Example(where, text, marks_in(row.get(spans)), words))
    return from_tokens(examples, tokens == "tokenized_text", reading)
