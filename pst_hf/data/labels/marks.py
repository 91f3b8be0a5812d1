"""Check the terms that a file states against their text, interpret their labels, and make a record of them."""

import re
import unicodedata
from bisect import bisect
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from pst_hf.data.files.cells import CONFLICT, POLARITY_ABBREVIATIONS, name_key, polarity_of
from pst_hf.data.files.table import Reading, RowError, shown
from pst_hf.text.spans import ASPECT, POLARITIES, Record, Span, Term, make_term, strip_span, word_spans
from pst_hf.text.tags import split_class

_PLAIN_QUOTES = str.maketrans("‘’“”", "''\"\"")
_ASPECT_AFFIX = re.compile(r"^(?:aspectterm|aspect|asp)|(?:aspectterm|aspect|asp)$")


class Mark(NamedTuple):
    """A term as a file states it, not yet checked."""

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
    words: Sequence[Span] = ()  # The places of the file's own tokens, which its offsets may count.


class Meaning(NamedTuple):
    label: str
    polarity: str | None


def fold(text: str) -> str:
    """Drop the case, spacing and quote style in which a copy of a term may differ. Label Studio writes `\\n` out."""
    return "".join(unicodedata.normalize("NFKC", text.replace("\\n", "")).casefold().translate(_PLAIN_QUOTES).split())


def cuts_a_word(text: str, position: int) -> bool:
    first = max(0, position - 8)  # Room for the accents that stand between the position and their letter.
    return any(start < position - first < end for start, end in word_spans(text[first : max(0, position + 1)]))


def read_labels(labels: Iterable[str]) -> dict[str, Meaning]:
    """Split each label of a file into type and polarity. In a file with other types, `POS` is a type too."""
    rests = {label: _ASPECT_AFFIX.sub("", name_key(label) or label.strip()) for label in labels}
    has_types = any(rest and not polarity_of(rest) for rest in rests.values())
    meanings = {}
    for label, rest in rests.items():
        is_type = rest and (not polarity_of(rest) or (has_types and name_key(label) in POLARITY_ABBREVIATIONS))
        # `suggest` writes a type and a polarity as one label.
        type_name, polarity = split_class(unicodedata.normalize("NFC", label.strip()), POLARITIES)
        meanings[label] = Meaning(type_name, polarity or None) if is_type else Meaning(ASPECT, polarity_of(rest))
    return meanings


def build_record(example: Example, meanings: Mapping[str, Meaning], reading: Reading) -> Record:
    wanted = {name_key(label) for label in reading.options.labels or ()}
    by_span = defaultdict(list)
    for mark in example.marks:
        label, polarity = meanings[mark.label]
        if wanted and wanted.isdisjoint({name_key(mark.label), name_key(label)}):
            reading.count("terms with other labels left out")
        else:
            meant = mark._replace(label=label, polarity=mark.polarity or polarity)
            by_span[checked_span(example.text, mark)].append(meant)
    spans = _without_overlaps(example, by_span, reading)
    return {"text": example.text, "terms": [_merge(example.text, span, by_span[span], reading) for span in spans]}


def checked_span(text: str, mark: Mark) -> Span:
    """Return a mark's span without white space at its ends, or raise `RowError` if it does not cover its term."""
    start, end = strip_span(text, mark.start, mark.end)
    if not 0 <= mark.start <= mark.end <= len(text):
        fault = f"do not fit a text of {len(text)} characters"
    elif mark.copy is not None and fold(text[start:end]) != fold(mark.copy):
        fault = f"cover {shown(text[mark.start : mark.end])}"
    elif start == end:
        fault = "cover no visible text"
    else:
        return start, end
    raise RowError(f"the offsets {mark.start} to {mark.end} {f'of {shown(mark.copy)} ' if mark.copy else ''}{fault}")


def _without_overlaps(example: Example, spans: Iterable[Span], reading: Reading) -> list[Span]:
    """Keep the longer of two spans that overlap, or the earlier if they are equally long."""
    kept: list[Span] = []
    for start, end in sorted(spans, key=lambda span: (span[0] - span[1], span[0])):
        place = bisect(kept, (start, end))
        if rivals := [span for span in kept[max(0, place - 1) : place + 1] if span[0] < end and start < span[1]]:
            quote = f"{shown(example.text[start:end])} for {shown(example.text[slice(*rivals[0])])}"
            reading.warn("Terms left out because they overlap another", quote, example.where, "The longer one stays.")
        else:
            kept.insert(place, (start, end))
    return kept


def _merge(text: str, span: Span, marks: Sequence[Mark], reading: Reading) -> Term:
    """Make one term of all the marks on a span, with the first real type, and the sentiment if they agree on it."""
    types = [] if reading.options.untyped else [mark.label for mark in marks if mark.label != ASPECT]
    reading.count("terms with several types, of which the first was kept", len(set(types)) > 1)
    term = make_term(text, *span, types[0] if types else ASPECT)
    if marks[0].score is not None:
        term["score"] = marks[0].score
    if polarities := {polarity_of(mark.polarity) or mark.polarity for mark in marks if mark.polarity}:
        term["polarity"] = polarities.pop() if len(polarities) == 1 else CONFLICT
    return term
