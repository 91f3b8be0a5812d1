"""Read one cell: as text, as a name, as missing, or as a list that JSON or Python wrote into it."""

import ast
import json
import re
import unicodedata
import warnings
from functools import lru_cache
from typing import Any

from pst_hf.data.files.table import MAX_NESTING, MAX_ROW_CHARACTERS, TOO_DEEP, TOO_LARGE, RowError, shown
from pst_hf.text.spans import POLARITIES

SURROGATE = re.compile("[\ud800-\udfff]")
CONFLICT = "conflict"
POLARITY_ABBREVIATIONS = {polarity[:3]: polarity for polarity in (*POLARITIES, CONFLICT)}
_LETTER = re.compile(r"[^\W\d_]")
_MISSING = {"", "-", "null", "none", "na", "n/a", "<na>", "nan", "noaspectterm"}
_MISSING |= {"#n/a", "#div/0!", "#value!", "#ref!", "#name?", "#num!"}  # A spreadsheet's errors.


def name_key(name: Any) -> str:
    """Reduce a name to its letters and digits in one case, which is how names are compared."""
    return _name_key(str(name))


@lru_cache(maxsize=1024)
def _name_key(name: str) -> str:
    return re.sub(r"[\W_]+", "", unicodedata.normalize("NFKC", name).casefold())


def has_letters(value: Any) -> bool:
    return isinstance(value, str) and bool(_LETTER.search(value))


def looks_like_name(cell: Any) -> bool:
    """Tell a column's name from a value: it is not a number, a date or a sentence."""
    name = str(cell).strip()
    return has_letters(name) and not name[0].isdigit() and name[-1] not in ".!" and len(name.split()) <= 3


def is_missing(value: Any) -> bool:
    """Tell whether a value is None, NaN, or one of pandas' own marks for a missing value."""
    return value is None or (not isinstance(value, str) and str(value) in ("nan", "NaT", "<NA>"))


def as_text(cell: Any) -> str:
    """Read the cell that holds a row's text, unchanged."""
    if isinstance(cell, list | dict | bytes):
        raise RowError(f"the text should be a string, not {shown(cell)}")
    text = "" if is_missing(cell) else str(cell)
    if len(text) > MAX_ROW_CHARACTERS:
        raise RowError(TOO_LARGE)
    return text


def optional_text(cell: Any) -> str | None:
    return None if is_missing(cell) else str(cell).strip() or None


def cell_text(cell: Any) -> str:
    """Read a cell as one line of text. A workbook or pandas turns 5 into 5.0, which is undone."""
    is_whole = isinstance(cell, float) and cell.is_integer()
    return " ".join((optional_text(int(cell) if is_whole else cell) or "").split())


def is_missing_cell(cell: Any) -> bool:
    """Tell whether a cell is empty, or holds a word for nothing such as `N/A`."""
    return (optional_text(cell) or "").casefold() in _MISSING


def polarity_of(word: str) -> str | None:
    key = name_key(word)
    return key if key in POLARITY_ABBREVIATIONS.values() else POLARITY_ABBREVIATIONS.get(key)


def parse_list(written: str) -> list[Any]:
    for parse in (json.loads, _python_literal):
        try:
            value = parse(written.strip())
        except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            continue
        if isinstance(value, list):
            check_nesting(value)
            if SURROGATE.search(json.dumps(value, ensure_ascii=False, skipkeys=True, default=str)):
                raise RowError(f"{shown(written)} holds half an emoji, which is no character")
            return value
    raise RowError(f"{shown(written)} is not a JSON or Python list")


def check_nesting(value: Any) -> None:
    level = [value]
    for _ in range(MAX_NESTING):
        children = (item.values() if isinstance(item, dict) else item for item in level)
        if not (level := [child for group in children for child in group if isinstance(child, list | tuple | dict)]):
            return
    raise RowError(TOO_DEEP)


def _python_literal(written: str) -> Any:
    with warnings.catch_warnings(action="ignore"):  # Python warns of unknown escapes, as it would in code.
        return ast.literal_eval(written)
