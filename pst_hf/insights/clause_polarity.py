"""Telling whether a clause that names no term is a complaint or praise."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from pst_hf.insights.reviews import Review
from pst_hf.insights.statistics.tally import NEGATIVE, POSITIVE
from pst_hf.insights.themes import CHUNK_CLAUSES, Examples

NEUTRAL = "neutral"
# The probe learns a polarity only from at least so many of the corpus's own clauses.
MIN_EXAMPLES = 20
# A clause is neutral unless it is this likely to lean one way, or if the probe finds it this likely to be neutral.
SURE, SURE_OF_NEUTRAL = 0.8, 0.6
# A classifier that knows only two answers is sure of both too often.
MAX_CLASSIFIER_ODDS = 20

Classifier = Callable[[Mapping[str, Any]], dict[str, list[list[float]]]]


def judge_clauses(
    clauses: Examples, known: Examples, reviews: Sequence[Review], classifier: Classifier | None
) -> None:
    """Set the polarity of each of the `clauses`, from a sentiment classifier and a probe, multiplied as odds.

    The probe is a linear model of the polarities that the extractor gave to the `known` mentions. It knows the
    corpus's own words and what is neutral. Ratings play no part, since they are what polarities are to explain.
    """
    odds, neutral = _probe(clauses.vectors, known)
    if odds is None and classifier is None:
        return
    odds = np.ones(len(clauses.mentions)) if odds is None else odds
    if classifier:
        asked = np.flatnonzero(neutral < SURE_OF_NEUTRAL)
        texts = [reviews[each.review].text[each.start : each.end] for each in (clauses.mentions[row] for row in asked)]
        chunks = (texts[first : first + CHUNK_CLAUSES] for first in range(0, len(texts), CHUNK_CLAUSES))
        praise = np.array([np.mean(words) for chunk in chunks for words in classifier({"text": chunk})["praise"]])
        odds[asked] *= (praise / (1 - praise).clip(min=1e-6)).clip(1 / MAX_CLASSIFIER_ODDS, MAX_CLASSIFIER_ODDS)
    for mention, for_praise, for_neutral in zip(clauses.mentions, odds / (1 + odds), neutral, strict=True):
        mention.confidence = float(max(for_praise, 1 - for_praise))
        is_neutral = mention.confidence < SURE or for_neutral >= SURE_OF_NEUTRAL
        mention.polarity = NEUTRAL if is_neutral else POSITIVE if for_praise > 0.5 else NEGATIVE


def _probe(vectors: np.ndarray, known: Examples) -> tuple[np.ndarray | None, np.ndarray]:
    """Give each vector's odds of praise against complaint, or None without examples, and its chance to be neutral."""
    from sklearn.linear_model import LogisticRegression

    counts = Counter(mention.polarity for mention in known.mentions)
    learnt = [polarity for polarity in (NEGATIVE, POSITIVE, NEUTRAL) if counts[polarity] >= MIN_EXAMPLES]
    if learnt[:2] != [NEGATIVE, POSITIVE]:
        return None, np.zeros(len(vectors))
    rows = [row for row, mention in enumerate(known.mentions) if mention.polarity in learnt]
    labels = [learnt.index(str(known.mentions[row].polarity)) for row in rows]
    model = LogisticRegression(C=3, class_weight="balanced", max_iter=1000).fit(known.vectors[rows], labels)
    chances = model.predict_proba(vectors)
    return chances[:, 1] / chances[:, 0].clip(min=1e-6), chances[:, 2:].sum(axis=1)
