"""Recognise a file by its content. Its extension decides only what the content leaves open."""

from pathlib import Path

from pst_hf.data.formats import arrow, conll, delimited, hash_lines, json_rows, plain_text, semeval, xlsx
from pst_hf.data.hub import load_only_split
from pst_hf.data.source import Source
from pst_hf.data.table import Reading, Table

_UNSUPPORTED = {
    b"\xd0\xcf\x11\xe0": "an old or password-protected Office file. Save it as xlsx or CSV",
    b"%PDF-": "a PDF file. Save its text as TXT or CSV",
    b"\xff\xff\xff\xff": "a part of a saved data set. Name its folder",
}


def read_table(path: Path, reading: Reading) -> Table:
    table = arrow.read_dataset(load_only_split(path)) if path.is_dir() else _read_file(Source(path, reading))
    reading.format = table.format
    return table


def _read_file(source: Source) -> Table:
    if source.magic.startswith(b"PAR1"):
        return arrow.read_parquet(source)
    if source.magic.startswith(b"PK\x03\x04"):
        return xlsx.read(source)
    for magic, kind in _UNSUPPORTED.items():
        if source.magic.startswith(magic):
            raise source.reading.error(f"this is {kind}")
    start = "".join(source.head).lstrip()
    if start.count("\0") > max(2, len(start) / 4):
        raise source.reading.error("the file is not text, or is UTF-16 with no byte order mark (--encoding utf-16-le)")
    if start.startswith("```"):
        raise source.reading.error("the file begins with a Markdown code fence (```). Remove it and the closing one")
    for reader in (json_rows, semeval, hash_lines, conll, delimited):
        if start and reader.recognises(source):
            return reader.read(source)
    return plain_text.read(source)
