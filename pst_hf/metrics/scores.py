"""Precision, recall and F1 over exact spans and polarities, the kinds of error, and a gain's interval."""

from collections import Counter
from collections.abc import Iterator, Sequence
from statistics import fmean
from typing import Any, NotRequired, TypedDict

import numpy as np

from pst_hf.text.spans import POLARITIES, Term

Terms = Sequence[Term]
ERROR_KINDS = ("missed", "spurious", "boundary", "label")


class Scores(TypedDict):
    """One model's scores on one set, from 0 to 1. docs/runs.md describes each."""

    precision: float
    recall: float
    f1: float
    support: int
    by_label: dict[str, dict[str, Any]]
    errors: dict[str, int]
    tag_f1: float
    sentiment: NotRequired[dict[str, Any]]


def span_scores(predictions: Sequence[Terms], references: Sequence[Terms]) -> dict[str, Any]:
    """Score predicted terms. One is right if its start, end and label are a gold term's."""
    labels = sorted({term["label"] for terms in (*predictions, *references) for term in terms})
    errors = Counter(kind for pair in zip(predictions, references, strict=True) for kind, *_ in find_errors(*pair))
    return {
        **_scores(sentence_counts(predictions, references)),
        "by_label": {label: _scores(sentence_counts(predictions, references, label)) for label in labels},
        "errors": {kind: errors[kind] for kind in ERROR_KINDS},
    }


def find_errors(predicted: Terms, gold: Terms) -> Iterator[tuple[str, Term, Terms]]:
    """Yield the kind, the term and the gold terms that it overlaps, for each wrong prediction and each missed term."""
    for term in predicted:
        touched = [other for other in gold if _overlap(term, other)]
        same_span = next((other for other in touched if _key(other)[:2] == _key(term)[:2]), None)
        if not same_span:
            yield "boundary" if touched else "spurious", term, touched
        elif same_span["label"] != term["label"]:
            yield "label", term, touched
        elif "polarity" in term and same_span.get("polarity") in set(POLARITIES) - {term["polarity"]}:
            yield "polarity", term, touched
    yield from (("missed", term, []) for term in gold if not any(_overlap(term, other) for other in predicted))


def gain_interval(before: Sequence[Terms], after: Sequence[Terms], references: Sequence[Terms]) -> tuple[float, float]:
    """Estimate a 95% interval for the gain in F1, by a bootstrap that draws the same sentences for both."""
    from scipy.stats import bootstrap

    if len(references) < 2:  # One sentence rules nothing out.
        return -1.0, 1.0
    old, new = sentence_counts(before, references), sentence_counts(after, references)

    def gain(drawn: np.ndarray) -> float:
        return _scores(new[drawn])["f1"] - _scores(old[drawn])["f1"]

    found = bootstrap([np.arange(len(references))], gain, n_resamples=2000, batch=100, method="percentile", rng=0)
    return float(found.confidence_interval.low), float(found.confidence_interval.high)


def sentence_counts(predictions: Sequence[Terms], references: Sequence[Terms], label: str | None = None) -> np.ndarray:
    """Count the right, the predicted and the gold terms of each sentence."""
    counts = []
    for pair in zip(predictions, references, strict=True):
        predicted, gold = ({_key(term) for term in terms if label in (None, term["label"])} for terms in pair)
        counts.append((len(predicted & gold), len(predicted), len(gold)))
    return np.array(counts, dtype=np.int64).reshape(-1, 3)


def _scores(counts: np.ndarray) -> dict[str, float]:
    """Score rows that count the right, the predicted and the gold terms."""
    right, predicted, gold = counts.sum(axis=0).tolist()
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


def sentiment_scores(predictions: Sequence[Terms], references: Sequence[Terms]) -> dict[str, Any]:
    """Return `{"sentiment": scores}`, or nothing unless both sides have polarities.

    A gold term without one of the three polarities, such as `conflict`, counts nowhere, and nor does a prediction on
    its span. `joint_f1` and `by_polarity` need span and polarity right. The others are over the terms that were found.
    """
    predicted, gold = (
        {(text, _key(term)): term.get("polarity", "") for text, terms in enumerate(side) for term in terms}
        for side in (predictions, references)
    )
    if any(set(POLARITIES).isdisjoint(side.values()) for side in (predicted, gold)):
        return {}
    scored = [span for span in gold.keys() | predicted.keys() if span not in gold or gold[span] in POLARITIES]
    # The gold and the predicted polarity of each span, with None for the side that lacks it.
    pairs = Counter((gold.get(span), predicted.get(span)) for span in scored)
    found = Counter({pair: count for pair, count in pairs.items() if None not in pair})
    present = [polarity for polarity in POLARITIES if any(polarity in pair for pair in found)]
    scores = {
        "joint_f1": _polarity_scores(pairs, POLARITIES)["f1"],
        "accuracy": _polarity_scores(found, POLARITIES)["recall"],
        "macro_f1": fmean([_polarity_scores(found, [polarity])["f1"] for polarity in present] or [0]),
        "by_polarity": {polarity: _polarity_scores(pairs, [polarity]) for polarity in POLARITIES},
    }
    return {"sentiment": scores}


def _polarity_scores(pairs: Counter[tuple[str | None, str | None]], polarities: Sequence[str]) -> dict[str, float]:
    gold, predicted = (sum(count for pair, count in pairs.items() if pair[side] in polarities) for side in (0, 1))
    return _scores(np.array([[sum(pairs[polarity, polarity] for polarity in polarities), predicted, gold]]))
