"""Open a user's file as bytes or as lines, whatever its encoding or compression, and wherever it comes from."""

import gzip
import hashlib
import io
import math
import re
import shutil
import sys
import tempfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from functools import cached_property, partial
from pathlib import Path
from typing import IO, cast

from pst_hf.data.files.columns import listed
from pst_hf.data.files.table import MAX_ROW_CHARACTERS, TOO_LARGE, Reading
from pst_hf.errors import DataError

STANDARD_INPUT = "-"
HEAD_SIZE = 2**16
BLOCK_SIZE = 2**20
ZIP_MAGIC = b"PK\x03\x04"

_DAMAGED = (gzip.BadGzipFile, zipfile.BadZipFile, EOFError, zlib.error)
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]
_MAX_CHAOS = 0.5  # Cyrillic, Greek or Chinese read as Windows-1252 scores higher.
_NOT_ASCII = bytes(range(128, 256))
_XML_ENCODING = re.compile(rb"""<\?xml[^>]*encoding=["']([\w-]+)""")
_NAME_THE_ENCODING = "Save it as UTF-8, or name its encoding with --encoding"


def source_name(path: str | Path) -> str:
    return "standard input" if str(path) == STANDARD_INPUT else str(path)


def check_exists(path: str | Path) -> None:
    if str(path) != STANDARD_INPUT and not Path(path).exists():
        raise DataError(str(path), "no such file")


@contextmanager
def rereadable(path: str | Path) -> Iterator[Path]:
    """Give a path that can be read twice: for standard input or a pipe, that of a temporary copy."""
    check_exists(path)
    is_stdin = str(path) == STANDARD_INPUT
    if not is_stdin and (Path(path).is_file() or Path(path).is_dir()):
        yield Path(path)
        return
    with tempfile.TemporaryDirectory(prefix="pst-hf-") as folder:
        copy = Path(folder, Path(path).name)
        with nullcontext(sys.stdin.buffer) if is_stdin else Path(path).open("rb") as stream, copy.open("wb") as file:
            shutil.copyfileobj(stream, file)
        yield copy


def content_hash(path: Path) -> str:
    digest = hashlib.sha256()
    for part in sorted(filter(Path.is_file, path.rglob("*"))) if path.is_dir() else [path]:
        with part.open("rb") as file:
            digest.update(hashlib.file_digest(file, "sha256").digest())
    return digest.hexdigest()


class Source:
    def __init__(self, path: Path, reading: Reading) -> None:
        self.path = path
        self.reading = reading
        with path.open("rb") as file:
            self.magic = file.read(8)
        self.member = self._find_member() if self.magic.startswith(ZIP_MAGIC) else None
        self.suffix = Path((self.member or path.name).lower().removesuffix(".gz")).suffix

    def _find_member(self) -> str | None:
        """Name the one file in a zip archive. A workbook is a zip archive too, and gives None."""
        try:
            with zipfile.ZipFile(self.path) as archive:
                names = archive.namelist()
                for member in archive.infolist():
                    archive.open(member).close()  # A damaged header or a password shows here.
        except (*_DAMAGED, OSError, ValueError, RuntimeError) as error:
            raise self.reading.error(f"not a readable xlsx workbook or zip archive: {error}") from None
        if any(name.startswith("xl/") for name in names):
            return None
        if {"mimetype", "[Content_Types].xml"}.intersection(names):
            raise self.reading.error("this is an office document other than xlsx. Save it as xlsx, CSV or TXT")
        files = [name for name in names if not name.endswith("/") and not Path(name).name.startswith(".")]
        if len(files) != 1 or files[0].lower().endswith((".xlsx", ".parquet", ".gz", ".zip")):
            raise self.reading.error(f"the zip archive holds {listed(files)}. Unpack it, and name the file to read")
        return files[0]

    @contextmanager
    def open_bytes(self) -> Iterator[IO[bytes]]:
        try:
            if self.member:
                with zipfile.ZipFile(self.path) as archive, archive.open(self.member) as member:
                    yield member
            else:
                with gzip.open(self.path) if self.magic.startswith(b"\x1f\x8b") else self.path.open("rb") as file:
                    yield cast(IO[bytes], file)
        except _DAMAGED as error:
            raise self.reading.error(f"the compressed file is damaged or cut short: {error}") from None

    @contextmanager
    def open_text(self, errors: str = "strict") -> Iterator[IO[str]]:
        encoding = self.encoding
        try:
            with self.open_bytes() as file:
                text = io.TextIOWrapper(file, encoding, errors, newline="")
                if text.read(1) != "\ufeff":
                    text.seek(0)
                yield text
        except UnicodeError:
            where = self._first_undecodable_line() if errors == "strict" else None
            raise self.reading.error(f"the file is not valid {encoding}. {_NAME_THE_ENCODING}", where) from None

    def lines(self) -> Iterator[tuple[int, str]]:
        """Yield each line, with its number and its line end."""
        with self.open_text() as file:
            for number, line in enumerate(iter(partial(file.readline, MAX_ROW_CHARACTERS + 1), ""), 1):
                if len(line) > MAX_ROW_CHARACTERS:
                    raise self.reading.error(TOO_LARGE, f"line {number}")
                yield number, line

    @cached_property
    def head(self) -> list[str]:
        """The first lines, by which the format is recognised."""
        with self.open_text() as file:
            lines = io.StringIO(file.read(HEAD_SIZE), newline="").readlines()
            return lines[:-1] if len(lines) > 1 and file.read(1) else lines

    @cached_property
    def encoding(self) -> str:
        with self.open_bytes() as file:
            declared = _XML_ENCODING.match(file.read(200))
        encoding = self.reading.options.encoding or (declared[1].decode() if declared else self._detect_encoding())
        try:
            io.TextIOWrapper(io.BytesIO(), encoding)
        except LookupError:
            raise self.reading.error(f"{encoding!r} is not a known encoding") from None
        return encoding

    def _detect_encoding(self) -> str:
        from charset_normalizer import from_bytes

        with self.open_bytes() as file:
            sample = next((block for block in iter(partial(file.read, BLOCK_SIZE), b"") if not block.isascii()), b"")
        if len(sample) == BLOCK_SIZE:  # Its last character may be cut in two.
            sample = sample[:2] if sample[:2] in (b"\xff\xfe", b"\xfe\xff") else sample.rstrip(_NOT_ASCII)
        # Left to rank them itself, the library takes valid UTF-8 with a few symbols in it for Windows-1252.
        matches = from_bytes(sample, cp_isolation=_ENCODINGS, threshold=math.inf, preemptive_behaviour=False)
        match = min(matches, key=lambda match: _ENCODINGS.index(match.encoding), default=None)
        if match is None or (match.encoding == "cp1252" and match.chaos > _MAX_CHAOS):
            raise self.reading.error(f"the file is not text in UTF-8, UTF-16 or Windows-1252. {_NAME_THE_ENCODING}")
        if match.encoding == "cp1252":
            self.reading.remarks.append("not valid UTF-8, so read as Windows-1252 (--encoding names another)")
        return match.encoding.replace("_", "-")

    def _first_undecodable_line(self) -> str | None:
        with self.open_text(errors="replace") as file:
            return next((f"line {number}" for number, line in enumerate(file, 1) if "\ufffd" in line), None)
