"""Read Excel workbooks, from the first visible sheet that has a text column."""

import re
import warnings
import zipfile
from collections import defaultdict
from collections.abc import Iterator
from itertools import islice
from typing import Any
from xml.sax import ContentHandler

from pst_hf.data.files.columns import listed
from pst_hf.data.files.formats.grid import HEADER_SEARCH_ROWS, entries_under_header, extent, find_header
from pst_hf.data.files.own_tables import INSTRUCTIONS_TITLE, is_checklist
from pst_hf.data.files.source import Source
from pst_hf.data.files.table import Entry, Reading, Table
from pst_hf.errors import PSTError

# How Excel stores a character that XML cannot hold, such as the carriage return of a line break.
_ESCAPED_CONTROL = re.compile(r"_x((?i:00[01][0-9A-F]|FFF[EF]))_")
# Excel's own limits, and ours on a workbook's unpacked bytes and on the cells up to each row's last.
MAX_ROWS, MAX_COLUMNS = 1_048_576, 16_384
MAX_BYTES, MAX_CELLS = 1_000_000_000, 50_000_000


def read(source: Source) -> Table:
    return Table("xlsx", _entries(source))


def _entries(source: Source) -> Iterator[Entry]:
    import openpyxl

    # It warns of styles and extensions that it would lose on saving, which we never do.
    warnings.filterwarnings("ignore", module="openpyxl")
    reading = source.reading
    try:
        with source.path.open("rb") as file:
            _check_size(source)
            sheets = openpyxl.load_workbook(file, read_only=True, data_only=True).worksheets
            surveys = {sheet: _Survey(sheet, reading) for sheet in sheets}
            heads = {sheet: list(islice(_rows(sheet), HEADER_SEARCH_ROWS)) for sheet in sheets}
            filled = [sheet for sheet, head in heads.items() if any(map(extent, head)) and not _is_instructions(head)]
            if not filled:
                return
            sheet = max(filled, key=lambda s: (s.sheet_state == "visible", *_rank(heads[s], reading)))
            if others := [other.title for other in filled if other is not sheet]:
                reading.remarks.append(f"only the sheet {sheet.title!r} was read, not {listed(others)}")
            # A sheet stores no empty cells at the end of a row.
            width = max(map(extent, heads[sheet]))
            padded = (cells + [""] * (width - len(cells)) if extent(cells) else [] for cells in _rows(sheet))
            yield from entries_under_header(_unmerged(padded, surveys[sheet], reading), reading)
    except PSTError:
        raise
    except Exception as error:  # A damaged workbook fails in the zip, XML or cell code, each with errors of its own.
        raise reading.error(f"not a readable xlsx workbook: {error}") from error


def _is_instructions(head: list[list[Any]]) -> bool:
    """Tell whether a sheet is the instructions for a checklist. Numbers exports a title above each table."""
    return any(INSTRUCTIONS_TITLE in cells for cells in head[:3])


def _rank(head: list[list[Any]], reading: Reading) -> tuple[bool, ...]:
    """Rank a sheet: one that names the wanted text column, then a checklist, then one with a usual text column."""
    wanted = reading.options.text_columns
    names_the_text = find_header(head, wanted).names_the_text
    return bool(wanted) and names_the_text, any(map(is_checklist, head)), names_the_text


def _check_size(source: Source) -> None:
    with zipfile.ZipFile(source.path) as archive:
        size = sum(member.file_size for member in archive.infolist())
    source.check_unpacked_size(size)
    if size > MAX_BYTES:
        raise source.reading.error(f"the workbook unpacks to more than the limit of {MAX_BYTES:,} bytes")


class _Survey(ContentHandler):
    """A first pass over a sheet. openpyxl's stream gives no merged ranges, and fills any gap with empty cells."""

    def __init__(self, sheet: Any, reading: Reading) -> None:
        from defusedxml.sax import parse
        from openpyxl import utils

        super().__init__()
        self._reading, self._utils = reading, utils
        self._row = self._column = self._cells = 0
        # The column and the last row of each merged range, by its first row.
        self.merged: dict[int, set[tuple[int, int]]] = defaultdict(set)
        with sheet._get_source() as xml:
            parse(xml, self)

    def startElement(self, name: str, attrs: Any) -> None:
        name = name.rpartition(":")[2]
        if name == "row":
            self._cells += self._column
            self._row, self._column = int(float(attrs.get("r", self._row + 1))), 0
        elif name == "c":
            letters = attrs.get("r", "").rstrip("0123456789")
            self._column = self._utils.column_index_from_string(letters) if letters else self._column + 1
        elif name == "mergeCell":
            column, first_row, _, last_row = self._utils.range_boundaries(attrs["ref"])
            self.merged[first_row].add((column - 1, last_row))
        if self._row > MAX_ROWS or self._column > MAX_COLUMNS or self._cells > MAX_CELLS:
            limits = f"{MAX_ROWS:,} rows, {MAX_COLUMNS:,} columns or {MAX_CELLS:,} cells"
            raise self._reading.error(f"a sheet is past the limit of {limits}", f"row {self._row}")


def _unmerged(rows: Iterator[list[Any]], survey: _Survey, reading: Reading) -> Iterator[tuple[str, list[Any]]]:
    """Number the rows, and give a cell that is merged downwards to each row that holds something beside it."""
    above: dict[int, tuple[int, Any]] = {}
    for number, cells in enumerate(rows, 1):
        for column, (last_row, value) in above.items():
            if number <= last_row and column < len(cells):
                cells[column] = value
                reading.count("merged cells repeated in a row below")
        starting = survey.merged.get(number, ())
        above |= {column: (last, cells[column]) for column, last in starting if column < len(cells)}
        yield f"row {number}", cells


def _rows(sheet: Any) -> Iterator[list[Any]]:
    sheet.reset_dimensions()  # Some programs declare a wrong size, at which reading would stop.
    return ([_value(cell) for cell in row] for row in sheet.iter_rows())


def _value(cell: Any) -> Any:
    if isinstance(cell.value, str):
        return _ESCAPED_CONTROL.sub(lambda match: chr(int(match[1], 16)), cell.value)
    if type(cell.value) is int and re.fullmatch("00+", cell.number_format):  # Shown with leading zeros: an id.
        return str(cell.value).zfill(len(cell.number_format))
    return "" if cell.value is None else cell.value
