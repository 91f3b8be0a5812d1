"""Terms as a file states them, checked against their text and made into a record."""

import unicodedata
from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import NamedTuple

from pst_hf.data.columns import name_key
from pst_hf.data.labels import CONFLICT, Meaning, polarity_of
from pst_hf.data.table import Reading, RowError, shown
from pst_hf.spans import ASPECT, Record, Span, Term, make_term, strip_span, word_spans

_PLAIN_QUOTES = str.maketrans("‘’“”", "''\"\"")


class Mark(NamedTuple):
    start: int
    end: int
    label: str = ASPECT
    copy: str | None = None  # The term's text, where the file repeats it.
    polarity: str | None = None
    score: float | None = None


class Example(NamedTuple):
    where: str
    text: str
    marks: list[Mark]


def fold(text: str) -> str:
    """What a term and a person's or a tool's copy of it have in common. Label Studio writes a line break as `\\n`."""
    return "".join(unicodedata.normalize("NFKC", text.replace("\\n", "")).casefold().translate(_PLAIN_QUOTES).split())


def build_record(example: Example, meanings: Mapping[str, Meaning], reading: Reading) -> Record:
    text = example.text
    wanted = {name_key(label) for label in reading.options.labels or ()}
    marks = [
        mark
        for mark in example.marks
        if not wanted or wanted & {name_key(mark.label), name_key(meanings[mark.label].label)}
    ]
    reading.count("terms with other labels left out", len(example.marks) - len(marks))
    by_span = defaultdict(list)
    for mark in _in_characters(text, marks, reading):
        by_span[_checked_span(text, mark)].append(mark)
    terms = [_merge(text, span, by_span[span], meanings, reading) for span in sorted(by_span)]
    for left, right in pairwise(terms):
        if right["start"] < left["end"]:
            places = (f"{shown(term['text'])} ({term['start']} to {term['end']})" for term in (left, right))
            raise RowError(f"the terms {' and '.join(places)} overlap")
    return {"text": text, "terms": terms}


def _in_characters(text: str, marks: list[Mark], reading: Reading) -> list[Mark]:
    """Tools that run in a browser count an emoji as two. The term's copy tells, or else the edges of the words."""
    if not marks or max(text, default="") <= "\uffff":
        return marks
    characters = [index for index, character in enumerate(text) for _ in range(1 + (character > "\uffff"))]
    by_unit = dict(enumerate([*characters, len(text)]))
    shifted = [mark._replace(start=by_unit.get(mark.start, -1), end=by_unit.get(mark.end, -1)) for mark in marks]
    if all(mark.copy is not None for mark in marks):
        pairs = zip(marks, shifted, strict=True)
        chosen = [new if _covers_copy(text, new) and not _covers_copy(text, old) else old for old, new in pairs]
    else:
        as_given, as_units = _on_word_edges(text, marks), _on_word_edges(text, shifted)
        chosen = shifted if as_units and not as_given else marks
        reading.count("sentences whose offsets after an emoji are in doubt", as_given == as_units and marks != shifted)
    reading.count("sentences whose offsets counted UTF-16 units", chosen != marks)
    return chosen


def _covers_copy(text: str, mark: Mark) -> bool:
    is_inside = 0 <= mark.start <= mark.end <= len(text)
    return is_inside and (mark.copy is None or fold(text[mark.start : mark.end]) == fold(mark.copy))


def _on_word_edges(text: str, marks: Sequence[Mark]) -> bool:
    starts, ends = map(set, zip(*word_spans(text), strict=True))
    return all(mark.start in starts and mark.end in ends for mark in marks)


def _checked_span(text: str, mark: Mark) -> Span:
    offsets = f"the offsets {mark.start} to {mark.end}" + (f" of {shown(mark.copy)}" if mark.copy else "")
    if not 0 <= mark.start <= mark.end <= len(text):
        raise RowError(f"{offsets} do not fit a text of {len(text)} characters")
    if not _covers_copy(text, mark):
        raise RowError(f"{offsets} cover {shown(text[mark.start : mark.end])}")
    start, end = strip_span(text, mark.start, mark.end)
    if start == end:
        raise RowError(f"{offsets} cover no visible text")
    return start, end


def _merge(text: str, span: Span, marks: Sequence[Mark], meanings: Mapping[str, Meaning], reading: Reading) -> Term:
    """One term for all the marks on one span: the first real type, and the sentiment if they agree on it."""
    labels = dict.fromkeys(meanings[mark.label].label for mark in marks)
    types = [] if reading.options.untyped else [label for label in labels if label != ASPECT]
    reading.count("terms with several types, of which the first was kept", len(types) > 1)
    term = make_term(text, *span, types[0] if types else ASPECT)
    if marks[0].score is not None:
        term["score"] = marks[0].score
    stated = (mark.polarity or meanings[mark.label].polarity for mark in marks)
    if polarities := {polarity_of(polarity) or polarity for polarity in stated if polarity}:
        term["polarity"] = polarities.pop() if len(polarities) == 1 else CONFLICT
    return term
