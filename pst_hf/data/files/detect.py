"""Read any input as a `Table`. A file is recognised by its content, or else by its extension."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from pst_hf.data.files.formats import corpora, delimited, json_rows
from pst_hf.data.files.own_tables import INSTRUCTIONS_TITLE
from pst_hf.data.files.source import ZIP_MAGIC, Source, is_path, rereadable
from pst_hf.data.files.table import SEE_FORMATS, Entry, Reading, Table

# Tried in this order. Each returns None for a file in another format, and what none of them reads is plain text.
_TEXT_FORMATS = (json_rows.read, corpora.read, delimited.read)
_UNSUPPORTED = {
    b"\xd0\xcf\x11\xe0": "an old or password-protected Office file. Save it as xlsx or CSV",
    b"%PDF-": "a PDF file. Save its text as TXT or CSV",
    b"\xff\xff\xff\xff": "a part of a saved data set. Name its folder",
}
_UNSUPPORTED_TEXT = {
    r"(?is)(?:<\?xml.*?>\s*)?<(?:!doctype html|html|head|meta|body|table)\b": (
        "a web page (HTML), whatever its name. Open it in a spreadsheet program and save it as xlsx or CSV"
    ),
    r"(?s)<\?xml.{0,200}<(?:\w+:)?Workbook\b": "an Excel 2003 XML workbook. Save it as xlsx or CSV",
    r"\{\\rtf": "an RTF document. Save it as TXT",
    "```": "Markdown. Remove the code fence (```) at its beginning, and the closing one",
    f'"?{INSTRUCTIONS_TITLE}': "the sheet of instructions. Save the sheet of sentences, or the workbook as xlsx",
    r"#FORMAT=WebAnno": f"WebAnno TSV, which cannot be read. {SEE_FORMATS}",
    r"T\d+\t\S+ \d+ \d+[\t;]": f"a brat annotation file, which cannot be read. {SEE_FORMATS}",
}


@contextmanager
def open_table(data: Any, reading: Reading) -> Iterator[Table]:
    """Open a file in any format, standard input (`-`), a data set's folder, or data in memory."""
    if is_path(data):
        with rereadable(os.fspath(data)) as local:
            yield read_table(local, reading)
    else:
        from pst_hf.data.files.formats import arrow  # pyarrow is slow to import

        yield arrow.read_in_memory(data, reading.name)


def read_table(path: Path, reading: Reading) -> Table:
    source = None if path.is_dir() else Source(path, reading)
    if not source or source.magic.startswith(b"PAR1"):
        from pst_hf.data.files.formats import arrow

        table = arrow.read_parquet(source) if source else arrow.read_folder(path)
    elif source.magic.startswith(ZIP_MAGIC) and not source.member:
        from pst_hf.data.files.formats import xlsx  # so is openpyxl

        table = Table("xlsx", xlsx.entries(source))
    else:
        table = _read_text(source)
    reading.format = table.format
    return table


def _read_text(source: Source) -> Table:
    for magic, kind in _UNSUPPORTED.items():
        if source.magic.startswith(magic):
            raise source.reading.error(f"this is {kind}")
    start = "".join(source.head).lstrip()
    if start.count("\0") > max(2, len(start) / 4):
        raise source.reading.error("the file is not text, or is UTF-16 with no byte order mark (--encoding utf-16-le)")
    for pattern, kind in _UNSUPPORTED_TEXT.items():
        if re.match(pattern, start):
            raise source.reading.error(f"this is {kind}")
    for read in _TEXT_FORMATS:
        if start and (table := read(source)):
            return table
    return Table("plain text", _lines(source), has_fixed_columns=True)


def _lines(source: Source) -> Iterator[Entry]:
    # Blank lines are rows, so that record N is line N; those at the end of the file are not.
    pending = []
    for number, line in source.lines():
        pending.append(Entry(f"line {number}", {"text": line.rstrip("\r\n")}))
        if not line.isspace():
            yield from pending
            pending.clear()
    source.reading.count("blank lines at the end skipped", len(pending))
