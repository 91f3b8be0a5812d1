"""Choosing the quotes that show a point: sure of their polarity, typical, and unlike each other."""

import heapq
import math
import zlib
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from pst_hf.insights.clauses import Quote, quote_of
from pst_hf.insights.reviews import Corpus, Mention, Review
from pst_hf.insights.statistics.tally import NEGATIVE, POSITIVE
from pst_hf.text.spans import word_spans

CANDIDATES = 150
MENTIONS_FOR_WORDS = 20_000
# Characters on either side of a term in which its opinion is looked for.
OPINION_REACH = 30
# Shorter sentences give no detail, and longer ones are not read.
BEST_LENGTH = 75


class Example(NamedTuple):
    quote: Quote
    review: Review
    polarity: str | None


class QuotePicker:
    """Picks from the mentions of one corpus, at most one from a review each time."""

    def __init__(self, corpus: Corpus) -> None:
        self._reviews = corpus.reviews
        ratings = [review.rating for review in corpus.reviews if review.rating is not None]
        self._lowest, self._highest = min(ratings, default=0), max(ratings, default=0)
        self._leaning = self._word_leanings(corpus.mentions)

    def __call__(self, mentions: Iterable[Mention], count: int) -> list[Example]:
        surest: dict[int, Mention] = {}
        for mention in mentions:
            surest[mention.review] = max(surest.get(mention.review, mention), mention, key=self._sureness)
        # A sample at random, so that what is common in it is common in all.
        sample = heapq.nsmallest(CANDIDATES, surest.values(), key=lambda each: zlib.crc32(b"%d" % each.review))
        quotes = [quote_of(self._reviews[each.review].text, each.start, each.end) for each in sample]
        if not quotes:
            return []
        likeness = _likeness([quote.text for quote in quotes])
        merit = 5 * np.array([self._sureness(each) for each in sample]) + _ranks(likeness.mean(axis=1)) / 2
        merit += _ranks(np.array([self._plainness(*each) for each in zip(sample, quotes, strict=True)]))
        merit += [1 - min(1, abs(len(quote.text) - BEST_LENGTH) / BEST_LENGTH) for quote in quotes]
        # A rare topic, or a clause without any, is the likeliest to be under the wrong theme.
        topics = Counter(each.topic for each in sample if each.key)
        merit += np.sqrt([topics[each.topic] / max(topics.values(), default=1) for each in sample])
        chosen: list[int] = []
        overlap = np.zeros(len(quotes))
        while len(chosen) < count and overlap.min() < 0.99:
            chosen.append(int(np.argmax(np.where(overlap < 0.99, merit - overlap, -np.inf))))
            overlap = np.maximum(overlap, likeness[chosen[-1]])
            overlap[chosen[-1]] = 1
        return [Example(quotes[each], self._reviews[sample[each].review], sample[each].polarity) for each in chosen]

    def _sureness(self, mention: Mention) -> float:
        """Rate how sure a mention's polarity is. The model's mistakes are mostly in reviews whose rating disagrees."""
        rating, sureness = self._reviews[mention.review].rating, mention.confidence
        if rating is None or mention.polarity not in (NEGATIVE, POSITIVE) or self._lowest == self._highest:
            return sureness
        height = (rating - self._lowest) / (self._highest - self._lowest)
        return sureness + min(0.75, height if mention.polarity == POSITIVE else 1 - height) / 2

    def _word_leanings(self, mentions: Sequence[Mention]) -> dict[str, float]:
        """Give for each word the log of how much likelier it is beside praise than beside a complaint."""
        counts: dict[str | None, Counter[str]] = {NEGATIVE: Counter(), POSITIVE: Counter()}
        for each in mentions[:: 1 + len(mentions) // MENTIONS_FOR_WORDS]:
            if each.polarity in counts:
                counts[each.polarity].update(_words_near(self._reviews[each.review].text, each.start, each.end))
        bad, good = counts[NEGATIVE], counts[POSITIVE]
        ratio = (good.total() + 1) / (bad.total() + 1)
        # A word that was seen once or twice leans nowhere.
        return {word: math.log((good[word] / ratio + 3) / (bad[word] + 3)) for word in bad.keys() | good.keys()}

    def _plainness(self, mention: Mention, quote: Quote) -> float:
        """Rate how plainly a quote shows its polarity, by its two most telling words and the one most against it."""
        sign = {NEGATIVE: -1, POSITIVE: 1}.get(mention.polarity or "", 0)
        leanings = sorted(sign * self._leaning.get(word, 0) for word in _words_near(*quote))
        return sum(leanings[:1] + leanings[-2:])


def _words_near(text: str, start: int, end: int) -> set[str]:
    return _words(text[max(0, start - OPINION_REACH) : end + OPINION_REACH])


def _words(text: str) -> set[str]:
    return {text[start:end].casefold() for start, end in word_spans(text)}


def _ranks(values: np.ndarray) -> np.ndarray:
    """Place each value among the others, from 0 to 1. Equal values get one place."""
    return np.searchsorted(np.sort(values), values) / len(values)


def _likeness(texts: list[str]) -> np.ndarray:
    """Compute the cosines between texts by their words, of which the rarer weigh more."""
    words = list(map(_words, texts))
    places = {word: place for place, word in enumerate(sorted(set().union(*words)))}
    has_word = np.zeros((len(texts), len(places)))
    for row, own in enumerate(words):
        has_word[row, [places[word] for word in own]] = 1
    vectors = has_word * np.log(1 + len(texts) / has_word.sum(axis=0))
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True).clip(min=1e-9)
    return vectors @ vectors.T
