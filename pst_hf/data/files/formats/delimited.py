"""Read CSV and its relatives, with any of the usual separators."""

import csv
import re
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice, takewhile
from typing import NamedTuple

from pst_hf.data.files.columns import is_text_name
from pst_hf.data.files.formats.grid import (
    HEADER_SEARCH_ROWS,
    are_names,
    entries_under_header,
    extent,
    find_header,
    names_numbers,
)
from pst_hf.data.files.own_tables import CSV_COLUMNS, unguard
from pst_hf.data.files.source import Source
from pst_hf.data.files.table import MAX_ROW_CHARACTERS, TOO_LARGE, Entry, Reading, Table, shown

_SEPARATORS = ",;\t|"
_SUFFIXES = (".csv", ".tsv", ".xls")  # Web shops offer TSV under the name of a workbook.
_STRAY_QUOTE = "a quotation mark is never closed, or one inside a quoted cell is not doubled"
# A number, a date or an id.
_NUMBER = re.compile(r"[^\s\d]{0,20}\d\S{0,50}(?: \d\S{0,20})?(?: [AP]M)?")

_Line = tuple[int, str]


class _Fit(NamedTuple):
    """How well a separator explains the first lines. The fields are in order of weight."""

    names_the_text: bool
    regular_share: float
    split_rows: int
    columns: int
    is_padded: bool
    has_only_names: bool
    is_unlike_prose: bool


def recognises(source: Source) -> bool:
    # Reviews hold commas too, so a file under another name is a table only if its header and its rows say so.
    if source.suffix in _SUFFIXES:
        return True
    separator, fit = _best_separator(source)
    is_regular = fit.columns > 1 and fit.regular_share > 0.5
    # With a space after its commas, a line such as "Feedback, as promised" is more likely prose than a header.
    may_be_prose = fit.is_padded and (not fit.has_only_names or (source.suffix == ".txt" and not fit.is_unlike_prose))
    is_named = source.reading.options.text_name not in ("", "text")
    if fit.names_the_text and (is_named or (is_regular and not may_be_prose)):
        return True
    first = source.head[0].strip()
    has_columns = is_regular and not fit.is_padded and (separator == "\t" or fit.has_only_names)
    if (fit.regular_share == 1 and has_columns) or any(map(is_text_name, first.split(separator))):
        source.reading.warnings.append(
            f"Each line was read whole, although the first looks like a header: {shown(first)}. "
            "If the file is a table, name it .csv or give --text_column."
        )
    return False


def read(source: Source) -> Table:
    separator, fit = _best_separator(source)
    entries = entries_under_header(_valid_rows(source, separator, fit.is_padded), source.reading)
    return Table("TSV" if separator == "\t" else "CSV", map(_unguarded, entries))


def _best_separator(source: Source) -> tuple[str, _Fit]:
    return max(((separator, _fit(source, separator)) for separator in _SEPARATORS), key=lambda pair: pair[1])


def _fit(source: Source, separator: str) -> _Fit:
    # The head may end inside a long cell, whose lines are not rows.
    parsed = takewhile(lambda row: not _is_cut(row[1]), _split(enumerate(source.head), separator, is_padded=True))
    rows = [cells for _, cells in islice(parsed, HEADER_SEARCH_ROWS) if isinstance(cells, list)]
    if not any(map(extent, rows)):
        return _Fit(False, 0, 0, 0, False, False, False)
    position, names_the_text = find_header(rows, source.reading.options.text_columns)
    header, table = rows[position], list(filter(extent, rows[position:]))
    regular = sum(len(cells) == len(header) for cells in table)
    split_rows = regular if len(header) > 1 else 0
    share = regular / len(table) if names_the_text or split_rows else 0
    padded = f"{separator} ".join(header)
    is_padded = len(header) > 1 and any(padded in line.replace('"', "") for line in source.head)
    # Prose may open with "Review," but hardly has the bare word further on in its first line.
    is_unlike_prose = (not position and any(map(is_text_name, header[1:]))) or names_numbers(header, table[1:])
    return _Fit(names_the_text, share, split_rows, len(header), is_padded, are_names(header), is_unlike_prose)


def _is_cut(cells: list[str] | csv.Error) -> bool:
    return isinstance(cells, csv.Error) and "end of data" in str(cells)


def _valid_rows(source: Source, separator: str, is_padded: bool) -> Iterator[tuple[str, list[str]]]:
    for lines, cells in _split(source.lines(), separator, is_padded):
        where = f"line {lines[0][0]}"
        if isinstance(cells, list):
            if _look_like_rows(lines, cells, separator):
                _warn_of_swallowed_rows(lines[1][1], where, source.reading)
            yield where, cells
        else:
            source.reading.reject(TOO_LARGE if "limit" in str(cells) else _STRAY_QUOTE, where)


def _warn_of_swallowed_rows(line: str, where: str, reading: Reading) -> None:
    advice = "Each was read as one cell. If it is several rows, remove the quotation mark that opens it."
    reading.warn("Quoted cells whose lines look like rows", shown(line.strip()), where, advice)


def _split(
    lines: Iterable[_Line], separator: str, is_padded: bool
) -> Iterator[tuple[list[_Line], list[str] | csv.Error]]:
    """Yield each row's lines and cells. After a stray quotation mark, parsing starts again at the next line."""
    csv.field_size_limit(max(csv.field_size_limit(), MAX_ROW_CHARACTERS))
    unread = iter(lines)
    taken: list[_Line] = []
    given_back: deque[_Line] = deque()

    def feed() -> Iterator[str]:
        while line := given_back.popleft() if given_back else next(unread, None):
            taken.append(line)
            yield line[1]

    while True:
        try:
            for cells in csv.reader(feed(), delimiter=separator, skipinitialspace=is_padded, strict=True):
                if _are_rows(taken, cells, separator):
                    raise csv.Error(_STRAY_QUOTE)
                yield taken.copy(), cells
                taken.clear()
            return
        except csv.Error as error:
            first = taken[0]
            given_back.extendleft(reversed(taken[1:]))
            taken.clear()
            # Most programs write TSV without quoting, so there a quotation mark is just a character.
            yield [first], first[1].rstrip("\r\n").split("\t") if separator == "\t" else error


def _look_like_rows(lines: Sequence[_Line], cells: Sequence[str], separator: str) -> bool:
    """Tell whether each line of a row would be a whole row, with numbers where this one has them."""
    if len(lines) == 1 or len(cells) == 1:
        return False
    before = next((column for column, cell in enumerate(cells) if "\n" in cell or "\r" in cell), 0)
    after = len(cells) - before - 1
    numbers = [column for column, cell in enumerate(cells) if _NUMBER.fullmatch(cell)]
    # In prose a space follows a comma, and between cells only in a file that is padded throughout.
    is_padded = f'{separator} "' in lines[0][1]
    for line in filter(None, (line.rstrip("\r\n") for _, line in lines)):
        parts = re.split(re.escape(separator) + (" " if is_padded else "(?! )"), line)
        own = [*parts[:before], "", *parts[len(parts) - after :]]
        if len(parts) < len(cells) or not all(_NUMBER.fullmatch(own[column]) for column in numbers):
            return False
        if not numbers and len(parts) > len(cells):
            return False
    return True


def _are_rows(lines: Sequence[_Line], cells: Sequence[str], separator: str) -> bool:
    """Tell whether two stray quotation marks have surely joined rows."""
    if separator == "\t" and len(lines) > 1 < len(cells):
        tabs = {line.count("\t") for _, line in lines if line.strip()}
        return len(tabs) == 1 and tabs.pop() >= len(cells) - 1
    if not _look_like_rows(lines, cells, separator):
        return False
    further = [line for _, line in lines[1:] if line.strip()]
    if len(cells) == 2 and cells[0].isdecimal() and len(cells[0]) < 19:
        # A line of a review may open with a number too: "5,000 miles later", or in a list, "1,fast".
        openings = [line.partition(separator)[0] for line in further]
        is_list = openings == [str(number) for number in range(1, len(further) + 1)] and int(cells[0]) > 0
        return not is_list and not all(re.match(r"\d+,\d{3}\b", line) for line in further)
    return any(map(_NUMBER.fullmatch, cells)) or len(further) * (len(cells) - 1) > 1


def _unguarded(entry: Entry) -> Entry:
    """Undo the guard against formulas in a file that we wrote, also where the user has added columns."""
    if tuple(name for name in entry.fields if name in CSV_COLUMNS) != CSV_COLUMNS:
        return entry
    return Entry(entry.where, {unguard(name): unguard(cell) for name, cell in entry.fields.items()})
