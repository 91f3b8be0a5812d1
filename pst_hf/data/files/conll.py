"""Read one token to a line, with a blank line between sentences: CoNLL, and PyABSA's `token tag polarity`."""

import re
from collections.abc import Iterable, Iterator
from itertools import groupby
from statistics import multimode
from typing import Any, NamedTuple

from pst_hf.data.files.repeats import merge_repeats
from pst_hf.data.files.source import Source
from pst_hf.data.files.table import Entry, Table, shown
from pst_hf.data.labels.meanings import polarity_of
from pst_hf.data.labels.tokens import TAG, read_tags, tagged_record

_NO_POLARITY = ("-100", "-999")


class _Columns(NamedTuple):
    width: int
    token: int
    tag: int
    has_polarity: bool


def recognises(source: Source) -> bool:
    return _find_columns(source.head) is not None


def read(source: Source) -> Table:
    columns = _find_columns(source.head)
    assert columns is not None
    if wanted := source.reading.options.terms_column:
        if wanted not in map(str, range(2, columns.width + 1)):
            raise source.reading.error(f"--terms_column should be a column's number here, from 2 to {columns.width}")
        columns = columns._replace(tag=int(wanted) - 1, has_polarity=False)
    entries = _entries(source, columns)
    if columns.has_polarity:
        return Table("PyABSA", merge_repeats(entries, source.reading), has_fixed_columns=True)
    return Table("CoNLL", entries, has_fixed_columns=True)


def _cells(line: str) -> list[str]:
    line = line.strip(" \t\r\n")
    return re.split(r" *\t[ \t]*" if "\t" in line else " +", line)


def _with_whole_label(cells: list[str], width: int) -> list[str]:
    """Put a label such as `B-Battery life` in the last column together again."""
    if len(cells) > width > 1 and (tag := TAG.fullmatch(cells[width - 1])) and tag[2]:
        return [*cells[: width - 1], " ".join(cells[width - 1 :])]
    return cells


def _is_break(line: str) -> bool:
    return line.isspace() or line.startswith("-DOCSTART-")


def _find_columns(head: Iterable[str]) -> _Columns | None:
    if not (rows := [_cells(line) for line in head if not _is_break(line) and not line.startswith("#")]):
        return None
    # A label may hold spaces, so the rows outside the terms tell the width.
    width = min(multimode([len(cells) for cells in rows if "O" in cells[1:]] or map(len, rows)))
    regular = [cells for row in rows if len(cells := _with_whole_label(row, width)) == width]
    is_numbered = width > 2 and all(cells[0].isdigit() for cells in regular)
    token = int(is_numbered)
    if sum(" " in cells[token] for cells in regular) > len(regular) / 2:  # Sentences with a grade, not tokens.
        return None
    # The last column of tags: in CoNLL-2003 the one before it holds phrase chunks.
    for tag in range(width - 1, token, -1):
        tags = [cells[tag] for cells in regular if TAG.fullmatch(cells[tag])]
        # "Nice T-shirt" is a review, and no line alone is a corpus.
        if len(tags) > max(1, len(rows) * 0.6) and any(name == "O" or name.startswith("B-") for name in tags):
            last = [cells[-1] for cells in regular]
            has_polarity = (width, tag) == (3, 1) and all(polarity_of(v) or v.lstrip("-").isdigit() for v in last)
            return _Columns(width, token, tag, has_polarity)
    return None


def _entries(source: Source, columns: _Columns) -> Iterator[Entry]:
    for is_break, lines in groupby(source.lines(), key=lambda numbered: _is_break(numbered[1])):
        if is_break:
            continue
        rows = [(number, _with_whole_label(_cells(line), columns.width)) for number, line in lines]
        faults = [
            (n, cells) for n, cells in rows if len(cells) != columns.width or not TAG.fullmatch(cells[columns.tag])
        ]
        comments = {number for number, cells in faults if cells[0].startswith("#")}
        source.reading.count("comment lines skipped", len(comments))
        if fault := next((fault for fault in faults if fault[0] not in comments), None):
            cause = f"expected {columns.width} columns with a tag such as O or B-ASP in column {columns.tag + 1}"
            source.reading.reject(f"{cause}, not {shown(' '.join(fault[1]))}", f"line {fault[0]}")
        elif sentence := [cells for number, cells in rows if number not in comments]:
            yield Entry(f"line {rows[0][0]}", _record(sentence, columns))


def _record(sentence: list[list[str]], columns: _Columns) -> dict[str, Any]:
    tags = [cells[columns.tag] for cells in sentence]
    record = tagged_record([cells[columns.token] for cells in sentence], tags)
    if columns.has_polarity:
        # Older files write -1 for "none", which shows on the tokens outside the terms.
        blanks = {*_NO_POLARITY, *(cells[-1] for cells in sentence if cells[columns.tag] == "O")}
        for term, (first, _, _) in zip(record["terms"], read_tags(tags), strict=True):
            term["polarity"] = None if sentence[first][-1] in blanks else sentence[first][-1]
    return record
