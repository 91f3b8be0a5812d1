"""Training a tagger on its teachers' probabilities."""

from typing import Any

import numpy as np
import torch

from pst_hf.text.spans import Span, word_spans
from pst_hf.text.tags import carry_over
from pst_hf.training.base import Row
from pst_hf.training.tagger import TaggerTrainer


class StudentTrainer(TaggerTrainer):
    """A `TaggerTrainer` whose records may have `probabilities` in place of `terms`: a row of tags for each word."""

    def record_labels(self, record: Row, offsets: list[Span]) -> list[Any]:
        if record.get("probabilities") is None:
            return np.eye(self.model.config.num_labels)[super().record_labels(record, offsets)].tolist()
        words = np.array(record["probabilities"]).reshape(-1, self.model.config.num_labels)
        return carry_over(words, word_spans(record["text"]), offsets).tolist()

    def token_losses(self, logits: torch.Tensor, labels: torch.Tensor) -> torch.Tensor:
        return -(logits.log_softmax(dim=-1) * labels).sum(dim=-1)
