"""Labelling the pool with the tagger, and keeping what the discriminator accepts."""

from collections.abc import Callable, Mapping
from typing import Any

from pst_hf.inference.discriminator import ACCEPT_AT, Discriminator
from pst_hf.inference.extractor import Extractor
from pst_hf.text.spans import Term, word_spans
from pst_hf.text.tags import carry_over, softmax

Filter = Callable[[Mapping[str, Any]], bool]


def pseudo_label(batch: Mapping[str, Any], extractor: Extractor) -> dict[str, list[list[Term]]]:
    """Add the tagger's `terms` to rows with `text`."""
    return {"terms": extractor(batch["text"])}


def soft_label(batch: Mapping[str, Any], extractor: Extractor) -> dict[str, list[list[list[float]]]]:
    """Add the tagger's `probabilities` to rows with `text`: for each word, one for each tag."""
    found = zip(batch["text"], extractor.predict(batch["text"]), strict=True)
    words = (carry_over(softmax(each.logits), each.offsets, word_spans(text)) for text, each in found)
    return {"probabilities": [each.astype(float).round(4).tolist() for each in words]}


def judge_terms(batch: Mapping[str, Any], discriminator: Discriminator) -> dict[str, list[list[float]]]:
    """Add `acceptance`, the discriminator's probability for each term, to rows with `text` and `terms`."""
    return {"acceptance": discriminator(batch["text"], batch["terms"])}


def all_terms_accepted(row: Mapping[str, Any]) -> bool:
    """Keep a sentence unless the discriminator rejects one of its terms. One without terms is always kept."""
    return all(probability >= ACCEPT_AT for probability in row["acceptance"])
