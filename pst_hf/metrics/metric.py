"""The reported score, as an `evaluate` metric."""

from collections.abc import Sequence
from typing import Any

import evaluate
from datasets import Features, List, Value
from seqeval.metrics import f1_score

from pst_hf.metrics.scores import Scores, Terms, sentiment_scores, span_scores
from pst_hf.text.spans import TERM_TYPES, Record, word_spans
from pst_hf.text.tags import terms_to_tags

_SCORED = ("start", "end", "label")
_TERMS = List({name: Value(TERM_TYPES[name]) for name in _SCORED})


class SpanF1(evaluate.Metric):
    """Exact character-span precision, recall and F1.

    `compute(predictions=..., references=...)` takes one list of terms for each text. Given `texts=` too, it adds
    `tag_f1`: seqeval's score over the tags of words, which forgives a gold span that ends inside a word.
    """

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**{"keep_in_memory": True, **kwargs})

    def _info(self) -> evaluate.MetricInfo:
        return evaluate.MetricInfo(
            description="F1 over exact character spans.",
            citation="",
            features=Features({"predictions": _TERMS, "references": _TERMS}),
        )

    def add_batch(self, *, predictions: Sequence[Terms], references: Sequence[Terms]) -> None:
        """Add several texts' terms. (`evaluate` fails on a method without a docstring.)"""
        super().add_batch(predictions=_scored_fields(predictions), references=_scored_fields(references))

    def add(self, *, prediction: Terms, reference: Terms) -> None:
        """Add one text's terms."""
        self.add_batch(predictions=[prediction], references=[reference])

    def _compute(
        self, predictions: Sequence[Terms], references: Sequence[Terms], texts: Sequence[str] | None = None
    ) -> dict[str, Any]:
        predictions, references = list(predictions), list(references)
        scores = span_scores(predictions, references)
        if texts is not None:
            words = [word_spans(text) for text in texts]
            gold, predicted = (list(map(terms_to_tags, terms, words)) for terms in (references, predictions))
            scores["tag_f1"] = float(f1_score(gold, predicted, zero_division=0))
        return scores


def score_records(predictions: Sequence[Terms], records: Sequence[Record]) -> Scores:
    references, texts = [record["terms"] for record in records], [record["text"] for record in records]
    scores = SpanF1().compute(predictions=predictions, references=references, texts=texts)
    return scores | sentiment_scores(predictions, references)


def _scored_fields(texts_terms: Sequence[Any]) -> list[list[dict[str, Any]]]:
    return [[{name: term[name] for name in _SCORED} for term in terms] for terms in texts_terms]
