"""Reading ratings as shops and surveys write them: `4,5`, `5/5`, `Rated 3 out of 5 stars`, `★★★★☆`."""

import math
from contextlib import suppress
from typing import Any

import regex

from pst_hf.data.layouts.cells import is_no_term
from pst_hf.data.table import Reading, RowError, shown

# One number among words, and perhaps its scale. Three digits after a comma may be thousands, so they are refused.
_AMONG_WORDS = regex.compile(
    r"(?:\P{N}*[\s:(★⭐])?(?P<number>-?\d+(?:\.\d+|,\d\d?)?)"
    r"(?:(?:\s*/\s*|\s(?:\p{L}+\s)?(?:out of|of|av|de|su|sur|van|von|из)\s)(?P<scale>\d+(?:[.,]0)?))?\P{N}*",
    regex.IGNORECASE,
)
_STARS = regex.compile(r"(?:([★⭐])\ufe0f? ?)+[☆ ]*")
_LONGEST = 100


class RatingReader:
    """Turns the cells of one column into numbers, and refuses a cell on another scale than the earlier ones."""

    def __init__(self, reading: Reading) -> None:
        self._reading = reading
        self._scale: float | None = None
        self._has_remarked = False

    def __call__(self, cell: Any) -> float | None:
        if is_no_term(cell):
            return None
        text = " ".join(str(cell).split())
        with suppress(ValueError):
            if math.isfinite(float(text)):
                return float(text)
        number = self._from_words(text)
        if not self._has_remarked:
            self._has_remarked = True
            self._reading.remarks.append(f"ratings such as {shown(text)} read as {number:g}")
        return number

    def _from_words(self, text: str) -> float:
        if stars := _STARS.fullmatch(text):
            return len(stars.captures(1))
        if len(text) > _LONGEST or not (match := _AMONG_WORDS.fullmatch(text)):
            raise RowError(f"the rating {shown(text)} is not a number")
        number = float(match["number"].replace(",", "."))
        if match["scale"]:
            scale = float(match["scale"].replace(",", "."))
            if number > scale:
                raise RowError(f"the rating {shown(text)} is higher than its scale")
            if self._scale not in (None, scale):
                raise RowError(
                    f"the rating {shown(text)} is out of {scale:g}, and earlier ones out of {self._scale:g}"
                )
            self._scale = scale
        return number
