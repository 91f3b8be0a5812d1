"""A spreadsheet with a text and its terms: a list in a cell, or one row for each term."""

import re
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from pst_hf.data.columns import Fields, column_names, find_column, find_text_column
from pst_hf.data.layouts import cells
from pst_hf.data.marks import Example, Mark, fold
from pst_hf.data.table import Entry, Reading, RowError, shown
from pst_hf.spans import ASPECT, Span, word_spans

COLUMNS = ("terms", "aspect_terms", "aspects", "term", "aspect_term", "aspect", "targets", "target", "spans", "span")

_SEPARATOR = re.compile(r"[;|\n；、]")
_COMMA = re.compile(r"，|(?<!\d),|,(?!\d)")  # Not the one in "5,000 mAh".


def read(entries: Sequence[Entry], reading: Reading, column: str) -> list[Example]:
    rows = [row for _, row in entries]
    columns = column_names(rows)
    text_column = find_text_column(rows, reading, besides=column)
    polarity_column = find_column(columns, *cells.POLARITY_KEYS) or ""
    start_column, end_column = find_column(columns, *cells.START_KEYS), find_column(columns, *cells.END_KEYS)
    # A comma can be part of a term only in a table that keeps its terms apart in some other way.
    pairs = {(str(row.get(text_column)), row[column]) for row in rows if isinstance(row.get(column), str)}
    commas_in_terms = len(dict(pairs)) < len(pairs) or any(_SEPARATOR.search(cell) for _, cell in pairs)

    def marks_of(text: str, row: Fields) -> list[Mark]:
        cell, polarity = row.get(column), cells.optional_text(row.get(polarity_column))
        if start_column and end_column and not cells.is_no_term(cell):
            start, end = cells.as_offset(row.get(start_column)), cells.as_offset(row.get(end_column))
            return [Mark(start, end, copy=str(cell), polarity=polarity)]
        words = _Words(text)
        terms = _listed_terms(cell, words if commas_in_terms else None)
        polarities = _listed_polarities(row.get(polarity_column), len(terms))
        marks = []
        for term, polarity in zip(terms, polarities, strict=True):
            if isinstance(term, dict):
                polarity = cells.optional_text(cells.first_of(term, cells.POLARITY_KEYS)) or polarity
                label, term = str(term.get("label") or ASPECT), _term_of(term)
            else:
                label = ASPECT
            if not cells.is_no_term(term):
                if not (places := words.find(str(term))):
                    raise RowError(f"the term {shown(term)} is not in the text as whole words")
                marks += [Mark(*place, label, str(term), polarity) for place in places]
        return marks

    examples = cells.merge_by_text(entries, text_column, marks_of, reading)
    return examples if start_column and end_column else [_longest_first(example, reading) for example in examples]


class _Words:
    def __init__(self, text: str) -> None:
        self.spans = word_spans(text)
        self.words = [fold(text[start:end]) for start, end in self.spans]

    def find(self, term: str) -> list[Span]:
        """Every occurrence of the term as whole words, whatever its letter case and spacing."""
        wanted = _Words(term).words
        places: list[Span] = []
        for index, word in enumerate(self.words):
            if [word] == wanted[:1] and self.words[index : index + len(wanted)] == wanted:
                start, end = self.spans[index][0], self.spans[index + len(wanted) - 1][1]
                if not places or places[-1][1] <= start:
                    places.append((start, end))
        return places


def _listed_terms(cell: Any, words: _Words | None) -> list[Any]:
    if isinstance(cell, list | dict) or str(cell).lstrip().startswith("["):
        return cells.as_list(cell)
    parts = [] if cell is None else _SEPARATOR.split(str(cell))
    terms = (term for part in parts for term in ([part] if words and words.find(part) else _COMMA.split(part)))
    return [term.strip() for term in terms if term.strip()]


def _listed_polarities(cell: Any, terms: int) -> list[str | None]:
    """One polarity for all of a row's terms, or one for each."""
    polarities = [None if cells.is_no_term(item) else str(item) for item in _listed_terms(cell, None)] or [None]
    if terms and len(polarities) not in (1, terms):
        raise RowError(f"there are {terms} terms but {len(polarities)} polarities")
    return polarities if len(polarities) == terms else polarities[:1] * terms


def _term_of(item: Fields) -> Any:
    if item.keys().isdisjoint(cells.TERM_KEYS):
        raise RowError(f"{shown(item)} has no 'term'")
    return cells.first_of(item, cells.TERM_KEYS)


def _longest_first(example: Example, reading: Reading) -> Example:
    """Drop the `battery` inside `battery life`. If that was its only place, it stays, to be reported as an overlap."""
    by_term = defaultdict(list)
    for mark in example.marks:
        by_term[fold(mark.copy or "")].append(mark)
    kept: list[Mark] = []
    for term in sorted(by_term, key=len, reverse=True):
        free = [mark for mark in by_term[term] if all(mark.end <= k.start or k.end <= mark.start for k in kept)]
        reading.count("terms marked at each of several occurrences", len({mark.start for mark in free}) > 1)
        kept += free or by_term[term]
    return example._replace(marks=kept)
