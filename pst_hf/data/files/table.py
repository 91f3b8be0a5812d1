"""`Table`, the rows that any format is read into, and `Reading`, which collects notes and faults on the way."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import chain, islice
from typing import Any, NamedTuple, TypeVar

from pst_hf.errors import DataError

MAX_ROW_CHARACTERS = 10_000_000
MAX_NESTING = 100
TOO_LARGE = f"the row is larger than the limit of {MAX_ROW_CHARACTERS:,} characters"
TOO_DEEP = f"the row is nested deeper than the limit of {MAX_NESTING} levels"
SEE_FORMATS = '"Formats" in docs/data.md lists the files that can be read'
FAULTS_SHOWN = 3
ROWS_EXAMINED = 200

Fields = dict[str, Any]
Placed = TypeVar("Placed", bound=tuple[str, Any])


@dataclass(frozen=True)
class ReadOptions:
    text_column: str | Sequence[str] | None = None
    terms_column: str | None = None
    encoding: str | None = None
    skip_invalid: bool = False
    labels: Sequence[str] | None = None
    untyped: bool = False

    @property
    def text_columns(self) -> tuple[str, ...]:
        """The names in `text_column`: none, one or several."""
        names = (self.text_column,) if isinstance(self.text_column, str) else self.text_column or ()
        return tuple(dict.fromkeys(filter(None, names)))

    @property
    def text_name(self) -> str:
        """The name of the one column that holds the text, once several have been joined. Empty if none was named."""
        return " + ".join(self.text_columns)


DEFAULT_OPTIONS = ReadOptions()


class Entry(NamedTuple):
    """One row of a file, and its place there: "line 3" or "row 7"."""

    where: str
    fields: Fields


@dataclass(frozen=True)
class Table:
    format: str
    entries: Iterator[Entry]
    # The format has no column names of its own: its reader gives `text` and, if it has labels, `terms`.
    has_fixed_columns: bool = False
    # Parquet files and data sets declare the types of their columns, and the names behind `ClassLabel` numbers.
    arrow_schema: Any = None
    # The table of `Extractor.extract` remembers its column of text.
    text_column: str = ""


class RowError(Exception):
    """A fault in one row, raised by code that does not know where the row is. `Reading.at` adds the place."""


@dataclass
class Reading:
    """One pass over one input: its name, the user's options, and the notes and warnings to report."""

    name: str
    options: ReadOptions = DEFAULT_OPTIONS
    format: str = ""
    remarks: list[str] = field(default_factory=list)
    counts: Counter[str] = field(default_factory=Counter)
    # What the user should check: whole sentences, and the first example of each count that `warn` made.
    warnings: list[str] = field(default_factory=list)
    examples: dict[str, str] = field(default_factory=dict)
    invalid: int = 0
    first_faults: list[str] = field(default_factory=list)

    def count(self, what: str, times: int = 1) -> None:
        self.counts[what] += times

    def warn(self, what: str, example: str, where: str, advice: str = "") -> None:
        """Count something that the user should check, and keep its first example."""
        self.counts[what] += 1
        self.examples.setdefault(what, f"{example} ({where}). {advice}".rstrip())

    def error(self, cause: str, where: str | None = None) -> DataError:
        return DataError(self.name, cause, where)

    def reject(self, cause: str, where: str) -> None:
        """Stop at a faulty row, or count it if the user asked to go on."""
        if not self.options.skip_invalid:
            raise self.error(cause, where) from None
        self.invalid += 1
        if len(self.first_faults) <= FAULTS_SHOWN:
            self.first_faults.append(f"{where}: {cause}" if self.invalid <= FAULTS_SHOWN else "…")

    @contextmanager
    def at(self, where: str) -> Iterator[None]:
        try:
            yield
        except RowError as error:
            self.reject(str(error), where)

    def notes(self) -> list[str]:
        return [*self.short_notes(), *self.warning_lines()]

    def short_notes(self) -> list[str]:
        counts = [f"{what}: {times:,}" for what, times in self.counts.items() if times and what not in self.examples]
        faults = [f"invalid rows skipped: {self.invalid:,} ({' | '.join(self.first_faults)})"] if self.invalid else []
        return self.remarks + counts + faults

    def warning_lines(self) -> list[str]:
        return self.warnings + [f"{what}: {self.counts[what]:,}, such as {e}" for what, e in self.examples.items()]

    def describe(self, found: str) -> str:
        """Sum up the file in one line, followed by an indented line for each warning."""
        summary = "; ".join([f"{self.name} ({self.format}): {found}", *self.short_notes()])
        return "\n  ".join([summary, *self.warning_lines()])


def peek(entries: Iterator[Placed]) -> tuple[list[Any], Iterator[Placed]]:
    """Return the first rows, by which the columns are recognised, and all the entries again."""
    head = list(islice(entries, ROWS_EXAMINED))
    return [row for _, row in head], chain(head, entries)


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def shown(value: Any) -> str:
    """Quote a user's value for a message, cut to 80 characters."""
    quoted = repr(value)
    return quoted if len(quoted) <= 80 else quoted[:79] + "…"


def listed(values: Sequence[Any]) -> str:
    return ", ".join(map(shown, values[:30])) + ", …" * (len(values) > 30) or "none"
