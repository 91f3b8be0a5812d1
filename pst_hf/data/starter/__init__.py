"""The starter corpus: model-written, model-labelled review sentences. README.md beside this file has their rule."""

import re
from functools import cache
from pathlib import Path

from pst_hf.errors import DataError
from pst_hf.text.spans import Record, make_term

FOLDER = Path(__file__).parent
_TERM = re.compile(r"\[([^\[\]|]+)\|([-+0])\]")
_POLARITIES = {"-": "negative", "0": "neutral", "+": "positive"}


def read_corpus() -> list[Record]:
    return [record for file in sorted(FOLDER.glob("*.txt")) for record in _read(file)]


@cache
def _read(file: Path) -> list[Record]:
    lines = file.read_text("utf-8").splitlines()
    for number, line in enumerate(lines, start=1):
        if re.search(r"[\[\]|]", _TERM.sub("", line)):
            raise DataError(str(file), "write a term as [term|+], [term|-] or [term|0]", f"line {number}")
    return list(map(parse_line, lines))


def parse_line(line: str) -> Record:
    text, terms, markup = _TERM.sub(r"\1", line), [], 0
    for match in _TERM.finditer(line):
        start = match.start() - markup
        terms.append(make_term(text, start, start + len(match[1])))
        terms[-1]["polarity"] = _POLARITIES[match[2]]
        markup += len(match[0]) - len(match[1])
    return {"text": text, "terms": terms}
