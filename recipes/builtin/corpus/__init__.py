"""Model-written, model-labelled reviews with their clauses marked. README.md beside this file has the rules."""

import re
from pathlib import Path

from pst_hf.data.starter import parse_line
from pst_hf.errors import DataError
from pst_hf.text.spans import Clause, Record, strip_span

FOLDER = Path(__file__).parent
_CLAUSE_END = re.compile(r" \{([-+0?])(\*?)\}")
_POLARITIES = {"-": "negative", "0": "neutral", "+": "positive", "?": "request"}


class MarkedText(Record):
    clauses: list[Clause]


def read_folder(name: str) -> list[MarkedText]:
    """Read one of the folders beside this file."""
    return [marked for file in sorted((FOLDER / name).glob("*.txt")) for marked in read_file(file)]


def read_file(file: Path) -> list[MarkedText]:
    reviews = list(map(parse_review, file.read_text("utf-8").splitlines()))
    for number, review in enumerate(reviews, start=1):
        if re.search(r"[\[\]|{}]", review["text"]):
            raise DataError(str(file), "write a term as [term|+], and end a clause with {+}", f"line {number}")
    return reviews


def parse_review(line: str) -> MarkedText:
    record, clauses, start = parse_line(_CLAUSE_END.sub("", line)), list[Clause](), 0
    for mark in _CLAUSE_END.finditer(line):
        end = len(parse_line(_CLAUSE_END.sub("", line[: mark.start()]))["text"])
        first, last = strip_span(record["text"], start, end)
        clauses.append({"start": first, "end": last, "polarity": _POLARITIES[mark[1]], "general": bool(mark[2])})
        start = end
    return {**record, "clauses": clauses}
