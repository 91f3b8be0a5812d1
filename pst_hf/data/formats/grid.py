"""Rows of cells under a header, as CSV files and workbooks have them."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from statistics import median_high
from typing import Any, NamedTuple

from pst_hf.data.columns import is_text_name
from pst_hf.data.table import Entry, Reading

HEADER_SEARCH_ROWS = 50

Cells = Sequence[Any]


class Header(NamedTuple):
    position: int
    names_the_text: bool


def extent(cells: Cells) -> int:
    """The number of cells up to the last that holds something."""
    return next((end for end in range(len(cells), 0, -1) if _is_filled(cells[end - 1])), 0)


def find_header(rows: Sequence[Cells], text_column: str | None) -> Header:
    """The first row that names the text column, else the first that is as wide as the table. Above it is a title."""
    extents = [extent(cells) for cells in rows]
    if not (filled := [index for index, width in enumerate(extents) if width]):
        return Header(0, False)
    usual = median_high(extents[index] for index in filled)
    wide = [index for index in filled if extents[index] >= usual]
    # "review" in every row is a value, not a name.
    seen = Counter(cell for cells in rows for cell in set(cells))
    for index in [*wide, filled[0]]:
        if any(is_text_name(cell, text_column) and (index == filled[0] or seen[cell] == 1) for cell in rows[index]):
            return Header(index, True)
    return Header(wide[0], False)


def entries_under_header(rows: Iterable[tuple[str, Cells]], reading: Reading) -> Iterator[Entry]:
    rows = iter(rows)
    if not (head := list(islice(rows, HEADER_SEARCH_ROWS))):
        return
    position = find_header([cells for _, cells in head], reading.options.text_column).position
    reading.count("rows above the header skipped", position)
    header = head[position][1]
    names = _distinct_names(header)
    unnamed = [name for name, cell in zip(names, header, strict=True) if not _is_filled(cell)]
    for where, cells in chain(head[position + 1 :], rows):
        width = extent(cells)
        if width > len(names):
            cause = f"the row has {width} cells and the header {len(names)}"
            reading.reject(f"{cause}. A text that holds the separator needs quotation marks", where)
        elif not width and not (len(names) == len(cells) == 1):  # With one column, `""` is an empty text.
            reading.count("blank rows skipped")
        else:
            reading.count("rows with fewer cells than the header", len(cells) < len(names) - len(unnamed))
            fields = dict(zip(names, chain(cells, [""] * len(names)), strict=False))
            yield Entry(
                where, {name: cell for name, cell in fields.items() if name not in unnamed or _is_filled(cell)}
            )


def _distinct_names(header: Cells) -> list[str]:
    names: dict[str, None] = {}
    for number, cell in enumerate(header, 1):
        name = str(cell).strip() if _is_filled(cell) else f"column {number}"
        while name in names:
            name += f" (column {number})"
        names[name] = None
    return list(names)


def _is_filled(cell: Any) -> bool:
    return cell is not None and bool(str(cell).strip())
