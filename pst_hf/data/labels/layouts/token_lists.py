"""Read a list of tokens with a list of tags, as Hugging Face's data sets have them, or with spans."""

from collections.abc import Iterator, Sequence
from typing import Any

from pst_hf.data.files.columns import Fields, column_names, find_column
from pst_hf.data.files.table import Entry, Reading, RowError, shown
from pst_hf.data.files.tokens import TOKEN_COLUMNS, join_tokens, tagged_record
from pst_hf.data.labels.cells import as_list, items_of, span_marks
from pst_hf.data.labels.counting import from_word_positions, with_inclusive_ends
from pst_hf.data.labels.marks import Example, fits

TAG_COLUMNS = ("ner_tags", "tags", "labels", "ner", "bio_tags")
_GLINER_TOKENS = "tokenized_text"


def find_tokens(rows: Sequence[Fields], reading: Reading) -> str | None:
    names = [reading.options.text_name] if reading.options.text_name else TOKEN_COLUMNS
    column = find_column(column_names(rows), *names)
    return column if column and any(isinstance(i, str) for row in rows for i in items_of(row.get(column))) else None


def as_tokens(cell: Any) -> list[str]:
    tokens = as_list(cell)
    if not all(isinstance(token, str) for token in tokens):
        raise RowError(f"the tokens should be strings, not {shown(tokens)}")
    return tokens


def read_tags(entries: Sequence[Entry], reading: Reading, token_column: str, tag_column: str) -> Iterator[Example]:
    for where, row in entries:
        with reading.at(where):
            sentence = row["text"] if isinstance(row.get("text"), str) else None
            record = tagged_record(as_tokens(row.get(token_column)), as_list(row.get(tag_column)), sentence)
            if record["text"]:
                yield Example(where, record["text"], [mark for term in record["terms"] for mark in span_marks(term)])
            else:
                reading.count("empty rows skipped")


def read_spans(entries: Sequence[Entry], reading: Reading, token_column: str, span_column: str) -> Iterator[Example]:
    """Read spans that count the tokens, as GLiNER and SpERT have them."""
    examples = []
    for where, row in entries:
        with reading.at(where):
            text, words = join_tokens(as_tokens(row.get(token_column)))
            marks = [mark for item in as_list(row.get(span_column)) for mark in span_marks(item)]
            examples.append(Example(where, text, marks, words))
    inclusive = [example._replace(marks=with_inclusive_ends(example)) for example in examples]
    # Where both fit, GLiNER's ends are inclusive and the others' are not.
    is_inclusive = _count_fitting(inclusive) + (token_column == _GLINER_TOKENS) > _count_fitting(examples)
    reading.remarks.append(f"offsets count tokens, with {'inclusive' if is_inclusive else 'exclusive'} ends")
    for given, example in zip(examples, inclusive if is_inclusive else examples, strict=True):
        with reading.at(example.where):
            marks = from_word_positions(example)
            if wrong := [old[:2] for old, new in zip(given.marks, marks, strict=True) if new.start < 0]:
                raise RowError(f"the token numbers {shown(wrong[0])} do not fit {len(example.words)} tokens")
            yield example._replace(marks=marks)


def _count_fitting(examples: Sequence[Example]) -> int:
    return sum(fits(example.text, mark) for example in examples for mark in from_word_positions(example))
