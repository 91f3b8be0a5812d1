"""The bodies that the service takes, and their answers. msgspec checks their shape, and its errors quote no text."""

from typing import Any

from msgspec import Struct

from pst_hf.text.spans import Term
from pst_hf.text.tags import term_class


class ExtractBody(Struct):
    """It is answered with the records that `pst-hf extract` writes."""

    texts: list[str | None]

    def read_texts(self) -> list[str]:
        return [text or "" for text in self.texts]

    def answer(self, found: list[list[Term]]) -> Any:
        return {"records": [{"text": t, "terms": terms} for t, terms in zip(self.read_texts(), found, strict=True)]}


class _Parameters(Struct, forbid_unknown_fields=True):
    ignore_labels: list[str] | None = None
    aggregation_strategy: str | None = None
    stride: Any = None

    def __post_init__(self) -> None:
        if self.aggregation_strategy not in (None, "simple", "first", "average", "max"):
            raise ValueError("terms are always whole, so aggregation_strategy must be simple, first, average or max")


class HubBody(Struct):
    """A request of the Hub's token-classification API. Of its parameters, only `ignore_labels` has an effect."""

    inputs: str | list[str | None]
    parameters: _Parameters | None = None

    def read_texts(self) -> list[str]:
        return [self.inputs] if isinstance(self.inputs, str) else [text or "" for text in self.inputs]

    def answer(self, found: list[list[Term]]) -> Any:
        ignored = (self.parameters and self.parameters.ignore_labels) or []
        entities = [[_entity(term) for term in terms if term_class(term) not in ignored] for terms in found]
        return entities[0] if isinstance(self.inputs, str) else entities


def _entity(term: Term) -> dict[str, Any]:
    place = {"start": term["start"], "end": term["end"]}
    return {"entity_group": term_class(term), "score": term["score"], "word": term["text"], **place}
