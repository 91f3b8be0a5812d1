"""CSV and its relatives, with any of the usual separators."""

import csv
from collections import deque
from collections.abc import Iterable, Iterator
from itertools import islice, takewhile
from typing import NamedTuple

from pst_hf.data.formats.grid import HEADER_SEARCH_ROWS, entries_under_header, extent, find_header
from pst_hf.data.formulas import CSV_COLUMNS, unguard
from pst_hf.data.source import Source
from pst_hf.data.table import MAX_ROW_CHARACTERS, TOO_LARGE, Entry, Table

_SEPARATORS = ",;\t|"
_SUFFIXES = (".csv", ".tsv")


class _Fit(NamedTuple):
    """How well a separator explains the first lines. The fields are in order of weight."""

    names_the_text: bool
    regular_share: float
    columns: int
    is_padded: bool


def recognises(source: Source) -> bool:
    # Reviews hold commas too, so a file under another name is a table only if its header and its rows say so.
    if source.suffix in _SUFFIXES:
        return True
    fit = _best_separator(source)[1]
    is_table = fit.columns > 1 and fit.regular_share > 0.5
    return fit.names_the_text and (is_table or source.reading.options.text_column not in (None, "text"))


def read(source: Source) -> Table:
    separator, fit = _best_separator(source)
    entries = entries_under_header(_valid_rows(source, separator, fit.is_padded), source.reading)
    return Table("TSV" if separator == "\t" else "CSV", map(_unguarded, entries))


def _best_separator(source: Source) -> tuple[str, _Fit]:
    return max(((separator, _fit(source, separator)) for separator in _SEPARATORS), key=lambda pair: pair[1])


def _fit(source: Source, separator: str) -> _Fit:
    # The head may end inside a long cell, whose lines are not rows.
    parsed = takewhile(lambda row: not _is_cut(row[1]), _split(enumerate(source.head), separator, is_padded=True))
    rows = [cells for _, cells in islice(parsed, HEADER_SEARCH_ROWS) if isinstance(cells, list) and extent(cells)]
    if not rows:
        return _Fit(False, 0, 0, False)
    position, names_the_text = find_header(rows, source.reading.options.text_column)
    header = rows[position]
    share = sum(len(cells) == len(header) for cells in rows[position:]) / len(rows[position:])
    is_padded = len(header) > 1 and any(f"{separator} ".join(header) in line.replace('"', "") for line in source.head)
    return _Fit(names_the_text, share if names_the_text or len(header) > 1 else 0, len(header), is_padded)


def _is_cut(cells: list[str] | csv.Error) -> bool:
    return isinstance(cells, csv.Error) and "end of data" in str(cells)


def _valid_rows(source: Source, separator: str, is_padded: bool) -> Iterator[tuple[str, list[str]]]:
    for number, cells in _split(source.lines(), separator, is_padded):
        if isinstance(cells, list):
            yield f"line {number}", cells
        else:
            cause = "a quotation mark is never closed, or one inside a quoted cell is not doubled"
            source.reading.reject(TOO_LARGE if "limit" in str(cells) else cause, f"line {number}")


def _split(
    lines: Iterable[tuple[int, str]], separator: str, is_padded: bool
) -> Iterator[tuple[int, list[str] | csv.Error]]:
    """Each row's first line and its cells. A stray quotation mark costs its own line, not those it swallowed."""
    csv.field_size_limit(max(csv.field_size_limit(), MAX_ROW_CHARACTERS))
    unread = iter(lines)
    taken: list[tuple[int, str]] = []
    given_back: deque[tuple[int, str]] = deque()

    def feed() -> Iterator[str]:
        while line := given_back.popleft() if given_back else next(unread, None):
            taken.append(line)
            yield line[1]

    while True:
        try:
            for cells in csv.reader(feed(), delimiter=separator, skipinitialspace=is_padded, strict=True):
                yield taken[0][0], cells
                taken.clear()
            return
        except csv.Error as error:
            number, line = taken[0]
            given_back.extendleft(reversed(taken[1:]))
            taken.clear()
            # Most programs write TSV without quoting, so there a quotation mark is just a character.
            yield number, line.rstrip("\r\n").split("\t") if separator == "\t" else error


def _unguarded(entry: Entry) -> Entry:
    if tuple(entry.fields)[-len(CSV_COLUMNS) :] != CSV_COLUMNS:
        return entry
    return Entry(entry.where, {unguard(name): unguard(cell) for name, cell in entry.fields.items()})
