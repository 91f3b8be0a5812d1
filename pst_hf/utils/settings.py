"""Declaring a setting, and checking the value that a user gives it."""

import math
import types
from collections.abc import Mapping
from dataclasses import field
from os import PathLike, fspath
from typing import Any, Literal, Union, get_args, get_origin

from pst_hf.errors import PSTError

# The only numbers that may be zero. None may be negative.
_MAY_BE_ZERO = (
    *("seed", "data_seed", "subset_increment"),
    *("join_probability", "long_text_probability", "min_discriminator_accuracy"),
)


def setting(default: Any, group: str, help: str, *, changes_result: bool = True) -> Any:
    """Declare a dataclass field that is also a flag. A run refuses to resume if one that `changes_result` differs."""
    metadata = {"group": group, "help": help, "changes_result": changes_result}
    if isinstance(default, list | dict):
        return field(default_factory=default.copy, metadata=metadata)
    return field(default=default, metadata=metadata)


def coerce(name: str, value: Any, kind: Any) -> Any:
    """Convert a value to its declared type. Flags are strings, and so is `3e-5` in YAML."""
    origin, arguments = get_origin(kind), get_args(kind)
    if origin in (Union, types.UnionType):
        if list[str] in arguments and isinstance(value, list | tuple):  # one text, or a list of several
            return coerce(name, value, list[str]) if len(value) > 1 else coerce(name, next(iter(value), None), kind)
        return None if value is None else coerce(name, value, arguments[0])
    if origin is list:
        values = [] if value is None else value if isinstance(value, list | tuple) else [value]
        return [coerce(name, each, arguments[0]) for each in values]
    if origin is dict and isinstance(value, Mapping):
        return dict(value)
    if origin is Literal:
        if value not in arguments:
            raise PSTError(f"{name} must be one of {', '.join(arguments)}, not {value!r}.")
        return value
    if kind is bool and str(value).lower() in ("true", "false"):
        return str(value).lower() == "true"
    if kind is str and isinstance(value, str | PathLike):
        return fspath(value)
    if kind in (int, float):
        return _number(name, value, kind)
    wanted = {bool: "true or false", str: "text (quote it in YAML)"}.get(kind, "a mapping of names to values")
    raise PSTError(f"{name} must be {wanted}, not {value!r}.")


def _number(name: str, value: Any, kind: type) -> Any:
    try:
        number = kind(str(value))
    except ValueError:
        raise PSTError(f"{name} must be a {'whole ' if kind is int else ''}number, not {value!r}.") from None
    if not math.isfinite(number) or number < 0 or (number == 0 and name not in _MAY_BE_ZERO):
        raise PSTError(f"{name} must be {'0 or more' if name in _MAY_BE_ZERO else 'above 0'}, not {value}.")
    return number
