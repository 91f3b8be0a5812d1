"""Read the texts of a file with their other fields, one row at a time."""

import logging
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from pst_hf.data.files.cells import as_text
from pst_hf.data.files.columns import find_text_column, is_text_name, warn_of_unread_prose, with_named_text
from pst_hf.data.files.detect import open_table
from pst_hf.data.files.source import Data, input_name
from pst_hf.data.files.table import DEFAULT_OPTIONS, Fields, Reading, ReadOptions, Table, peek
from pst_hf.data.files.tokens import join_tokens
from pst_hf.data.labels.layouts import offsets, tools

logger = logging.getLogger(__name__)

WITHOUT_TEXT = "rows without text"


class Row(NamedTuple):
    text: str
    fields: Fields


def read_rows(data: Data, options: ReadOptions = DEFAULT_OPTIONS, name: str | None = None) -> Iterator[Row]:
    """Stream the rows of any input, and then log what was noticed. Messages call it by `name`, if one is given."""
    reading = Reading(name or input_name(data), options)
    with open_table(data, reading) as table:
        yield from table_rows(table, reading)
    if notes := reading.short_notes():
        logger.info("%s: %s", reading.name, "; ".join(notes))
    for line in reading.warning_lines():
        logger.warning("%s: %s", reading.name, line)


def table_rows(table: Table, reading: Reading) -> Iterator[Row]:
    return (row for _, row in placed_rows(table, reading))


def placed_rows(table: Table, reading: Reading) -> Iterator[tuple[str, Row]]:
    """Yield each row with its place in the input."""
    head, entries = peek(table.entries if table.has_fixed_columns else with_named_text(table.entries, reading))
    take_text = _find_text(head, reading) if head and not table.has_fixed_columns else lambda row: row.pop("text")
    for where, fields in entries:
        with reading.at(where):
            text = as_text(take_text(fields))
            reading.count(WITHOUT_TEXT, not text.strip())
            yield where, Row(text, fields)


def _find_text(rows: Sequence[Fields], reading: Reading) -> Callable[[Fields], object]:
    """Find where the rows hold their text, and return a function that takes it out of a row."""
    has_text = any(is_text_name(name, reading.options.text_columns) for row in rows for name in row)
    tasks = [] if has_text else [row["data"] for row in rows if tools.tool_of(row) == tools.LABEL_STUDIO]
    if not tasks and (reading.options.text_name or not has_text) and (tokens := offsets.find_tokens(rows, reading)):
        return lambda row: join_tokens(offsets.as_tokens(row.get(tokens)))[0]
    column = find_text_column(tasks or rows, reading)
    warn_of_unread_prose(tasks or rows, column, reading)
    return lambda row: tools.task_text(row.get("data"), column) if tasks else row.pop(column, None)
