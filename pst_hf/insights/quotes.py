"""Choosing the quotes that show a point: sure of their polarity, typical, and unlike each other."""

import heapq
import zlib
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from pst_hf.insights.clauses import Quote, quote_of
from pst_hf.insights.reviews import Corpus, Mention, Review
from pst_hf.insights.tally import NEGATIVE, POSITIVE
from pst_hf.spans import word_spans

CANDIDATES = 150
# Shorter sentences give no detail, and longer ones are not read.
GOOD_LENGTHS = range(35, 170)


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
        typicality = likeness.mean(axis=1).argsort(kind="stable").argsort() / len(quotes)
        merit = 2 * np.array([self._sureness(each) for each in sample]) + typicality / 2
        merit += [(len(quote.text) in GOOD_LENGTHS) / 2 for quote in quotes]
        chosen: list[int] = []
        overlap = np.zeros(len(quotes))
        while len(chosen) < count and overlap.min() < 0.99:
            chosen.append(int(np.argmax(np.where(overlap < 0.99, merit - overlap, -np.inf))))
            overlap = np.maximum(overlap, likeness[chosen[-1]])
            overlap[chosen[-1]] = 1
        return [Example(quotes[each], self._reviews[sample[each].review], sample[each].polarity) for each in chosen]

    def _sureness(self, mention: Mention) -> float:
        """Rate how sure a mention's polarity is. The model's mistakes are mostly in reviews whose rating disagrees."""
        rating, sureness = self._reviews[mention.review].rating, mention.confidence - 0.1 * (not mention.key)
        if rating is None or mention.polarity not in (NEGATIVE, POSITIVE) or self._lowest == self._highest:
            return sureness
        height = (rating - self._lowest) / (self._highest - self._lowest)
        return sureness + min(0.75, height if mention.polarity == POSITIVE else 1 - height) / 2


def _likeness(texts: list[str]) -> np.ndarray:
    """Compute the cosines between texts by their words, of which the rarer weigh more."""
    words = [{text[start:end] for start, end in word_spans(text)} for text in map(str.casefold, texts)]
    places = {word: place for place, word in enumerate(sorted(set().union(*words)))}
    has_word = np.zeros((len(texts), len(places)))
    for row, own in enumerate(words):
        has_word[row, [places[word] for word in own]] = 1
    vectors = has_word * np.log(1 + len(texts) / has_word.sum(axis=0))
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True).clip(min=1e-9)
    return vectors @ vectors.T
