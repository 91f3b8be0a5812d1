"""How to call a model with `transformers` alone, and the terms that those who do so get."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
from transformers import pipeline

from pst_hf.models.loading import quiet_transformers
from pst_hf.text.spans import Term, make_term, strip_span
from pst_hf.text.tags import split_class
from pst_hf.utils.files import read_json

STRIDE = 32


def pipeline_arguments(model: Path) -> dict[str, Any]:
    """Return the arguments that suit the model's tokenizer.

    `first` keeps words whole, but only where the tokenizer marks their inner pieces, as WordPiece does. Elsewhere it
    takes all between two spaces for a word, and would return `screen,` for `screen`.
    """
    marks_pieces = read_json(model / "tokenizer.json")["model"].get("continuing_subword_prefix")
    longest = read_json(model / "tokenizer_config.json")["model_max_length"]
    return {"aggregation_strategy": "first" if marks_pieces else "simple", "stride": min(STRIDE, longest // 4)}


def pipeline_call(model: Path, model_argument: str) -> str:
    """Return the code that builds the model's pipeline, given its argument `model=...`."""
    arguments = pipeline_arguments(model)
    trust = ", trust_remote_code=True" if (model / "bilstm.py").exists() else ""
    strategy = f'aggregation_strategy="{arguments["aggregation_strategy"]}"'
    return f'pipeline("token-classification", {model_argument}, {strategy}, stride={arguments["stride"]}{trust})'


def pipeline_terms(model: Path, texts: Sequence[str], device: torch.device) -> list[list[Term]]:
    arguments = pipeline_arguments(model)
    with quiet_transformers():
        extract = pipeline("token-classification", model=str(model), device=device, trust_remote_code=False)
        found = [extract(text, **arguments) for text in texts]
    polarities = getattr(extract.model.config, "polarities", ())

    def term(text: str, entity: dict[str, Any]) -> Term:
        label, polarity = split_class(entity["entity_group"], polarities)
        plain = make_term(text, *strip_span(text, entity["start"], entity["end"]), label)
        return {**plain, "polarity": polarity} if polarity else plain

    return [[term(text, entity) for entity in entities] for text, entities in zip(texts, found, strict=True)]
