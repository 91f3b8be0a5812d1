"""Scores for terms together with their polarities."""

from collections import Counter
from collections.abc import Iterable, Sequence
from statistics import fmean
from typing import Any

from pst_hf.metrics.scores import precision_and_recall
from pst_hf.text.spans import POLARITIES, Term


def sentiment_scores(predictions: Sequence[Sequence[Term]], references: Sequence[Sequence[Term]]) -> dict[str, Any]:
    """Return `{"sentiment": scores}`, or nothing unless both sides have polarities.

    A gold term without one of the three polarities, such as `conflict`, counts nowhere, and nor does a prediction on
    its span. `joint_f1` and `by_polarity` need span and polarity right. The others are over the terms that were found.
    """
    if not _has_polarities(predictions) or not _has_polarities(references):
        return {}
    # The gold and the predicted polarity of each span, with None for the side that lacks it.
    pairs: Counter[tuple[str | None, str | None]] = Counter()
    for predicted_terms, gold_terms in zip(predictions, references, strict=True):
        predicted, gold = _by_span(predicted_terms), _by_span(gold_terms)
        scored = [span for span in gold.keys() | predicted.keys() if span not in gold or gold[span] in POLARITIES]
        pairs.update((gold.get(span), predicted.get(span)) for span in scored)
    found = Counter({pair: count for pair, count in pairs.items() if None not in pair})
    present = [polarity for polarity in POLARITIES if any(polarity in pair for pair in found)]
    scores = {
        "joint_f1": _scores(pairs, POLARITIES)["f1"],
        "accuracy": _scores(found, POLARITIES)["recall"],
        "macro_f1": fmean([_scores(found, [polarity])["f1"] for polarity in present] or [0]),
        "by_polarity": {polarity: _scores(pairs, [polarity]) for polarity in POLARITIES},
    }
    return {"sentiment": scores}


def _has_polarities(texts_terms: Sequence[Sequence[Term]]) -> bool:
    return any(term.get("polarity") in POLARITIES for terms in texts_terms for term in terms)


def _by_span(terms: Iterable[Term]) -> dict[tuple[int, int, str], str]:
    return {(term["start"], term["end"], term["label"]): term.get("polarity", "") for term in terms}


def _scores(pairs: Counter[tuple[str | None, str | None]], polarities: Sequence[str]) -> dict[str, float]:
    gold, predicted = (sum(count for pair, count in pairs.items() if pair[side] in polarities) for side in (0, 1))
    return precision_and_recall(sum(pairs[polarity, polarity] for polarity in polarities), predicted, gold)
