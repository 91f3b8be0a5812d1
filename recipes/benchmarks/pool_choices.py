"""Ways to keep part of a pool that teachers have labelled. Each gives the sentences' indices, the best first."""

from collections.abc import Callable, Sequence

import numpy as np
from sklearn.feature_extraction.text import TfidfVectorizer

from pst_hf.text.spans import Record

Choice = Callable[[Sequence[str], Sequence[np.ndarray], Sequence[Record]], np.ndarray]


def at_random(texts: Sequence[str], words: Sequence[np.ndarray], gold: Sequence[Record]) -> np.ndarray:
    return np.arange(len(texts))  # a pool comes shuffled


def certain(texts: Sequence[str], words: Sequence[np.ndarray], gold: Sequence[Record]) -> np.ndarray:
    """By the least certain word."""
    return np.argsort([-rows.max(axis=1).min() for rows in words], kind="stable")


def certain_by_share(texts: Sequence[str], words: Sequence[np.ndarray], gold: Sequence[Record]) -> np.ndarray:
    """The same, but sentences with terms come as often as in the labelled data, while they last."""
    order = certain(texts, words, gold)
    has_terms = np.array([words[index].argmax(axis=1).any() for index in order])
    share = np.mean([bool(record["terms"]) for record in gold])
    due = np.where(has_terms, has_terms.cumsum() / share, (~has_terms).cumsum() / (1 - share))
    return order[np.argsort(due, kind="stable")]


def alike(texts: Sequence[str], words: Sequence[np.ndarray], gold: Sequence[Record]) -> np.ndarray:
    """By the TF-IDF cosine with the nearest labelled sentence."""
    vectors = TfidfVectorizer().fit_transform([*texts, *(record["text"] for record in gold)])
    cosines = (vectors[: len(texts)] @ vectors[len(texts) :].T).toarray()
    return np.argsort(-cosines.max(axis=1), kind="stable")


CHOICES: dict[str, Choice] = {each.__name__: each for each in (at_random, certain, certain_by_share, alike)}
