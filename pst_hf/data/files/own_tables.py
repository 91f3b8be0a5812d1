"""The columns of the tables that we write, and the guard that keeps a spreadsheet from running their cells."""

import re
from collections.abc import Sequence
from typing import Any

from pst_hf.data.files.cells import is_missing_cell, name_key
from pst_hf.utils.files import digest

# The columns of our CSV files that repeat the terms for people to read.
TERM_LIST, POLARITY_LIST = "term_list", "polarity_list"
# The last columns of the CSV files that we write, by which we recognise them.
CSV_COLUMNS = ("text", TERM_LIST, "terms")

# The columns of the checklist that `suggest` writes.
CHECKED, SENTENCE, CODE, INSTRUCTIONS = "checked", "sentence", "row code", "instructions"
TERM, POLARITY, TYPE = "term", "polarity", "type"
INSTRUCTIONS_TITLE = "How to check these sentences"
ROW_CODE = re.compile("pst-[0-9a-f]{8}")

# Apostrophes of the user's own before the formula are guarded too, or reading back could not tell them from ours.
_FORMULA = re.compile(r"'*(?:[\t\r\n]|\s*[=+\-@＝＋－＠])")
_NEGATIVE_NUMBER = re.compile(r"-[0-9]+(?:\.[0-9]+)?")


def guard(cell: str) -> str:
    return f"'{cell}" if _FORMULA.match(cell) and not _NEGATIVE_NUMBER.fullmatch(cell) else cell


def unguard(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell


def is_checklist(names: Sequence[Any]) -> bool:
    """Tell whether a header is a checklist's. A table of the user's own may have a column `checked` too."""
    if "text" in names and "terms" in names:  # `extract` passes a checklist's columns on, beside its own.
        return False
    keys = set(map(name_key, names))
    if name_key(CODE) in keys:
        return CHECKED in keys or f"{TERM}1" in keys
    return {CHECKED, SENTENCE, f"{TERM}1"} <= keys


def row_code(sentence: str, cells: Sequence[Any]) -> str:
    """Hash a row's letters and digits, so that an edit changes the code but an emoji lost in saving does not."""
    # Reviews that pandas read from a workbook hold "_x000D_", which a workbook turns back into a line break.
    parts = [name_key(str(cell).replace("_x000D_", "")) for cell in (sentence, *cells) if not is_missing_cell(cell)]
    return f"pst-{digest(parts)[:8]}"
