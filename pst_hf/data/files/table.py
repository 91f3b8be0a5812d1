"""`Table`, the rows that any format is read into, and `Reading`, which collects notes and faults on the way."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from pst_hf.data.files.options import ReadOptions
from pst_hf.errors import DataError

MAX_ROW_CHARACTERS = 10_000_000
MAX_NESTING = 100
TOO_LARGE = f"the row is larger than the limit of {MAX_ROW_CHARACTERS:,} characters"
TOO_DEEP = f"the row is nested deeper than the limit of {MAX_NESTING} levels"
SEE_FORMATS = '"Formats" in docs/data.md lists the files that can be read'
FAULTS_SHOWN = 3


class Entry(NamedTuple):
    """One row of a file, and its place there: "line 3" or "row 7"."""

    where: str
    fields: dict[str, Any]


@dataclass(frozen=True)
class Table:
    format: str
    entries: Iterator[Entry]
    # The format has no column names of its own: its reader gives `text` and, if it has labels, `terms`.
    has_fixed_columns: bool = False
    # Parquet files and data sets declare the types of their columns, and the names behind `ClassLabel` numbers.
    arrow_schema: Any = None
    class_names: dict[str, list[str]] = field(default_factory=dict)
    # The table of `Extractor.extract` remembers its column of text.
    text_column: str = ""


class RowError(Exception):
    """A fault in one row, raised by code that does not know where the row is. `Reading.at` adds the place."""


@dataclass
class _Finding:
    example: str
    advice: str
    times: int = 0


@dataclass
class Reading:
    """One pass over one input: its name, the user's options, and the notes and warnings to report."""

    name: str
    options: ReadOptions
    format: str = ""
    remarks: list[str] = field(default_factory=list)
    counts: Counter[str] = field(default_factory=Counter)
    # Whole sentences about what the user should check. Each gets a line of its own.
    warnings: list[str] = field(default_factory=list)
    findings: dict[str, _Finding] = field(default_factory=dict)
    invalid: int = 0
    first_faults: list[str] = field(default_factory=list)

    def count(self, what: str, times: int = 1) -> None:
        self.counts[what] += times

    def warn(self, what: str, example: str, where: str, advice: str = "") -> None:
        """Count something that the user should check, and keep its first example."""
        self.findings.setdefault(what, _Finding(f"{example} ({where})" if where else example, advice)).times += 1

    def error(self, cause: str, where: str | None = None) -> DataError:
        return DataError(self.name, cause, where)

    def reject(self, cause: str, where: str) -> None:
        """Stop at a faulty row, or count it if the user asked to go on."""
        if not self.options.skip_invalid:
            raise self.error(cause, where) from None
        self.invalid += 1
        if len(self.first_faults) < FAULTS_SHOWN:
            self.first_faults.append(f"{where}: {cause}")

    @contextmanager
    def at(self, where: str) -> Iterator[None]:
        try:
            yield
        except RowError as error:
            self.reject(str(error), where)

    def notes(self) -> list[str]:
        """List all that was remarked, counted or warned of."""
        return [*self.short_notes(), *self.warning_lines()]

    def short_notes(self) -> list[str]:
        notes = [*self.remarks, *(f"{what}: {times:,}" for what, times in self.counts.items() if times)]
        if self.invalid:
            more = ["…"] * (self.invalid > FAULTS_SHOWN)
            notes.append(f"invalid rows skipped: {self.invalid:,} ({' | '.join(self.first_faults + more)})")
        return notes

    def warning_lines(self) -> list[str]:
        lines = (f"{what}: {f.times:,}, such as {f.example}. {f.advice}" for what, f in self.findings.items())
        return [*self.warnings, *map(str.rstrip, lines)]

    def sentences(self, but: str = "") -> list[str]:
        """List the same as sentences, for a page that is read without the terminal. The count `but` is left out."""
        notes = [note for note in self.notes() if not note.startswith(f"{but}:")]
        return [note[0].upper() + note[1:] + "." * (not note.endswith(".")) for note in notes]

    def describe(self, found: str) -> str:
        """Give a line that sums up the file, and an indented line for each warning."""
        summary = "; ".join([f"{self.name} ({self.format}): {found}", *self.short_notes()])
        return "\n  ".join([summary, *self.warning_lines()])


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def shown(value: Any) -> str:
    """Quote a user's value for a message, cut to 80 characters."""
    quoted = repr(value)
    return quoted if len(quoted) <= 80 else quoted[:79] + "…"
