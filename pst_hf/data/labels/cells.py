"""Read the values that layouts share: lists, offsets and spans, however a tool spells them."""

import sys
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import Any

from pst_hf.data.files.cells import is_missing_cell, name_key, optional_text, parse_list
from pst_hf.data.files.table import Fields, RowError, shown
from pst_hf.data.labels.marks import Mark
from pst_hf.text.spans import ASPECT

START_KEYS = ("start", "start_offset", "from", "begin")
END_KEYS = ("end", "end_offset", "to")
TERM_KEYS = ("term", "aspect", "aspect_term", "target", "text", "span", "word")
POLARITY_KEYS = ("polarity", "sentiment")
LABEL_KEYS = ("labels", "label", "entity_group", "type")
# spaCy and Prodigy list their tokens and sentences with offsets too.
NOT_TERMS = ("tokens", "sents")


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
    try:
        if not isinstance(value, bool) and float(value).is_integer():
            return int(float(value))
    except (TypeError, ValueError, OverflowError):
        pass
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
