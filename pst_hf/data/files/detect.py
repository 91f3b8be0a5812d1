"""Recognise a file by its content. Its extension decides only what the content leaves open."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from pst_hf.data.files.formats import arrow, corpora, delimited, json_rows, plain_text, semeval, xlsx
from pst_hf.data.files.formats.arrow import load_only_split
from pst_hf.data.files.frames import is_frame, is_path, read_in_memory
from pst_hf.data.files.own_tables import INSTRUCTIONS_TITLE
from pst_hf.data.files.source import ZIP_MAGIC, Source, rereadable, source_name
from pst_hf.data.files.table import SEE_FORMATS, Reading, Table

# Tried in this order. What none of them recognises is plain text.
_TEXT_FORMATS = (
    (json_rows.recognises, json_rows.read),
    (semeval.recognises, semeval.read),
    (corpora.has_hash_lines, corpora.read_hash_lines),
    (corpora.has_placeholders, corpora.read_placeholders),
    (corpora.is_conll, corpora.read_conll),
    (delimited.recognises, delimited.read),
)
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
    f'"?{INSTRUCTIONS_TITLE}': "the sheet of instructions. Save the sheet of sentences, or the workbook as xlsx",
    r"#FORMAT=WebAnno": f"WebAnno TSV, which cannot be read. {SEE_FORMATS}",
    r"T\d+\t\S+ \d+ \d+[\t;]": f"a brat annotation file, which cannot be read. {SEE_FORMATS}",
}


def input_name(data: Any) -> str:
    """Give the name by which a message refers to the data."""
    if is_path(data):
        return source_name(os.fspath(data))
    return "the DataFrame" if is_frame(data) or is_frame(data, "polars") else "the data"


@contextmanager
def open_table(data: Any, reading: Reading) -> Iterator[Table]:
    """Open a file in any format, standard input (`-`), a data set's folder, or data in memory."""
    if is_path(data):
        with rereadable(os.fspath(data)) as local:
            yield read_table(local, reading)
    else:
        yield read_in_memory(data, reading.name)


def read_table(path: Path, reading: Reading) -> Table:
    table = arrow.read_dataset(load_only_split(path)) if path.is_dir() else _read_file(Source(path, reading))
    reading.format = table.format
    # The rows that a nested text column gives have columns that the file does not declare.
    is_nested = table.arrow_schema and any("." in name for name in reading.options.text_columns)
    return replace(table, arrow_schema=None) if is_nested else table


def _read_file(source: Source) -> Table:
    if source.magic.startswith(b"PAR1"):
        return arrow.read_parquet(source)
    if source.magic.startswith(ZIP_MAGIC) and not source.member:
        return xlsx.read(source)
    for magic, kind in _UNSUPPORTED.items():
        if source.magic.startswith(magic):
            raise source.reading.error(f"this is {kind}")
    start = "".join(source.head).lstrip()
    if start.count("\0") > max(2, len(start) / 4):
        raise source.reading.error("the file is not text, or is UTF-16 with no byte order mark (--encoding utf-16-le)")
    if start.startswith("```"):
        raise source.reading.error("the file begins with a Markdown code fence (```). Remove it and the closing one")
    for pattern, kind in _UNSUPPORTED_TEXT.items():
        if re.match(pattern, start):
            raise source.reading.error(f"this is {kind}")
    for recognises, read in _TEXT_FORMATS:
        if start and recognises(source):
            return read(source)
    return plain_text.read(source)
