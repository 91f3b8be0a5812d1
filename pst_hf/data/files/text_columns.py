"""Apply `--text_column` to rows: reach into nested objects and lists, and join several columns into one."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import chain, islice

from pst_hf.data.files.cells import parse_list
from pst_hf.data.files.columns import ROWS_EXAMINED, Fields, as_text, column_names, holds_sentences, require_column
from pst_hf.data.files.table import Entry, Reading, RowError, shown


def with_named_text(entries: Iterator[Entry], reading: Reading) -> Iterator[Entry]:
    """Give each row the column `options.text_name`. A nested list gives a row for each of its items."""
    names = reading.options.text_columns
    if not names:
        return entries
    head, entries = _peek(_unnested(entries, names, reading))
    if not head:
        return entries
    if len(names) == 1:
        lists = (cell for row in head if isinstance(cell := row.get(names[0]), list))
        # A list of tokens is one text, and a list of sentences is several.
        is_several = holds_sentences(list(chain.from_iterable(lists)))
        return _one_for_each_text(entries, names[0], reading) if is_several else entries
    return _joined(entries, [require_column(column_names(head), name, reading) for name in names], reading)


def _peek(entries: Iterator[Entry]) -> tuple[list[Fields], Iterator[Entry]]:
    head = list(islice(entries, ROWS_EXAMINED))
    return [row for _, row in head], chain(head, entries)


def _unnested(entries: Iterator[Entry], names: Sequence[str], reading: Reading) -> Iterator[Entry]:
    for where, row in entries:
        with reading.at(where):
            yield from (Entry(where, flat) for flat in _flat_rows(row, names, reading))


def _flat_rows(row: Fields, names: Sequence[str], reading: Reading) -> list[Fields]:
    """Replace each object on the way to a name by its fields, as `parent.field`."""
    prefixes = (name[:end] for name in names if name not in row for end, dot in enumerate(name) if dot == ".")
    parents = [prefix for prefix in dict.fromkeys(prefixes) if isinstance(row.get(prefix), list | dict)]
    if not parents:
        return [row]
    if len(lists := [parent for parent in parents if isinstance(row[parent], list)]) > 1:
        raise RowError(f"{shown(lists[0])} and {shown(lists[1])} are separate lists. Read one of them at a time")
    parent = (lists or parents)[0]
    items = row[parent] if lists else [row[parent]]
    reading.count(f"rows with an empty list for {shown(parent)} skipped", not items)
    others = {name: value for name, value in row.items() if name != parent}
    rows = []
    for item in items:
        if not isinstance(item, dict):
            raise RowError(f"{shown(parent)} should hold objects, not {shown(item)}")
        rows += _flat_rows({f"{parent}.{name}": value for name, value in item.items()} | others, names, reading)
    return rows


def _one_for_each_text(entries: Iterator[Entry], column: str, reading: Reading) -> Iterator[Entry]:
    for where, row in entries:
        texts = row[column] if isinstance(row.get(column), list) else [row.get(column)]
        reading.count(f"rows with an empty list for {shown(column)} skipped", not texts)
        yield from (Entry(where, row | {column: text}) for text in texts)


def _joined(entries: Iterator[Entry], columns: Sequence[str], reading: Reading) -> Iterator[Entry]:
    for where, row in entries:
        with reading.at(where):
            parts = (as_text(row.get(column)) for column in columns)
            yield Entry(where, row | {reading.options.text_name: "\n".join(filter(str.strip, parts))})


def flattened(row: Fields) -> Fields:
    """Replace each object in a row by its fields, as `parent.field`. A CSV file of ours holds objects as JSON."""
    flat: Fields = {}
    for name, cell in row.items():
        if isinstance(cell, str) and cell.startswith('{"'):
            with suppress(RowError):
                cell = parse_list(f"[{cell}]")[0]
        flat |= flattened({f"{name}.{k}": v for k, v in cell.items()}) if isinstance(cell, dict) else {str(name): cell}
    return flat
