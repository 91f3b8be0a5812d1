"""What a stage can learn: tags, teachers' probabilities, verdicts on terms, or masked words."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np

from pst_hf import training
from pst_hf.run.encoders import Encoder
from pst_hf.text.spans import Record
from pst_hf.text.tags import TagScheme, boundary_names
from pst_hf.training.base import PackedTrainer, Row
from pst_hf.training.discriminator import balanced_rows
from pst_hf.training.sentiment import SentimentTrainer


@dataclass(frozen=True)
class Objective:
    """A trainer with its data. `key` identifies both, and `outputs` names the head's, or is None for masked words."""

    trainer: Callable[..., PackedTrainer]
    key: list[Any]
    outputs: list[str] | None
    count_rows: Callable[[Encoder], int]
    reading_question: str | None = None
    polarities: Sequence[str] = ()


@dataclass(frozen=True)
class Objectives:
    """Builds the objectives for one run's labels."""

    labels: Sequence[str]
    join_probability: float
    reading_question: str | None = None
    long_text_probability: float = 0.0
    polarities: Sequence[str] = ()
    # For some texts, the probability that each word is positive rather than negative.
    praise: Mapping[str, list[float]] = field(default_factory=dict)
    # Teachers that have seen no labelled polarity know less of it than `praise` does.
    trusts_teachers: bool = False

    @property
    def _joining(self) -> dict[str, float]:
        long = {"long_text_probability": self.long_text_probability} if self.long_text_probability else {}
        return {"join_probability": self.join_probability, **long}

    def tags(self, records: Sequence[Record]) -> Objective:
        """Learn the records' terms: as B/I/O tags, or as starts and ends if there is a reading question."""
        if self.polarities:
            return self._with_polarities(records, [records])
        question = self.reading_question
        kind = training.ReadingComprehensionTrainer if question else training.TaggerTrainer
        trainer = partial(kind, train_dataset=records, **self._joining)
        outputs = boundary_names(self.labels) if question else TagScheme.for_labels(self.labels).names
        return Objective(trainer, [records, *self._joining.values()], outputs, _windows(records, question), question)

    def soft_tags(
        self, gold: Sequence[Record], texts: Sequence[str], words: Sequence[np.ndarray], teachers: Sequence[str]
    ) -> Objective:
        """Learn gold records together with the probabilities of the `words` of `texts`. `teachers` are keys."""
        rows = [*gold, *({"text": text, "probabilities": each} for text, each in zip(texts, words, strict=True))]
        trainer = partial(training.StudentTrainer, train_dataset=rows, **self._joining)
        key = [[gold, [teachers, texts]], *self._joining.values()]
        if self.polarities:
            return self._with_polarities(rows, key, self.trusts_teachers)
        return Objective(trainer, key, TagScheme.for_labels(self.labels).names, _windows(rows))

    def polarity_alone(self) -> Objective:
        """Learn `praise`, and nothing about terms."""
        return self._with_polarities([{"text": text} for text in self.praise], [list(self.praise)])

    def _with_polarities(self, rows: Sequence[Any], key: list[Any], trusts_teachers: bool = False) -> Objective:
        praise = [self.praise.get(row["text"]) for row in rows]
        data = [{**row, "praise": words} for row, words in zip(rows, praise, strict=True)]
        trainer = partial(SentimentTrainer, train_dataset=data, trusts_teachers=trusts_teachers, **self._joining)
        outputs = TagScheme.for_labels(self.labels, self.polarities).names
        return Objective(trainer, [key, praise, self._joining], outputs, _windows(rows), polarities=self.polarities)

    def verdicts(self, question: str, all_negatives: bool, candidates: list[Row]) -> Objective:
        """Learn to tell terms from their negatives, as `stages.make_candidates` gives them."""
        options: dict[str, Any] = {"question": question, "all_negatives": all_negatives}
        trainer = partial(training.DiscriminatorTrainer, train_dataset=candidates, **options)
        rows = len(balanced_rows(candidates, all_negatives))
        return Objective(trainer, [candidates, question, all_negatives], ["RIGHT"], lambda _: rows)

    def masked_words(self, texts: Sequence[str], head_only: bool = False) -> Objective:
        """Learn to fill in masked words. The stage's name must tell whether it is `head_only`."""
        rows = [{"text": text} for text in texts]
        trainer = partial(training.MaskedLMTrainer, train_dataset=rows, head_only=head_only)
        return Objective(trainer, [texts], None, _windows(rows))


def _windows(rows: Sequence[Any], question: str | None = None) -> Callable[[Encoder], int]:
    return lambda encoder: len(encoder.row_lengths([row["text"] for row in rows], question))
