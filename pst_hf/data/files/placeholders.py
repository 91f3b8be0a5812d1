"""Read groups of three lines: a sentence with `$T$` in place of a term, the term, and its polarity."""

from collections.abc import Iterator
from typing import Any

from pst_hf.data.files.repeats import merge_repeats
from pst_hf.data.files.source import Source
from pst_hf.data.files.table import Entry, RowError, Table, shown
from pst_hf.data.labels.meanings import polarity_of
from pst_hf.text.spans import make_term

_PLACEHOLDER = "$T$"
_NUMBERS = {"-1": "negative", "0": "neutral", "1": "positive"}


def recognises(source: Source) -> bool:
    lines = [line.strip() for line in source.head if line.strip()]
    return len(lines) >= 3 and _PLACEHOLDER in lines[0] and (lines[2] in _NUMBERS or bool(polarity_of(lines[2])))


def read(source: Source) -> Table:
    return Table("$T$ lines", merge_repeats(_entries(source), source.reading), has_fixed_columns=True)


def _entries(source: Source) -> Iterator[Entry]:
    for number, lines in _groups(source):
        with source.reading.at(f"line {number}"):
            yield Entry(f"line {number}", _fields(lines))


def _groups(source: Source) -> Iterator[tuple[int, list[str]]]:
    """Yield each sentence with the lines under it, so that a missing line harms only its own group."""
    first, group = 0, list[str]()
    for number, line in source.lines():
        if _PLACEHOLDER in line and group:
            yield first, group
            group = []
        if line.strip():
            first = first if group else number
            group.append(line.strip())
    yield first, group


def _fields(lines: list[str]) -> dict[str, Any]:
    if len(lines) != 3 or not (polarity := _NUMBERS.get(lines[2]) or polarity_of(lines[2])):
        raise RowError(f"a term and its polarity should follow the sentence, not {shown(lines[1:])}")
    text, *rests = lines[0].split(_PLACEHOLDER)
    terms = []
    for rest in rests:
        start, text = len(text), text + lines[1] + rest
        terms.append({**make_term(text, start, start + len(lines[1])), "polarity": polarity})
    return {"text": text, "terms": terms}
