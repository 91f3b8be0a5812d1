"""Recognise how a file counts its offsets, where that is not in characters with an exclusive end."""

import re
from collections.abc import Iterable, Iterator, Sequence

from pst_hf.data.files.table import Reading, RowError, shown
from pst_hf.data.labels.marks import Example, Mark, checked_span, cuts_a_word

# How a whole file may count: the unit, and what to add to the start and the end. Of equally good ones, the first wins.
_COUNTINGS = {
    "have inclusive ends": ("characters", 0, 1),
    "count UTF-8 bytes": ("bytes", 0, 0),
    "count from 1": ("characters", -1, -1),
    "count from 1, with inclusive ends": ("characters", -1, 0),
    "count words": ("words", 0, 0),
    "count words, with inclusive ends": ("words", 0, 1),
}
# Another counting is taken only where it explains this share of the offsets, and ours no more than half.
_EXPLAINED_SHARE = 0.9
# How a browser may count one text: the widths of an emoji and of the CR in CRLF.
_BROWSER_WIDTHS = {"UTF-16 units": (2, 1), "CRLF as one character": (1, 0), "UTF-16 units, and CRLF as one": (2, 0)}
_IN_DOUBT = "in doubt"
_CONVERTED = "They were converted."


def recount(examples: list[Example], reading: Reading) -> Iterable[Example]:
    """Convert all offsets of a file, if another way of counting fits its words much better."""
    given = _browser_marks(examples, "")
    if all(_fits(example.text, mark) for example, mark in given):
        return examples
    gains = {name: _gain(given, _browser_marks(examples, name)) for name in _COUNTINGS}
    if gains["count from 1"]:  # The terms are whole already, so one more character is a space or punctuation.
        del gains["count from 1, with inclusive ends"]
    if gains[best := max(gains, key=gains.__getitem__)]:
        return _converted(examples, best, reading, warns=True)
    # Where the file has a copy of the term, that is checked instead.
    unchecked = [(example, mark) for example, mark in given if mark.copy is None]
    shifted = [(example, mark) for example, mark in unchecked if cuts_a_word(example.text, mark.start)]
    if len(shifted) > max(1, len(unchecked) / 2):
        example, mark = shifted[0]
        cause = f"the offsets {mark.start} to {mark.end} cover {shown(example.text[mark.start : mark.end])}"
        share = f"{len(shifted):,} of the {len(unchecked):,} terms begin inside a word"
        raise reading.error(f"{cause}, and {share}. The offsets were made for other texts than these", example.where)
    return examples


def from_tokens(examples: Sequence[Example], prefers_inclusive: bool, reading: Reading) -> Iterable[Example]:
    """Convert offsets that are known to count the examples' words, with the kind of end that fits more of them."""
    names = ["count words", "count words, with inclusive ends"]
    fitting = {name: sum(_fits(e.text, mark) > 0 for e in examples for mark in _counted(e, name)) for name in names}
    best = max(reversed(names) if prefers_inclusive else names, key=fitting.__getitem__)
    reading.remarks.append(f"offsets {best}")
    return _converted(examples, best, reading, warns=False)


def in_characters(example: Example, reading: Reading) -> Example:
    """Undo what a browser does to one text's offsets: it counts an emoji as two, and a Windows line break as one."""
    marks, how = _from_browser(example.text, example.marks)
    if how:
        mark = next((new for old, new in zip(example.marks, marks, strict=True) if new != old), marks[-1])
        quote = shown(example.text[mark.start : mark.end])
        if how == _IN_DOUBT:
            what = "Texts whose offsets after an emoji or a line break are in doubt"
            reading.warn(what, quote, example.where, "Check that these are the terms that were meant.")
        else:
            reading.warn(f"Texts whose offsets counted {how}", quote, example.where, _CONVERTED)
    return example._replace(marks=marks)


def _fits(text: str, mark: Mark) -> int:
    """Grade a mark: 2 if it covers its copy or else whole words, 1 if it also covers white space, and otherwise 0."""
    try:
        span = checked_span(text, mark)
    except RowError:
        return 0
    if mark.copy is None and any(cuts_a_word(text, edge) for edge in span):
        return 0
    return 2 if span == mark[:2] else 1


def _counted(example: Example, name: str) -> list[Mark]:
    """Read an example's offsets by one of the `_COUNTINGS`. Those that it cannot explain become negative."""
    unit, to_start, to_end = _COUNTINGS[name]
    marks = [mark._replace(start=mark.start + to_start, end=mark.end + to_end) for mark in example.marks]
    if unit == "bytes" and not example.text.isascii():
        return _in_units(marks, (len(character.encode(errors="replace")) for character in example.text))
    if unit == "words":
        words = example.words or [match.span() for match in re.finditer(r"\S+", example.text)]
        return [
            mark._replace(start=words[mark.start][0], end=words[mark.end - 1][1])
            if 0 <= mark.start < mark.end <= len(words)
            else mark._replace(start=-1, end=-1)
            for mark in marks
        ]
    return marks


def _in_units(marks: Sequence[Mark], widths: Iterable[int]) -> list[Mark]:
    """Convert offsets from units of which each character takes its width. One inside a character becomes -1."""
    by_unit, unit = {0: 0}, 0
    for after, width in enumerate(widths, 1):
        unit += width
        by_unit.setdefault(unit, after)
    return [mark._replace(start=by_unit.get(mark.start, -1), end=by_unit.get(mark.end, -1)) for mark in marks]


def _from_browser(text: str, marks: list[Mark]) -> tuple[list[Mark], str]:
    """Return the marks under the browser's counting that fits them best, and its name if it is not ours."""
    if not marks or ("\r\n" not in text and (text.isascii() or max(text) <= "\uffff")):
        return marks, ""
    readings = {"": marks}
    for how, (emoji, carriage_return) in _BROWSER_WIDTHS.items():
        widths = (
            carriage_return if text.startswith("\r\n", index) else emoji if character > "\uffff" else 1
            for index, character in enumerate(text)
        )
        readings[how] = _in_units(marks, widths)
    if all(mark.copy is not None for mark in marks):
        # A model's suggestions and a person's additions may be counted differently in one text.
        hows = [next((how for how in readings if _fits(text, readings[how][n])), "") for n in range(len(marks))]
        return [readings[how][n] for n, how in enumerate(hows)], max(hows)
    grades = {how: sum(_fits(text, mark) for mark in each) for how, each in readings.items()}
    best, *rivals = (how for how in readings if grades[how] == max(grades.values()))
    return readings[best], _IN_DOUBT if any(readings[how] != readings[best] for how in rivals) else best


def _browser_marks(examples: Sequence[Example], name: str) -> list[tuple[Example, Mark]]:
    """List a file's marks under a counting, or as given, and then as `in_characters` would convert them.

    After one emoji, counting from 1 and counting UTF-16 units agree, so such a term speaks for neither.
    """
    return [(e, mark) for e in examples for mark in _from_browser(e.text, _counted(e, name) if name else e.marks)[0]]


def _gain(given: Sequence[tuple[Example, Mark]], counted: Sequence[tuple[Example, Mark]]) -> int:
    """Count the terms that fit only under another counting. Return 0 unless it fits nearly all that it moves."""
    moved = [(e.text, old, new) for (e, old), (_, new) in zip(given, counted, strict=True) if old != new]
    unfit = [(text, old, new) for text, old, new in moved if not _fits(text, old)]
    before, after = len(moved) - len(unfit), sum(_fits(text, new) > 0 for text, _, new in moved)
    # People do mark `screen` in "screens", so that is no sign of another counting.
    are_stems = all(
        old.copy is None and new.start == old.start and text[old.end : new.end].casefold() == "s"
        for text, old, new in unfit
    )
    is_borne_out = before <= len(moved) / 2 and after >= len(moved) * _EXPLAINED_SHARE and not are_stems
    return after - before if is_borne_out else 0


def _converted(examples: Iterable[Example], name: str, reading: Reading, warns: bool) -> Iterator[Example]:
    for example in examples:
        with reading.at(example.where):
            marks = _counted(example, name)
            for old, new in zip(example.marks, marks, strict=True):
                if new.start < 0:
                    raise RowError(f"the offsets {old.start} to {old.end} do not fit the text, if they {name}")
                if warns and new != old:
                    quote = f"{old.start} to {old.end} for {shown(example.text[new.start : new.end])}"
                    reading.warn(f"Terms whose offsets {name}", quote, example.where, _CONVERTED)
            yield example._replace(marks=marks)
