"""Read the checklist that `suggest` writes: a sentence a row, a term a cell, and a mark on the rows that are right."""

import difflib
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from pst_hf.data.files.cells import CONFLICT, is_missing_cell, polarity_of
from pst_hf.data.files.columns import Fields, as_text, column_names, find_column, find_text_column
from pst_hf.data.files.own_tables import CHECKED, CODE, INSTRUCTIONS, SENTENCE, TERM, TYPE, row_code, unguard
from pst_hf.data.files.table import Entry, Reading, RowError, counted, shown
from pst_hf.data.labels.layouts.term_columns import TermColumns, find_term_columns, with_types
from pst_hf.data.labels.layouts.term_lists import listed_items, longest_first, one_for_each
from pst_hf.data.labels.marks import Example, Mark, Words, fold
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
    """Give the checked rows, and the columns that were read."""
    entries = [Entry(where, {name: _as_typed(cell) for name, cell in row.items()}) for where, row in entries]
    rows = [row for _, row in entries]
    columns = column_names(rows)
    checked, code = find_column(columns, CHECKED), find_column(columns, CODE)
    if not checked:
        cause = f"the column {CHECKED!r} is missing, so a model's suggestions cannot be told from labels"
        raise reading.error(f"{cause}. Put it back, with an x in each row that is right")
    if not (groups := with_types(find_term_columns(rows, TERM), columns)):
        raise reading.error(f"there is no column of terms. Name them '{TERM} 1', '{TERM} 2' and so on again")
    labels = [name for group in groups for name in (group.term, group.polarity, group.label) if name]
    sentence = find_column(columns, SENTENCE) or _renamed_sentence(rows, [checked, code, *labels], reading)
    # Not only the row's own code: sorting may have left the hidden column behind.
    codes = {row.get(code) for row in rows} if code else set()
    marked, unmarked = [], 0
    for where, row in entries:
        text, cells = as_text(row.get(sentence)), [row.get(name) for name in labels]
        if not text.strip() and all(map(is_missing_cell, cells)):
            reading.count("empty rows skipped")
            continue
        is_changed = bool(code) and row_code(text, cells) not in codes
        if _is_marked(row.get(checked), where, reading):
            marked.append(Entry(where, row))
            reading.count("checked rows that were corrected or added", is_changed)
            continue
        unmarked += 1
        if is_changed:
            advice = f"They were left out; put an x in {CHECKED!r} if they are right."
            reading.warn("Rows that were changed or added but not checked", shown(text), where, advice)
    if not marked:
        cause = f"no row is checked, and the {counted(unmarked, 'unchecked row')} cannot be labels"
        advice = f"Correct some rows, put an x in their column {CHECKED!r}, and save the file"
        raise reading.error("\n  ".join([f"{cause}. {advice}", *reading.warning_lines()]))
    reading.count("unchecked rows left out", unmarked)
    examples = _examples(marked, sentence, groups, _find_types(rows, groups), reading)
    return examples, [checked, code, find_column(columns, INSTRUCTIONS), *labels]


def _as_typed(cell: Any) -> Any:
    """Undo the guard against formulas, which stays when a CSV file is saved as a workbook."""
    return unguard(cell) if isinstance(cell, str) else cell


def _renamed_sentence(rows: Sequence[Fields], own: Sequence[str | None], reading: Reading) -> str:
    others = [{name: cell for name, cell in row.items() if name not in (*own, INSTRUCTIONS)} for row in rows]
    return find_text_column(others, reading)


def _is_marked(cell: Any, where: str, reading: Reading) -> bool:
    # A tick from an emoji keyboard is followed by a variation selector.
    mark = fold(str(cell)).strip("\ufe0e\ufe0f.!") if not is_missing_cell(cell) else ""
    if mark not in _YES and mark not in _NO:
        advice = "They were left out; write x if they are right."
        reading.warn(f"Rows whose {CHECKED!r} is neither a yes nor a no", shown(cell), where, advice)
    return mark in _YES


def _find_types(rows: Sequence[Fields], groups: Sequence[TermColumns]) -> dict[str, str]:
    """Give the commonest spelling of each type, by its key."""
    cells = (row.get(group.label) for row in rows for group in groups)
    spellings = Counter(str(cell).strip() for cell in cells if not is_missing_cell(cell))
    return {fold(spelling): spelling for spelling, _ in reversed(spellings.most_common())}


def _examples(
    entries: Sequence[Entry], sentence: str, groups: Sequence[TermColumns], types: dict[str, str], reading: Reading
) -> list[Example]:
    """Read the checked rows. All faults are named at once, so that the user can correct them together."""
    types = {} if reading.options.untyped else types
    examples, faults = [], []
    for where, row in entries:
        try:
            words = Words(as_text(row.get(sentence)))
            listed = [each for group in groups for each in _listed(row, group, words, types)]
        except RowError as error:
            faults.append((where, str(error)))
            continue
        if any(group.polarity for group in groups):
            _warn_of_polarities(listed, words.text, where, reading)
        examples.append(longest_first(Example(where, words.text, list(_marks(listed, words.text))), reading))
    if len(faults) > 1 and not reading.options.skip_invalid:
        lines = [f"{where}: {cause}" for where, cause in faults[:_FAULTS_LISTED]]
        summary = f"{len(faults):,} checked rows have a fault. Correct them, or leave them out with --skip_invalid"
        raise reading.error("\n  ".join([summary, *lines, *["…"] * (len(faults) > _FAULTS_LISTED)]))
    for where, cause in faults:
        reading.reject(cause, where)
    return examples


def _listed(row: Fields, group: TermColumns, words: Words, types: dict[str, str]) -> Iterator[_Listed]:
    """Read one cell of terms. It is split at separators only where the sentence does not hold it whole."""
    if is_missing_cell(cell := row.get(group.term)):
        return
    if not words.spans:
        raise RowError(f"the row has the term {shown(cell)} but no sentence")
    numbered = _NUMBERED.fullmatch(str(cell).strip())
    is_whole = words.find(str(cell)) or (numbered and words.find(numbered[1]))
    terms = [str(cell).strip()] if is_whole else list(map(str, listed_items(cell, words)))
    polarity = row.get(group.polarity)
    polarities = one_for_each(_OTHER_POLARITIES.get(fold(str(polarity)), polarity), len(terms), "polarities")
    label = row.get(group.label)
    for term, polarity in zip(terms, polarities, strict=True):
        if polarity and not polarity_of(polarity):
            raise RowError(f"the polarity of {shown(term)} is {shown(polarity)}. Write positive, negative or neutral")
        if is_missing_cell(label) and len(types) > 1:
            raise RowError(f"the term {shown(term)} has no type in {shown(group.label or TYPE)}")
        # Where all terms are of one type, nobody needs to repeat it.
        spelt = (
            next(iter(types.values()), ASPECT) if is_missing_cell(label) else types.get(fold(str(label)), str(label))
        )
        yield _Listed(*_places(term, words), spelt, polarity and polarity_of(polarity))


def _places(term: str, words: Words) -> tuple[tuple[Span, ...], bool]:
    """Find a term, or the one occurrence that `screen (2nd)` means, and tell which of the two it was."""
    if not (numbered := _NUMBERED.fullmatch(term)) or words.find(term):
        return _find(term, words), False
    places, number = _find(numbered[1], words), int(numbered[2] or numbered[3])
    if not 1 <= number <= len(places):
        raise RowError(f"{shown(term)} does not fit: the sentence has that term {counted(len(places), 'time')}")
    return (places[number - 1],), True


def _find(term: str, words: Words) -> tuple[Span, ...]:
    if places := words.find(term):
        return tuple(places)
    # Each run of words that is about as long, for a term that is spaced or hyphenated in another way, or mistyped.
    spans, most = words.spans, len(Words(term).spans) + 4
    runs = [
        (start, end)
        for first, (start, _) in enumerate(spans)
        for _, end in spans[first : first + most]
        if words.text[start].isalnum() and words.text[end - 1].isalnum()
    ]
    if places := [run for run in runs if _unspaced(words.text[slice(*run)]) == _unspaced(term)]:
        return tuple(places)
    if places := words.find_glued(term):
        return tuple(places)
    nearest = difflib.get_close_matches(term, [words.text[slice(*run)] for run in runs], n=1, cutoff=0.7)
    advice = f"Did you mean {shown(nearest[0])}?" if nearest else "Copy it as it is written there"
    raise RowError(f"the term {shown(term)} is not in the sentence. {advice}")


def _unspaced(text: str) -> str:
    return fold(text).replace("-", "")


def _meant(listed: Sequence[_Listed]) -> Iterator[tuple[Span, _Listed]]:
    """Pair each term with its occurrences. A term that is listed once for each occurrence gets them in order."""
    numbered = {each.places[0] for each in listed if each.is_numbered}
    times, seen = Counter(each.places for each in listed), Counter[tuple[Span, ...]]()
    for each in listed:
        in_turn = times[each.places] == len(each.places)
        places = [each.places[seen[each.places]]] if in_turn else each.places
        seen[each.places] += 1
        yield from ((place, each) for place in places if each.is_numbered or place not in numbered)


def _marks(listed: Sequence[_Listed], text: str) -> Iterator[Mark]:
    return (Mark(start, end, each.label, text[start:end], each.polarity) for (start, end), each in _meant(listed))


def _warn_of_polarities(listed: Sequence[_Listed], text: str, where: str, reading: Reading) -> None:
    polarities: dict[Span, set[str | None]] = {}
    for place, each in _meant(listed):
        polarities.setdefault(place, set()).add(each.polarity)
    for (start, end), stated in polarities.items():
        if len(stated - {None}) != 1:
            what = "Checked terms with no polarity, or with two"
            reading.warn(what, shown(text[start:end]), where, "They teach the term, but no polarity.")
