"""Read the texts of a file with their other fields, one row at a time."""

import logging
from collections.abc import Callable, Iterator, Sequence
from itertools import chain, islice
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from pst_hf.data.files.arrow import read_dataset
from pst_hf.data.files.columns import (
    ROWS_EXAMINED,
    Fields,
    as_text,
    column_names,
    find_text_column,
    is_text_name,
    warn_of_unread_prose,
)
from pst_hf.data.files.detect import read_table
from pst_hf.data.files.options import DEFAULT_OPTIONS, ReadOptions
from pst_hf.data.files.source import rereadable, source_name
from pst_hf.data.files.table import Reading, RowError, Table
from pst_hf.data.files.text_columns import with_named_text
from pst_hf.data.labels import label_studio, token_tags
from pst_hf.data.labels.tokens import join_tokens

if TYPE_CHECKING:
    from datasets import Dataset

logger = logging.getLogger(__name__)


class Row(NamedTuple):
    text: str
    fields: Fields


def read_rows(path: str | Path, options: ReadOptions = DEFAULT_OPTIONS) -> Iterator[Row]:
    """Stream a file in any format, standard input (`-`) or a data set's folder."""
    reading = Reading(source_name(path), options)
    with rereadable(path) as local:
        yield from _reported_rows(read_table(local, reading), reading)


def rows_from_dataset(dataset: "Dataset", name: str, options: ReadOptions = DEFAULT_OPTIONS) -> Iterator[Row]:
    return _reported_rows(read_dataset(dataset), Reading(name, options))


def table_rows(table: Table, reading: Reading) -> Iterator[Row]:
    entries = table.entries if table.has_fixed_columns else with_named_text(table.entries, reading)
    if not (head := list(islice(entries, ROWS_EXAMINED))):
        return
    split = _text_column("text") if table.has_fixed_columns else _find_text([row for _, row in head], reading)
    for where, fields in chain(head, entries):
        try:
            row = split(fields)
        except RowError as error:
            reading.reject(str(error), where)
            continue
        if not row.text.strip():
            reading.count("rows without text")
        yield row


def _reported_rows(table: Table, reading: Reading) -> Iterator[Row]:
    yield from table_rows(table, reading)
    if notes := reading.short_notes():
        logger.info("%s: %s", reading.name, "; ".join(notes))
    for line in reading.warning_lines():
        logger.warning("%s: %s", reading.name, line)


def _find_text(rows: Sequence[Fields], reading: Reading) -> Callable[[Fields], Row]:
    """Make the function that parts a row into its text and its other fields."""
    has_text = any(is_text_name(name, reading.options.text_columns) for name in column_names(rows))
    if not has_text and (tasks := [row["data"] for row in rows if label_studio.is_task(row)]):
        column = find_text_column(tasks, reading)
        warn_of_unread_prose(tasks, column, reading)
        return lambda row: Row(label_studio.task_text(row.get("data"), column), row)
    if (reading.options.text_name or not has_text) and (tokens := token_tags.find_tokens(rows, reading)):
        return lambda row: Row(join_tokens(token_tags.as_tokens(row.get(tokens)))[0], row)
    column = find_text_column(rows, reading)
    warn_of_unread_prose(rows, column, reading)
    return _text_column(column)


def _text_column(column: str) -> Callable[[Fields], Row]:
    return lambda row: Row(as_text(row.pop(column, None)), row)
