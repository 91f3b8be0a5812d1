"""Training the discriminator."""

import random
from typing import Any

import torch
from torch.nn import functional

from pst_hf.inference.discriminator import encode_questions
from pst_hf.inference.windows import reads_token_types
from pst_hf.training.base import PackedTrainer, Row
from pst_hf.training.collator import Example


class DiscriminatorTrainer(PackedTrainer):
    """Trains a token classifier with one output, by binary cross-entropy on its first token.

    `train_dataset` is what `stages.make_candidates` gives. In an epoch each term is seen once as it is and once as a
    negative, so the classes are balanced. The negative is drawn afresh each time: first a rule, then one of its spans.

    Args:
        question: With `{term}` and perhaps `{label}` in it. It is saved in the model's config.
        all_negatives: Show every negative in each epoch instead, and balance the classes by weight.

    Other arguments are `PackedTrainer`'s.
    """

    def __init__(self, *args: Any, question: str | None = None, all_negatives: bool = False, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        if question is not None:
            self.model.config.question = question
        self.train_dataset = balanced_rows(list(self.train_dataset), all_negatives)

    def make_examples(self, rows: list[Row], rng: random.Random) -> list[Example]:
        asked = [(row["text"], rng.choice(rng.choice(row["choices"]))) for row in rows]
        examples = []
        for row, pair in zip(rows, encode_questions(self.window_tokenizer, self.model.config, asked), strict=True):
            rest = [0] * (len(pair) - 1)
            labels, weights = [row["label"], *rest], [row["weight"], *rest]
            example: Example = {"input_ids": pair.ids, "labels": labels, "weights": weights}
            if reads_token_types(self.model.config):
                example["token_type_ids"] = pair.type_ids
            examples.append(example)
        return examples

    def token_losses(self, logits: torch.Tensor, labels: torch.Tensor) -> torch.Tensor:
        return functional.binary_cross_entropy_with_logits(logits[..., 0], labels.float(), reduction="none")

    def used_token_ids(self) -> set[int]:
        used = {self.window_tokenizer.pad_id}
        for row in self.train_dataset:
            asked = [(row["text"], term) for choices in row["choices"] for term in choices]
            used.update(*(pair.ids for pair in encode_questions(self.window_tokenizer, self.model.config, asked)))
        return used


def balanced_rows(candidates: list[Row], all_negatives: bool = False) -> list[Row]:
    """Make a positive row for each term, and negative rows of the same weight. `choices` holds spans by rule."""
    rows = []
    for candidate in candidates:
        by_rule: dict[str, list[Row]] = {}
        for negative in candidate["negatives"]:
            by_rule.setdefault(negative["rule"], []).append(negative)
        rows.append({"text": candidate["text"], "label": 1, "choices": [[candidate["term"]]], "weight": 1.0})
        wrong = {"text": candidate["text"], "label": 0}
        if all_negatives:
            rows += [
                wrong | {"choices": [[span]], "weight": 1 / len(by_rule) / len(spans)}
                for spans in by_rule.values()
                for span in spans
            ]
        elif by_rule:
            rows.append(wrong | {"choices": list(by_rule.values()), "weight": 1.0})
    total = sum(row["weight"] for row in rows)
    return [row | {"weight": row["weight"] * len(rows) / total} for row in rows]
