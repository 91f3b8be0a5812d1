"""Read a list of tokens with spans that count them, as GLiNER and SpERT have them."""

from collections.abc import Iterator, Sequence

from pst_hf.data.files.table import Entry, Reading, RowError, shown
from pst_hf.data.labels.cells import as_list, span_marks
from pst_hf.data.labels.counting import from_word_positions, with_inclusive_ends
from pst_hf.data.labels.marks import Example, fits
from pst_hf.data.labels.token_tags import as_tokens
from pst_hf.data.labels.tokens import join_tokens

_GLINER_TOKENS = "tokenized_text"


def read(entries: Sequence[Entry], reading: Reading, token_column: str, span_column: str) -> Iterator[Example]:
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
