"""Read CSV and its relatives, with any of the usual separators."""

import csv
import re
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import NamedTuple

from pst_hf.data.files.columns import is_text_name
from pst_hf.data.files.formats import grid
from pst_hf.data.files.own_tables import CSV_COLUMNS, unguard
from pst_hf.data.files.source import Source
from pst_hf.data.files.table import MAX_ROW_CHARACTERS, TOO_LARGE, Entry, Table, shown

_SEPARATORS = ",;\t|"
_SUFFIXES = (".csv", ".tsv", ".xls")  # Web shops offer TSV under the name of a workbook.
_STRAY_QUOTE = "a quotation mark is never closed, or one inside a quoted cell is not doubled"
# A number, a date or an id.
_NUMBER = re.compile(r"[^\s\d]{0,20}\d\S{0,50}(?: \d\S{0,20})?(?: [AP]M)?")

_Line = tuple[int, str]
_Cells = list[str] | csv.Error


class _Guess(NamedTuple):
    """The first lines as one separator splits them. Guesses are ranked by their first four fields."""

    names_the_text: bool
    regular_share: float
    split_rows: int
    columns: int
    separator: str
    rows: list[list[str]]  # From the header down.
    has_title: bool


def read(source: Source) -> Table | None:
    guess = max((_guess(source, separator) for separator in _SEPARATORS), key=lambda guess: guess[:4])
    padded_header = f"{guess.separator} ".join(guess.rows[0])
    is_padded = guess.columns > 1 and any(padded_header in line.replace('"', "") for line in source.head)
    if source.suffix not in _SUFFIXES and not _is_table(source, guess, is_padded):
        return None
    entries = grid.entries_under_header(_valid_rows(source, guess.separator, is_padded), source.reading)
    return Table("TSV" if guess.separator == "\t" else "CSV", map(_unguarded, entries))


def _guess(source: Source, separator: str) -> _Guess:
    rows = []
    for _, cells in islice(_split(enumerate(source.head), separator, is_padded=True), grid.HEADER_SEARCH_ROWS):
        if isinstance(cells, list):
            rows.append(cells)
        elif "end of data" in str(cells):  # The head ends inside a long cell, whose lines are not rows.
            break
    position, names_the_text = grid.find_header(rows, source.reading.options.text_columns)
    header, *body = list(filter(grid.extent, rows[position:])) or [[]]
    regular = 1 + sum(len(cells) == len(header) for cells in body)
    split_rows = regular if len(header) > 1 else 0
    share = regular / (1 + len(body)) if names_the_text or split_rows else 0
    return _Guess(names_the_text, share, split_rows, len(header), separator, [header, *body], position > 0)


def _is_table(source: Source, guess: _Guess, is_padded: bool) -> bool:
    """Tell whether a file that is not named as a table is one. Reviews hold commas too."""
    header, *body = guess.rows
    is_regular = guess.columns > 1 and guess.regular_share > 0.5
    # With a space after its comma, "Feedback, as promised" is likely prose, unless a usual name or numbers follow.
    is_unlike_prose = (not guess.has_title and any(map(is_text_name, header[1:]))) or grid.names_numbers(header, body)
    may_be_prose = is_padded and (not grid.are_names(header) or (source.suffix == ".txt" and not is_unlike_prose))
    is_named = source.reading.options.text_name not in ("", "text")
    if guess.names_the_text and (is_named or (is_regular and not may_be_prose)):
        return True
    first = source.head[0].strip()
    has_columns = is_regular and not is_padded and (guess.separator == "\t" or grid.are_names(header))
    if (guess.regular_share == 1 and has_columns) or any(map(is_text_name, first.split(guess.separator))):
        source.reading.warnings.append(
            f"Each line was read whole, although the first looks like a header: {shown(first)}. "
            "If the file is a table, name it .csv or give --text_column."
        )
    return False


def _valid_rows(source: Source, separator: str, is_padded: bool) -> Iterator[tuple[str, list[str]]]:
    for lines, cells in _split(source.lines(), separator, is_padded):
        where = f"line {lines[0][0]}"
        if not isinstance(cells, list):
            source.reading.reject(TOO_LARGE if "limit" in str(cells) else _STRAY_QUOTE, where)
            continue
        if _look_like_rows(lines, cells, separator):
            advice = "Each was read as one cell. If it is several rows, remove the quotation mark that opens it."
            source.reading.warn("Quoted cells whose lines look like rows", shown(lines[1][1].strip()), where, advice)
        yield where, cells


def _split(lines: Iterable[_Line], separator: str, is_padded: bool) -> Iterator[tuple[list[_Line], _Cells]]:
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
