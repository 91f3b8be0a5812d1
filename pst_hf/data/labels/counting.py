"""Recognise how a file counts its offsets, where that is not in characters with an exclusive end."""

import re
from collections.abc import Callable, Sequence

from pst_hf.data.files.table import Reading, shown
from pst_hf.data.labels.marks import Example, Mark, fits, in_characters, in_units, is_inside_word

# Another way of counting is taken only where it explains nearly all offsets, and ours no more than half.
_EXPLAINED_SHARE = 0.9
_FROM_ONE = "count from 1"
_FROM_ONE_INCLUSIVE = "count from 1, with inclusive ends"

Counting = Callable[[Example], list[Mark]]


def with_inclusive_ends(example: Example) -> list[Mark]:
    return [mark._replace(end=mark.end + 1) for mark in example.marks]


def from_word_positions(example: Example) -> list[Mark]:
    words = example.words or [match.span() for match in re.finditer(r"\S+", example.text)]
    return [
        mark._replace(start=words[mark.start][0], end=words[mark.end - 1][1])
        if 0 <= mark.start < mark.end <= len(words)
        else mark._replace(start=-1, end=-1)
        for mark in example.marks
    ]


def _from_inclusive_word_positions(example: Example) -> list[Mark]:
    return from_word_positions(example._replace(marks=with_inclusive_ends(example)))


def _from_one(example: Example) -> list[Mark]:
    return [mark._replace(start=mark.start - 1, end=mark.end - 1) for mark in example.marks]


def _from_one_inclusive(example: Example) -> list[Mark]:
    return [mark._replace(start=mark.start - 1) for mark in example.marks]


def _from_bytes(example: Example) -> list[Mark]:
    if example.text.isascii():
        return example.marks
    return in_units(example.marks, (len(character.encode(errors="replace")) for character in example.text))


# Of those that fit equally well, the earlier is taken.
_COUNTINGS: dict[str, Counting] = {
    "have inclusive ends": with_inclusive_ends,
    "count UTF-8 bytes": _from_bytes,
    _FROM_ONE: _from_one,
    _FROM_ONE_INCLUSIVE: _from_one_inclusive,
    "count words": from_word_positions,
    "count words, with inclusive ends": _from_inclusive_word_positions,
}


def recount(examples: list[Example], reading: Reading) -> list[Example]:
    """Convert all offsets of a file, if another way of counting fits its words much better."""
    marked = [example for example in examples if example.marks]
    as_given = [_fitting(example) for example in marked]
    if all(map(all, as_given)):
        return examples
    gains = {name: _gain(marked, as_given, counting) for name, counting in _COUNTINGS.items()}
    if gains[_FROM_ONE]:  # The terms are whole already, so one more character is a space or punctuation.
        del gains[_FROM_ONE_INCLUSIVE]
    name = max(gains, key=gains.__getitem__)
    if not gains[name]:
        _refuse_shifted_offsets(marked, reading)
        return examples
    return [converted for example in examples if (converted := _converted(example, name, reading))]


def _fitting(example: Example) -> list[bool]:
    return [fits(example.text, mark) for mark in in_characters(example.text, example.marks).marks]


def _gain(examples: Sequence[Example], as_given: Sequence[list[bool]], counting: Counting) -> int:
    """Count the terms that fit only under another convention for offsets. Give 0 unless it fits nearly all."""
    moved = before = after = 0
    may_be_stems = True
    for example, did_fit in zip(examples, as_given, strict=True):
        # After one emoji, counting from 1 and counting UTF-16 units agree, so such a term speaks for neither.
        given, converted = (in_characters(example.text, marks).marks for marks in (example.marks, counting(example)))
        for old, new, fitted in zip(given, converted, did_fit, strict=True):
            if old != new:
                moved, before, after = moved + 1, before + fitted, after + fits(example.text, new)
                may_be_stems &= fitted or _only_adds_a_plural(example.text, old, new)
    is_borne_out = before <= moved / 2 and after >= moved * _EXPLAINED_SHARE and not may_be_stems
    return after - before if is_borne_out else 0


def _only_adds_a_plural(text: str, old: Mark, new: Mark) -> bool:
    """People do mark `screen` in "screens", so that is no sign of another counting."""
    return old.copy is None and new.start == old.start and text[old.end : new.end].casefold() == "s"


def _converted(example: Example, name: str, reading: Reading) -> Example | None:
    marks = _COUNTINGS[name](example)
    for old, new in zip(example.marks, marks, strict=True):
        if new.start < 0:
            reading.reject(
                f"the offsets {old.start} to {old.end} do not fit, if they {name} as the others do", example.where
            )
            return None
        if new != old:
            quote = f"{old.start} to {old.end} for {shown(example.text[new.start : new.end])}"
            reading.warn(f"Terms whose offsets {name}", quote, example.where, "They were converted.")
    return example._replace(marks=marks)


def _refuse_shifted_offsets(examples: Sequence[Example], reading: Reading) -> None:
    """Stop where most terms begin inside a word. Where the file has a copy of the term, that is checked instead."""
    unchecked = [(e, mark) for e in examples for mark in in_characters(e.text, e.marks).marks if mark.copy is None]
    shifted = [(example, mark) for example, mark in unchecked if is_inside_word(example.text, mark.start)]
    if len(shifted) > max(1, len(unchecked) / 2):
        example, mark = shifted[0]
        cause = f"the offsets {mark.start} to {mark.end} cover {shown(example.text[mark.start : mark.end])}"
        share = f"{len(shifted):,} of the {len(unchecked):,} terms begin inside a word"
        raise reading.error(f"{cause}, and {share}. The offsets were made for other texts than these", example.where)
