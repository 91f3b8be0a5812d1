"""Check the terms that a file states against their text, interpret their labels, and make a record of them."""

import re
import unicodedata
from bisect import bisect
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from pst_hf.data.files.cells import CONFLICT, POLARITY_ABBREVIATIONS, polarity_of
from pst_hf.data.files.columns import name_key
from pst_hf.data.files.table import Reading, RowError, shown
from pst_hf.text.spans import ASPECT, POLARITIES, Record, Span, Term, make_term, strip_span, word_spans
from pst_hf.text.tags import split_class

_PLAIN_QUOTES = str.maketrans("‘’“”", "''\"\"")
# The widths of an emoji and of the CR in CRLF.
_BROWSER_WIDTHS = {"UTF-16 units": (2, 1), "CRLF as one character": (1, 0), "UTF-16 units, and CRLF as one": (2, 0)}
_ASPECT_AFFIX = re.compile(r"^(?:aspectterm|aspect|asp)|(?:aspectterm|aspect|asp)$")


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
    words: Sequence[Span] = ()  # The places of the file's own tokens, which its offsets may count.


class Meaning(NamedTuple):
    label: str
    polarity: str | None


class Counted(NamedTuple):
    """Marks with offsets in characters, and how the file had counted them if it was not so."""

    marks: list[Mark]
    how: str = ""
    is_in_doubt: bool = False


def fold(text: str) -> str:
    """Drop the case, spacing and quote style in which a copy of a term may differ. Label Studio writes `\\n` out."""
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
    for mark in _reported(example, marks, reading):
        by_span[_checked_span(text, mark)].append(mark)
    spans = _without_overlaps(example, by_span, reading)
    return {"text": text, "terms": [_merge(text, span, by_span[span], meanings, reading) for span in spans]}


def is_inside_word(text: str, position: int) -> bool:
    first = max(0, position - 8)  # Room for the accents that stand between the position and their letter.
    return any(start < position - first < end for start, end in word_spans(text[first : max(0, position + 1)]))


def fits(text: str, mark: Mark) -> bool:
    """Tell whether a mark covers the file's copy of its term or, without a copy, whole words."""
    if not _covers_copy(text, mark):
        return False
    start, end = strip_span(text, mark.start, mark.end)
    return start < end and (mark.copy is not None or not (is_inside_word(text, start) or is_inside_word(text, end)))


def in_units(marks: Sequence[Mark], widths: Iterable[int]) -> list[Mark]:
    """Convert offsets from units of which each character takes its width. One inside a character becomes -1."""
    by_unit, unit = {0: 0}, 0
    for after, width in enumerate(widths, 1):
        unit += width
        by_unit.setdefault(unit, after)
    return [mark._replace(start=by_unit.get(mark.start, -1), end=by_unit.get(mark.end, -1)) for mark in marks]


def in_characters(text: str, marks: list[Mark]) -> Counted:
    """Undo what a browser does to offsets: it counts an emoji as two, and a Windows line break as one."""
    if not marks or ("\r\n" not in text and (text.isascii() or max(text) <= "\uffff")):
        return Counted(marks)
    readings = [Counted(marks)]
    for how, (emoji, carriage_return) in _BROWSER_WIDTHS.items():
        widths = (
            carriage_return if text.startswith("\r\n", index) else emoji if character > "\uffff" else 1
            for index, character in enumerate(text)
        )
        converted = in_units(marks, widths)
        if all(converted != other.marks for other in readings):
            readings.append(Counted(converted, how))
    if all(mark.copy is not None for mark in marks):
        # A model's suggestions and a person's additions may be counted differently in one text.
        options = [[(other.marks[index], other.how) for other in readings] for index in range(len(marks))]
        chosen = [next((option for option in each if fits(text, option[0])), each[0]) for each in options]
        return Counted([mark for mark, _ in chosen], max(how for _, how in chosen))
    grades = [sum(_grade(text, mark) for mark in other.marks) for other in readings]
    best, *rivals = (other for other, grade in zip(readings, grades, strict=True) if grade == max(grades))
    return best._replace(is_in_doubt=any(rival.marks != best.marks for rival in rivals))


def _grade(text: str, mark: Mark) -> int:
    """Give 2 for whole words, 1 for whole words with white space at an end, and 0 for anything else."""
    return fits(text, mark) * (1 + (strip_span(text, mark.start, mark.end) == (mark.start, mark.end)))


def _reported(example: Example, marks: list[Mark], reading: Reading) -> list[Mark]:
    chosen, how, is_in_doubt = in_characters(example.text, marks)
    if how or is_in_doubt:
        mark = next((new for old, new in zip(marks, chosen, strict=True) if new != old), chosen[-1])
        quote = shown(example.text[mark.start : mark.end])
        if is_in_doubt:
            what = "Texts whose offsets after an emoji or a line break are in doubt"
            reading.warn(what, quote, example.where, "Check that these are the terms that were meant.")
        else:
            reading.warn(f"Texts whose offsets counted {how}", quote, example.where, "They were converted.")
    return chosen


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


def _covers_copy(text: str, mark: Mark) -> bool:
    is_inside = 0 <= mark.start <= mark.end <= len(text)
    return is_inside and (mark.copy is None or fold(text[mark.start : mark.end]) == fold(mark.copy))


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
    """Make one term of all the marks on a span, with the first real type, and the sentiment if they agree on it."""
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


def read_labels(labels: Iterable[str]) -> dict[str, Meaning]:
    """Split each label of a file into type and polarity. In a file with other types, `POS` is a type too."""
    rests = {label: _ASPECT_AFFIX.sub("", name_key(label) or label.strip()) for label in labels}
    has_types = any(rest and not polarity_of(rest) for rest in rests.values())
    meanings = {}
    for label, rest in rests.items():
        is_type = rest and (not polarity_of(rest) or (has_types and name_key(label) in POLARITY_ABBREVIATIONS))
        type_name = unicodedata.normalize("NFC", label.strip())
        # `suggest` writes a type and a polarity as one label.
        type_name, polarity = split_class(type_name, POLARITIES) if "|" in type_name else (type_name, "")
        meanings[label] = Meaning(type_name, polarity or None) if is_type else Meaning(ASPECT, polarity_of(rest))
    return meanings


class Words:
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
        return [place for place in places if not all(is_inside_word(self.text, edge) for edge in place)]
