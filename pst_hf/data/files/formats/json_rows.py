"""Read JSON Lines, and JSON that holds a list of rows, one row at a time."""

import json
import re
from collections import deque
from collections.abc import Iterator
from itertools import chain, islice
from typing import IO, Any

from pst_hf.data.files.cells import SURROGATE, check_nesting
from pst_hf.data.files.columns import is_text_name
from pst_hf.data.files.source import BLOCK_SIZE, HEAD_SIZE, Source
from pst_hf.data.files.table import MAX_ROW_CHARACTERS, TOO_DEEP, TOO_LARGE, Entry, Reading, RowError, Table, shown
from pst_hf.data.files.tokens import TOKEN_COLUMNS
from pst_hf.errors import DataError

_LINE_SUFFIXES = (".jsonl", ".ndjson")
_START = re.compile(r"""\s*(?:\{\s*["}]|\[\s*(?:[{"\]]|\[\s*"))""")
_PAIR_START = re.compile(r'\[\s*"(?:[^"\\]|\\.)*"\s*,\s*\{')
_SPACE = re.compile(r"\s*")
_ESCAPED_SURROGATE = re.compile(r"\\u[dD][89a-fA-F]")
_DECODER = json.JSONDecoder(strict=False)  # A tab or a line break typed inside a string can mean only one thing.


def recognises(source: Source) -> bool:
    return source.suffix in (".json", *_LINE_SUFFIXES) or bool(_START.match("".join(source.head)))


def read(source: Source) -> Table:
    first, *others = [line.strip() for line in source.head if line.strip()][:2]
    if _PAIR_START.match(first) and first.endswith("]") and (others or source.suffix in _LINE_SUFFIXES):
        return Table("JSON Lines", _line_entries(source))
    if not first.startswith("[") and _has_a_row_to_a_line(first, others, source.suffix):
        return Table("JSON Lines", _unwrapped(_line_entries(source), source.reading))
    entries = _document_entries(source)
    return Table("JSON", entries if first.startswith("[") else _unwrapped(entries, source.reading))


def _has_a_row_to_a_line(first: str, others: list[str], suffix: str) -> bool:
    if not others:  # A very long first line may be a whole document.
        return suffix in _LINE_SUFFIXES or (suffix != ".json" and len(first) < HEAD_SIZE / 2)
    opens_a_list = first.endswith(("[", "},")) and suffix not in _LINE_SUFFIXES
    return first.endswith("}") or (others[0].startswith("{") and not opens_a_list)


def _line_entries(source: Source) -> Iterator[Entry]:
    for number, line in source.lines():
        if not line.isspace():
            where = f"line {number}"
            try:
                yield Entry(where, _fields(_DECODER.decode(line), line, source.reading))
            except (ValueError, RecursionError, RowError) as error:
                source.reading.reject(_cause(error), where)


def _document_entries(source: Source) -> Iterator[Entry]:
    with source.open_text() as file:
        scanner = _Scanner(file, source.reading)
        for row, (line, value, written) in enumerate(scanner.rows(), 1):
            where = f"line {line}" if line > 1 or row == 1 else f"row {row}"
            with source.reading.at(where):
                yield Entry(where, _fields(value, written, source.reading))


def _fields(value: Any, written: str, reading: Reading) -> dict[str, Any]:
    if value is None or isinstance(value, str):
        value = {"text": value}
    elif _is_pair(value):
        value = {**value[1], "text": value[0]}
    if not isinstance(value, dict):
        raise RowError(f"a row should be an object or a string, not {shown(value)}")
    check_nesting(value)
    if _ESCAPED_SURROGATE.search(written):
        # Text that was cut inside an emoji cannot be encoded. One character for another keeps the offsets.
        mended, halves = SURROGATE.subn("\ufffd", json.dumps(value, ensure_ascii=False))
        reading.count("halves of an emoji replaced by U+FFFD", halves)
        return json.loads(mended)
    return value


def _is_pair(value: Any) -> bool:
    """Tell whether a row is spaCy's `[text, {"entities": [...]}]`."""
    return isinstance(value, list) and list(map(type, value)) == [str, dict]


def _holds_rows(value: Any) -> bool:
    return isinstance(value, list) and bool(value) and (isinstance(value[0], dict) or _is_pair(value[0]))


def _unwrapped(entries: Iterator[Entry], reading: Reading) -> Iterator[Entry]:
    """Yield the rows inside `{"reviews": [...]}`, where that is the whole file."""
    first = list(islice(entries, 2))
    outer = first[0].fields if len(first) == 1 else {}
    lists = [name for name, value in outer.items() if _holds_rows(value)]
    has_text = any(_is_text(name, value, reading) for name, value in outer.items())
    is_named = any(wanted.partition(".")[0] in lists for wanted in reading.options.text_columns if "." in wanted)
    if len(lists) != 1 or has_text or is_named or isinstance(outer.get("data"), dict):
        yield from chain(first, entries)
        return
    reading.remarks.append(f"rows from the list {shown(lists[0])}")
    for row, value in enumerate(outer[lists[0]], 1):
        with reading.at(f"row {row}"):
            yield Entry(f"row {row}", _fields(value, "", reading))


def _is_text(name: Any, value: Any, reading: Reading) -> bool:
    are_tokens = name in TOKEN_COLUMNS and isinstance(value, list) and not _holds_rows(value)
    return are_tokens or (isinstance(value, str) and is_text_name(name, reading.options.text_columns))


def _cause(error: Exception) -> str:
    if isinstance(error, json.JSONDecodeError):
        found = error.doc[error.pos : error.pos + 30].strip()
        return f"not valid JSON: {error.msg.removesuffix(' at').lower()} at {shown(found) if found else 'the end'}"
    return TOO_DEEP if isinstance(error, RecursionError) else str(error)


class _TooLargeError(DataError):
    pass


class _Scanner:
    """Steps through a document with the standard decoder, which unlike streaming parsers lets us name the line."""

    def __init__(self, file: IO[str], reading: Reading) -> None:
        self.file = file
        self.reading = reading
        self.buffer = ""
        self.position = 0
        self.line = 1

    def rows(self) -> Iterator[tuple[int, Any, str]]:
        """Yield the line, value and source text of each item of a list, or of each value outside one."""
        while self._peek():
            if self._take("["):
                yield from self._items()
                continue
            try:
                yield self._value()
            except _TooLargeError as too_large:
                yield from self._items_inside_object(too_large)

    def _items(self) -> Iterator[tuple[int, Any, str]]:
        while not self._take("]"):
            yield self._value()
            if not self._take(",") and self._peek() != "]":
                raise self._invalid("a comma or ] should follow the row")

    def _items_inside_object(self, too_large: DataError) -> Iterator[tuple[int, Any, str]]:
        """Yield the rows inside an object that is too large to hold. Any other value of that size is refused."""
        if not self._take("{"):
            raise too_large
        has_rows = False
        while not self._take("}"):
            name = self._value()[1]
            if not self._take(":"):
                raise self._invalid("a colon should follow the name")
            if not self._take("["):
                if _is_text(name, self._value()[1], self.reading):
                    raise too_large
            elif self._peek() != "{":
                deque(self._items(), maxlen=0)
            elif has_rows:
                cause = f"{shown(name)} is a second list of objects. Save the list of rows alone"
                raise self.reading.error(cause, f"line {self.line}")
            else:
                has_rows = True
                self.reading.remarks.append(f"rows from the list {shown(name)}")
                yield from self._items()
            if not self._take(",") and self._peek() != "}":
                raise self._invalid("a comma or } should follow the value")
        if not has_rows:
            raise too_large

    def _invalid(self, cause: str) -> DataError:
        cause = cause if self._peek() else "the file ends inside its list or object"
        return self.reading.error(f"not valid JSON: {cause}", f"line {self.line}")

    def _value(self) -> tuple[int, Any, str]:
        self._peek()
        while True:
            try:
                value, end = _DECODER.raw_decode(self.buffer, self.position)
                break
            except json.JSONDecodeError as error:
                is_cut = error.msg.startswith("Unterminated") or error.pos > len(self.buffer) - 20
                if is_cut and len(self.buffer) - self.position > MAX_ROW_CHARACTERS:
                    raise _TooLargeError(self.reading.name, TOO_LARGE, f"line {self.line}") from None
                if not (is_cut and self._read_more()):
                    self._advance(error.pos)
                    raise self.reading.error(_cause(error), f"line {self.line}") from None
            except (ValueError, RecursionError) as error:
                raise self.reading.error(_cause(error), f"line {self.line}") from None
        row = self.line, value, self.buffer[self.position : end]
        self._advance(end)
        return row

    def _take(self, character: str) -> bool:
        if found := self._peek() == character:
            self.position += 1
        return found

    def _peek(self) -> str:
        """Return the next character that is not white space, or nothing at the end of the file."""
        while True:
            self._advance(next(_SPACE.finditer(self.buffer, self.position)).end())
            if self.position < len(self.buffer) or not self._read_more():
                return self.buffer[self.position : self.position + 1]

    def _advance(self, position: int) -> None:
        self.line += self.buffer.count("\n", self.position, position)
        self.position = position

    def _read_more(self) -> bool:
        if block := self.file.read(BLOCK_SIZE):
            self.buffer, self.position = self.buffer[self.position :] + block, 0
        return bool(block)
