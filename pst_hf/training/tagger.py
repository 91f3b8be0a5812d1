"""Training a tagger: on terms, on terms with polarities, on teachers' probabilities, or as reading comprehension."""

import random
from typing import Any

import numpy as np
import torch
from torch.nn import functional

from pst_hf.text.spans import Span, word_spans
from pst_hf.text.tags import TagScheme, carry_over, tag_runs, terms_to_tags, word_of_each_token
from pst_hf.training.base import PackedTrainer, Row
from pst_hf.training.collator import Example

MAX_JOINED_SENTENCES = 6
# Words outside terms are ten times as many as those inside, and their polarity matters only as practice.
OUTSIDE_WEIGHT = 0.1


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
        tags = [name for _, name in sorted(self.model.config.id2label.items())]
        self.scheme = TagScheme(tags, getattr(self.model.config, "polarities", ()))
        self.train_dataset = self._tokenize(list(self.train_dataset))

    def _tokenize(self, records: list[Row]) -> list[Row]:
        rows, texts = [], self.window_tokenizer.cut([record["text"] for record in records])
        for record, text in zip(records, texts, strict=True):
            labels = self.record_labels(record, text.offsets)
            for start, end, *_ in text.windows:
                rows.append({"input_ids": text.ids[start:end], "labels": labels[start:end]})
        return rows

    def record_labels(self, record: Row, offsets: list[Span]) -> list[Any]:
        return self.scheme.encode(record["terms"], offsets)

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


class StudentTrainer(TaggerTrainer):
    """A `TaggerTrainer` whose records may have `probabilities` in place of `terms`: a row of tags for each word."""

    def record_labels(self, record: Row, offsets: list[Span]) -> list[Any]:
        if record.get("probabilities") is None:
            return np.eye(self.model.config.num_labels)[super().record_labels(record, offsets)].tolist()
        words = np.array(record["probabilities"]).reshape(-1, self.model.config.num_labels)
        return carry_over(words, word_spans(record["text"]), offsets).tolist()

    def token_losses(self, logits: torch.Tensor, labels: torch.Tensor) -> torch.Tensor:
        return -(logits.log_softmax(dim=-1) * labels).sum(dim=-1)


class SentimentTrainer(TaggerTrainer):
    """Trains boundaries and polarities by separate losses on the same outputs, so that a row may teach only one.

    The boundaries' loss is over the tags summed across polarities. The polarity's is over its probability given that
    the token is in a term, which every token has. A row has `text` and any of:

    - `terms`, each with or without a `polarity`;
    - a teacher's `probabilities` in their place, whose polarities count only if `trusts_teachers`;
    - `positive_probability`: for each word, that of positive against negative. It is learnt wherever the row has no
      other polarity, and says nothing about `neutral`.

    Other arguments are `TaggerTrainer`'s. The model's config lists its `polarities`.
    """

    def __init__(self, *args: Any, trusts_teachers: bool = True, **kwargs: Any) -> None:
        self.trusts_teachers = trusts_teachers
        super().__init__(*args, **kwargs)

    def record_labels(self, record: Row, offsets: list[Span]) -> list[Any]:
        """Return for each token the weights of the plain tags, of the polarities, and of negative against positive."""
        scheme, words = self.scheme, word_spans(record["text"])
        plain = np.zeros((len(offsets), len(scheme.plain_names)))
        polarity = np.zeros((len(offsets), len(scheme.polarities)))
        if record.get("probabilities") is not None:
            tags = carry_over(np.reshape(record["probabilities"], (-1, len(scheme.names))), words, offsets)
            plain, polarity = tags @ scheme.to_plain, tags @ scheme.to_polarity * self.trusts_teachers
        elif record.get("terms") is not None:
            plain = np.eye(plain.shape[1])[TagScheme(scheme.plain_names).encode(record["terms"], offsets)]
            known = [term for term in record["terms"] if term.get("polarity") in scheme.polarities]
            polarity = scheme.to_polarity[scheme.encode(known, offsets)]
        sides = np.zeros((len(offsets), 2))
        if record.get("positive_probability"):
            positive = np.array(record["positive_probability"])[word_of_each_token(words, offsets)]
            inside = plain[:, 1:].sum(axis=1)
            weight = (inside - polarity.sum(axis=1) + OUTSIDE_WEIGHT * (1 - inside)).clip(0)
            sides = np.stack([1 - positive, positive], axis=1) * weight[:, None]
        return np.concatenate([plain, polarity, sides], axis=1).astype(np.float32).tolist()

    def token_losses(self, logits: torch.Tensor, labels: torch.Tensor) -> torch.Tensor:
        def pooled(groups: np.ndarray) -> torch.Tensor:
            mask = torch.from_numpy(groups).to(logits).log()
            return (logits[..., None] + mask).logsumexp(dim=-2)

        plain, polarity = pooled(self.scheme.to_plain), pooled(self.scheme.to_polarity)
        sides = polarity[..., [0, -1]]  # negative comes first, and positive last
        return -(torch.cat([each.log_softmax(dim=-1) for each in (plain, polarity, sides)], dim=-1) * labels).sum(-1)


class ReadingComprehensionTrainer(TaggerTrainer):
    """Trains a token classifier to mark the first and the last token of each term, by binary cross-entropy.

    The model's outputs are `START-` and `END-` for each label, and its config holds the `reading_question` that it
    reads before the sentence. The arguments are `TaggerTrainer`'s.
    """

    def record_labels(self, record: Row, offsets: list[Span]) -> list[Any]:
        outputs = self.model.config.label2id
        labels = [[0.0] * len(outputs) for _ in offsets]
        for first, after, label in tag_runs(terms_to_tags(record["terms"], offsets)):
            labels[first][outputs[f"START-{label}"]] = labels[after - 1][outputs[f"END-{label}"]] = 1.0
        return labels

    def token_losses(self, logits: torch.Tensor, labels: torch.Tensor) -> torch.Tensor:
        return functional.binary_cross_entropy_with_logits(logits, labels, reduction="none").sum(dim=-1)
