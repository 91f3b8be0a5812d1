"""The options with which a user says how to read a file."""

from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class ReadOptions:
    text_column: str | Sequence[str] | None = None
    terms_column: str | None = None
    encoding: str | None = None
    skip_invalid: bool = False
    labels: tuple[str, ...] | None = None
    untyped: bool = False

    @property
    def text_columns(self) -> tuple[str, ...]:
        """The names in `text_column`, be they none, one or several."""
        names = (self.text_column,) if isinstance(self.text_column, str) else self.text_column or ()
        return tuple(dict.fromkeys(filter(None, names)))

    @property
    def text_name(self) -> str:
        """The name of the one column that holds the text, once several have been joined. Empty if none was named."""
        return " + ".join(self.text_columns)


DEFAULT_OPTIONS = ReadOptions()
