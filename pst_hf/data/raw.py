"""Raw text in, rows out, one at a time."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from pst_hf.data.options import DEFAULT_OPTIONS, ReadOptions


class Row(NamedTuple):
    text: str
    fields: dict[str, Any]


def read_rows(path: str | Path, options: ReadOptions = DEFAULT_OPTIONS) -> Iterator[Row]:
    with Path(path).open(encoding="utf-8") as file:
        if Path(path).suffix == ".jsonl":
            yield from rows_from_dataset(map(json.loads, file), str(path), options)
        else:
            yield from (Row(line.rstrip("\n"), {}) for line in file)


def rows_from_dataset(dataset: Any, name: str, options: ReadOptions = DEFAULT_OPTIONS) -> Iterator[Row]:
    for row in dataset:
        yield Row(row.pop(options.text_column or ("text" if "text" in row else "reviewText")), row)
