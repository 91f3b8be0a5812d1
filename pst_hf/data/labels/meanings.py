"""Work out what a label says: a type of term, a sentiment, or only that there is a term."""

import re
import unicodedata
from collections.abc import Iterable
from typing import NamedTuple

from pst_hf.data.files.columns import name_key
from pst_hf.text.spans import ASPECT, POLARITIES
from pst_hf.text.tags import split_class

CONFLICT = "conflict"

_POLARITIES = (*POLARITIES, CONFLICT)
_ABBREVIATIONS = {polarity[:3]: polarity for polarity in _POLARITIES}
_ASPECT_AFFIX = re.compile(r"^(?:aspectterm|aspect|asp)|(?:aspectterm|aspect|asp)$")


class Meaning(NamedTuple):
    label: str
    polarity: str | None


def polarity_of(word: str) -> str | None:
    key = name_key(word)
    return key if key in _POLARITIES else _ABBREVIATIONS.get(key)


def read_labels(labels: Iterable[str]) -> dict[str, Meaning]:
    """Give the meaning of each label of one file. Beside real types, `POS` is one of them: a position, say."""
    rests = {label: _ASPECT_AFFIX.sub("", name_key(label) or label.strip()) for label in labels}
    has_types = any(rest and not polarity_of(rest) for rest in rests.values())
    meanings = {}
    for label, rest in rests.items():
        is_type = rest and (not polarity_of(rest) or (has_types and name_key(label) in _ABBREVIATIONS))
        type_name = unicodedata.normalize("NFC", label.strip())
        # `suggest` writes a type and a polarity as one label.
        type_name, polarity = split_class(type_name, POLARITIES) if "|" in type_name else (type_name, "")
        meanings[label] = Meaning(type_name, polarity or None) if is_type else Meaning(ASPECT, polarity_of(rest))
    return meanings
