"""The terms that users get who load a model with `transformers` alone."""

from collections.abc import Sequence
from pathlib import Path

import torch
from transformers import pipeline

from pst_hf.models.loading import quiet_transformers
from pst_hf.spans import Term, make_term, strip_span

PIPELINE_STRIDE = 32


def pipeline_terms(model: Path, texts: Sequence[str], device: torch.device) -> list[list[Term]]:
    with quiet_transformers():
        extract = pipeline("token-classification", model=str(model), device=device, trust_remote_code=False)
        stride = min(PIPELINE_STRIDE, extract.tokenizer.model_max_length // 4)
        found = [extract(text, aggregation_strategy="simple", stride=stride) for text in texts]
    return [
        [make_term(text, *strip_span(text, each["start"], each["end"]), each["entity_group"]) for each in entities]
        for text, entities in zip(texts, found, strict=True)
    ]
