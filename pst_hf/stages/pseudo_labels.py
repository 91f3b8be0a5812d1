"""Labelling the pool with the tagger, and keeping what the discriminator accepts."""

from collections.abc import Callable, Mapping
from typing import Any

from pst_hf.inference.discriminator import ACCEPT_AT, Discriminator
from pst_hf.inference.extractor import Extractor
from pst_hf.spans import Term

Filter = Callable[[Mapping[str, Any]], bool]


def pseudo_label(batch: Mapping[str, Any], extractor: Extractor) -> dict[str, list[list[Term]]]:
    """Adds the tagger's `terms` to rows with `text`."""
    return {"terms": extractor(batch["text"])}


def judge_terms(batch: Mapping[str, Any], discriminator: Discriminator) -> dict[str, list[list[float]]]:
    """Adds `acceptance`, the discriminator's probability for each term, to rows with `text` and `terms`."""
    return {"acceptance": discriminator(batch["text"], batch["terms"])}


def all_terms_accepted(row: Mapping[str, Any]) -> bool:
    """One rejected term drops the sentence. A sentence without terms is kept unasked."""
    return all(probability >= ACCEPT_AT for probability in row["acceptance"])
