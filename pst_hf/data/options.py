"""What a user may say about a file that its content does not."""

from dataclasses import dataclass


@dataclass(frozen=True)
class ReadOptions:
    text_column: str | None = None
    terms_column: str | None = None
    encoding: str | None = None
    skip_invalid: bool = False
    labels: tuple[str, ...] | None = None
    untyped: bool = False


DEFAULT_OPTIONS = ReadOptions()
