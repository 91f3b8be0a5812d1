"""Labelling the pool with the tagger, and keeping what the discriminator accepts."""

from collections.abc import Callable, Mapping
from typing import Any

from pst_hf.inference.discriminator import ACCEPT_AT, Discriminator
from pst_hf.inference.extractor import Extractor
from pst_hf.soft_labels import word_probabilities
from pst_hf.spans import Term

Filter = Callable[[Mapping[str, Any]], bool]


def pseudo_label(batch: Mapping[str, Any], extractor: Extractor) -> dict[str, list[list[Term]]]:
    """Adds the tagger's `terms` to rows with `text`."""
    return {"terms": extractor(batch["text"])}


def soft_label(batch: Mapping[str, Any], extractor: Extractor) -> dict[str, list[list[list[float]]]]:
    """Adds the tagger's `probabilities` to rows with `text`: for each word, one for each tag."""
    found = zip(batch["text"], extractor.predict(batch["text"]), strict=True)
    words = (word_probabilities(text, each.offsets, each.logits) for text, each in found)
    return {"probabilities": [each.astype(float).round(4).tolist() for each in words]}


def judge_terms(batch: Mapping[str, Any], discriminator: Discriminator) -> dict[str, list[list[float]]]:
    """Adds `acceptance`, the discriminator's probability for each term, to rows with `text` and `terms`."""
    return {"acceptance": discriminator(batch["text"], batch["terms"])}


def all_terms_accepted(row: Mapping[str, Any]) -> bool:
    """One rejected term drops the sentence. A sentence without terms is kept unasked."""
    return all(probability >= ACCEPT_AT for probability in row["acceptance"])
