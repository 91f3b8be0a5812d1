"""Read Excel workbooks, from the first visible sheet that has a text column."""

import re
import warnings
import zipfile
from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from itertools import islice
from typing import IO, Any

from pst_hf.data.files.columns import listed
from pst_hf.data.files.formats.grid import HEADER_SEARCH_ROWS, entries_under_header, extent, find_header
from pst_hf.data.files.own_tables import INSTRUCTIONS_TITLE, is_checklist
from pst_hf.data.files.source import BLOCK_SIZE, Source
from pst_hf.data.files.table import MAX_ROW_CHARACTERS, TOO_LARGE, Entry, Reading, Table
from pst_hf.errors import PSTError

# How Excel stores a character that XML cannot hold, such as the carriage return of a line break.
_ESCAPED_CONTROL = re.compile(r"_x((?i:00[01][0-9A-F]|FFF[EF]))_")
_MERGED_RANGE = re.compile(rb"""mergeCell\s+ref=["']([A-Z]+\d+:[A-Z]+\d+)["']""")


def read(source: Source) -> Table:
    return Table("xlsx", _entries(source))


def _entries(source: Source) -> Iterator[Entry]:
    import openpyxl

    # It warns of styles and extensions that it would lose on saving, which we never do.
    warnings.filterwarnings("ignore", module="openpyxl")
    reading = source.reading
    try:
        with source.path.open("rb") as file:
            _check_cell_sizes(file, reading)
            sheets = openpyxl.load_workbook(file, read_only=True, data_only=True).worksheets
            heads = {sheet: list(islice(_rows(sheet), HEADER_SEARCH_ROWS)) for sheet in sheets}
            filled = [sheet for sheet, head in heads.items() if any(map(extent, head)) and not _instructs(head)]
            if not filled:
                return
            sheet = max(filled, key=lambda s: (s.sheet_state == "visible", *_promise(heads[s], reading)))
            if others := [other.title for other in filled if other is not sheet]:
                reading.remarks.append(f"only the sheet {sheet.title!r} read, of {len(filled)} (not {listed(others)})")
            # A sheet stores no empty cells at the end of a row.
            width = max(map(extent, heads[sheet]))
            padded = (cells + [""] * (width - len(cells)) if extent(cells) else [] for cells in _rows(sheet))
            yield from entries_under_header(_unmerged(padded, sheet, reading), reading)
    except PSTError:
        raise
    except Exception as error:  # A damaged workbook fails in the zip, XML or cell code, each with errors of its own.
        raise reading.error(f"not a readable xlsx workbook: {error}") from error


def _instructs(head: list[list[Any]]) -> bool:
    """Tell whether a sheet is the instructions for a checklist. Numbers exports a title above each table."""
    return any(INSTRUCTIONS_TITLE in cells for cells in head[:3])


def _promise(head: list[list[Any]], reading: Reading) -> tuple[bool, ...]:
    """Rank a sheet: one that names the wanted text column, then a checklist, then one with a usual text column."""
    wanted = reading.options.text_columns
    names_the_text = find_header(head, wanted).names_the_text
    return bool(wanted) and names_the_text, any(map(is_checklist, head)), names_the_text


def _check_cell_sizes(file: IO[bytes], reading: Reading) -> None:
    """Refuse a huge cell while it is still a stream. The XML parser would hold it in memory several times over."""
    with zipfile.ZipFile(file) as archive:
        for member in archive.infolist():
            if member.file_size > MAX_ROW_CHARACTERS and member.filename.endswith(".xml"):
                with archive.open(member) as xml:
                    since_tag = 0
                    for block in _blocks(xml):
                        since_tag = len(block) - block.rfind(b"<") + (0 if b"<" in block else since_tag)
                        if since_tag > MAX_ROW_CHARACTERS:
                            raise reading.error(f"{TOO_LARGE}, because of one huge cell")


def _blocks(file: IO[bytes]) -> Iterator[bytes]:
    return iter(partial(file.read, BLOCK_SIZE), b"")


def _unmerged(rows: Iterator[list[Any]], sheet: Any, reading: Reading) -> Iterator[tuple[str, list[Any]]]:
    """Number the rows, and give a cell that is merged downwards to each row that holds something beside it."""
    starting = _merged_downwards(sheet)
    above: dict[int, tuple[int, Any]] = {}
    for number, cells in enumerate(rows, 1):
        for column, (last_row, value) in above.items():
            if number <= last_row and column < len(cells):
                cells[column] = value
                reading.count("merged cells repeated in a row below")
        above |= {column: (last, cells[column]) for column, last in starting.get(number, ()) if column < len(cells)}
        yield f"row {number}", cells


def _merged_downwards(sheet: Any) -> dict[int, set[tuple[int, int]]]:
    """Find the column and the last row of each merged range, by its first row."""
    from openpyxl.utils import range_boundaries

    starting = defaultdict(set)
    # openpyxl gives the ranges only for a sheet that it holds in memory whole.
    with sheet._get_source() as xml:
        previous = b""
        for block in _blocks(xml):
            for merged in _MERGED_RANGE.findall(previous[-100:] + block):
                column, first_row, _, last_row = range_boundaries(merged.decode())
                starting[first_row].add((column - 1, last_row))
            previous = block
    return starting


def _rows(sheet: Any) -> Iterator[list[Any]]:
    sheet.reset_dimensions()  # Some programs declare a wrong size, at which reading would stop.
    return ([_value(cell) for cell in row] for row in sheet.iter_rows())


def _value(cell: Any) -> Any:
    if isinstance(cell.value, str):
        return _ESCAPED_CONTROL.sub(lambda match: chr(int(match[1], 16)), cell.value)
    if type(cell.value) is int and re.fullmatch("00+", cell.number_format):  # Shown with leading zeros: an id.
        return str(cell.value).zfill(len(cell.number_format))
    return "" if cell.value is None else cell.value
