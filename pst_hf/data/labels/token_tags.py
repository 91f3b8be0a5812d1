"""Read a list of tokens and a list of tags, as Hugging Face's token-classification data sets have them."""

from collections.abc import Iterator, Sequence
from typing import Any

from pst_hf.data.files.columns import Fields, column_names, find_column
from pst_hf.data.files.table import Entry, Reading, RowError, shown
from pst_hf.data.labels.cells import as_list, items_of, span_marks
from pst_hf.data.labels.marks import Example
from pst_hf.data.labels.tokens import TOKEN_COLUMNS, tagged_record

TAG_COLUMNS = ("ner_tags", "tags", "labels", "ner", "bio_tags")


def find_tokens(rows: Sequence[Fields], reading: Reading) -> str | None:
    names = [reading.options.text_name] if reading.options.text_name else TOKEN_COLUMNS
    column = find_column(column_names(rows), *names)
    return column if column and any(isinstance(i, str) for row in rows for i in items_of(row.get(column))) else None


def as_tokens(cell: Any) -> list[str]:
    tokens = as_list(cell)
    if not all(isinstance(token, str) for token in tokens):
        raise RowError(f"the tokens should be strings, not {shown(tokens)}")
    return tokens


def read(entries: Sequence[Entry], reading: Reading, token_column: str, tag_column: str) -> Iterator[Example]:
    for where, row in entries:
        with reading.at(where):
            sentence = row["text"] if isinstance(row.get("text"), str) else None
            record = tagged_record(as_tokens(row.get(token_column)), as_list(row.get(tag_column)), sentence)
            if record["text"]:
                yield Example(where, record["text"], [mark for term in record["terms"] for mark in span_marks(term)])
            else:
                reading.count("empty rows skipped")
