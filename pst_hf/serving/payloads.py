"""The service's requests and answers, as plain JSON values.

Pydantic is not used: it refuses the lone surrogate of a review cut inside an emoji, and its errors quote the text.
"""

import json
from collections.abc import Callable
from typing import Any, NamedTuple

from pst_hf.text.spans import Term
from pst_hf.text.tags import term_class

# The Hub's aggregation strategies. All are accepted, and all give the terms of `pst-hf extract`.
AGGREGATIONS = ("simple", "first", "average", "max")


class PayloadError(Exception):
    """A request whose JSON has the wrong shape. The message never quotes a text."""


class Payload(NamedTuple):
    """The texts of a request, and the function that makes its answer from their terms."""

    texts: list[str]
    answer: Callable[[list[list[Term]]], Any]


def extract_payload(payload: Any) -> Payload:
    """Read `{"texts": [...]}`, which is answered with the records that `pst-hf extract` writes."""
    texts = _texts(_field(payload, "texts", '["The battery life is short."]'), "texts")

    def answer(found: list[list[Term]]) -> Any:
        return {"records": [{"text": text, "terms": terms} for text, terms in zip(texts, found, strict=True)]}

    return Payload(texts, answer)


def hub_payload(payload: Any) -> Payload:
    """Read a request of the Hub's token-classification API, with one text or a list of them."""
    inputs = _field(payload, "inputs", '"The battery life is short."')
    if not isinstance(inputs, str | list):
        raise PayloadError("inputs must be a string or a list of strings")
    ignored = _ignored_labels(payload.get("parameters") or {})

    def answer(found: list[list[Term]]) -> Any:
        entities = [[_entity(term) for term in terms if term_class(term) not in ignored] for terms in found]
        return entities[0] if isinstance(inputs, str) else entities

    return Payload([inputs] if isinstance(inputs, str) else _texts(inputs, "inputs"), answer)


def _field(payload: Any, name: str, example: str) -> Any:
    if not isinstance(payload, dict) or name not in payload:
        raise PayloadError(f'the body must be an object like {{"{name}": {example}}}')
    return payload[name]


def _texts(values: Any, name: str) -> list[str]:
    if not isinstance(values, list):
        raise PayloadError(f"{name} must be a list of strings")
    for index, value in enumerate(values):
        if not isinstance(value, str | None):
            raise PayloadError(f"{name}[{index}] must be a string or null")
    return [value or "" for value in values]


def _ignored_labels(parameters: Any) -> list[str]:
    """Check the Hub's parameters, and return `ignore_labels`, the only one that has an effect."""
    if not isinstance(parameters, dict):
        raise PayloadError("parameters must be an object")
    if unknown := parameters.keys() - {"aggregation_strategy", "ignore_labels", "stride"}:
        raise PayloadError(f"{json.dumps(min(unknown)[:80])} is not aggregation_strategy, ignore_labels or stride")
    if parameters.get("aggregation_strategy") not in (None, *AGGREGATIONS):
        raise PayloadError(f"terms are always whole, so aggregation_strategy must be one of {', '.join(AGGREGATIONS)}")
    return _texts(parameters.get("ignore_labels") or [], "ignore_labels")


def _entity(term: Term) -> dict[str, Any]:
    place = {"start": term["start"], "end": term["end"]}
    return {"entity_group": term_class(term), "score": term["score"], "word": term["text"], **place}
