"""Read one cell: as text, as missing, or as a list that JSON or Python wrote into it."""

import ast
import json
import re
import warnings
from typing import Any

from pst_hf.data.files.columns import name_key
from pst_hf.data.files.table import MAX_NESTING, TOO_DEEP, RowError, shown
from pst_hf.text.spans import POLARITIES

SURROGATE = re.compile("[\ud800-\udfff]")
CONFLICT = "conflict"
POLARITY_ABBREVIATIONS = {polarity[:3]: polarity for polarity in (*POLARITIES, CONFLICT)}
_MISSING = {"", "-", "null", "none", "na", "n/a", "<na>", "nan", "noaspectterm"}
_MISSING |= {"#n/a", "#div/0!", "#value!", "#ref!", "#name?", "#num!"}  # A spreadsheet's errors.


def optional_text(cell: Any) -> str | None:
    if cell is None or (not isinstance(cell, str) and str(cell) in ("nan", "NaT", "<NA>")):
        return None
    return str(cell).strip() or None


def cell_text(cell: Any) -> str:
    """Give a cell as one line of text. A workbook or pandas turns 5 into 5.0, which is undone."""
    is_whole = isinstance(cell, float) and cell.is_integer()
    return " ".join((optional_text(int(cell) if is_whole else cell) or "").split())


def is_missing_cell(cell: Any) -> bool:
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
