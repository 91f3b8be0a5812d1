"""Precision, recall and F1 over exact spans, the kinds of error, and how sure a gain is."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from pst_hf.text.spans import Term

Terms = Sequence[Term]
ERROR_KINDS = ("missed", "spurious", "boundary", "label")


def span_scores(predictions: Sequence[Terms], references: Sequence[Terms]) -> dict[str, Any]:
    """Score predicted terms. One is right if its start, end and label are a gold term's."""
    labels = sorted({term["label"] for terms in (*predictions, *references) for term in terms})
    errors = Counter(kind for pair in zip(predictions, references, strict=True) for kind, _ in find_errors(*pair))
    return {
        **_scores(sentence_counts(predictions, references)),
        "by_label": {label: _scores(sentence_counts(predictions, references, label)) for label in labels},
        "errors": {kind: errors[kind] for kind in ERROR_KINDS},
    }


def find_errors(predicted: Terms, gold: Terms) -> Iterator[tuple[str, Term]]:
    """Yield each wrong prediction with its kind, then each gold term that no prediction touches."""
    for term in predicted:
        touched = [other for other in gold if _overlap(term, other)]
        if not touched:
            yield "spurious", term
        elif _key(term)[:2] not in [_key(other)[:2] for other in touched]:
            yield "boundary", term
        elif _key(term) not in map(_key, touched):
            yield "label", term
    yield from (("missed", term) for term in gold if not any(_overlap(term, other) for other in predicted))


def gain_interval(
    before: Sequence[Terms], after: Sequence[Terms], references: Sequence[Terms], resamples: int = 2000
) -> tuple[float, float]:
    """Estimate a 95% interval for the gain in F1, by a bootstrap that draws the same sentences for both."""
    counts = np.stack([sentence_counts(before, references), sentence_counts(after, references)])
    rng = np.random.default_rng(0)
    totals = np.stack(
        [counts[:, rng.integers(len(references), size=len(references))].sum(1) for _ in range(resamples)]
    )
    f1 = 2 * totals[..., 0] / np.maximum(1, totals[..., 1] + totals[..., 2])
    low, high = np.quantile(f1[:, 1] - f1[:, 0], [0.025, 0.975])
    return float(low), float(high)


def sentence_counts(predictions: Sequence[Terms], references: Sequence[Terms], label: str | None = None) -> np.ndarray:
    """Count the right, the predicted and the gold terms of each sentence."""
    counts = []
    for pair in zip(predictions, references, strict=True):
        predicted, gold = ({_key(term) for term in terms if label in (None, term["label"])} for terms in pair)
        counts.append((len(predicted & gold), len(predicted), len(gold)))
    return np.array(counts, dtype=np.int64).reshape(-1, 3)


def _scores(counts: np.ndarray) -> dict[str, float]:
    return precision_and_recall(*counts.sum(axis=0).tolist())


def precision_and_recall(right: int, predicted: int, gold: int) -> dict[str, float]:
    return {
        "precision": right / max(1, predicted),
        "recall": right / max(1, gold),
        "f1": 2 * right / max(1, predicted + gold),
        "support": gold,
    }


def _key(term: Term) -> tuple[int, int, str]:
    return term["start"], term["end"], term["label"]


def _overlap(first: Term, second: Term) -> bool:
    return first["start"] < second["end"] and second["start"] < first["end"]
