"""Read the terms that a file states, however a tool spells them, check them, and make a record of them."""

import re
import sys
import unicodedata
from bisect import bisect
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from functools import lru_cache
from typing import Any, NamedTuple

from pst_hf.data.files.cells import CONFLICT, is_missing_cell, name_key, optional_text, parse_list, polarity_of
from pst_hf.data.files.table import Fields, Reading, RowError, shown
from pst_hf.text.spans import ASPECT, POLARITIES, Record, Span, Term, make_term, strip_span, word_spans
from pst_hf.text.tags import split_class

START_KEYS = ("start", "start_offset", "from", "begin")
END_KEYS = ("end", "end_offset", "to")
TERM_KEYS = ("term", "aspect", "aspect_term", "target", "text", "span", "word")
POLARITY_KEYS = ("polarity", "sentiment")
LABEL_KEYS = ("labels", "label", "entity_group", "type")
# spaCy and Prodigy list their tokens and sentences with offsets too.
NOT_TERMS = ("tokens", "sents")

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


def first_of(item: Fields, keys: tuple[str, ...]) -> Any:
    """Return the value of the earliest of these keys that has one, however the keys are capitalised or spaced."""
    return next((item[key] for key in _spellings(tuple(item), keys) if item[key] is not None), None)


@lru_cache(maxsize=256)
def _spellings(present: tuple[Any, ...], keys: tuple[str, ...]) -> list[Any]:
    return [name for key in keys for name in present if name_key(name) == name_key(key)]


def has_term(item: Any) -> bool:
    return isinstance(item, dict) and bool(_spellings(tuple(item), TERM_KEYS))


def as_list(cell: Any) -> list[Any]:
    """Read a list, also from a string, or from the dictionary of lists that `datasets` makes of a list of objects."""
    if isinstance(cell, list):
        return cell
    if isinstance(cell, dict) and all(isinstance(values, list) for values in cell.values()):
        if len({len(values) for values in cell.values()}) <= 1:
            return [dict(zip(cell, values, strict=True)) for values in zip(*cell.values(), strict=True)]
    elif is_missing_cell(cell):
        return []
    elif isinstance(cell, str):
        return parse_list(cell)
    raise RowError(f"expected a list, not {shown(cell)}")


def items_of(cell: Any) -> list[Any]:
    """Read a list as `as_list` does, but return an empty one for a cell that is no list."""
    try:
        return [] if isinstance(cell, str) and not cell.lstrip().startswith("[") else as_list(cell)
    except RowError:
        return []


def as_offset(value: Any) -> int:
    with suppress(TypeError, ValueError, OverflowError):
        if not isinstance(value, bool) and float(value).is_integer():
            return int(float(value))
    raise RowError("an offset is missing" if value is None else f"the offset {shown(value)} is not a whole number")


def is_span(item: Any) -> bool:
    if isinstance(item, dict):
        return first_of(item, START_KEYS) is not None and first_of(item, END_KEYS) is not None
    return isinstance(item, list | tuple) and len(item) == 3 and str(item[0]).isdigit() and isinstance(item[2], str)


def holds_spans(rows: Iterable[Fields], column: str) -> bool:
    return any(is_span(item) for row in rows for item in items_of(row.get(column)))


def holds_only_spans(rows: Sequence[Fields], column: str) -> bool:
    """Tell whether a column holds spans, or nothing but empty lists."""
    cells = [row[column] for row in rows if row.get(column) is not None]
    return holds_spans(rows, column) or (bool(cells) and all(cell in ([], "[]") for cell in cells))


def quoted_item(item: Any) -> str:
    return shown((isinstance(item, dict) and first_of(item, TERM_KEYS)) or item)


def span_marks(item: Any) -> list[Mark]:
    """Make a mark for each label of `[start, end, label]` or of an object with offsets."""
    if isinstance(item, list | tuple) and len(item) == 3:
        item = dict(zip(("start", "end", "label"), item, strict=True))
    if not isinstance(item, dict):
        raise RowError(f"{shown(item)} is not a span with a start and an end")
    copy = first_of(item, TERM_KEYS)
    if isinstance(copy, list):  # The term's tokens.
        copy = " ".join(map(str, copy))
    start, end = first_of(item, START_KEYS), first_of(item, END_KEYS)
    if copy in ("NULL", "noaspectterm") and (str(start) == str(end) or "target" in item):
        return []
    labels = first_of(item, LABEL_KEYS) or ASPECT
    score = item.get("score")
    mark = Mark(
        as_offset(start),
        as_offset(end),
        copy=None if copy is None else str(copy),
        polarity=optional_text(first_of(item, POLARITY_KEYS)),
        score=float(score) if isinstance(score, int | float) and abs(score) <= sys.float_info.max else None,
    )
    return [mark._replace(label=str(label)) for label in (labels if isinstance(labels, list) else [labels])]


def marks_in(cell: Any) -> list[Mark]:
    return [mark for item in as_list(cell) for mark in span_marks(item)]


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
        is_abbreviation = polarity_of(label) not in (None, name_key(label))
        is_type = rest and (not polarity_of(rest) or (has_types and is_abbreviation))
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
