"""The reviews behind the page's numbers: a few quotes to print, and all of them for the page's reader."""

import re
import zlib
from collections.abc import Sequence
from typing import Any

import numpy as np

from pst_hf.data.reviews import Review
from pst_hf.insights.remarks import NEGATIVE, POSITIVE, Clause, Corpus, Quote, Remark, quote_of
from pst_hf.text.cleaning import without_markup

# The page holds reviews up to this many characters, which keeps it under the 10 MB that any mail server takes.
MAX_CHARACTERS = 6_000_000
# What a review costs besides its text: its date, its rating and its marks.
CHARACTERS_BESIDE_A_TEXT = 60
CANDIDATES = 30
# A wrong quote is worse than none, so the model must be this sure of its polarity.
MIN_SCORE = 0.7
# Shorter sentences give no detail, and longer ones are not read.
BEST_LENGTH = 90
# Quotes that share more of their words say the same.
MAX_OVERLAP = 0.5

Examples = list[tuple[Quote, Review]]


def pick_quotes(corpus: Corpus, remarks: Sequence[Remark], rows: np.ndarray, count: int) -> Examples:
    """Choose quotes from these rows that are sure of their polarity, typical, readable, and unlike each other."""
    reviews, (low, high) = corpus.data.reviews, corpus.data.scale or (0, 0)
    # The best of a few rows may be at a point's fringe, so only its more central half is quoted.
    if clauses := [each for each in remarks if isinstance(each, Clause) and each.point]:
        least = np.median([each.fit for each in clauses])
        remarks = [each for each in clauses if each.fit >= least]
    remarks = [each for each in remarks if rows[each.review]]

    def is_believable(remark: Remark) -> bool:
        """The model's mistakes are mostly in reviews whose rating disagrees."""
        rating = reviews[remark.review].rating
        height = 0.5 if rating is None or low == high else (rating - low) / (high - low)
        is_at_odds = height > 0.75 if remark.polarity == NEGATIVE else height < 0.5 and remark.polarity == POSITIVE
        return remark.score >= MIN_SCORE and not is_at_odds

    def typicality(remark: Remark) -> float:
        clause = remark if isinstance(remark, Clause) else remark.clause
        agrees = clause is None or clause.polarity == remark.polarity
        return remark.score + 2 * (clause.fit if clause else 0) - (not agrees)

    believable = {each.review: each for each in sorted(filter(is_believable, remarks), key=typicality)}
    # Reviews of equal merit are taken at random, and the same each time.
    best = sorted(believable.values(), key=lambda each: (-typicality(each), zlib.crc32(b"%d" % each.review)))
    quotes = {each: quote_of(corpus.texts[each.review], each.start, each.end) for each in best[:CANDIDATES]}
    chosen: dict[Remark, set[str]] = {}
    for each in sorted(quotes, key=lambda e: 0.6 * abs(len(quotes[e].text) / BEST_LENGTH - 1) - typicality(e)):
        words = set(re.findall(r"\w+", quotes[each].text.casefold()))
        if all(len(words & other) <= MAX_OVERLAP * len(words | other) for other in chosen.values()):
            chosen[each] = words
    return [(quotes[each], reviews[each.review]) for each in chosen][:count]


def reader_data(
    corpus: Corpus, sets: Sequence[Sequence[Remark]], facts: Sequence[Sequence[Any]]
) -> tuple[list[list[Any]], list[list[int]]]:
    """Give the reviews that the page holds, the newest first, and for each set of remarks its marks in them.

    A review is its text and then its `facts`. Marks are triples of a review's place, a start and an end.
    """
    kept = sorted(_within_the_limit(corpus, sets), key=lambda r: str(corpus.data.reviews[r].date or ""), reverse=True)
    places = {review: place for place, review in enumerate(kept)}
    readable = {review: without_markup(corpus.texts[review]) for review in kept}

    def mark(remark: Remark) -> tuple[int, ...]:
        return places[remark.review], *readable[remark.review].cleaned_span(remark.start, remark.end)

    marks = [[number for each in remarks if each.review in places for number in mark(each)] for remarks in sets]
    return [[readable[review].text, *facts[review]] for review in kept], marks


def _within_the_limit(corpus: Corpus, sets: Sequence[Sequence[Remark]]) -> list[int]:
    """Past the limit, the sets take turns to add a review at random, so that the small ones stay whole."""
    sizes = np.array([len(text) + CHARACTERS_BESIDE_A_TEXT for text in corpus.texts])
    luck = np.random.default_rng(0).permutation(len(sizes))
    turn = luck.copy()
    for remarks in sets if sizes.sum() > MAX_CHARACTERS else []:
        own = np.unique(np.array([each.review for each in remarks], dtype=int))
        own = own[luck[own].argsort()]
        turn[own] = np.minimum(turn[own], np.arange(len(own)))
    order = turn.argsort(kind="stable")
    return order[sizes[order].cumsum() <= MAX_CHARACTERS].tolist()
