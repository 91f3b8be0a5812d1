"""What a stage can learn: tags, teachers' probabilities, the discriminator's answers, or masked words."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from pst_hf.run.plan import Plan
from pst_hf.text.spans import Record
from pst_hf.text.tags import TagScheme, boundary_names
from pst_hf.training.base import PackedTrainer, Row
from pst_hf.training.discriminator import DiscriminatorTrainer, balanced_rows
from pst_hf.training.masked_lm import MaskedLMTrainer
from pst_hf.training.tagger import ReadingComprehensionTrainer, SentimentTrainer, StudentTrainer, TaggerTrainer


@dataclass(frozen=True)
class Objective:
    """A trainer with its data set. `key` identifies both in the stage cache."""

    trainer: Callable[..., PackedTrainer]
    dataset: Sequence[Any]
    key: list[Any]
    outputs: list[str] | None  # the head's, or None for a language-model head
    reading_question: str | None = None
    polarities: Sequence[str] = ()
    questions: int | None = None  # for a discriminator, its examples in an epoch

    @property
    def texts(self) -> list[str]:
        return [row["text"] for row in self.dataset]


@dataclass(frozen=True)
class Objectives:
    """Builds the objectives for one run's labels."""

    plan: Plan
    labels: Sequence[str]
    polarities: Sequence[str]
    positive_probability: Mapping[str, list[float]] = field(default_factory=dict)
    # Whether teachers' polarities count. Those that have seen no labelled one know less than `positive_probability`.
    trusts_teachers: bool = False
    joins: bool = True  # whether sentences are joined as the plan says

    @property
    def scheme(self) -> TagScheme:
        return TagScheme.for_labels(self.labels, self.polarities)

    @property
    def _joining(self) -> dict[str, float]:
        join, long = (self.plan.join_probability, self.plan.long_text_probability) if self.joins else (0.0, 0)
        return {"join_probability": join} | ({"long_text_probability": long} if long else {})

    def tags(self, records: Sequence[Record]) -> Objective:
        """Learn the records' terms: as B/I/O tags, or as starts and ends if there is a reading question."""
        if self.polarities:
            return self._with_polarities(records, [records])
        question = self.plan.reading_question
        trainer = ReadingComprehensionTrainer if question else TaggerTrainer
        outputs = boundary_names(self.labels) if question else self.scheme.names
        key = [records, *self._joining.values()]
        return Objective(partial(trainer, **self._joining), records, key, outputs, question)

    def soft_tags(self, gold: Sequence[Record], soft: Sequence[Row], teacher_keys: Sequence[str]) -> Objective:
        """Learn gold records together with rows that have the teachers' `probabilities`."""
        rows, key = [*gold, *soft], [[gold, [teacher_keys, [row["text"] for row in soft]]], *self._joining.values()]
        if self.polarities:
            return self._with_polarities(rows, key, self.trusts_teachers)
        return Objective(partial(StudentTrainer, **self._joining), rows, key, self.scheme.names)

    def polarity_alone(self) -> Objective:
        """Learn `positive_probability`, and nothing about terms."""
        texts = list(self.positive_probability)
        return self._with_polarities([{"text": text} for text in texts], [texts])

    def _with_polarities(self, rows: Sequence[Any], key: list[Any], trusts_teachers: bool = False) -> Objective:
        known = [self.positive_probability.get(row["text"]) for row in rows]
        dataset = [{**row, "positive_probability": words} for row, words in zip(rows, known, strict=True)]
        trainer = partial(SentimentTrainer, trusts_teachers=trusts_teachers, **self._joining)
        return Objective(trainer, dataset, [key, known, self._joining], self.scheme.names, polarities=self.polarities)

    def answers(self, candidates: list[Row], question: str, all_negatives: bool) -> Objective:
        """Learn to tell terms from their negatives, as `stages.make_candidates` gives them."""
        trainer = partial(DiscriminatorTrainer, question=question, all_negatives=all_negatives)
        questions = len(balanced_rows(candidates, all_negatives))
        return Objective(trainer, candidates, [candidates, question, all_negatives], ["RIGHT"], questions=questions)

    def masked_words(self, texts: Sequence[str], head_only: bool = False) -> Objective:
        """Learn to fill in masked words. `head_only` is not in the key, so give such a stage a name of its own."""
        rows = [{"text": text} for text in texts]
        return Objective(partial(MaskedLMTrainer, head_only=head_only), rows, [texts], None)
