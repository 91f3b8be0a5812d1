"""Which column is which. Names are compared without their letter case, spaces and punctuation."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from typing import Any

from pst_hf.data.table import MAX_ROW_CHARACTERS, TOO_LARGE, Reading, RowError, shown
from pst_hf.spans import word_spans

# A name of an earlier group wins; two of one group are ambiguous.
_TEXT_NAMES = (
    {"text"},
    {"reviewtext", "reviewbody", "reviewstext", "reviewcontent", "sentence", "rawtext"},
    {"review", "body", "content", "comment", "feedback"},
    {"texts", "sentences", "reviews", "comments", "message", "tweet"},
)
ROWS_EXAMINED = 200

Fields = dict[str, Any]


def name_key(name: Any) -> str:
    return re.sub(r"[\W_]+", "", unicodedata.normalize("NFKC", str(name)).casefold())


def is_text_name(name: Any, wanted: str | None = None) -> bool:
    key = name_key(name)
    return key == name_key(wanted) if wanted else any(key in names for names in _TEXT_NAMES)


def column_names(rows: Iterable[Fields]) -> list[str]:
    return list(dict.fromkeys(name for row in rows for name in row))


def find_column(columns: Sequence[str], *names: str) -> str | None:
    """The column with the earliest of these names."""
    by_key = {name_key(column): column for column in reversed(columns)}
    return next(filter(None, (name if name in columns else by_key.get(name_key(name)) for name in names)), None)


def require_column(columns: Sequence[str], name: str, reading: Reading) -> str:
    if column := find_column(columns, name):
        return column
    raise reading.error(f"there is no column {name!r}, only {listed(columns)}")


def listed(columns: Sequence[str]) -> str:
    return ", ".join(map(shown, columns[:30])) + ", …" * (len(columns) > 30) or "none"


def find_text_column(rows: Sequence[Fields], reading: Reading, besides: str | None = None) -> str:
    """The column that the user named, or the one with a usual name, or the only one that holds sentences."""
    columns = [column for column in column_names(rows) if column != besides]
    if reading.options.text_column:
        return require_column(columns, reading.options.text_column, reading)
    if "text" in columns:
        return "text"
    values = {column: [row[column] for row in rows[:ROWS_EXAMINED] if row.get(column)] for column in columns}
    prose = [column for column in columns if _holds_sentences(values[column])]
    # Where `review` is the number of stars, the text is elsewhere.
    usable = [column for column in columns if not (prose and _holds_no_letters(values[column]))]
    named = next(filter(None, ([c for c in usable if name_key(c) in names] for names in _TEXT_NAMES)), [])
    candidates = named or (columns if len(columns) == 1 else prose)
    if len(candidates) != 1:
        cause = f"cannot tell which column holds the text: {listed(candidates or columns)}"
        raise reading.error(f"{cause}. Name it with --text_column")
    column = candidates[0]
    if not named and len(word_spans(column.replace("_", " "))) > 3:
        cause = f"the column name {shown(column)} looks like a text"
        raise reading.error(f"{cause}. Add a header row or, if this is one, name the column with --text_column")
    if not named or any(other != column for other in prose):
        reading.remarks.append(f"text from the column {shown(column)}")
    return column


def as_text(value: Any) -> str:
    if isinstance(value, list | dict | bytes):
        raise RowError(f"the text should be a string, not {shown(value)}")
    text = "" if value is None or value != value else str(value)  # pandas writes a missing text as NaN.
    if len(text) > MAX_ROW_CHARACTERS:
        raise RowError(TOO_LARGE)
    return text


def _holds_sentences(values: Sequence[Any]) -> bool:
    texts = [value[:200] for value in values if isinstance(value, str) and not value.startswith(("http", "[", "{"))]
    # A run of four letters outside ASCII counts too, for the scripts that have no spaces.
    sentences = sum(bool(re.search(r"[^\W\d]\S*\s+\S+\s+\S*[^\W\d]|[^\W\x00-\u0dff]{4}", text)) for text in texts)
    return sentences > 0 and sentences >= len(values) / 3


def _holds_no_letters(values: Sequence[Any]) -> bool:
    return bool(values) and not any(isinstance(value, str) and re.search(r"[^\W\d]", value) for value in values)
