"""Open a user's file as bytes or as lines, whatever its encoding or compression, and wherever it comes from."""

import gzip
import hashlib
import io
import os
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
from typing import TYPE_CHECKING, Any, TypeAlias, TypeGuard

from pst_hf.data.files.table import MAX_ROW_CHARACTERS, TOO_LARGE, Reading, listed
from pst_hf.errors import DataError
from pst_hf.utils.files import file_hash

if TYPE_CHECKING:
    from datasets import Dataset
    from pandas import DataFrame

Data: TypeAlias = "DataFrame | Dataset | str | os.PathLike[str]"

STANDARD_INPUT = "-"
HEAD_SIZE = 2**16
ZIP_MAGIC, GZIP_MAGIC = b"PK\x03\x04", b"\x1f\x8b"
MAX_UNPACKED_RATIO, ALWAYS_UNPACKED_BYTES, MAX_XLSX_BYTES = 200, 10_000_000, 1_000_000_000

_DAMAGED = (gzip.BadGzipFile, zipfile.BadZipFile, EOFError, zlib.error)
# The code pages that Windows saves in. Of all that chardet knows, rare ones would win on short Western texts.
_CODE_PAGES = (*(f"cp{number}" for number in range(1250, 1257)), "cp932", "gb18030", "cp949", "big5hkscs")
_ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", *_CODE_PAGES)
_XML_ENCODING = re.compile(rb"""<\?xml[^>]*encoding=["']([\w-]+)""")
_NAME_THE_ENCODING = "Save it as UTF-8, or name its encoding with --encoding"


def is_path(data: Any) -> TypeGuard["str | os.PathLike[str]"]:
    return isinstance(data, str | os.PathLike)


def is_frame(data: Any, library: str = "pandas") -> TypeGuard["DataFrame"]:
    """Tell whether this is a DataFrame, without the time that importing its library takes."""
    return library in sys.modules and isinstance(data, sys.modules[library].DataFrame)


def input_name(data: Any) -> str:
    """Return the name by which a message refers to the data."""
    if is_path(data):
        return "standard input" if os.fspath(data) == STANDARD_INPUT else os.fspath(data)
    return "the DataFrame" if is_frame(data) or is_frame(data, "polars") else "the data"


def check_exists(path: str | Path) -> None:
    if str(path) != STANDARD_INPUT and not Path(path).exists():
        raise DataError(str(path), "no such file")


@contextmanager
def rereadable(path: str | Path) -> Iterator[Path]:
    """Yield a path that can be read twice. Standard input or a pipe is copied to a temporary file."""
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
    files = sorted(filter(Path.is_file, path.rglob("*"))) if path.is_dir() else [path]
    return hashlib.sha256(bytes.fromhex("".join(map(file_hash, files)))).hexdigest()


class Source:
    def __init__(self, path: Path, reading: Reading) -> None:
        self.path, self.reading = path, reading
        self._size_limit = max(ALWAYS_UNPACKED_BYTES, MAX_UNPACKED_RATIO * path.stat().st_size)
        with path.open("rb") as file:
            self.magic = file.read(8)
        self.member = self._find_member() if self.magic.startswith(ZIP_MAGIC) else None
        self.suffix = Path((self.member or path.name).lower().removesuffix(".gz")).suffix
        if self.magic.startswith(GZIP_MAGIC):
            with self._open_bytes() as file:
                self.check_unpacked_size(file.seek(self._size_limit + 1))  # Seeking stops at the end of the file.

    def check_unpacked_size(self, size: int) -> None:
        """Refuse a small file that would take hours or all memory to read. Real reviews shrink about five times."""
        if size > self._size_limit:
            raise self.reading.error(f"the file unpacks to more than the limit of {MAX_UNPACKED_RATIO} times its size")

    def _find_member(self) -> str | None:
        """Name the one file in a zip archive. A workbook is a zip archive too, and gives None."""
        try:
            with zipfile.ZipFile(self.path) as archive:
                names, size = archive.namelist(), sum(member.file_size for member in archive.infolist())
                for name in names:
                    archive.open(name).close()  # A damaged header or a password shows here.
        except (*_DAMAGED, OSError, ValueError, RuntimeError) as error:
            raise self.reading.error(f"not a readable xlsx workbook or zip archive: {error}") from None
        self.check_unpacked_size(size)
        if any(name.startswith("xl/") for name in names):
            if size > MAX_XLSX_BYTES:
                raise self.reading.error(f"the workbook unpacks to more than the limit of {MAX_XLSX_BYTES:,} bytes")
            return None
        if {"mimetype", "[Content_Types].xml"}.intersection(names):
            raise self.reading.error("this is an office document other than xlsx. Save it as xlsx, CSV or TXT")
        files = [name for name in names if not name.endswith("/") and not Path(name).name.startswith(".")]
        if len(files) != 1 or files[0].lower().endswith((".xlsx", ".parquet", ".gz", ".zip")):
            raise self.reading.error(f"the zip archive holds {listed(files)}. Unpack it, and name the file to read")
        return files[0]

    @contextmanager
    def _open_bytes(self) -> Iterator[Any]:
        try:
            if self.member:
                with zipfile.ZipFile(self.path) as archive, archive.open(self.member) as member:
                    yield member
            else:
                with gzip.open(self.path) if self.magic.startswith(GZIP_MAGIC) else self.path.open("rb") as file:
                    yield file
        except _DAMAGED as error:
            raise self.reading.error(f"the compressed file is damaged or cut short: {error}") from None

    @contextmanager
    def open_text(self, errors: str = "strict") -> Iterator[io.TextIOWrapper]:
        encoding, where = self._encoding, None
        with self._open_bytes() as file:
            try:
                text = io.TextIOWrapper(file, encoding, errors, newline="")
            except LookupError:
                raise self.reading.error(f"{encoding!r} is not a known encoding") from None
            try:
                if text.read(1) != "\ufeff":
                    text.seek(0)
                yield text
            except UnicodeError:
                if errors == "strict":
                    with self.open_text("replace") as lines:
                        where = next((f"line {n}" for n, line in enumerate(lines, 1) if "\ufffd" in line), None)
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
    def _encoding(self) -> str:
        if self.reading.options.encoding:
            return self.reading.options.encoding
        with self._open_bytes() as file:
            if declared := _XML_ENCODING.match(file.peek(200)):
                return declared[1].decode()
            if not (block := next((b for b in iter(partial(file.read, HEAD_SIZE), b"") if not b.isascii()), b"")):
                return "utf-8"
            sample = block + file.readline(HEAD_SIZE) + b"\n\n"  # It must not end inside a character.
        import chardet

        if not (encoding := chardet.detect(sample, include_encodings=_ENCODINGS, no_match_encoding=None)["encoding"]):
            raise self.reading.error(f"the file is not text in a known encoding. {_NAME_THE_ENCODING}")
        if not encoding.lower().startswith("utf"):
            self.reading.remarks.append(f"not valid UTF-8, so read as {encoding} (--encoding names another)")
        return encoding
