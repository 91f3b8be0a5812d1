"""Read rows of cells under a header, as CSV files and workbooks have them."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain, islice, repeat, takewhile
from statistics import median_high
from typing import Any

from pst_hf.data.files.cells import has_letters, is_missing_cell, looks_like_name, name_key
from pst_hf.data.files.columns import holds_sentences, is_text_name
from pst_hf.data.files.own_tables import ROW_CODE, SENTENCE, is_checklist
from pst_hf.data.files.table import SEE_FORMATS, Entry, Reading, listed

HEADER_SEARCH_ROWS = 50

# What Qualtrics and SurveyMonkey write in the last row of their headers.
_SURVEY_MARK = re.compile(r'\{"ImportId":.*|Open-Ended Response')
_TOTAL = re.compile(r"(?:grand |sub-?)?totals?:?", re.IGNORECASE)
_NUMBER = re.compile(r"[-+−($€£¥\s]*\d[\d.,'\s]*[%)$€£]?\s*")
_DATE = re.compile(r"\d{1,4}[-/.]\d{1,2}[-/.]\d{1,4}")
_QUESTION_CODE = re.compile(r"[A-Za-z]{1,3}_?\d[\w.#]*")

Cells = Sequence[Any]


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
            if sum(bool(_NUMBER.fullmatch(str(cell)) or _DATE.match(str(cell))) for cell in below) > len(below) / 2:
                return True
    return False


def find_header(rows: Sequence[Cells], wanted: Sequence[str]) -> tuple[int, bool]:
    """Find the row that names the text column, or else the first that is as wide as the table, and tell which."""
    extents = [extent(cells) for cells in rows]
    if not (filled := [index for index, width in enumerate(extents) if width]):
        return 0, False
    usual = median_high(extents[index] for index in filled)
    # A header may end in cells without a name. A title has only one or two cells.
    wide = [i for i in filled if extents[i] >= usual or (len(rows[i]) >= usual and len(_filled(rows[i])) > 2)]
    # "review" in every row is a value, not a name.
    seen = Counter(cell for cells in rows if cells != rows[wide[0]] for cell in set(cells))
    for index in [*wide, filled[0]]:
        for column, cell in enumerate(rows[index]):
            if not (_is_filled(cell) and is_text_name(cell, wanted)):
                continue
            if index <= wide[0] or (seen[cell] == 1 and (wanted or _opens_a_table(rows, index, column, wide))):
                return index, True
    first, below = wide[0], rows[wide[0] + 1] if wide[0] + 1 in wide else []
    # A row with gaps names groups of the columns, if the row below names them one by one.
    names_groups = 1 < len(_filled(rows[first])) < extent(below) - 1 and len(_filled(below)) == extent(below)
    return first + (names_groups and are_names(below)), False


def _opens_a_table(rows: Sequence[Cells], index: int, column: int, wide: Sequence[int]) -> bool:
    """Tell a header under a title as wide as the table from a row that has the value "Feedback", say."""
    full_rows_above = len(list(takewhile(wide.__contains__, range(index - 1, -1, -1))))
    below = [cells[column] for cells in rows[index + 1 :] if extent(cells) > column]
    return are_names(rows[index]) and (not full_rows_above or (full_rows_above == 1 and holds_sentences(below)))


def entries_under_header(rows: Iterator[tuple[str, Cells]], reading: Reading) -> Iterator[Entry]:
    if not (head := list(islice(rows, HEADER_SEARCH_ROWS))):
        return
    position, names_the_text = find_header([cells for _, cells in head], reading.options.text_columns)
    if any(ROW_CODE.fullmatch(str(cell)) for _, cells in head[: position + 1] for cell in cells):
        raise reading.error("the header was deleted, or sorted among the rows. Put it back as the first row")
    reading.count("rows above the header skipped", position)
    header, body = head[position][1], head[position + 1 :]
    extra = _count_extra_header_rows(header, [cells for _, cells in body[:2]])
    if not (names_the_text or extra) and _may_be_a_review(header, [cells for _, cells in body]):
        reading.warnings.append(
            f"The first row ({head[position][0]}) was taken for the header: {listed(_filled(header))}. "
            "If it is a review, add a header row above it."
        )
    names = _distinct_names(header)
    if SENTENCE in names and is_checklist(names) and not reading.options.text_name:
        reading.options = replace(reading.options, text_column=SENTENCE)  # Its other prose is no review.
    named = {name for name, cell in zip(names, header, strict=True) if _is_filled(cell)}
    advice = "A text that holds the separator needs quotation marks"
    if not (names_the_text or are_names(header)):
        advice = f"It has no header. {SEE_FORMATS}"
    for number, (where, cells) in enumerate(chain(body, rows)):
        # Files that were joined repeat their header, each with its byte order mark.
        is_header = bool(cells) and cells[1:] == header[1:] and name_key(cells[0]) == name_key(header[0])
        if number < extra or (is_header and extent(cells) and (names_the_text or len(named) > 1)):
            reading.warn("Further header rows skipped", listed(_filled(cells)[:3]), where)
        elif (width := extent(cells)) > len(names):
            reading.reject(f"the row has {width} cells and the header {len(names)}. {advice}", where)
        elif not width and not (len(names) == len(cells) == 1):  # With one column, `""` is an empty text.
            reading.count("blank rows skipped")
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


def _is_total(cells: Cells) -> bool:
    """Tell whether a row is "Total" followed by sums, with the gaps that columns of text leave."""
    if not (cells and _TOTAL.fullmatch(str(cells[0]).strip())):
        return False
    return 1 < len(_filled(cells)) < len(cells) and all(_NUMBER.fullmatch(str(cell)) for cell in _filled(cells[1:]))


def _may_be_a_review(header: Cells, rows: Sequence[Cells]) -> bool:
    cells = _filled(header)
    is_doubtful = len(cells) == 1 or not are_names(cells) or any(" " in str(cell).strip() for cell in cells)
    return is_doubtful and not names_numbers(header, rows)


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
