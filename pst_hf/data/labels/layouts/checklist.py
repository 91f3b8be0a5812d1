"""Read the checklist that `suggest` writes: a sentence a row, a term a cell, and a mark on the rows that are right."""

import difflib
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from pst_hf.data.files.cells import CONFLICT, as_text, is_missing_cell, name_key, polarity_of
from pst_hf.data.files.columns import column_names, find_column, find_text_column
from pst_hf.data.files.own_tables import CHECKED, CODE, INSTRUCTIONS, SENTENCE, TERM, TYPE, row_code, unguard
from pst_hf.data.files.table import Entry, Fields, Reading, RowError, counted, shown
from pst_hf.data.labels.layouts import term_lists
from pst_hf.data.labels.layouts.term_lists import TermColumns, Words
from pst_hf.data.labels.marks import Example, Mark, fold
from pst_hf.text.spans import ASPECT, Span

# Spreadsheet programs translate TRUE and FALSE when they save CSV. "ü" is the tick of the font Wingdings.
_YES = {
    *"x×✓✔✅☑☒🗸🗹√👍üvy1是",
    *("xx", "1.0", "yes", "ok", "okay", "done", "checked", "ja", "oui", "si", "sí", "sì", "sim", "да", "はい"),
    *("true", "wahr", "vrai", "verdadero", "verdadeiro", "vero", "waar", "sant", "prawda", "истина"),
}
_NO = {
    *("", "☐", "n", "0", "0.0", "no", "notyet", "unchecked", "skip", "todo", "nein", "non", "nee", "não", "нет", "否"),
    *("false", "falsch", "faux", "falso", "onwaar", "falskt", "fałsz", "ложь"),
}
_OTHER_POLARITIES = {"+": "positive", "-": "negative", "−": "negative", "0": "neutral", "mixed": CONFLICT}
_NUMBERED = re.compile(r"(.+?) ?(?:\( ?(\d{1,4}) ?(?:st|nd|rd|th)? ?\)|#(\d{1,4}))", re.IGNORECASE | re.DOTALL)
_FAULTS_LISTED = 20


class _Listed(NamedTuple):
    """A term as a row lists it, with the places that it may mean."""

    places: tuple[Span, ...]
    is_numbered: bool
    label: str
    polarity: str | None


def read(entries: Sequence[Entry], reading: Reading) -> tuple[list[Example], list[str | None]]:
    """Return the checked rows, and the columns that were read."""
    # The guard against formulas stays when a CSV file is saved as a workbook.
    rows = [{name: unguard(c) if isinstance(c, str) else c for name, c in row.items()} for _, row in entries]
    columns = [column for column in column_names(rows) if name_key(column) != TYPE]  # Only `type 1` is about a term.
    checked, code, instructions = (find_column(columns, name) for name in (CHECKED, CODE, INSTRUCTIONS))
    if not checked:
        cause = f"the column {CHECKED!r} is missing, so a model's suggestions cannot be told from labels"
        raise reading.error(f"{cause}. Put it back, with an x in each row that is right")
    if not (groups := term_lists.find_term_columns(columns, TERM, [TYPE])):
        raise reading.error(f"there is no column of terms. Name them '{TERM} 1', '{TERM} 2' and so on again")
    labels = [name for group in groups for name in (group.term, group.polarity, group.label) if name]
    own = [checked, code, instructions, *labels]
    sentence = find_column(columns, SENTENCE) or find_text_column(rows, reading, besides=own)
    # Not only the row's own code: sorting may have left the hidden column behind.
    codes = {row.get(code) for row in rows} if code else set()
    types = {} if reading.options.untyped else _find_types(rows, groups)
    examples, faults, unchecked = [], [], 0
    for (where, _), row in zip(entries, rows, strict=True):
        text, cells = as_text(row.get(sentence)), [row.get(name) for name in labels]
        is_changed = bool(code) and row_code(text, cells) not in codes
        if not text.strip() and all(map(is_missing_cell, cells)):
            reading.count("empty rows skipped")
        elif _is_checked(row.get(checked), where, reading):
            reading.count("checked rows that were corrected or added", is_changed)
            try:
                examples.append(Example(where, text, _marks(row, groups, Words(text), types)))
            except RowError as error:
                faults.append((str(error), where))
        else:
            unchecked += 1
            if is_changed:
                advice = f"They were left out; put an x in {CHECKED!r} if they are right."
                reading.warn("Rows that were changed or added but not checked", shown(text), where, advice)
    if not (examples or faults):
        cause = f"no row is checked, and the {counted(unchecked, 'unchecked row')} cannot be labels"
        advice = f"Correct some rows, put an x in their column {CHECKED!r}, and save the file"
        raise reading.error("\n  ".join([f"{cause}. {advice}", *reading.warning_lines()]))
    reading.count("unchecked rows left out", unchecked)
    _reject(faults, reading)
    if any(group.polarity for group in groups):
        _warn_of_polarities(examples, reading)
    return [term_lists.longest_first(example, reading) for example in examples], own


def _is_checked(cell: Any, where: str, reading: Reading) -> bool:
    # A tick from an emoji keyboard is followed by a variation selector.
    mark = fold(str(cell)).strip("\ufe0e\ufe0f.!") if not is_missing_cell(cell) else ""
    if mark not in _YES and mark not in _NO:
        advice = "They were left out; write x if they are right."
        reading.warn(f"Rows whose {CHECKED!r} is neither a yes nor a no", shown(cell), where, advice)
    return mark in _YES


def _find_types(rows: Sequence[Fields], groups: Sequence[TermColumns]) -> dict[str, str]:
    """Return the commonest spelling of each type, by its key."""
    cells = (row.get(group.label) for row in rows for group in groups)
    spellings = Counter(str(cell).strip() for cell in cells if not is_missing_cell(cell))
    return {fold(spelling): spelling for spelling, _ in reversed(spellings.most_common())}


def _reject(faults: Sequence[tuple[str, str]], reading: Reading) -> None:
    """Name all faults at once, so that the user can correct them together."""
    if len(faults) > 1 and not reading.options.skip_invalid:
        lines = [f"{where}: {cause}" for cause, where in faults[:_FAULTS_LISTED]]
        summary = f"{len(faults):,} checked rows have a fault. Correct them, or leave them out with --skip_invalid"
        raise reading.error("\n  ".join([summary, *lines, *["…"] * (len(faults) > _FAULTS_LISTED)]))
    for cause, where in faults:
        reading.reject(cause, where)


def _marks(row: Fields, groups: Sequence[TermColumns], words: Words, types: dict[str, str]) -> list[Mark]:
    """Mark each term's occurrences. A term that is listed once for each of them gets them in order."""
    terms = [term for group in groups for term in _listed(row, group, words, types)]
    numbered = {term.places[0] for term in terms if term.is_numbered}
    times = Counter(term.places for term in terms)
    in_turn = {places: iter(places) for places in times if times[places] == len(places)}
    return [
        Mark(start, end, label, words.text[start:end], polarity)
        for places, is_numbered, label, polarity in terms
        for start, end in ([next(in_turn[places])] if places in in_turn else places)
        if is_numbered or (start, end) not in numbered
    ]


def _listed(row: Fields, group: TermColumns, words: Words, types: dict[str, str]) -> Iterator[_Listed]:
    """Read one cell of terms. It is split at separators only where the sentence does not hold it whole."""
    if is_missing_cell(cell := row.get(group.term)):
        return
    if not words.spans:
        raise RowError(f"the row has the term {shown(cell)} but no sentence")
    numbered = _NUMBERED.fullmatch(whole := str(cell).strip())
    is_whole = words.find(whole) or (numbered and words.find(numbered[1]))
    terms = [whole] if is_whole else list(map(str, term_lists.listed_items(cell, words)))
    stated, label = row.get(group.polarity), row.get(group.label)
    polarities = term_lists.one_for_each(_OTHER_POLARITIES.get(fold(str(stated)), stated), len(terms), "polarities")
    if is_missing_cell(label):
        if len(types) > 1:
            raise RowError(f"the term {shown(cell)} has no type in {shown(group.label or TYPE)}")
        label = next(iter(types.values()), ASPECT)  # Where all terms are of one type, nobody needs to repeat it.
    for term, polarity in zip(terms, polarities, strict=True):
        if polarity and not polarity_of(polarity):
            raise RowError(f"the polarity of {shown(term)} is {shown(polarity)}. Write positive, negative or neutral")
        yield _Listed(*_places(term, words), types.get(fold(str(label)), str(label)), polarity_of(polarity or ""))


def _places(term: str, words: Words) -> tuple[tuple[Span, ...], bool]:
    """Find a term, or the one occurrence that `screen (2nd)` means, and tell which of the two it was."""
    if not (numbered := _NUMBERED.fullmatch(term)) or words.find(term):
        return tuple(_find(term, words)), False
    places, number = _find(numbered[1], words), int(numbered[2] or numbered[3])
    if not 1 <= number <= len(places):
        raise RowError(f"{shown(term)} does not fit: the sentence has that term {counted(len(places), 'time')}")
    return (places[number - 1],), True


def _find(term: str, words: Words) -> list[Span]:
    """Find a term as it is, or else spaced or hyphenated in another way, or else inside a word."""
    if places := words.find(term):
        return places
    # Each run of words that is about as long as the term.
    spans, most = words.spans, len(Words(term).spans) + 4
    runs = {
        (start, end): words.text[start:end]
        for first, (start, _) in enumerate(spans)
        for _, end in spans[first : first + most]
        if words.text[start].isalnum() and words.text[end - 1].isalnum()
    }
    unspaced = fold(term).replace("-", "")
    if places := [run for run in runs if fold(runs[run]).replace("-", "") == unspaced] or words.find_glued(term):
        return places
    nearest = difflib.get_close_matches(term, runs.values(), n=1, cutoff=0.7)
    advice = f"Did you mean {shown(nearest[0])}?" if nearest else "Copy it as it is written there"
    raise RowError(f"the term {shown(term)} is not in the sentence. {advice}")


def _warn_of_polarities(examples: Sequence[Example], reading: Reading) -> None:
    for where, text, marks, _ in examples:
        for place in dict.fromkeys(mark[:2] for mark in marks):
            if len({mark.polarity for mark in marks if mark[:2] == place and mark.polarity}) != 1:
                what = "Checked terms with no polarity, or with two"
                reading.warn(what, shown(text[slice(*place)]), where, "They teach the term, but no polarity.")
