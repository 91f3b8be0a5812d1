"""Training extraction as reading comprehension."""

from typing import Any

import torch
from torch.nn import functional

from pst_hf.text.spans import Span, Term
from pst_hf.text.tags import tag_runs, terms_to_tags
from pst_hf.training.tagger import TaggerTrainer


class ReadingComprehensionTrainer(TaggerTrainer):
    """Trains a token classifier to mark the first and the last token of each term, by binary cross-entropy.

    The model's outputs are `START-` and `END-` for each label, and its config holds the `reading_question` that it
    reads before the sentence. The arguments are `TaggerTrainer`'s.
    """

    def token_labels(self, terms: list[Term], offsets: list[Span]) -> list[Any]:
        outputs = self.model.config.label2id
        labels = [[0.0] * len(outputs) for _ in offsets]
        for first, after, label in tag_runs(terms_to_tags(terms, offsets)):
            labels[first][outputs[f"START-{label}"]] = labels[after - 1][outputs[f"END-{label}"]] = 1.0
        return labels

    def token_losses(self, logits: torch.Tensor, labels: torch.Tensor) -> torch.Tensor:
        return functional.binary_cross_entropy_with_logits(logits, labels, reduction="none").sum(dim=-1)
