"""Excel workbooks: the first sheet that has a text column."""

import re
import warnings
from collections.abc import Iterator
from itertools import islice
from typing import Any

from pst_hf.data.formats.grid import HEADER_SEARCH_ROWS, entries_under_header, extent, find_header
from pst_hf.data.source import Source
from pst_hf.data.table import Entry, Table
from pst_hf.errors import PSTError

# How Excel stores a control character, such as the carriage return of a line break.
_ESCAPED_CONTROL = re.compile(r"_x(00[01][0-9A-Fa-f])_")


def read(source: Source) -> Table:
    return Table("xlsx", _entries(source))


def _entries(source: Source) -> Iterator[Entry]:
    import openpyxl

    # It warns of styles and extensions that it would lose on saving, which we never do.
    warnings.filterwarnings("ignore", module="openpyxl")
    reading = source.reading
    try:
        with source.path.open("rb") as file:
            sheets = openpyxl.load_workbook(file, read_only=True, data_only=True).worksheets
            heads = {sheet: list(islice(_rows(sheet), HEADER_SEARCH_ROWS)) for sheet in sheets}
            filled = [sheet for sheet, head in heads.items() if any(map(extent, head))]
            if not filled:
                return
            sheet = max(filled, key=lambda s: find_header(heads[s], reading.options.text_column).names_the_text)
            if len(filled) > 1:
                reading.remarks.append(f"only the sheet {sheet.title!r} read, of {len(filled)}")
            # A sheet stores no empty cells at the end of a row.
            width = max(map(extent, heads[sheet]))
            padded = (cells + [""] * (width - len(cells)) if extent(cells) else [] for cells in _rows(sheet))
            yield from entries_under_header(((f"row {n}", cells) for n, cells in enumerate(padded, 1)), reading)
    except PSTError:
        raise
    except Exception as error:  # A damaged workbook fails in the zip, XML or cell code, each with errors of its own.
        raise reading.error(f"not a readable xlsx workbook (unpack any other zip file first): {error}") from error


def _rows(sheet: Any) -> Iterator[list[Any]]:
    sheet.reset_dimensions()  # Some programs declare a wrong size, at which reading would stop.
    return ([_value(cell) for cell in row] for row in sheet.iter_rows())


def _value(cell: Any) -> Any:
    if isinstance(cell.value, str):
        return _ESCAPED_CONTROL.sub(lambda match: chr(int(match[1], 16)), cell.value)
    if type(cell.value) is int and re.fullmatch("00+", cell.number_format):  # Shown with leading zeros: an id.
        return str(cell.value).zfill(len(cell.number_format))
    return "" if cell.value is None else cell.value
