"""Reading ratings as shops and surveys write them: `4,5`, `5/5`, `Rated 3 out of 5 stars`, `★★★★☆`."""

import math
from contextlib import suppress
from typing import Any

import regex

from pst_hf.data.files.table import Reading, RowError, shown
from pst_hf.data.labels.cells import is_no_term

# One number among words, and perhaps its scale. Three digits after a comma may be thousands, so they are refused.
_AMONG_WORDS = regex.compile(
    r"(?:\P{N}*[\s:(★⭐])?(?P<number>-?\d+(?:\.\d+|,\d\d?)?)"
    r"(?:(?:\s*/\s*|\s(?:\p{L}+\s)?(?:out of|of|av|de|su|sur|van|von|из)\s)(?P<scale>\d+(?:[.,]0)?))?\P{N}*",
    regex.IGNORECASE,
)
_STARS = regex.compile(r"(?:([★⭐*])\ufe0f? ?)+[☆ ]*")
# Google's exports say FIVE.
_NUMBER_WORDS = ("zero", "one", "two", "three", "four", "five")
_IN_WORDS = regex.compile(rf"({'|'.join(_NUMBER_WORDS)})(?:[ _-]stars?)?", regex.IGNORECASE)
_NO_RATING = {"no rating", "not rated", "unrated", "star_rating_unspecified"}
_LONGEST = 100


class RatingReader:
    """Turns the cells of one column into numbers, and refuses a cell on another scale than the earlier ones.

    The earlier ones include those of `after`, the reader of the same column in another file.
    """

    def __init__(self, reading: Reading, after: "RatingReader | None" = None) -> None:
        self._reading = reading
        self._scale: float | None = after._scale if after else None
        self._has_remarked = False

    def __call__(self, cell: Any) -> float | None:
        if is_no_term(cell) or str(cell).strip().casefold() in _NO_RATING:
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
        if word := _IN_WORDS.fullmatch(text):
            return _NUMBER_WORDS.index(word[1].casefold())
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
