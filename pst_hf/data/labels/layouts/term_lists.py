"""Read a spreadsheet with a text and its terms: a list in a cell, a row for each term, or a column for each."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import islice
from typing import Any

from pst_hf.data.files.cells import is_missing_cell, optional_text, polarity_of
from pst_hf.data.files.columns import ROWS_EXAMINED, Fields, column_names, find_column, find_text_column, has_letters
from pst_hf.data.files.table import Entry, Reading, RowError, shown
from pst_hf.data.labels.cells import POLARITY_KEYS, TERM_KEYS, as_list, as_offset, first_of, has_term, merge_by_text
from pst_hf.data.labels.layouts.term_columns import TermColumns
from pst_hf.data.labels.marks import Example, Mark, Words, fold, read_labels
from pst_hf.text.spans import ASPECT

_SEPARATOR = re.compile(r"[;|\n；、]")
_COMMA = re.compile(r"，|(?<!\d),|,(?!\d)")  # Not the one in "5,000 mAh".


def read(entries: Sequence[Entry], reading: Reading, groups: Sequence[TermColumns]) -> list[Example]:
    rows = [row for _, row in entries]
    own = {name for group in groups for name in group}
    others = [{name: cell for name, cell in row.items() if name not in own} for row in rows]
    text_column = find_text_column(others, reading)
    # A comma can be part of a term only in a table that keeps its terms apart in some other way.
    written = ((str(row.get(text_column)), row.get(group.term)) for row in rows for group in groups)
    pairs = {(text, cell) for text, cell in written if isinstance(cell, str)}
    commas_in_terms = len(dict(pairs)) < len(pairs) or any(_SEPARATOR.search(cell) for _, cell in pairs)

    def marks_of(text: str, row: Fields) -> list[Mark]:
        words = Words(text)
        found = (_placed(row, g) if g.start else _listed(row, g, words, commas_in_terms) for g in groups)
        return [mark for marks in found for mark in marks]

    examples = merge_by_text(entries, text_column, marks_of, reading)
    return examples if groups[0].start else [longest_first(example, reading) for example in examples]


def with_checked_labels(
    entries: Sequence[Entry], reading: Reading, groups: Sequence[TermColumns]
) -> list[TermColumns]:
    """Warn that a `label` column is read as the terms' types, or ignore it if it mixes types and polarities."""
    found = []
    for where, row in entries:
        for column in dict.fromkeys(group.label for group in groups if group.label):
            with suppress(RowError):  # Reading the row reports a broken list.
                labels = listed_items(row.get(column), None)
                found += [(where, column, str(label)) for label in labels if not is_missing_cell(label)]
    meanings = read_labels({label for _, _, label in found})
    polarities = {label for label, meaning in meanings.items() if meaning.polarity or polarity_of(label)}
    types = {label for label, meaning in meanings.items() if meaning.label != ASPECT} - polarities
    if types and polarities:  # Beside "positive", a word such as "mixed" is one more sentiment.
        return [group._replace(label="") for group in groups]
    for where, column, label in found:
        if label in types and not reading.options.untyped:
            advice = "The model learns to tell the types apart; --untyped merges them."
            reading.warn(f"Labels in {column!r} that were read as the terms' types", shown(label), where, advice)
    return list(groups)


def quotes_its_row(rows: Sequence[Fields], column: str) -> bool:
    """Tell whether a column lists terms, by most of them being words of its row's longest text."""
    found = []
    for row in islice((row for row in rows if row.get(column)), ROWS_EXAMINED):
        texts = (cell for name, cell in row.items() if name != column and _is_plain_text(cell))
        words = Words(max(texts, key=len, default=""))
        with suppress(RowError):
            terms = [_parts(item)[0] for item in listed_items(row[column], None)]
            terms = [term for term in terms if not is_missing_cell(term)]
            found += [has_letters(t) and len(t) < len(words.text) * 0.8 and bool(words.find(t)) for t in terms]
    return sum(found) > len(found) * 0.7


def _is_plain_text(cell: Any) -> bool:
    return isinstance(cell, str) and not cell.startswith(("[{", "[["))


def _placed(row: Fields, group: TermColumns) -> Iterator[Mark]:
    if not is_missing_cell(row.get(group.term or group.start)):
        start, end = as_offset(row.get(group.start)), as_offset(row.get(group.end))
        label, polarity = (optional_text(row.get(name)) for name in (group.label, group.polarity))
        yield Mark(start, end, label or ASPECT, str(row[group.term]) if group.term else None, polarity)


def _listed(row: Fields, group: TermColumns, words: Words, commas_in_terms: bool) -> Iterator[Mark]:
    items = listed_items(row.get(group.term), words if commas_in_terms else None)
    polarities = one_for_each(row.get(group.polarity), len(items), "polarities")
    labels = one_for_each(row.get(group.label), len(items), "labels")
    for item, row_polarity, row_label in zip(items, polarities, labels, strict=True):
        term, label, polarity = _parts(item)
        if not is_missing_cell(term):
            if not (places := words.find(str(term)) or words.find_glued(str(term))):
                raise RowError(f"the term {shown(term)} is not in the text as whole words")
            for start, end in places:
                yield Mark(start, end, label or row_label or ASPECT, words.text[start:end], polarity or row_polarity)


def _parts(item: Any) -> tuple[Any, str | None, str | None]:
    """Give the term, label and polarity of a string, an object, or a quad that opens with its term."""
    if isinstance(item, dict):
        if not has_term(item):
            raise RowError(f"{shown(item)} has no 'term'")
        label, polarity = (first_of(item, keys) for keys in (("label",), POLARITY_KEYS))
        return first_of(item, TERM_KEYS), optional_text(label), optional_text(polarity)
    if isinstance(item, list | tuple) and item:
        # A quad's polarity is third; its opinion, which comes last, may be the word "positive" too.
        return item[0], None, next(filter(None, map(polarity_of, [*item[2:], *item[1:2]])), None)
    return item, None, None


def listed_items(cell: Any, words: Words | None) -> list[Any]:
    if isinstance(cell, list | dict) or str(cell).lstrip().startswith("["):
        return as_list(cell)
    parts = [] if cell is None else _SEPARATOR.split(str(cell))
    terms = (term for part in parts for term in ([part] if words and words.find(part) else _COMMA.split(part)))
    return [term.strip() for term in terms if term.strip()]


def one_for_each(cell: Any, terms: int, plural: str) -> list[str | None]:
    """Read a cell that holds one value for all of a row's terms, or one for each."""
    values = [None if is_missing_cell(item) else str(item) for item in listed_items(cell, None)] or [None]
    if terms and len(values) not in (1, terms):
        raise RowError(f"there are {terms} terms but {len(values)} {plural}")
    return values if len(values) == terms else values[:1] * terms


def longest_first(example: Example, reading: Reading) -> Example:
    """Drop the `battery` inside `battery life`. If that was its only place, it stays, to be counted as an overlap."""
    by_term = defaultdict(list)
    for mark in example.marks:
        by_term[fold(mark.copy or "")].append(mark)
    kept: list[Mark] = []
    for term in sorted(by_term, key=len, reverse=True):
        free = [mark for mark in by_term[term] if all(mark.end <= k.start or k.end <= mark.start for k in kept)]
        reading.count("terms marked at each of several occurrences", len({mark.start for mark in free}) > 1)
        kept += free or by_term[term]
    return example._replace(marks=kept)


def read_setfit(entries: Sequence[Entry], reading: Reading, span_column: str, ordinal_column: str) -> list[Example]:
    """Read `text, span, label, ordinal`: one row for each term, and which occurrence of it is meant."""
    rows = [row for _, row in entries]
    label_column = find_column(column_names(rows), "label") or ""

    def marks_of(text: str, row: Fields) -> list[Mark]:
        if is_missing_cell(row.get(span_column)):
            return []
        term, ordinal = str(row[span_column]), as_offset(row.get(ordinal_column))
        # As SetFit counts: from zero, and inside words too.
        start = -1
        for _ in range(ordinal + 1):
            if (start := text.find(term, start + 1)) < 0:
                break
        if start < 0:
            raise RowError(f"the text has no occurrence {ordinal} (counting from 0) of {shown(term)}")
        return [Mark(start, start + len(term), copy=term, polarity=optional_text(row.get(label_column)))]

    return merge_by_text(entries, find_text_column(rows, reading, besides=span_column), marks_of, reading)
