"""Write records and other tables as JSON Lines, CSV or Parquet."""

import base64
import csv
import datetime
import io
import json
import os
import sys
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import chain, islice, starmap
from pathlib import Path
from typing import IO, Any

from pst_hf.data.files.own_tables import CSV_COLUMNS, POLARITY_LIST, TERM_LIST, guard
from pst_hf.data.files.source import STANDARD_INPUT
from pst_hf.data.files.table import Fields
from pst_hf.errors import PSTError
from pst_hf.text.cleaning import without_markup
from pst_hf.text.spans import TERM_TYPES, Record
from pst_hf.utils.files import PARTIAL_SUFFIX, replacing

SUFFIXES = (".jsonl", ".csv", ".parquet")
INPUT_PREFIX = "input_"
ROW_GROUP_ROWS = 10_000

OutputRows = Iterable[tuple[Record, Fields]]


class InputColumns:
    """The other fields of all rows. CSV and Parquet must know them before the first row is written."""

    def __init__(self, arrow_schema: Any = None) -> None:
        self.arrow_schema = arrow_schema
        self.adds_polarities = False
        self.types: dict[str, set[type]] = defaultdict(set)
        self.largest_integer: dict[str, int] = defaultdict(int)

    def add(self, fields: Fields) -> None:
        for name, value in fields.items():
            self.types[name].add(type(value))
            if type(value) is int:
                self.largest_integer[name] = max(self.largest_integer[name], abs(value))

    def output_names(self, reserved: Sequence[str]) -> dict[str, str]:
        """Name each field in the output: as it was, or with a prefix if its name is reserved."""
        names = {name: name for name in self.types}
        for name in names.keys() & reserved:
            while names[name] in self.types:
                names[name] = INPUT_PREFIX + names[name]
        return names

    def arrow_type(self, name: str) -> Any:
        """Choose the type that holds every value of the field exactly, or return None if only text does."""
        if self.arrow_schema and name in self.arrow_schema.names:
            return self.arrow_schema.field(name).type
        types, largest = self.types[name] - {type(None)}, self.largest_integer[name]
        if types == {int} and largest < 2**63:
            return "int64"
        if types in ({float}, {int, float}) and largest <= 2**53:
            return "float64"
        return "bool" if types == {bool} else "timestamp[us]" if types == {datetime.datetime} else None


def check_output(output: Path, source: str | Path) -> None:
    """Refuse an output that cannot be written, or that would replace the input, before any work is done."""
    if output.suffix.lower() not in SUFFIXES:
        raise PSTError(f"cannot tell the format of {output}: end its name with {', '.join(SUFFIXES)}")
    if output.is_dir():
        raise PSTError(f"the output {output} is a folder")
    if output.resolve().parent.is_relative_to(Path(source).resolve()):
        raise PSTError(f"the output {output} would become part of the input {source}. Choose another folder")
    for written in (output, output.with_name(output.name + PARTIAL_SUFFIX)):
        with suppress(OSError):  # What does not exist is not the input.
            read = os.fstat(sys.stdin.fileno()) if str(source) == STANDARD_INPUT else Path(source).stat()
            if os.path.samestat(read, written.stat()):
                raise PSTError(f"the output {output} would replace the input. Choose another name")
    output.parent.mkdir(parents=True, exist_ok=True)


def write_records(rows: OutputRows, columns: InputColumns, output: Path | None) -> None:
    """Write records after the other fields of their rows, to a file or as JSON Lines to standard output."""
    is_csv = output is not None and output.suffix.lower() == ".csv"
    own = [*[POLARITY_LIST] * columns.adds_polarities, *CSV_COLUMNS] if is_csv else ["text", "terms"]
    names = columns.output_names(own)

    def flat(record: Record, fields: Fields) -> Fields:
        row = {names[name]: value for name, value in fields.items()} | dict(record)
        if is_csv:  # The terms for people to read, without the markup that they may hold.
            row[TERM_LIST] = "; ".join(without_markup(term["text"]).text for term in record["terms"])
        if is_csv and columns.adds_polarities:
            row[POLARITY_LIST] = "; ".join(term["polarity"] for term in record["terms"])
        return row

    types = {new: columns.arrow_type(old) for old, new in names.items()} | dict.fromkeys(own) | {"terms": TERM_TYPES}
    _write(starmap(flat, rows), types, output)


def write_table(header: Sequence[str], rows: Iterable[Sequence[Any]], output: Path) -> None:
    """Write rows of values under a header, in the format that the output's name ends in."""
    table, columns = [dict(zip(header, row, strict=True)) for row in rows], InputColumns()
    for row in table:
        columns.add(row)
    _write(iter(table), {name: columns.arrow_type(name) for name in header}, output)


def print_csv(header: Sequence[str], rows: Iterable[Iterable[Any]], file: IO[str]) -> None:
    """Write CSV in which no cell is a formula."""
    if isinstance(file, io.TextIOWrapper):
        file.reconfigure(newline="")  # Windows' standard output would turn each \r\n into \r\r\n.
    csv.writer(file).writerows((guard(_to_text(cell) or "") for cell in row) for row in chain([header], rows))


def _write(rows: Iterator[Fields], types: Fields, output: Path | None) -> None:
    """Write a file that appears whole or not at all. `types` has each column's Arrow type, or None for text."""
    lines = (_to_json(row) + "\n" for row in rows)
    if output is None:
        sys.stdout.writelines(lines)
        return
    suffix = output.suffix.lower()
    with replacing(output) as partial:
        if suffix == ".parquet":
            _write_parquet(rows, types, partial)
            return
        # Without a byte order mark, Excel does not read UTF-8.
        encoding = "utf-8-sig" if suffix == ".csv" else "utf-8"
        with partial.open("w", encoding=encoding, errors="backslashreplace", newline="") as file:
            if suffix == ".csv":
                print_csv(list(types), (map(row.get, types) for row in rows), file)
            else:
                file.writelines(lines)


def _write_parquet(rows: Iterator[Fields], types: Fields, path: Path) -> None:
    import pyarrow as pa
    import pyarrow.parquet as pq

    terms = pa.list_(pa.struct(TERM_TYPES))
    schema = pa.schema({n: "string" if t is None else terms if t is TERM_TYPES else t for n, t in types.items()})
    typed = ({name: _to_text(cell) if types[name] is None else cell for name, cell in row.items()} for row in rows)
    with pq.ParquetWriter(path, schema) as writer:
        while group := list(islice(typed, ROW_GROUP_ROWS)):
            writer.write_table(pa.Table.from_pylist(group, schema))


def _to_text(value: Any) -> str | None:
    if value is None or isinstance(value, str):
        return value
    return _to_json(value) if isinstance(value, list | dict | bool) else _plain(value)


def _plain(value: Any) -> str:
    """Turn a value that JSON has no type for, from a workbook or a Parquet file, into text."""
    if isinstance(value, bytes):
        return base64.b64encode(value).decode()
    return value.isoformat() if isinstance(value, datetime.date | datetime.time) else str(value)


def _to_json(value: Any) -> str:
    try:
        return _STRICT_ENCODER.encode(value)
    except ValueError:  # JSON has no NaN or infinity; they become null.
        return _STRICT_ENCODER.encode(json.loads(json.dumps(value, default=_plain), parse_constant=lambda _: None))


_STRICT_ENCODER = json.JSONEncoder(ensure_ascii=False, allow_nan=False, default=_plain)
