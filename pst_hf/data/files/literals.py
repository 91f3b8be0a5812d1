"""Parse lists that were written into a cell or a line, as JSON or as Python prints them."""

import ast
import json
import re
import warnings
from typing import Any

from pst_hf.data.files.table import MAX_NESTING, TOO_DEEP, RowError, shown

SURROGATE = re.compile("[\ud800-\udfff]")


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
