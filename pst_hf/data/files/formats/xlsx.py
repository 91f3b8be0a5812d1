"""Read Excel workbooks, from the first visible sheet that has a text column."""

import re
import warnings
from collections import defaultdict
from collections.abc import Iterator
from itertools import islice
from typing import Any
from xml.sax import ContentHandler

import openpyxl
from defusedxml.sax import parse
from openpyxl.utils import column_index_from_string, range_boundaries

from pst_hf.data.files.formats.grid import HEADER_SEARCH_ROWS, entries_under_header, extent, find_header
from pst_hf.data.files.own_tables import INSTRUCTIONS_TITLE, is_checklist
from pst_hf.data.files.source import Source
from pst_hf.data.files.table import Entry, Reading, listed
from pst_hf.errors import PSTError

# How Excel stores a character that XML cannot hold, such as the carriage return of a line break.
_ESCAPED_CONTROL = re.compile(r"_x((?i:00[01][0-9A-F]|FFF[EF]))_")
# Excel's own limits, and ours on the cells up to each row's last.
MAX_ROWS, MAX_COLUMNS, MAX_CELLS = 1_048_576, 16_384, 50_000_000


def entries(source: Source) -> Iterator[Entry]:
    # It warns of styles and extensions that it would lose on saving, which we never do.
    warnings.filterwarnings("ignore", module="openpyxl")
    reading, wanted = source.reading, source.reading.options.text_columns

    def rank(sheet: Any) -> tuple[bool, ...]:
        """Prefer a visible sheet, then the wanted text column, then a checklist, then a usual text column."""
        has_text = find_header(heads[sheet], wanted)[1]
        is_visible = sheet.sheet_state == "visible"
        return is_visible, has_text and bool(wanted), any(map(is_checklist, heads[sheet])), has_text

    try:
        with source.path.open("rb") as file:
            sheets = openpyxl.load_workbook(file, read_only=True, data_only=True).worksheets
            surveys = {sheet: _Survey(sheet, reading) for sheet in sheets}
            heads = {sheet: list(islice(_rows(sheet), HEADER_SEARCH_ROWS)) for sheet in sheets}
            # Numbers exports a title above each table, and so above a checklist's instructions.
            instructions = [sheet for sheet in sheets if any(INSTRUCTIONS_TITLE in row for row in heads[sheet][:3])]
            if not (filled := [s for s in sheets if any(map(extent, heads[s])) and s not in instructions]):
                return
            sheet = max(filled, key=rank)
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


class _Survey(ContentHandler):
    """A first pass over a sheet. openpyxl's stream gives no merged ranges, and fills any gap with empty cells."""

    def __init__(self, sheet: Any, reading: Reading) -> None:
        super().__init__()
        self._reading = reading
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
            self._column = column_index_from_string(letters) if letters else self._column + 1
        elif name == "mergeCell":
            column, first_row, _, last_row = range_boundaries(attrs["ref"])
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
