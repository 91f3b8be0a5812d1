"""Telling one input from several."""

from collections.abc import Mapping
from typing import Any


def separate_inputs(data: Any) -> list[Any]:
    """List the inputs in `data`, which is one of them or a list of them. A list of records is one input."""
    if not isinstance(data, list | tuple):
        return [data]
    return [data] if not data or isinstance(data[0], Mapping) else list(data)
