"""Read lines of `sentence####labels`, where the labels are `word=TAG` pairs, ASTE's triplets, or quads."""

import re
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from pst_hf.data.files.literals import parse_list
from pst_hf.data.files.source import Source
from pst_hf.data.files.table import Entry, Reading, RowError, Table, shown
from pst_hf.data.labels.tokens import tagged_record
from pst_hf.text.spans import make_term

_SEPARATOR = "####"
_TRIPLETS = re.compile(r"####\s*\[\s*[(\[\]]")
_QUADS = re.compile(r"""####\s*\[\s*[(\[]\s*['"]""")
_TAGGED = re.compile(r"####\s*\S+=(?:O|[BIEST](?:-\S+)?)(?:\s|$)")


def recognises(source: Source) -> bool:
    lines = [line for line in source.head if line.strip()]
    return sum(bool(_TRIPLETS.search(line) or _TAGGED.search(line)) for line in lines) >= len(lines) / 2


def read(source: Source) -> Table:
    if any(map(_QUADS.search, source.head)):
        return Table("quads", _entries(source, _quads), has_fixed_columns=True)
    if any(map(_TRIPLETS.search, source.head)):
        return Table("ASTE", _entries(source, _triplets), has_fixed_columns=True)
    return Table("word=TAG lines", _entries(source, partial(_tagged, reading=source.reading)), has_fixed_columns=True)


def _entries(source: Source, fields_of: Callable[[str, str], dict[str, Any]]) -> Iterator[Entry]:
    for number, line in source.lines():
        if line.strip():
            with source.reading.at(f"line {number}"):
                sentence, separator, labels = line.rpartition(_SEPARATOR)
                if not separator:
                    raise RowError(f"the line has no {_SEPARATOR} between the sentence and its labels")
                yield Entry(f"line {number}", fields_of(sentence, labels))


def _quads(sentence: str, labels: str) -> dict[str, Any]:
    return {"text": sentence, "terms": parse_list(labels)}


def _tagged(sentence: str, labels: str, reading: Reading) -> dict[str, Any]:
    if labels.startswith("=") and sentence.endswith("#"):  # The first word is "#" itself.
        sentence, labels = sentence[:-1], f"#{labels}"
    pairs = [pair.rpartition("=") for pair in labels.split()]
    record = tagged_record([word for word, _, _ in pairs], [tag for _, _, tag in pairs], sentence)
    reading.count("sentences rebuilt from their tagged words, which differ", record["text"] != sentence)
    return record


def _triplets(sentence: str, labels: str) -> dict[str, Any]:
    words = [match.span() for match in re.finditer(r"\S+", sentence)]
    terms = []
    for triplet in parse_list(labels):
        match triplet:
            case [[*positions], _, str(polarity)] if all(type(position) is int for position in positions):
                if positions in ([], [-1]):  # An opinion about nothing that the sentence names.
                    continue
                if positions != sorted(positions) or positions[0] < 0 or positions[-1] >= len(words):
                    raise RowError(f"the word numbers {shown(positions)} do not fit a sentence of {len(words)} words")
                terms.append(
                    {**make_term(sentence, words[positions[0]][0], words[positions[-1]][1]), "polarity": polarity}
                )
            case _:
                raise RowError(f"{shown(triplet)} is not a triplet such as ([1, 2], [4], 'POS')")
    return {"text": sentence, "terms": terms}
