"""The errors that a user can put right."""

import difflib
from collections.abc import Iterable
from importlib.util import find_spec


class PSTError(Exception):
    """A mistake in the user's files, settings or set-up. The command line prints it and exits with status 2."""


class DataError(PSTError):
    """A fault in an input, with the place where it is: `where` is "line 3", "row 7", "task 2" or nothing."""

    def __init__(self, source: str, cause: str, where: str | None = None) -> None:
        super().__init__(source, cause, where)
        self.source = source
        self.cause = cause
        self.where = where

    def __str__(self) -> str:
        place = f"{self.source}, {self.where}" if self.where else self.source
        return f"{place}: {self.cause}"


def unknown_name(kind: str, name: str, known: Iterable[str]) -> PSTError:
    nearest = difflib.get_close_matches(str(name), list(known), n=1, cutoff=0.5)
    return PSTError(f"unknown {kind} {name!r}." + (f" Did you mean {nearest[0]!r}?" if nearest else ""))


def require_extra(extra: str, feature: str, *packages: str) -> None:
    if missing := [name for name in packages if not find_spec(name)]:
        raise PSTError(f"{feature} needs {', '.join(missing)}. Install pst-hf with its extra `{extra}`.")


def first_line(error: BaseException) -> str:
    """Shorten a library's error, to quote it as the cause of one of ours."""
    return str(error).strip().partition("\n")[0].rstrip(".") or type(error).__name__
