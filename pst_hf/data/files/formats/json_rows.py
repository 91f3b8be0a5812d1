"""Read JSON Lines, and JSON that holds its rows in a list or under their ids."""

import json
import re
from collections.abc import Iterable, Iterator
from types import SimpleNamespace
from typing import Any

from pst_hf.data.files.cells import SURROGATE, check_nesting
from pst_hf.data.files.columns import is_text_name
from pst_hf.data.files.source import HEAD_SIZE, Source
from pst_hf.data.files.table import TOO_DEEP, Entry, Reading, RowError, Table, peek, shown
from pst_hf.data.files.tokens import TOKEN_COLUMNS

# A larger document is streamed. The streaming parser takes no NaN, and does not name the line of a fault.
MAX_HELD_CHARACTERS = 50_000_000

_LINE_SUFFIXES = (".jsonl", ".ndjson")
_START = re.compile(r"""\s*(?:\{\s*["}]|\[\s*(?:[{"\]]|\[\s*"))""")
_PAIR_START = re.compile(r'\[\s*"(?:[^"\\]|\\.)*"\s*,\s*\{')
_NOT_SPACE = re.compile(r"\S")
_ESCAPED_SURROGATE = re.compile(r"\\u[dD][89a-fA-F]")
_DECODER = json.JSONDecoder(strict=False)  # A tab or a line break typed inside a string can mean only one thing.


def read(source: Source) -> Table | None:
    if source.suffix not in (".json", *_LINE_SUFFIXES) and not _START.match("".join(source.head)):
        return None
    first, *others = [line.strip() for line in source.head if line.strip()][:2]
    is_named_lines = source.suffix in _LINE_SUFFIXES
    if first.startswith("["):
        has_lines = bool(_PAIR_START.match(first) and first.endswith("]") and (others or is_named_lines))
    elif others:
        opens_a_list = first.endswith(("[", "},")) and not is_named_lines
        has_lines = first.endswith("}") or (others[0].startswith("{") and not opens_a_list)
    else:  # A very long first line may be a whole document.
        has_lines = is_named_lines or (source.suffix != ".json" and len(first) < HEAD_SIZE / 2)
    entries = _line_entries(source) if has_lines else _entries(_document_rows(source), source.reading)
    entries = entries if first.startswith("[") else _unwrapped(entries, source.reading)
    return Table("JSON Lines" if has_lines else "JSON", entries)


def _line_entries(source: Source) -> Iterator[Entry]:
    for number, line in source.lines():
        if not line.isspace():
            try:
                value = _whole_characters(_DECODER.decode(line), line, source.reading)
                yield Entry(f"line {number}", _fields(value))
            except (ValueError, RecursionError, RowError) as error:
                source.reading.reject(_cause(error), f"line {number}")


def _document_rows(source: Source) -> Iterator[Any]:
    """Yield the items of each list in the file, and each value outside one. Scrapers append one dump to another."""
    with source.open_text() as file:
        text = file.read(MAX_HELD_CHARACTERS + 1)
    if len(text) > MAX_HELD_CHARACTERS:
        del text
        yield from _streamed_rows(source)
        return
    end = 0
    while start := _NOT_SPACE.search(text, end):
        try:
            value, end = _DECODER.raw_decode(text, start.start())
            value = _whole_characters(value, text[start.start() : end], source.reading)
        except (ValueError, RecursionError) as error:
            where = f"line {error.lineno}" if isinstance(error, json.JSONDecodeError) else None
            raise source.reading.error(_cause(error), where) from None
        yield from value if isinstance(value, list) else [value]


def _streamed_rows(source: Source) -> Iterator[Any]:
    """Yield the items of the document's own list, or else of the first list whose objects have a text."""
    import ijson

    def stream(file: Any) -> Any:
        return SimpleNamespace(read=lambda size: file.read(size).encode())

    advice = f"A document of over {MAX_HELD_CHARACTERS:,} characters must be strict JSON with a list of rows"
    try:
        with source.open_text() as file:
            paths = (
                path or "item"
                for path, event, key in ijson.parse(stream(file))
                if (not path and event == "start_array")
                or (event == "map_key" and path.endswith(".item") and _names_a_text([key], source.reading))
            )
            if not (path := next(paths, None)):
                raise source.reading.error(f"no list of rows was found. {advice}")
            if path != "item":
                source.reading.remarks.append(f"the rows are from {shown(path.removesuffix('.item'))}")
        with source.open_text() as file:
            yield from ijson.items(stream(file), path, use_float=True, multiple_values=True)
    except (ijson.JSONError, UnicodeError) as error:
        raise source.reading.error(f"not valid JSON: {str(error).splitlines()[0]}. {advice}") from None


def _entries(values: Iterable[Any], reading: Reading) -> Iterator[Entry]:
    for row, value in enumerate(values, 1):
        with reading.at(f"row {row}"):
            yield Entry(f"row {row}", _fields(value))


def _fields(value: Any) -> dict[str, Any]:
    if value is None or isinstance(value, str):
        value = {"text": value}
    elif _is_pair(value):
        value = {**value[1], "text": value[0]}
    if not isinstance(value, dict):
        raise RowError(f"a row should be an object or a string, not {shown(value)}")
    check_nesting(value)
    return value


def _whole_characters(value: Any, written: str, reading: Reading) -> Any:
    """Replace each half of an emoji, which a text that was cut may end in. One character for one keeps the offsets."""
    if not _ESCAPED_SURROGATE.search(written):
        return value
    mended, halves = SURROGATE.subn("\ufffd", json.dumps(value, ensure_ascii=False))
    reading.count("halves of an emoji replaced by U+FFFD", halves)
    return json.loads(mended) if halves else value


def _is_pair(value: Any) -> bool:
    """Tell whether a row is spaCy's `[text, {"entities": [...]}]`."""
    return isinstance(value, list) and list(map(type, value)) == [str, dict]


def _unwrapped(entries: Iterator[Entry], reading: Reading) -> Iterator[Entry]:
    """Yield the rows inside `{"reviews": [...]}` and its like, where that one object is the whole file."""
    head, entries = peek(entries)
    outer = head[0] if len(head) == 1 else {}
    is_task = isinstance(outer.get("data"), dict) and outer.keys() & {"annotations", "completions", "predictions"}
    found = {} if is_task else dict(_collections(outer, "", reading))
    with_text = [path for path, rows in found.items() if _names_a_text(rows[0], reading)]
    paths = with_text or [path for path in found if "." not in path]
    if len(paths) != 1 or any(name.startswith(f"{path}.") for name in reading.options.text_columns for path in found):
        yield from entries
        return
    if paths[0]:
        reading.remarks.append(f"the rows are from {shown(paths[0])}")
    yield from _entries(found[paths[0]], reading)


def _collections(value: Any, path: str, reading: Reading) -> Iterator[tuple[str, list[Any]]]:
    """Find what may be the rows, by dotted path: lists of objects, objects under their ids, and pandas' columns."""
    if isinstance(value, list) and value and (isinstance(value[0], dict) or _is_pair(value[0])):
        yield path, value
    if not isinstance(value, dict) or any(_is_text(name, cell, reading) for name, cell in value.items()):
        return
    inner = [each for each in value.values() if isinstance(each, dict) and each]
    is_table = bool(inner) and len(inner) == len(value)
    if is_table and _names_a_text(value, reading) and all(map(str.isdigit, inner[0])):
        yield path, [{name: column.get(number) for name, column in value.items()} for number in inner[0]]
    elif is_table and any(_is_text(*cell, reading) for cell in inner[0].items()) and _are_ids(value):
        yield path, [row if key in row.values() else {"key": key} | row for key, row in value.items()]
    else:
        for name, each in value.items():
            yield from _collections(each, f"{path}.{name}".lstrip("."), reading)


def _are_ids(rows: dict[str, Any]) -> bool:
    """Tell keys that are ids from the names of an object's parts: they hold digits, or their objects are alike."""
    return all(re.search(r"\d", key) for key in rows) or (len(rows) > 1 and len(set(map(tuple, rows.values()))) == 1)


def _names_a_text(names: Iterable[Any], reading: Reading) -> bool:
    wanted = [name.partition(".")[0] for name in reading.options.text_columns]
    return any(isinstance(name, str) and is_text_name(name, wanted) for name in names)


def _is_text(name: Any, value: Any, reading: Reading) -> bool:
    are_tokens = name in TOKEN_COLUMNS and isinstance(value, list) and not any(isinstance(t, dict) for t in value)
    return are_tokens or (isinstance(value, str) and is_text_name(name, reading.options.text_columns))


def _cause(error: Exception) -> str:
    if isinstance(error, json.JSONDecodeError):
        found = error.doc[error.pos : error.pos + 30].strip()
        return f"not valid JSON: {error.msg.removesuffix(' at').lower()} at {shown(found) if found else 'the end'}"
    return TOO_DEEP if isinstance(error, RecursionError) else str(error)
