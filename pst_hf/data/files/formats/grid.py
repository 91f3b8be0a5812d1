"""Read rows of cells under a header, as CSV files and workbooks have them."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain, islice, repeat, takewhile
from statistics import median_high
from typing import Any, NamedTuple

from pst_hf.data.files.cells import is_missing_cell
from pst_hf.data.files.columns import has_letters, holds_sentences, is_text_name, listed, looks_like_name, name_key
from pst_hf.data.files.own_tables import SENTENCE, has_row_code, is_checklist
from pst_hf.data.files.table import SEE_FORMATS, Entry, Reading

HEADER_SEARCH_ROWS = 50

# What Qualtrics and SurveyMonkey write in the last row of their headers.
_SURVEY_MARK = re.compile(r'\{"ImportId":.*|Open-Ended Response')
_TOTAL = re.compile(r"(?:grand |sub-?)?totals?:?", re.IGNORECASE)
_NUMBER = re.compile(r"[-+−($€£¥ ]*\d[\d.,'\s]*[%)$€£]?")
_DATE = re.compile(r"\d{1,4}[-/.]\d{1,2}[-/.]\d{1,4}")
_QUESTION_CODE = re.compile(r"[A-Za-z]{1,3}_?\d[\w.#]*")

Cells = Sequence[Any]


class Header(NamedTuple):
    position: int
    names_the_text: bool


def extent(cells: Cells) -> int:
    """Count the cells up to the last that holds something."""
    return next((end for end in range(len(cells), 0, -1) if _is_filled(cells[end - 1])), 0)


def are_names(cells: Cells) -> bool:
    return all(map(looks_like_name, _filled(cells)))


def names_numbers(header: Cells, rows: Sequence[Cells]) -> bool:
    """Tell whether a cell of words stands above numbers or dates, which a first row of values would not."""
    for column, name in enumerate(header):
        if has_letters(name) and not (re.search(r"\d", name) or is_missing_cell(name)):
            below = _filled([cells[column] for cells in rows if column < len(cells)])
            if sum(bool(_is_number(cell) or _DATE.match(str(cell))) for cell in below) > len(below) / 2:
                return True
    return False


def find_header(rows: Sequence[Cells], wanted: Sequence[str]) -> Header:
    """Find the row that names the text column, or else the first that is as wide as the table. Above it is a title."""
    extents = [extent(cells) for cells in rows]
    if not (filled := [index for index, width in enumerate(extents) if width]):
        return Header(0, False)
    usual = median_high(extents[index] for index in filled)
    # A header may end in cells without a name. A title has only one or two cells.
    wide = [i for i in filled if extents[i] >= usual or (len(rows[i]) >= usual and len(_filled(rows[i])) > 2)]
    # "review" in every row is a value, not a name.
    seen = Counter(cell for cells in rows if cells != rows[wide[0]] for cell in set(cells))
    for index in [*wide, filled[0]]:
        for column, cell in enumerate(rows[index]):
            if _is_filled(cell) and is_text_name(cell, wanted):
                is_lower = index > wide[0]
                if not is_lower or (seen[cell] == 1 and (wanted or _opens_a_table(rows, index, column, wide))):
                    return Header(index, True)
    first = wide[0]
    return Header(first + (first + 1 in wide and _groups_columns(rows[first], rows[first + 1])), False)


def _groups_columns(cells: Cells, below: Cells) -> bool:
    """Tell whether a row with gaps names groups of the columns, which the row below names one by one."""
    return 1 < len(_filled(cells)) < extent(below) - 1 and len(_filled(below)) == extent(below) and are_names(below)


def _opens_a_table(rows: Sequence[Cells], index: int, column: int, wide: Sequence[int]) -> bool:
    """Tell a header under a title as wide as the table from a row that has the value "Feedback", say."""
    full_rows_above = len(list(takewhile(wide.__contains__, range(index - 1, -1, -1))))
    below = [cells[column] for cells in rows[index + 1 :] if extent(cells) > column]
    return are_names(rows[index]) and (not full_rows_above or (full_rows_above == 1 and holds_sentences(below)))


def entries_under_header(rows: Iterable[tuple[str, Cells]], reading: Reading) -> Iterator[Entry]:
    rows = iter(rows)
    head = list(islice(rows, HEADER_SEARCH_ROWS))
    if not head:
        return
    position, names_the_text = find_header([cells for _, cells in head], reading.options.text_columns)
    if any(has_row_code(cells) for _, cells in head[: position + 1]):
        raise reading.error("the header was deleted, or sorted among the rows. Put it back as the first row")
    reading.count("rows above the header skipped", position)
    header, body = head[position][1], head[position + 1 :]
    extra = _count_extra_header_rows(header, [cells for _, cells in body[:2]])
    for where, cells in body[:extra]:
        _warn_of_header_row(where, cells, reading)
    if not (names_the_text or extra) and _may_be_a_review(header, [cells for _, cells in body]):
        reading.warnings.append(
            f"The first row ({head[position][0]}) was taken for the header: {listed(_filled(header))}. "
            "If it is a review, add a header row above it."
        )
    names = _distinct_names(header)
    if SENTENCE in names and is_checklist(names) and not reading.options.text_name:
        reading.options = replace(reading.options, text_column=SENTENCE)  # Its other prose is no review.
    named = {name for name, cell in zip(names, header, strict=True) if _is_filled(cell)}
    has_header = names_the_text or are_names(header)
    advice = (
        "A text that holds the separator needs quotation marks" if has_header else f"It has no header. {SEE_FORMATS}"
    )
    for where, cells in chain(body[extra:], rows):
        width = extent(cells)
        if width > len(names):
            reading.reject(f"the row has {width} cells and the header {len(names)}. {advice}", where)
        elif not width and not (len(names) == len(cells) == 1):  # With one column, `""` is an empty text.
            reading.count("blank rows skipped")
        elif (names_the_text or len(named) > 1) and _repeats(cells, header):
            _warn_of_header_row(where, cells, reading)
        elif _is_total(cells):
            reading.warn("Rows of totals skipped", listed(_filled(cells)[:3]), where)
        else:
            reading.count("rows with fewer cells than the header", len(cells) < len(named))
            fields = zip(names, chain(cells, repeat("")), strict=False)
            yield Entry(where, {name: cell for name, cell in fields if name in named or _is_filled(cell)})


def _count_extra_header_rows(header: Cells, rows: Sequence[Cells]) -> int:
    """Count the rows in which a survey tool goes on with the header, to give its questions or their ids."""
    marked = [n for n, cells in enumerate(rows, 1) if any(_SURVEY_MARK.fullmatch(str(cell)) for cell in cells)]
    if marked or not rows:
        return max(marked, default=0)
    cells, filled = rows[0], _filled(rows[0])
    if len(filled) < 2 or not all(map(has_letters, filled)):
        return 0
    pairs = [(str(name).strip(), cell) for name, cell in zip(header, cells, strict=False) if _is_filled(cell)]
    # One value may equal its column's name by chance, and a review may be a question.
    spells_out_names = sum(name_key(name) == name_key(cell) for name, cell in pairs) > 1
    asks_questions = all(cell.endswith("?") for cell in filled) and any(_QUESTION_CODE.fullmatch(n) for n, _ in pairs)
    names_responses = not _is_filled(cells[0]) and "Response" in filled
    return int(spells_out_names or names_responses or asks_questions)


def _repeats(cells: Cells, header: Cells) -> bool:
    """Tell whether a row is the header again, as in files that were joined, each with its byte order mark."""
    return bool(cells) and cells[1:] == header[1:] and name_key(cells[0]) == name_key(header[0])


def _is_total(cells: Cells) -> bool:
    """Tell whether a row is "Total" followed by sums, with the gaps that columns of text leave."""
    if not (cells and _TOTAL.fullmatch(str(cells[0]).strip())):
        return False
    return 1 < len(_filled(cells)) < len(cells) and all(map(_is_number, _filled(cells[1:])))


def _is_number(cell: Any) -> bool:
    return bool(_NUMBER.fullmatch(str(cell).strip()))


def _warn_of_header_row(where: str, cells: Cells, reading: Reading) -> None:
    reading.warn("Further header rows skipped", listed(_filled(cells)[:3]), where)


def _may_be_a_review(header: Cells, rows: Sequence[Cells]) -> bool:
    if names_numbers(header, rows):
        return False
    cells = _filled(header)
    return len(cells) == 1 or not are_names(cells) or any(" " in str(cell).strip() for cell in cells)


def _distinct_names(header: Cells) -> list[str]:
    names: dict[str, None] = {}
    for number, cell in enumerate(header, 1):
        name = str(cell).strip() if _is_filled(cell) else f"column {number}"
        while name in names:
            name += f" (column {number})"
        names[name] = None
    return list(names)


def _filled(cells: Cells) -> list[Any]:
    return [cell for cell in cells if _is_filled(cell)]


def _is_filled(cell: Any) -> bool:
    return cell is not None and bool(str(cell).strip())
