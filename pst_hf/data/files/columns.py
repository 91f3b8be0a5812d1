"""Find columns by name or by content, above all the one that holds the text, and apply `--text_column` to rows."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import chain
from typing import Any

from pst_hf.data.files.cells import as_text, has_letters, looks_like_name, name_key
from pst_hf.data.files.own_tables import TERM_LIST
from pst_hf.data.files.table import ROWS_EXAMINED, Entry, Fields, Reading, RowError, listed, peek, shown
from pst_hf.text.spans import word_spans

# A name of an earlier group wins; two of one group are ambiguous.
_TEXT_NAMES = (
    {"text"},
    {"reviewtext", "reviewbody", "reviewstext", "reviewcontent", "sentence", "rawtext"},
    {"review", "body", "content", "comment", "feedback"},
    {"texts", "sentences", "reviews", "comments", "message", "tweet", "snippet"},
)
# These parts of a review are often too short to be known by their content.
_SHORT_PROSE_NAMES = {"title", "reviewtitle", "reviewheadline", "headline", "summary", "subject", "pros", "cons"}
# A survey's "response" and "answer" are the reviewer's, so those words count only with the one who answers.
_REPLY_NAME = re.compile(
    r".*(?:repl(?:y|ie)|(?:owner|business|company|manage|merchant|seller|developer|hotel|host|admin|agent|official)"
    r"\w*(?:answer|response|comment)|(?:answer|response)(?:from|by)).*"
)
_REPLY_OPENING = re.compile(
    r"(?i)\W*(?:(?:dear|hi|hello|hallo|liebe|sehr geehrte|bonjour|chère?|hola|estimad[oa]|gentile)r?\b"
    r"|(?:thanks|thank you|vielen dank|merci|gracias|grazie)\b[\w ]* (?:your|ihre?n?|votre|su|tu|tua) "
    r"|we(?: are|.re) (?:\w+ )?sorry)"
)
_HEADER_WORD = re.compile(r"(?<![^\W_])(?:id|date|time|timestamp|rating|stars)(?![^\W_])", re.IGNORECASE)
# A run of four letters outside ASCII counts too, for the scripts that have no spaces.
_SENTENCE = re.compile(r"[^\W\d]\S*\s+\S+\s+\S*[^\W\d]|[^\W\x00-\u0dff]{4}")


def is_text_name(name: Any, wanted: Sequence[str] = ()) -> bool:
    key = name_key(name)
    return key in map(name_key, wanted) if wanted else any(key in names for names in _TEXT_NAMES)


def is_reply_name(name: Any) -> bool:
    return bool(_REPLY_NAME.fullmatch(name_key(name)))


def column_names(rows: Iterable[Fields]) -> list[str]:
    return list(dict.fromkeys(name for row in rows for name in row))


def find_column(columns: Sequence[str], *names: str) -> str | None:
    """Find the column that has the earliest of these names."""
    by_key = {name_key(column): column for column in reversed(columns)}
    return next(filter(None, (name if name in columns else by_key.get(name_key(name)) for name in names)), None)


def require_column(columns: Sequence[str], name: str, reading: Reading) -> str:
    if column := find_column(columns, name):
        return column
    raise reading.error(f"there is no column {name!r}, only {listed(columns)}")


def find_text_column(rows: Sequence[Fields], reading: Reading, besides: Collection[str | None] = ()) -> str:
    """Find the column that the user named, or the one with a usual name, or the only one that holds sentences."""
    columns = [column for column in column_names(rows) if column not in besides]
    if wanted := reading.options.text_name:
        return require_column(columns, wanted, reading)
    if not columns:
        raise reading.error("no column holds the text")
    head = [{name: cell for name, cell in row.items() if name not in besides} for row in rows[:ROWS_EXAMINED]]
    values = _values_by_path(head)
    flat = {name for row in head for name, cell in row.items() if not isinstance(cell, list | dict)}
    sentences = [path for path in values if holds_sentences(values[path])]
    prose, nested = [path for path in sentences if path in flat], [path for path in sentences if path not in flat]
    if "text" in columns and ("text" in flat or not nested):
        return "text"
    # Where `review` is the number of stars, the text is elsewhere.
    numbers = [path for path, cells in values.items() if not any(map(has_letters, cells))]
    usable = [column for column in columns if not sentences or (column in flat and column not in numbers)]
    replies = [column for column in prose if len(columns) > 1 and _holds_replies(column, values[column])]
    usable, prose = ([column for column in each if column not in replies] for each in (usable, prose))
    named = next(filter(None, ([c for c in usable if name_key(c) in names] for names in _TEXT_NAMES)), [])
    # Beside a list of reviews, the prose of the outer row is the name or the address of what they are about.
    inner = [path for path in nested if is_text_name(path.rpartition(".")[2])] or ([] if prose else nested)
    if inner and not named:
        raise reading.error(f"the text seems to be nested, in {listed(inner)}. Name it with --text_column")
    if len(candidates := named or (columns if len(columns) == 1 else prose)) != 1:
        cause = f"cannot tell which column holds the text: {listed(candidates or columns)}"
        raise reading.error(f"{cause}. Name it with --text_column")
    column = candidates[0]
    if not named and _is_a_review(column, columns):
        cause = f"the column name {shown(column)} looks like a text"
        raise reading.error(f"{cause}. Add a header row or, if this is one, name the column with --text_column")
    if not named or any(other != column for other in prose + replies):
        reading.remarks.append(f"the text is from the column {shown(column)}")
    return column


def warn_of_unread_prose(rows: Sequence[Fields], text_column: str, reading: Reading) -> None:
    """Name the other columns that hold prose, unless the user has chosen among them."""
    if reading.options.text_name:
        return
    values = _values_by_path(rows)
    unread = [path for path in values if path not in (text_column, TERM_LIST) and _is_prose(path, values[path])]
    if unread:
        example = shown(next(filter(has_letters, values[unread[0]])))
        reading.warnings.append(
            f"Columns of prose that were not read: {len(unread):,} ({listed(unread)}), such as {example}. "
            f"The text is {shown(text_column)} alone; give --text_column once for each column that you want."
        )


def holds_sentences(values: Sequence[Any]) -> bool:
    texts = [value[:200] for value in values if isinstance(value, str) and not value.startswith(("http", "[", "{"))]
    sentences = sum(bool(_SENTENCE.search(text)) for text in texts)
    return sentences > 0 and sentences >= len(values) / 3


def _is_prose(path: str, values: Sequence[Any]) -> bool:
    name = path.rpartition(".")[2]
    if name_key(name) in _SHORT_PROSE_NAMES or is_text_name(path):
        return any(map(has_letters, values))
    # A product's long name is repeated from row to row, and a date or a rating in words always has a number.
    is_varied = len(set(map(str, values))) > len(values) / 2
    return is_varied and holds_sentences(values) and not all(re.search(r"\d", str(value)[:50]) for value in values)


def _holds_replies(column: str, values: Sequence[Any]) -> bool:
    """Tell whether a column holds the business's answers, which are often longer than the reviews."""
    greetings = sum(bool(_REPLY_OPENING.match(str(cell))) for cell in values)
    return is_reply_name(column) or greetings > max(1, 0.7 * len(values))


def _is_a_review(column: str, columns: Sequence[str]) -> bool:
    """Tell whether a long column name is a first review rather than a survey's question."""
    in_a_header = any(looks_like_name(other) and _HEADER_WORD.search(other) for other in columns)
    return len(word_spans(column.replace("_", " "))) > 3 and not (column.endswith(("?", "？")) or in_a_header)


def _values_by_path(rows: Iterable[Fields]) -> dict[str, list[Any]]:
    """Collect the filled values of each column, and of each nested field under its dotted name."""
    values = defaultdict(list)

    def collect(path: str, value: Any) -> None:
        if isinstance(value, list):
            for item in value[:ROWS_EXAMINED]:
                collect(path, item)
        elif value and not isinstance(value, dict):
            values[path].append(value)
        elif value and not {"start", "end"} <= value.keys():  # A span's text is a copy, not prose of its own.
            for name, inner in value.items():
                collect(f"{path}.{name}", inner)

    for row in rows:
        for name, cell in row.items():
            collect(str(name), cell)
    return values


def with_named_text(entries: Iterator[Entry], reading: Reading) -> Iterator[Entry]:
    """Give each row the column `options.text_name`. A nested list gives a row for each of its items."""
    names, joined = reading.options.text_columns, reading.options.text_name
    head, entries = peek(_unnested(entries, names, reading) if names else entries)
    parts = [require_column(column_names(head), name, reading) for name in names] if head and len(names) > 1 else []
    # A list of tokens is one text, and a list of sentences is several.
    lists = (cell for row in head if names and isinstance(cell := row.get(joined), list))
    has_several = holds_sentences(list(chain.from_iterable(lists)))
    for where, row in entries:
        if parts:
            with reading.at(where):
                texts = (as_text(row.get(column)) for column in parts)
                yield Entry(where, row | {joined: "\n".join(filter(str.strip, texts))})
        elif has_several:
            yield from (Entry(where, row | {joined: text}) for text in _items(row, joined, reading))
        else:
            yield Entry(where, row)


def _unnested(entries: Iterable[Entry], names: Sequence[str], reading: Reading) -> Iterator[Entry]:
    for where, row in entries:
        with reading.at(where):
            yield from [Entry(where, flat) for flat in _flat_rows(row, names, reading)]


def _flat_rows(row: Fields, names: Sequence[str], reading: Reading) -> Iterator[Fields]:
    """Replace each object on the way to a name by its fields, as `parent.field`."""
    prefixes = (name[:end] for name in names if name not in row for end, dot in enumerate(name) if dot == ".")
    if not (parents := [prefix for prefix in dict.fromkeys(prefixes) if isinstance(row.get(prefix), list | dict)]):
        yield row
        return
    if len(lists := [parent for parent in parents if isinstance(row[parent], list)]) > 1:
        raise RowError(f"{shown(lists[0])} and {shown(lists[1])} are separate lists. Read one of them at a time")
    parent = (lists or parents)[0]
    others = {name: value for name, value in row.items() if name != parent}
    for item in _items(row, parent, reading):
        if not isinstance(item, dict):
            raise RowError(f"{shown(parent)} should hold objects, not {shown(item)}")
        yield from _flat_rows({f"{parent}.{name}": value for name, value in item.items()} | others, names, reading)


def _items(row: Fields, column: str, reading: Reading) -> list[Any]:
    items = row[column] if isinstance(row.get(column), list) else [row.get(column)]
    reading.count(f"rows with an empty list for {shown(column)} skipped", not items)
    return items
