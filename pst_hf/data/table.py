"""What every file format is read into, and the account of what was left out on the way."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from pst_hf.data.options import ReadOptions
from pst_hf.errors import DataError

MAX_ROW_CHARACTERS = 10_000_000
MAX_NESTING = 100
TOO_LARGE = f"the row is larger than the limit of {MAX_ROW_CHARACTERS:,} characters"
TOO_DEEP = f"the row is nested deeper than the limit of {MAX_NESTING} levels"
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


class RowError(Exception):
    """A fault in one row, raised by code that does not know where the row is. `Reading.at` adds the place."""


@dataclass
class Reading:
    """One pass over one input: its name, the user's options, and all that the user should hear about it."""

    name: str
    options: ReadOptions
    format: str = ""
    remarks: list[str] = field(default_factory=list)
    counts: Counter[str] = field(default_factory=Counter)
    invalid: int = 0
    first_faults: list[str] = field(default_factory=list)

    def count(self, what: str, times: int = 1) -> None:
        self.counts[what] += times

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
        notes = [*self.remarks, *(f"{what}: {times:,}" for what, times in self.counts.items() if times)]
        if self.invalid:
            more = ["…"] * (self.invalid > FAULTS_SHOWN)
            notes.append(f"invalid rows skipped: {self.invalid:,} ({' | '.join(self.first_faults + more)})")
        return notes

    def describe(self, found: str) -> str:
        return "; ".join([f"{self.name} ({self.format}): {found}", *self.notes()])


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def shown(value: Any) -> str:
    """A user's value as a message quotes it."""
    quoted = repr(value)
    return quoted if len(quoted) <= 80 else quoted[:79] + "…"
