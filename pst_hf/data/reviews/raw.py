"""Read the texts of a file with their other fields, one row at a time."""

import logging
from collections.abc import Callable, Iterator, Sequence
from itertools import chain, islice
from typing import NamedTuple

from pst_hf.data.files.columns import (
    ROWS_EXAMINED,
    Fields,
    as_text,
    column_names,
    find_text_column,
    is_text_name,
    warn_of_unread_prose,
)
from pst_hf.data.files.detect import input_name, open_table
from pst_hf.data.files.frames import Data
from pst_hf.data.files.options import DEFAULT_OPTIONS, ReadOptions
from pst_hf.data.files.table import Reading, Table
from pst_hf.data.files.text_columns import with_named_text
from pst_hf.data.files.tokens import join_tokens
from pst_hf.data.labels.layouts import label_studio, token_lists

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
    entries = table.entries if table.has_fixed_columns else with_named_text(table.entries, reading)
    if not (head := list(islice(entries, ROWS_EXAMINED))):
        return
    split = _text_column("text") if table.has_fixed_columns else _find_text([row for _, row in head], reading)
    for where, fields in chain(head, entries):
        with reading.at(where):
            row = split(fields)
            reading.count(WITHOUT_TEXT, not row.text.strip())
            yield where, row


def _find_text(rows: Sequence[Fields], reading: Reading) -> Callable[[Fields], Row]:
    """Find the text column, and return a function that splits a row into its text and its other fields."""
    has_text = any(is_text_name(name, reading.options.text_columns) for name in column_names(rows))
    if not has_text and (tasks := [row["data"] for row in rows if label_studio.is_task(row)]):
        column = find_text_column(tasks, reading)
        warn_of_unread_prose(tasks, column, reading)
        return lambda row: Row(label_studio.task_text(row.get("data"), column), row)
    if (reading.options.text_name or not has_text) and (tokens := token_lists.find_tokens(rows, reading)):
        return lambda row: Row(join_tokens(token_lists.as_tokens(row.get(tokens)))[0], row)
    column = find_text_column(rows, reading)
    warn_of_unread_prose(rows, column, reading)
    return _text_column(column)


def _text_column(column: str) -> Callable[[Fields], Row]:
    return lambda row: Row(as_text(row.pop(column, None)), row)
