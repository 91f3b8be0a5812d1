"""Choosing the passages of real reviews that are worth a teacher's time, and labelling them with it."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np
from scipy.special import entr

from builtin.passages import (
    BEGIN,
    CLAUSE,
    CLAUSE_WEIGHT,
    GENERAL,
    GENERAL_WEIGHT,
    INSIDE,
    OUTSIDE,
    POLARITY,
    POLARITY_WEIGHT,
    START,
    TAG,
    Passage,
)
from pst_hf.inference.decoding import clause_probabilities
from pst_hf.inference.extractor import Extractor
from pst_hf.text.spans import CLAUSE_POLARITIES
from pst_hf.text.tags import carry_over, softmax, tag_runs, word_of_each_token

# What remains of the teacher's odds for a polarity that people's labels rule out.
OVERRULED = 0.03
# A term's polarity is raised to this power, so that the student's tokens seldom fall on different sides.
SHARPENING = 1.5


def predict_words(extractor: Extractor, passages: Sequence[Passage]) -> Iterator[np.ndarray]:
    """Give for each passage the model's probabilities, as rows of targets."""
    for passage, found in zip(passages, extractor.predict([each.text for each in passages]), strict=True):
        words = passage.words.tolist()
        tags = carry_over(softmax(found.logits), found.offsets, words)
        by_polarity = tags[:, 1::2] + tags[:, 2::2]
        clauses = clause_probabilities(found.clause_logits)[word_of_each_token(found.offsets, words)]
        yield np.column_stack([tags[:, 0], tags[:, 1::2].sum(axis=1), tags[:, 2::2].sum(axis=1), by_polarity, clauses])


def doubt(predicted: np.ndarray) -> float:
    """Measure how unsure a model is of a passage's terms and polarities, for each word."""
    tags = entr(predicted[:, OUTSIDE]).sum() + entr(predicted[:, POLARITY]).sum()
    return float(tags + 0.2 * entr(predicted[:, CLAUSE]).sum()) / (len(predicted) + 5)


def taught(passage: Passage, predicted: np.ndarray) -> Passage:
    """Return the teacher's targets: one polarity for each term and clause, in which people's labels prevail."""
    targets, weights = predicted.astype("f4"), np.ones_like(passage.weights)
    weights[:, POLARITY_WEIGHT] = targets[:, BEGIN] + targets[:, INSIDE]
    terms = tag_runs([("O", "B-", "I-")[tag] for tag in targets[:, TAG].argmax(axis=1)])
    for first, after, _ in terms:
        labelled = passage.targets[first:after, POLARITY][passage.weights[first:after, POLARITY_WEIGHT] == 1]
        targets[first:after, POLARITY] = _verdict(targets[first:after, POLARITY], labelled) ** SHARPENING
    targets[:, POLARITY] /= targets[:, POLARITY].sum(axis=1, keepdims=True).clip(1e-9)
    starts = {*passage.sentence_starts(), *np.flatnonzero(targets[:, START] > 0.5).tolist()}
    for first, after in pairwise([*sorted(starts), len(targets)]):
        labelled = passage.targets[first:after, CLAUSE][passage.weights[first:after, CLAUSE_WEIGHT] == 1]
        targets[first:after, CLAUSE] = _verdict(targets[first:after, CLAUSE], labelled)
        targets[first:after, GENERAL] = targets[first:after, GENERAL].mean()
    weights[:, GENERAL_WEIGHT] = 1 - targets[:, CLAUSE.start + CLAUSE_POLARITIES.index("neutral")]
    return passage._replace(targets=targets, weights=weights)


def _verdict(probabilities: np.ndarray, labelled: np.ndarray) -> np.ndarray:
    odds = probabilities.mean(axis=0) + 1e-6
    if len(labelled):
        odds *= np.where(labelled.any(axis=0), 1, OVERRULED)
    return odds / odds.sum()
