"""A checklist as a workbook: a sheet of sentences with lists to choose from, and a sheet of instructions."""

import logging
import re
import textwrap
from dataclasses import replace
from itertools import cycle, pairwise
from pathlib import Path
from typing import Any
from unicodedata import east_asian_width

from openpyxl import Workbook
from openpyxl.cell.rich_text import CellRichText, TextBlock
from openpyxl.cell.text import InlineFont
from openpyxl.formatting.rule import FormulaRule
from openpyxl.styles import Alignment, Border, Font, PatternFill, Side
from openpyxl.utils import get_column_letter
from openpyxl.worksheet.datavalidation import DataValidation

from pst_hf.data.files.own_tables import CHECKED, CODE, INSTRUCTIONS_TITLE, POLARITY, SENTENCE, TERM, TYPE, guard
from pst_hf.data.files.table import counted
from pst_hf.labelling.checklist import Checklist, as_stored
from pst_hf.labelling.doubt import Candidate
from pst_hf.utils.files import replacing

logger = logging.getLogger(__name__)

MAX_CELL_UNITS = 32_767
# Rows below the suggestions that have the lists and colours too, for sentences that a person adds.
SPARE_ROWS = 200
FONT, FONT_SIZE = "Calibri", 11
LINE_SPACING, ROW_PADDING, MAX_ROW_POINTS = 1.35, 5, 409

_WIDTHS = {CHECKED: 11, SENTENCE: 62, TERM: 18, POLARITY: 12, TYPE: 14, CODE: 14}
_COLOURS = {"positive": "1B6E35", "negative": "B3261E", "neutral": "5F6368"}
# What XML cannot hold or would change.
_NEEDS_ESCAPE = re.compile(r"[\x00-\x08\x0b-\x1f\ufffe\uffff]")
_WRAPPED = Alignment(wrap_text=True, vertical="top")
_LINE, _EDGE = Side("thin", color="DDDDDD"), Side("thin", color="999999")


def write_workbook(checklist: Checklist, output: Path) -> None:
    fitting = [each for each in checklist.chosen if len(_escaped(each.text).encode("utf-16-le")) // 2 < MAX_CELL_UNITS]
    if too_long := len(checklist.chosen) - len(fitting):
        logger.warning(f"Left out, for being longer than a workbook's cell: {counted(too_long, 'sentence')}.")
    checklist, book = replace(checklist, chosen=fitting), Workbook()
    # Programs read the first sheet, and people see the active one.
    sentences, instructions = book.active, book.create_sheet("Instructions")
    sentences.title, sentences.sheet_view.tabSelected = "Sentences", False
    book.active, instructions.sheet_view.tabSelected = instructions, True
    _fill_sentences(sentences, checklist)
    _fill_instructions(instructions, checklist)
    _add_aids(sentences, checklist, _list_types(instructions, checklist))
    with replacing(output) as partial:
        book.save(partial)


def _fill_sentences(sheet: Any, checklist: Checklist) -> None:
    header = checklist.header
    kinds = list(map(_kind, header))
    borders = [Border(bottom=_LINE, left=_EDGE if kind == TERM else None) for kind in kinds]
    for number, row in enumerate([header, *checklist.rows()], 1):
        for column, (text, kind, border) in enumerate(zip(row, kinds, borders, strict=True), 1):
            cell = _put(sheet.cell(number, column), as_stored(text))
            cell.border = border
            if kind in (TERM, TYPE):
                cell.number_format = "@"  # Or "1/2" would become a date as it is typed.
    for number, candidate in enumerate(checklist.chosen, 2):
        sheet.cell(number, 1).alignment = Alignment(horizontal="center", vertical="top")
        if candidate.terms and as_stored(candidate.text) == candidate.text:
            sheet.cell(number, 2).value = _with_bold_terms(candidate)
    for cell, kind in zip(sheet[1], kinds, strict=True):
        cell.font, cell.fill = Font(name=FONT, size=FONT_SIZE, bold=True, color="FFFFFF"), _fill("37474F")
        dimensions = sheet.column_dimensions[cell.column_letter]
        dimensions.width, dimensions.hidden = _WIDTHS[kind], kind == CODE
    _fit_heights(sheet)
    sheet.freeze_panes = "C2"
    sheet.auto_filter.ref = sheet.dimensions


def _add_aids(sheet: Any, checklist: Checklist, types: str) -> None:
    """Offer lists to choose from, and colour checked rows, polarities, and terms that are not in their sentence."""
    last = len(checklist.chosen) + 1 + SPARE_ROWS
    choices = {CHECKED: '"x"', POLARITY: f'"{",".join(_COLOURS)}"', TYPE: types}
    rules = sheet.conditional_formatting
    for column, kind in enumerate(map(_kind, checklist.header), 1):
        first = f"{get_column_letter(column)}2"
        cells = f"{first}:{get_column_letter(column)}{last}"
        if kind in choices:
            # The list is an offer: the reader takes other spellings too.
            sheet.add_data_validation(DataValidation("list", choices[kind], allow_blank=True, sqref=cells))
        if kind == POLARITY:
            for polarity, colour in _COLOURS.items():
                rules.add(cells, FormulaRule([f'{first}="{polarity}"'], font=Font(color=colour)))
        if kind == TERM:
            # Only up to a bracket, which may hold the number of an occurrence.
            term = f'SUBSTITUTE(LOWER(LEFT({first},FIND("(",{first}&"(")-1))," ","")'
            is_missing = f'AND({term}<>"",ISERROR(FIND({term},SUBSTITUTE(LOWER($B2)," ",""))))'
            rules.add(cells, FormulaRule([is_missing], fill=_fill("FFC7CE")))
    is_checked = 'OR(LOWER(TRIM($A2))="x",LOWER(TRIM($A2))="yes",$A2=TRUE)'
    rules.add(f"A2:B{last}", FormulaRule([is_checked], fill=_fill("DFF2E1")))


def _fill_instructions(sheet: Any, checklist: Checklist) -> None:
    sheet.sheet_view.showGridLines = False
    sheet.column_dimensions["A"].width = 110
    _put(sheet["A1"], INSTRUCTIONS_TITLE).font = Font(name=FONT, size=16, bold=True)
    _put(sheet["A2"], 'They are on the sheet "Sentences". Click its tab when you have read this.')
    sections = checklist.instructions()
    *_, tips = sections.values()
    tips.append(
        "The model's terms are bold in the sentence. A term's cell turns red if the sentence does not hold it."
    )
    for heading, paragraphs in sections.items():
        _put(sheet.cell(sheet.max_row + 2, 1), heading).font = Font(name=FONT, size=13, bold=True)
        for paragraph in paragraphs:
            _put(sheet.cell(sheet.max_row + 1, 1), f"•  {paragraph}")
    _fit_heights(sheet)


def _fit_heights(sheet: Any) -> None:
    """Give each row room for its wrapped text, since not every program measures it on opening the file."""
    for cells in sheet.iter_rows():
        height = max(_lines(cell) * cell.font.sz * LINE_SPACING for cell in cells) + ROW_PADDING
        sheet.row_dimensions[cells[0].row].height = min(height, MAX_ROW_POINTS)


def _lines(cell: Any) -> int:
    width = int(cell.parent.column_dimensions[cell.column_letter].width)
    # A Chinese character is as wide as two letters.
    text = "".join(char * (1 + (east_asian_width(char) in "WF")) for char in str(cell.value or ""))
    return sum(len(textwrap.wrap(line, width)) or 1 for line in text.split("\n"))


def _list_types(sheet: Any, checklist: Checklist) -> str:
    """Put the types in a hidden column and give their range. Inside a formula, they could hold no commas."""
    for number, label in enumerate(checklist.types, 1):
        _put(sheet.cell(number, 2), label).alignment = Alignment()
    sheet.column_dimensions["B"].hidden = bool(checklist.types)
    return f"{sheet.title}!$B$1:$B${len(checklist.types)}"


def _put(cell: Any, text: str) -> Any:
    """Store text as text, which stays so when the cell is edited, whatever it begins with."""
    cell.alignment = _WRAPPED
    if text:
        cell.value = _escaped(text)
        cell.data_type, cell.quotePrefix = "s", guard(text) != text
    return cell


def _with_bold_terms(candidate: Candidate) -> CellRichText:
    edges = [0, *(term[edge] for term in candidate.terms for edge in ("start", "end")), len(candidate.text)]
    parts = [candidate.text[start:end] for start, end in pairwise(edges)]
    # openpyxl leaves `xml:space="preserve"` off a run of white space alone, and Excel then offers a repair.
    runs: list[TextBlock] = []
    waiting = ""
    for part, is_term in zip(map(_escaped, parts), cycle((False, True))):
        if part.strip():
            runs.append(TextBlock(InlineFont(rFont=FONT, sz=FONT_SIZE, b=is_term), waiting + part))
        waiting = "" if part.strip() else waiting + part
    runs[-1].text += waiting
    return CellRichText(runs)


def _escaped(text: str) -> str:
    return _NEEDS_ESCAPE.sub(lambda match: f"_x{ord(match[0]):04X}_", text)


def _kind(name: str) -> str:
    return name.rstrip(" 0123456789")


def _fill(colour: str) -> PatternFill:
    # A cell's fill takes the first colour, and a conditional one the second.
    return PatternFill("solid", fgColor=colour, bgColor=colour)
