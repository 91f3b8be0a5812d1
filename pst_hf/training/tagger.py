"""Training the B/I/O tagger."""

import random
from typing import Any

import torch
from torch.nn import functional

from pst_hf.text.spans import Span, Term
from pst_hf.text.tags import TagScheme
from pst_hf.training.base import PackedTrainer, Row
from pst_hf.training.collator import Example

MAX_JOINED_SENTENCES = 6


class TaggerTrainer(PackedTrainer):
    """Trains a token-classification model on records: a data set with `text` and `terms`.

    The loss is cross-entropy averaged over each sentence's tokens, then over the sentences. A text longer than a
    sentence is cut as it will be for prediction, and each piece counts as a sentence.

    Args:
        join_probability: How often a sentence starts a run of several that are read as one text. The stock pipeline
            gives the model whole reviews, and a model that has only seen single sentences does badly on them.
        long_text_probability: How often a whole batch is read as one text, as long as the longest reviews.

    Other arguments are `PackedTrainer`'s.
    """

    def __init__(
        self, *args: Any, join_probability: float = 0.0, long_text_probability: float = 0.0, **kwargs: Any
    ) -> None:
        super().__init__(*args, **kwargs)
        self.join_probability, self.long_text_probability = join_probability, long_text_probability
        config = self.model.config
        self.scheme = TagScheme(
            [name for _, name in sorted(config.id2label.items())], getattr(config, "polarities", ())
        )
        self.train_dataset = self._tokenize(list(self.train_dataset))

    def _tokenize(self, records: list[Row]) -> list[Row]:
        rows = []
        for record, tokens in zip(
            records, self.window_tokenizer.tokenize([row["text"] for row in records]), strict=True
        ):
            ids, offsets = tokens.ids, tokens.offsets
            labels = self.record_labels(record, offsets)
            for start, end, *_ in self.window_tokenizer.windows(record["text"], offsets):
                rows.append({"input_ids": ids[start:end], "labels": labels[start:end]})
        return rows

    def record_labels(self, record: Row, offsets: list[Span]) -> list[Any]:
        return self.token_labels(record["terms"], offsets)

    def token_labels(self, terms: list[Term], offsets: list[Span]) -> list[Any]:
        return self.scheme.encode(terms, offsets)

    def make_examples(self, rows: list[Row], rng: random.Random) -> list[Example]:
        groups: list[list[Row]] = []
        wanted, is_long = 0, self.long_text_probability and rng.random() < self.long_text_probability
        for row in rows:
            joined_length = sum(len(other["input_ids"]) for other in [*groups[-1], row]) if groups else 0
            is_full = not is_long and groups and len(groups[-1]) == wanted
            if not groups or is_full or joined_length > self.window_tokenizer.max_content_length:
                groups.append([])
                wanted = rng.randint(2, MAX_JOINED_SENTENCES) if rng.random() < self.join_probability else 1
            groups[-1].append(row)
        return [self._example(group) for group in groups]

    def _example(self, sentences: list[Row]) -> Example:
        before, after = len(self.window_tokenizer.prefix), len(self.window_tokenizer.suffix)
        labels = [label for sentence in sentences for label in sentence["labels"]]
        weights = [1 / len(sentence["labels"]) for sentence in sentences for _ in sentence["labels"]]
        ids = self.window_tokenizer.with_special_tokens([i for sentence in sentences for i in sentence["input_ids"]])
        example: Example = {
            "input_ids": ids,
            "labels": labels[:1] * before + labels + labels[:1] * after,  # any will do where the weight is 0
            "weights": [0.0] * before + weights + [0.0] * after,
        }
        if self.window_tokenizer.has_token_types:
            example["token_type_ids"] = self.window_tokenizer.token_types(ids)
        return example

    def token_losses(self, logits: torch.Tensor, labels: torch.Tensor) -> torch.Tensor:
        return functional.cross_entropy(logits.flatten(0, 1), labels.flatten(), reduction="none").view(labels.shape)

    def used_token_ids(self) -> set[int]:
        content = [token for row in self.train_dataset for token in row["input_ids"]]
        return {self.window_tokenizer.pad_id, *self.window_tokenizer.with_special_tokens(content)}
