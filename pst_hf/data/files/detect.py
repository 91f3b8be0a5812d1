"""Recognise a file by its content. Its extension decides only what the content leaves open."""

import re
from dataclasses import replace
from pathlib import Path

from pst_hf.data.files import arrow, conll, delimited, hash_lines, json_rows, placeholders, plain_text, semeval, xlsx
from pst_hf.data.files.hub import load_only_split
from pst_hf.data.files.source import ZIP_MAGIC, Source
from pst_hf.data.files.table import SEE_FORMATS, Reading, Table
from pst_hf.data.labels.checklist import INSTRUCTIONS_TITLE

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
    for reader in (json_rows, semeval, hash_lines, placeholders, conll, delimited):
        if start and reader.recognises(source):
            return reader.read(source)
    return plain_text.read(source)
