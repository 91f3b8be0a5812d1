"""Writing records, with the other fields of their rows, as JSON Lines, CSV or Parquet."""

import base64
import csv
import datetime
import json
import os
import sys
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import IO, Any

from pst_hf.data.files.columns import Fields
from pst_hf.data.files.own_tables import CSV_COLUMNS, POLARITY_LIST, guard
from pst_hf.data.files.source import STANDARD_INPUT
from pst_hf.errors import PSTError
from pst_hf.text.cleaning import without_markup
from pst_hf.text.spans import TERM_TYPES, Record, Term
from pst_hf.utils.files import PARTIAL_SUFFIX, replacing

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
        import pyarrow as pa

        if self.arrow_schema is not None:
            return self.arrow_schema.field(name).type
        types = self.types[name] - {type(None)}
        if types == {int} and self.largest_integer[name] < 2**63:
            return pa.int64()
        if types in ({float}, {int, float}) and self.largest_integer[name] <= 2**53:
            return pa.float64()
        return pa.bool_() if types == {bool} else pa.timestamp("us") if types == {datetime.datetime} else None


def check_output(output: Path, source: str | Path) -> None:
    """Refuse an output that cannot be written, or that would replace the input, before any work is done."""
    if output.suffix.lower() not in _WRITERS:
        raise PSTError(f"cannot tell the format of {output}: end its name with {', '.join(_WRITERS)}")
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
    """Write to a file that appears whole or not at all, or as JSON Lines to standard output."""
    if output is None:
        _print_json_lines(rows, columns, sys.stdout)
        return
    with replacing(output) as partial:
        _WRITERS[output.suffix.lower()](rows, columns, partial)


def term_list(terms: Iterable[Term]) -> str:
    """Join the terms into the cell that people read, without the markup that a term may hold."""
    return "; ".join(without_markup(term["text"]).text for term in terms)


def _print_json_lines(rows: OutputRows, columns: InputColumns, file: IO[str]) -> None:
    names = columns.output_names(("text", "terms"))
    for record, fields in rows:
        file.write(_to_json({names[name]: value for name, value in fields.items()} | dict(record)) + "\n")


def _write_json_lines(rows: OutputRows, columns: InputColumns, path: Path) -> None:
    with path.open("w", encoding="utf-8", newline="\n") as file:
        _print_json_lines(rows, columns, file)


def _write_csv(rows: OutputRows, columns: InputColumns, path: Path) -> None:
    polarities = [POLARITY_LIST] if columns.adds_polarities else []
    names = columns.output_names([*polarities, *CSV_COLUMNS])
    # Without a byte order mark, Excel does not read UTF-8.
    with path.open("w", encoding="utf-8-sig", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(map(guard, [*names.values(), *polarities, *CSV_COLUMNS]))
        for record, fields in rows:
            terms = record["terms"]
            listed = ["; ".join(term["polarity"] for term in terms)] if polarities else []
            values = [*map(fields.get, names), *listed, record["text"], term_list(terms), terms]
            writer.writerow(guard(_to_text(value) or "") for value in values)


def _write_parquet(rows: OutputRows, columns: InputColumns, path: Path) -> None:
    import pyarrow as pa
    import pyarrow.parquet as pq

    string, term = pa.string(), {name: pa.type_for_alias(kind) for name, kind in TERM_TYPES.items()}
    names = columns.output_names(("text", "terms"))
    types = {name: columns.arrow_type(name) for name in names}
    own = {"text": string, "terms": pa.list_(pa.struct(term))}
    schema = pa.schema({names[name]: string if kind is None else kind for name, kind in types.items()} | own)

    def flat_rows() -> Iterator[Fields]:
        for record, fields in rows:
            yield {names[k]: _to_text(v) if types[k] is None else v for k, v in fields.items()} | dict(record)

    unwritten = flat_rows()
    with pq.ParquetWriter(path, schema) as writer:
        while group := list(islice(unwritten, ROW_GROUP_ROWS)):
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
_WRITERS = {".jsonl": _write_json_lines, ".csv": _write_csv, ".parquet": _write_parquet}
