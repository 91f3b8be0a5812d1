"""Post-training an encoder on the domain's text."""

import random
from typing import Any

import torch
from torch.nn import functional

from pst_hf.errors import PSTError
from pst_hf.training.base import PackedTrainer, Row
from pst_hf.training.collator import Example

HIDDEN_SHARE = 0.15


class MaskedLMTrainer(PackedTrainer):
    """Trains a masked language model on a data set with `text`.

    As in BERT, 15% of a sentence's tokens are asked for: 80% of those are masked, 10% swapped and 10% left.

    Args:
        head_only: Fit a new head to the frozen encoder, which the gradients of a random head would damage.

    Other arguments are `PackedTrainer`'s.
    """

    def __init__(self, *args: Any, head_only: bool = False, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        if self.processing_class.mask_token_id is None:
            raise PSTError("this encoder's tokenizer has no mask token, so it cannot be post-trained.")
        texts = self.window_tokenizer.cut([row["text"] for row in self.train_dataset])
        self.train_dataset = [{"input_ids": text.ids[start:end]} for text in texts for start, end, *_ in text.windows]
        self._tokens = [token for row in self.train_dataset for token in row["input_ids"]]
        if head_only:
            self.model.base_model.requires_grad_(False)
            if (bias := self.model.get_output_embeddings().bias) is not None:
                # Start the bias at the log of the token frequencies, which would take many steps to learn.
                counts = torch.bincount(torch.tensor(self._tokens), minlength=len(bias)) + 0.1
                bias.data.copy_((counts / counts.sum()).log())

    def make_examples(self, rows: list[Row], rng: random.Random) -> list[Example]:
        return [self._example(row["input_ids"], rng) for row in rows]

    def _example(self, content: list[int], rng: random.Random) -> Example:
        labels = self.window_tokenizer.with_special_tokens(content)
        example: Example = {"input_ids": labels.copy(), "labels": labels, "weights": [0.0] * len(labels)}
        first = len(self.window_tokenizer.prefix)
        asked = rng.sample(range(first, first + len(content)), max(1, round(HIDDEN_SHARE * len(content))))
        for index in asked:
            shown = [self.processing_class.mask_token_id, rng.choice(self._tokens), labels[index]]
            example["input_ids"][index] = rng.choices(shown, weights=[8, 1, 1])[0]
            example["weights"][index] = 1 / len(asked)
        return example

    def compute_loss(self, model: torch.nn.Module, inputs: dict[str, Any], *args: Any, **kwargs: Any) -> Any:
        """Pass only the asked tokens to the last layer, which costs as much as all the rest of a small encoder."""
        asked = inputs["weights"] > 0
        with self.model.get_output_embeddings().register_forward_pre_hook(lambda _, states: states[0][asked]):
            targets = {name: inputs[name][asked] for name in ("labels", "weights")}
            return super().compute_loss(model, inputs | targets, *args, **kwargs)

    def token_losses(self, logits: torch.Tensor, labels: torch.Tensor) -> torch.Tensor:
        return functional.cross_entropy(logits, labels, reduction="none")
