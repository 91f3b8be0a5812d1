"""Read ratings as shops and surveys write them, and put all of a column's on one scale."""

import datetime
import math
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from itertools import product
from typing import Any, NamedTuple

import regex

from pst_hf.data.files.cells import cell_text, is_missing_cell, name_key
from pst_hf.data.files.table import RowError, counted, shown
from pst_hf.data.reviews.dates import month_in
from pst_hf.errors import PSTError

Scale = tuple[float, float]
# Names, for each review, the part that it is in. Parts may have scales of their own: files, sites, spans of time.
Division = Sequence[str]

# Three digits after a comma may be thousands, so they are refused.
_NUMBER = r"(?P<value>[-−]?\d+(?:\.\d+|,\d\d?)?)"
_TOP = r"(?P<top>\d+(?:[.,]0)?)"
_OUT_OF = r"\s*/\s*|\s(?:\p{L}+\s)?(?:out of|of|af|av|de|din|na|su|sur|van|von|z|из|من)\s|\s?\p{Han}+，最多\s?"
_AMONG_WORDS = regex.compile(
    rf"(?:\P{{N}}*?[\s:(★⭐星_])?{_NUMBER}(?:(?:{_OUT_OF}){_TOP})?\P{{N}}*"
    rf"|\P{{N}}*{_TOP}\P{{N}}*(?:のうち|点中|üzerinden|만점에|개 중)\s?{_NUMBER}\P{{N}}*",
    regex.IGNORECASE,
)
_STARS = regex.compile(r"(?:([★⭐*])\ufe0f? ?)+[☆ ]*")
_NUMBER_WORDS = ("zero", "one", "two", "three", "four", "five")
_WORDS = {
    # Google's exports say FIVE.
    **{word + end: n for n, word in enumerate(_NUMBER_WORDS) for end in ("", "star", "stars")},
    **dict.fromkeys(("true", "yes", "recommended", "thumbsup", "wahr", "vrai", "verdadero"), 1),
    **dict.fromkeys(("false", "no", "notrecommended", "thumbsdown", "falsch", "faux", "falso"), 0),
}
_NO_RATING = regex.compile(
    r"no(?:rating|answer|response|opinion)|not(?:rated|applicable|answered)|unrated|starratingunspecified|skipped"
    r"|i?dontknow|prefernotto(?:say|answer)"
)
_LONGEST = 100

_TOPS = (1, 5, 7, 10, 20, 50, 100)
# What survey tools and statistics packages write for "no answer".
_CODES = {66, 77, 88, 96, 97, 98, 99, 888, 997, 998, 999, 9998, 9999}
_RATINGS_TO_JUDGE = 20
# A part of the reviews is on a smaller scale if chance would keep its ratings that low less often than this.
_CHANCE = 0.001
_PILE_SHARE = 0.3


class Rating(NamedTuple):
    """A cell's number, and the top of its scale if the cell states it, as `4/5` does."""

    value: float
    top: float | None = None


def given_scale(scale: Sequence[str | float]) -> tuple[Scale | None, dict[str, int]]:
    """Read `--rating_scale`: return its ends and, if it is words, the number of each."""
    if not scale:
        return None, {}
    numbers = [number for each in scale if (number := _number(cell_text(each))) is not None]
    words = {} if len(numbers) == len(scale) else {_word_key(word): n for n, word in enumerate(scale, 1)}
    if len(scale) < 2 or (len(words) < len(scale) if words else numbers != sorted(set(numbers))):
        raise PSTError("write --rating_scale as its lowest and highest number, or as its words from worst to best.")
    return ((1, len(words)) if words else (numbers[0], numbers[-1])), words


def parse_rating(cell: Any, words: Mapping[str, int] | None = None, is_lenient: bool = False) -> Rating | None:
    """Read a cell, by the `words` of a scale if there are any. An unreadable one is a fault unless `is_lenient`."""
    text = cell_text(cell)
    if words:
        return Rating(words[_word_key(text)]) if _word_key(text) in words else None
    if is_missing_cell(text) or _NO_RATING.fullmatch(name_key(text)):
        return None
    if (number := _number(text)) is not None or (number := _WORDS.get(name_key(text))) is not None:
        return Rating(number)
    if stars := _STARS.fullmatch(text):
        return Rating(len(stars.captures(1)))
    if _became_a_date(text):
        cause = f"the rating {shown(text)} is a date, which is what a spreadsheet makes of 1/5 or 4.5"
        raise RowError(f"{cause}. Export the reviews again, and give that file without saving it in a spreadsheet")
    if len(text) <= _LONGEST and (match := _AMONG_WORDS.fullmatch(text)):
        value, top = (float(match[n].replace(",", ".").replace("−", "-")) if match[n] else 0 for n in ("value", "top"))
        if not top or value <= top:
            return Rating(value, top or (100 if "%" in text else None))
        if not is_lenient:
            raise RowError(f"the rating {shown(text)} is higher than its scale")
    if is_lenient:
        return None
    advice = 'If the ratings are words, list them from worst to best, as in --rating_scale bad "so so" good'
    raise RowError(f"the rating {shown(text)} is not a number. {advice}")


def infer_scale(values: Collection[float]) -> Scale:
    """Find the usual scale that holds the ratings. Codes for "no answer", such as 99, -1 or 0, fall outside it."""
    counts = Counter(values)
    if not (real := sorted(value for value in counts if value > -9 and value not in _CODES)):
        return min(1, *counts), max(100, *counts)
    if len(real) > 3 and len(values) >= _RATINGS_TO_JUDGE:
        # A lone slip of the keyboard does not set the scale, nor do an 8 and a 9 that stand apart from the rest.
        if real[-1] > 2 * max(real[-2], 5) and counts[real[-1]] == 1:
            real.pop()
        codes = [value for value in real if value > 5]
        if codes in ([8], [9], [8, 9], [6, 7, 9]) and counts[8] + counts[9] < len(values) / 4:
            real = [value for value in real if value < 8]
    highest = real[-1]
    if (lowest := min(real)) < 0 and highest <= -lowest:
        return lowest, -lowest
    top = next((top for top in _TOPS if highest <= top), highest)
    if 0 in real and 1 < highest <= 4:
        return 0, highest
    # Shops with five stars write 0 where there is no rating.
    return min([value for value in real if value > 0 or (value == 0 and top != 5)] + [int(top > 1)]), top


def on_one_scale(
    ratings: Mapping[int, Rating], divisions: Sequence[Division], given: Scale | None, notes: list[str]
) -> tuple[dict[int, float], Scale]:
    """Convert the ratings of the reviews, by their places, to numbers on one scale, and drop those outside it."""
    plain = {place: rating.value for place, rating in ratings.items() if not rating.top}
    stated = {rating.top for rating in ratings.values() if rating.top}
    tops = {place: rating.top for place, rating in ratings.items() if rating.top}
    if plain:
        lowest, top = infer_scale(plain.values())
        top = next(iter(stated)) if len(stated) == 1 and top <= min(stated) else top
        within = {place: value for place, value in plain.items() if lowest <= value <= top}
        smaller = {} if given and given[1] >= top else dict(_on_smaller_scales(within, top, divisions, bool(given)))
        tops |= dict.fromkeys(plain, top if smaller or not given else given[1]) | smaller
    scales = {}
    for top in set(tops.values()):
        lowest, _ = infer_scale([ratings[place].value for place in tops if tops[place] == top] + [top])
        scales[top] = (lowest, top)
    scale = given or scales[min(scales)]
    scales = {given[1]: given} if given else scales
    values, converted, outside = {}, Counter[float](), []
    for place, (value, _) in ratings.items():
        low, top = scales.get(tops[place], (math.inf, tops[place]))
        if not low <= value <= top:
            outside.append(value)
        elif top == scale[1]:
            values[place] = value
        else:
            values[place] = scale[0] + (value - low) / (top - low) * (scale[1] - scale[0])
            converted[top] += 1
    ends = f"{scale[0]:g} to {scale[1]:g}"
    if not given and scale not in ((1, 5), (0, 1)):
        notes.append(f"The ratings were taken to be on a scale of {ends}.")
    for top, count in sorted(converted.items()):
        notes.append(f"Converted {counted(count, 'rating')} out of {top:g} to the others' scale, {ends}.")
    if outside:
        example = Counter(sorted(outside)).most_common(1)[0][0]
        notes.append(f"Ignored {counted(len(outside), 'rating')} not on the scale of {ends}, such as {example:g}.")
    return values, scale


def divisions_in_time(ratings: Mapping[int, Rating], dates: Sequence[datetime.date | None]) -> Iterator[Division]:
    """Divide the reviews at the first and at the last rating above 5, and above 10."""
    for top in (5, 10):
        high = [day for place, (n, _) in ratings.items() if (day := dates[place]) and n > top and n not in _CODES]
        if high:
            first, last = min(high), max(high)
            yield [f"before {first}" if day and day < first else "" for day in dates]
            yield [f"after {last}" if day and day > last else "" for day in dates]


def _on_smaller_scales(
    values: Mapping[int, float], top: float, divisions: Sequence[Division], is_told: bool
) -> Iterator[tuple[int, float]]:
    """Yield the reviews, with their scale's top, of the parts whose ratings all stay under a smaller top."""
    for small, division in product([small for small in (10, 5) if small < top], divisions):
        high = [division[place] for place, value in values.items() if value > small]
        parts = {division[place] for place in values}
        low_parts = parts.difference(high)
        low = {place: value for place, value in values.items() if division[place] in low_parts}
        if not (high and low and max(low.values()) > small / 2):
            continue
        # The chance that the high ratings miss these parts, times the ways to pick so many parts.
        chance = _log_ways(len(values) - len(low), len(high)) - _log_ways(len(values), len(high))
        if chance + _log_ways(len(parts), len(low_parts)) > math.log(_CHANCE):
            continue
        # Ratings pile up at the top of their scale. Without a pile, this may be the worst branch instead.
        if not is_told and sum(value > 0.8 * small for value in low.values()) < _PILE_SHARE * len(low):
            raise PSTError(
                f"are the ratings on two scales? All {len(low):,} {', '.join(sorted(low_parts)[:3])} are at most "
                f"{small}, while others reach {max(values.values()):g}. If the scale is the same, give --rating_scale "
                f"with its ends. --rating_scale 1 {small} uses only the ratings out of {small}."
            )
        yield from dict.fromkeys(low, small).items()


def _log_ways(items: int, chosen: int) -> float:
    return math.lgamma(items + 1) - math.lgamma(chosen + 1) - math.lgamma(items - chosen + 1)


def _number(text: str) -> float | None:
    return float(text) if regex.fullmatch(r"[-+]?\d{1,15}(?:\.\d+)?(?:[eE][-+]?\d\d?)?", text) else None


def _word_key(word: Any) -> str:
    return " ".join(cell_text(word).casefold().replace("_", " ").split())


def _became_a_date(text: str) -> bool:
    if match := regex.fullmatch(r"\d\d?[-. ]+(\p{L}+)\.?|(\p{L}+)[-. ]+\d\d?", text):
        return month_in(match[1] or match[2]) is not None
    return bool(regex.match(r"\d{1,4}([-/.])\d\d?\1\d{1,4}", text))
