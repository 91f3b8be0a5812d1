"""Read a spreadsheet with a text and its terms: a list in a cell, a row for each term, or a column for each."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import islice
from typing import Any, NamedTuple

from pst_hf.data.files.cells import as_text, has_letters, is_missing_cell, name_key, optional_text, polarity_of
from pst_hf.data.files.columns import find_column, find_text_column
from pst_hf.data.files.table import ROWS_EXAMINED, Entry, Fields, Reading, RowError, shown
from pst_hf.data.labels import marks
from pst_hf.data.labels.marks import Example, Mark, cuts_a_word, fold, read_labels
from pst_hf.text.spans import ASPECT, Span, word_spans

_ASPECT_COLUMNS = ("terms", "aspect_terms", "aspects", "term", "aspect_term", "aspect")
TERM_COLUMNS = (*_ASPECT_COLUMNS, "targets", "target", "spans", "span")

_POLARITY_COLUMNS = (*marks.POLARITY_KEYS, "polarities", "sentiments", "aspect_polarity", "aspect_sentiment")
_SEPARATOR = re.compile(r"[;|\n；、]")
_COMMA = re.compile(r"，|(?<!\d),|,(?!\d)")  # Not the one in "5,000 mAh".


class TermColumns(NamedTuple):
    """The names of one term's columns. A name is empty where the table has no such column."""

    term: str
    polarity: str = ""
    label: str = ""
    start: str = ""
    end: str = ""
    ordinal: str = ""  # SetFit's number of the occurrence.

    @property
    def is_placed(self) -> bool:
        return bool(self.start or self.ordinal)


class Words:
    """A text in which to look for terms that come without offsets."""

    def __init__(self, text: str) -> None:
        self.text = text
        self.spans = word_spans(text)
        self.words = [fold(text[start:end]) for start, end in self.spans]

    def find(self, term: str) -> list[Span]:
        """Find every occurrence of the term as whole words, whatever its letter case and spacing."""
        wanted = Words(term).words
        places: list[Span] = []
        for index, word in enumerate(self.words):
            if [word] == wanted[:1] and self.words[index : index + len(wanted)] == wanted:
                start, end = self.spans[index][0], self.spans[index + len(wanted) - 1][1]
                if not places or places[-1][1] <= start:
                    places.append((start, end))
        return places

    def find_glued(self, term: str) -> list[Span]:
        """Find the term where one of its ends runs on into a word, as after a missing space."""
        pattern = r"\s*".join(re.escape(term[start:end]) for start, end in word_spans(term))
        places = (match.span() for match in re.finditer(pattern, self.text, re.IGNORECASE) if match[0])
        return [place for place in places if not all(cuts_a_word(self.text, edge) for edge in place)]


def stem(column: str) -> str:
    """Take the number off a column's name. A repeated name gets "(column 4)" from us, and ".1" from pandas."""
    return re.sub(r"(?:column)?\d+", "", name_key(column))


def find_term_column(columns: Sequence[str]) -> str | None:
    return find_column(columns, *TERM_COLUMNS) or next(iter(_family(columns, TERM_COLUMNS)), None)


def find_term_columns(columns: Sequence[str], column: str, label_names: Sequence[str] = ()) -> list[TermColumns]:
    """List the column of terms and its numbered siblings, each with the columns that belong to it."""
    # A user who names `annotator 2` does not mean `annotator 1` too.
    terms = _family(columns, [column]) if stem(column) in map(stem, TERM_COLUMNS) else [column]
    others = [name for name in columns if name not in terms]
    starts, ends = _family(others, marks.START_KEYS), _family(others, marks.END_KEYS)
    labels = _family(others, label_names or (marks.LABEL_KEYS if starts and ends else ("label", "labels")))
    families = (_family(others, _POLARITY_COLUMNS), labels, starts, ends)
    groups = [TermColumns(term, *(_partner(family, terms, term) for family in families)) for term in terms]
    return [group if group.start and group.end else group._replace(start="", end="") for group in groups]


def _family(columns: Sequence[str], names: Sequence[str]) -> list[str]:
    """List the columns that have the earliest of these names, with or without a number."""
    stems = [stem(column) for column in columns]
    wanted = next((key for key in map(stem, names) if key in stems), None)
    return [column for column, key in zip(columns, stems, strict=True) if key == wanted]


def _partner(family: Sequence[str], terms: Sequence[str], term: str) -> str:
    """Pick the column with the term column's number, or in its position, or the one that all terms share."""
    by_number = {tuple(re.findall(r"\d+", name)): name for name in reversed(family)}
    otherwise = family[terms.index(term)] if len(family) == len(terms) else by_number.get((), "")
    return by_number.get(tuple(re.findall(r"\d+", term)), otherwise)


def with_checked_labels(entries: Sequence[Entry], reading: Reading, groups: list[TermColumns]) -> list[TermColumns]:
    """Keep the `label` columns only if they describe the terms, and warn if they are read as the terms' types."""
    without_labels = [group._replace(label="") for group in groups]
    found = []
    for where, row in entries:
        has_term = any(not is_missing_cell(row.get(name)) for group in groups for name in (group.term, group.start))
        for column in dict.fromkeys(group.label for group in groups if not is_missing_cell(row.get(group.label))):
            if not (has_term and has_letters(row[column])):  # It holds the classes of the texts.
                return without_labels
            with suppress(RowError):  # Reading the row reports a broken list.
                found += [(where, column, str(i)) for i in listed_items(row[column]) if not is_missing_cell(i)]
    meanings = read_labels({label for _, _, label in found})
    polarities = {label for label, meaning in meanings.items() if meaning.polarity or polarity_of(label)}
    types = {label for label, meaning in meanings.items() if meaning.label != ASPECT} - polarities
    if types and polarities:  # Beside "positive", a word such as "mixed" is one more sentiment.
        return without_labels
    for where, column, label in found:
        if label in types and not reading.options.untyped:
            advice = "The model learns to tell the types apart; --untyped merges them."
            reading.warn(f"Labels in {column!r} that were read as the terms' types", shown(label), where, advice)
    return groups


def read(entries: Sequence[Entry], reading: Reading, groups: Sequence[TermColumns]) -> list[Example]:
    """Merge the rows that have one text. A text with a faulty row is dropped, since it lacks a term."""
    rows = [row for _, row in entries]
    text_column = find_text_column(rows, reading, besides={name for group in groups for name in group})
    # A comma can be part of a term only in a table that keeps its terms apart in some other way.
    written = ((str(row.get(text_column)), row.get(group.term)) for row in rows for group in groups)
    pairs = {(text, cell) for text, cell in written if isinstance(cell, str)}
    commas_in_terms = len(dict(pairs)) < len(pairs) or any(_SEPARATOR.search(cell) for _, cell in pairs)

    def marks_of(text: str, row: Fields) -> list[Mark]:
        words = Words(text)
        found = (_placed(row, g, text) if g.is_placed else _listed(row, g, words, commas_in_terms) for g in groups)
        return [mark for each in found for mark in each]

    merged: dict[str, Example] = {}
    faulty, text = set(), ""
    for where, row in entries:
        above, text = text, ""
        try:
            text = as_text(row.get(text_column))
            # Merged cells that are saved as CSV give the text only in their first row.
            with suppress(RowError):
                if not text.strip() and above and marks_of(above, row):
                    reading.count("rows without a text, whose terms are in the text above")
                    text = above
            of_row = marks_of(text, row)
        except RowError as error:
            faulty.add(text)
            reading.reject(str(error), where)
            continue
        reading.count("empty rows skipped", not text.strip())
        if text.strip():
            reading.count("rows merged into an earlier one with the same text", text in merged)
            merged.setdefault(text, Example(where, text, [])).marks.extend(of_row)
    examples = [example for text, example in merged.items() if text not in faulty]
    return examples if groups[0].is_placed else [longest_first(example, reading) for example in examples]


def _placed(row: Fields, group: TermColumns, text: str) -> Iterator[Mark]:
    """Read a term whose place the row gives, by offsets or by the number of its occurrence."""
    if is_missing_cell(row.get(group.term or group.start)):
        return
    term = str(row[group.term]) if group.term else None
    if term and group.ordinal:
        # As SetFit counts: from zero, and inside words too.
        starts = [match.start() for match in re.finditer(f"(?={re.escape(term)})", text)]
        if (ordinal := marks.as_offset(row.get(group.ordinal))) not in range(len(starts)):
            raise RowError(f"the text has no occurrence {ordinal} (counting from 0) of {shown(term)}")
        start, end = starts[ordinal], starts[ordinal] + len(term)
    else:
        start, end = marks.as_offset(row.get(group.start)), marks.as_offset(row.get(group.end))
    yield Mark(start, end, optional_text(row.get(group.label)) or ASPECT, term, optional_text(row.get(group.polarity)))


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
    """Return the term, label and polarity of a string, an object, or a quad that opens with its term."""
    if isinstance(item, dict):
        if not marks.has_term(item):
            raise RowError(f"{shown(item)} has no 'term'")
        label, polarity = (optional_text(marks.first_of(item, keys)) for keys in (("label",), marks.POLARITY_KEYS))
        return marks.first_of(item, marks.TERM_KEYS), label, polarity
    if isinstance(item, list | tuple) and item:
        # A quad's polarity is third; its opinion, which comes last, may be the word "positive" too.
        return item[0], None, next(filter(None, map(polarity_of, [*item[2:], *item[1:2]])), None)
    return item, None, None


def listed_items(cell: Any, words: Words | None = None) -> list[Any]:
    """Split a cell into its items. A part that `words` holds whole is not split at its commas."""
    if isinstance(cell, list | dict) or str(cell).lstrip().startswith("["):
        return marks.as_list(cell)
    parts = [] if cell is None else _SEPARATOR.split(str(cell))
    terms = (term for part in parts for term in ([part] if words and words.find(part) else _COMMA.split(part)))
    return [term.strip() for term in terms if term.strip()]


def one_for_each(cell: Any, terms: int, plural: str) -> list[str | None]:
    """Read a cell that holds one value for all of a row's terms, or one for each."""
    values = [None if is_missing_cell(item) else str(item) for item in listed_items(cell)] or [None]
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


def quotes_its_row(rows: Sequence[Fields], column: str) -> bool:
    """Tell whether a column lists terms, by most of them being words of its row's longest text."""
    found = []
    for row in islice((row for row in rows if row.get(column)), ROWS_EXAMINED):
        texts = (cell for name, cell in row.items() if name != column and isinstance(cell, str))
        words = Words(max((text for text in texts if not text.startswith(("[{", "[["))), key=len, default=""))
        with suppress(RowError):
            terms = [term for item in listed_items(row[column]) if not is_missing_cell(term := _parts(item)[0])]
            found += [has_letters(t) and len(t) < len(words.text) * 0.8 and bool(words.find(t)) for t in terms]
    return sum(found) > len(found) * 0.7
