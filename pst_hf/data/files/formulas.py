"""Keep a spreadsheet from running a CSV cell as a formula, in a way that can be undone."""

import re

TERM_LIST = "term_list"
POLARITY_LIST = "polarity_list"
# The last columns of the CSV files that we write, by which we know them again.
CSV_COLUMNS = ("text", TERM_LIST, "terms")

# Apostrophes of the user's own before the formula are guarded too, or reading back could not tell them from ours.
_FORMULA = re.compile(r"'*(?:[\t\r\n]|\s*[=+\-@＝＋－＠])")
_NEGATIVE_NUMBER = re.compile(r"-[0-9]+(?:\.[0-9]+)?")


def guard(cell: str) -> str:
    return f"'{cell}" if _FORMULA.match(cell) and not _NEGATIVE_NUMBER.fullmatch(cell) else cell


def unguard(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell
