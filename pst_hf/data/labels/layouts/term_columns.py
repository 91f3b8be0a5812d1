"""Find the columns of a spreadsheet that describe its terms: `aspect`, `sentiment`, `aspect 2`, `sentiment 2`."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from pst_hf.data.files.cells import is_missing_cell
from pst_hf.data.files.columns import Fields, column_names, find_column, has_letters, name_key
from pst_hf.data.labels.cells import END_KEYS, LABEL_KEYS, POLARITY_KEYS, START_KEYS

TERM_COLUMNS = (
    "terms",
    "aspect_terms",
    "aspects",
    "term",
    "aspect_term",
    "aspect",
    "targets",
    "target",
    "spans",
    "span",
)

_POLARITY_COLUMNS = (*POLARITY_KEYS, "polarities", "sentiments", "aspect_polarity", "aspect_sentiment")
# A repeated name gets "(column 4)" from us, and ".1" from pandas.
_NUMBER = re.compile(r"(?:column)?\d+")


class TermColumns(NamedTuple):
    """The names of one term's columns. A name is empty where the table has no such column."""

    term: str
    polarity: str
    label: str
    start: str
    end: str


def stem(column: str) -> str:
    return _NUMBER.sub("", name_key(column))


def find_term_column(columns: Sequence[str]) -> str | None:
    return find_column(columns, *TERM_COLUMNS) or next(iter(_family(columns, TERM_COLUMNS)), None)


def find_term_columns(rows: Sequence[Fields], column: str) -> list[TermColumns]:
    """Give the column of terms and its numbered siblings, each with the columns that belong to it."""
    columns = column_names(rows)
    # A user who names `annotator 2` does not mean `annotator 1` too.
    is_usual = stem(column) in map(stem, TERM_COLUMNS)
    terms = _family(columns, [column]) if is_usual else [column]
    others = [name for name in columns if name not in terms]
    starts, ends = _family(others, START_KEYS), _family(others, END_KEYS)
    labels = _family(others, LABEL_KEYS if starts and ends else ("label", "labels"))
    groups = []
    for index, term in enumerate(terms):
        polarity, label, start, end = (
            _partner(family, terms, index) for family in (_family(others, _POLARITY_COLUMNS), labels, starts, ends)
        )
        offsets = (start, end) if start and end else ("", "")
        groups.append(TermColumns(term, polarity, label if _labels_terms(rows, label, terms, start) else "", *offsets))
    return groups


def with_types(groups: Sequence[TermColumns], columns: Sequence[str]) -> list[TermColumns]:
    """Take the terms' labels from `type 1`, `type 2` and so on. A `type` without a number is not about terms."""
    types = [name for name in _family(columns, ["type"]) if stem(name) != name_key(name)]
    terms = [group.term for group in groups]
    return [group._replace(label=_partner(types, terms, index)) for index, group in enumerate(groups)]


def _family(columns: Sequence[str], names: Sequence[str]) -> list[str]:
    """List the columns that have the earliest of these names, with or without a number."""
    stems = [stem(column) for column in columns]
    wanted = next((key for key in map(stem, names) if key in stems), None)
    return [column for column, key in zip(columns, stems, strict=True) if key == wanted]


def _partner(family: Sequence[str], terms: Sequence[str], index: int) -> str:
    """Pick the column with the term column's number, or in its position, or the one that all terms share."""
    by_number = {tuple(re.findall(r"\d+", name)): name for name in reversed(family)}
    if len(family) == len(terms):
        return by_number.get(tuple(re.findall(r"\d+", terms[index])), family[index])
    return by_number.get(tuple(re.findall(r"\d+", terms[index]))) or by_number.get((), "")


def _labels_terms(rows: Sequence[Fields], label: str, terms: Sequence[str], start: str) -> bool:
    """Tell a column of the terms' labels from one of the texts' classes, which rows without a term have too."""
    labelled = [row for row in rows if not is_missing_cell(row.get(label))]
    with_term = (any(not is_missing_cell(row.get(name)) for name in (*terms, start)) for row in labelled)
    return all(has_letters(row[label]) for row in labelled) and all(with_term)
