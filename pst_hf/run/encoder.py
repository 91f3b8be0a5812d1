"""The pretrained encoder of a run: loaded once at the start, so that a bad one stops the run at once."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import torch
from transformers import PreTrainedTokenizerBase

from pst_hf.files import digest
from pst_hf.inference.extractor import Extractor
from pst_hf.models.loading import is_tagger, load_tokenizer, load_with_new_head, weights_digest
from pst_hf.run.estimate import seconds_per_token
from pst_hf.spans import ASPECT, tag_names

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Encoder:
    name: str
    tokenizer: PreTrainedTokenizerBase
    hidden_size: int
    parameters: int
    digest: str
    seconds_per_token: float

    @classmethod
    def load(cls, name: str, device: torch.device, texts: Sequence[str]) -> Self:
        """`texts` are for timing it."""
        tokenizer = load_tokenizer(name)
        if is_tagger(name):
            logger.info(f"{name} is already a tagger. Its head is replaced by a new one, and its encoder is kept.")
        model = load_with_new_head(name, tag_names([ASPECT]), seed=0)
        identity = digest([weights_digest(model.base_model), tokenizer.get_vocab()])
        speed = seconds_per_token(Extractor.from_model(model.to(device), tokenizer), texts)
        return cls(name, tokenizer, model.config.hidden_size, model.num_parameters(), identity, speed)
