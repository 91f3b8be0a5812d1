"""The state of a run: what a method is given, and what it has produced so far."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from datasets.fingerprint import Hasher

from pst_hf.metrics.scores import Scores
from pst_hf.run.data import RunData
from pst_hf.run.encoders import Encoder, Start, Trained
from pst_hf.run.engine import Engine, Row
from pst_hf.run.objectives import Objectives
from pst_hf.run.plan import Plan
from pst_hf.run.results import DiscriminatorAccuracy, DiscriminatorCheck, TeacherResult
from pst_hf.stages import Difficulty, Filter, NegativeRule, PosTagger
from pst_hf.text.spans import Record, Term

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class CustomFunctions:
    """The functions passed to `ProgressiveSelfTrainer`. None selects the paper's own."""

    difficulty: Difficulty | None = None
    negative_rules: Mapping[str, NegativeRule] | None = None
    keep: Filter | None = None

    @cached_property
    def digests(self) -> dict[str, str | None]:
        return {name: None if function is None else Hasher.hash(function) for name, function in vars(self).items()}


@dataclass(frozen=True)
class Round:
    number: int  # 0 for the baseline
    tagger: Trained
    offered: list[Row]  # each with `text`, `terms`, `acceptance` and `kept`
    pseudo_labelled: int  # the sentences that the tagger has learnt, from earlier rounds too
    validation: Scores | None  # None where no sentence is held out
    seconds: float

    @property
    def f1(self) -> float:
        return self.validation["f1"] if self.validation else 0.0


@dataclass
class Run:
    """A method reads the data and the encoders here, calls the engine, and records what it made."""

    engine: Engine
    data: RunData
    encoder: Encoder
    teachers: Sequence[Encoder]
    custom: CustomFunctions = field(default_factory=CustomFunctions)
    pos_tagger: PosTagger | None = None

    # The model that new taggers start from, if it is not the plain encoder.
    prepared: Trained | None = None
    # For some texts, the probability that each word is positive rather than negative.
    positive_probability: dict[str, list[float]] = field(default_factory=dict)
    rounds: list[Round] = field(default_factory=list)
    # The chosen round's tagger after fine-tuning on the validation sentences, and after cutting its vocabulary.
    refitted: Trained | None = None
    trimmed: Trained | None = None
    # For each training sentence, the terms that cross-validation found.
    out_of_fold: list[list[Term]] | None = None
    # The curriculum's score for each sentence of the pool.
    ease: list[float] | None = None
    teacher_results: list[TeacherResult] = field(default_factory=list)
    discriminator: Trained | None = None
    discriminator_checks: list[DiscriminatorCheck] = field(default_factory=list)
    discriminator_accuracy: DiscriminatorAccuracy | None = None

    @property
    def plan(self) -> Plan:
        return self.engine.plan

    @property
    def start(self) -> Start:
        return self.prepared or self.encoder

    @property
    def labelled_splits(self) -> dict[str, list[Record]]:
        """In cross-validation, the training sentences are the validation ones too."""
        data = self.data
        return {"train": data.train} | ({"validation": data.train} if self.plan.folds else {}) | data.held_out

    @property
    def objectives(self) -> Objectives:
        labels, polarities = self.data.labels, self.data.polarities
        trusts_teachers = self.plan.are_teachers_prepared or bool(self.data.terms_with_polarity)
        return Objectives(self.plan, labels, polarities, self.positive_probability, trusts_teachers)

    @property
    def best(self) -> Round:
        """The round with the best validation score. The later one wins a tie, since it has learnt from more."""
        return max(reversed(self.rounds), key=lambda each: each.f1)

    @property
    def chosen(self) -> Round:
        return self.best if self.plan.select == "best" else self.rounds[-1]

    @property
    def delivered(self) -> Trained:
        return self.trimmed or self.refitted or self.chosen.tagger

    def train_tagger(self, name: str, kind: str, records: Sequence[Record], start: Start, share: float = 1) -> Trained:
        """Train a tagger for a `share` of its kind's usual steps. Without records, only adapt its head to our tags."""
        objective = self.objectives.tags(records)
        if not records and isinstance(start, Trained):
            return self.engine.retag(name, start, objective)
        return self.engine.fit(name, kind, start, objective, share=share)

    def score(self, tagger: Trained, split: str, suffix: int | str) -> Scores | None:
        """Score a tagger on the validation or test sentences, if there are any. `suffix` ends the stage's name."""
        records = self.data.held_out.get(split)
        return self.engine.score(f"{split}-{suffix}", tagger, records) if records else None

    def end_round(self, tagger: Trained, offered: list[Row], pseudo_labelled: int) -> bool:
        """Record a round, and return whether it is the best so far. Without validation sentences it always is.

        To save disk space, this deletes the weights of all models that a later round cannot start from.
        """
        number, scores = len(self.rounds), self.score(tagger, "validation", len(self.rounds))
        improved = not self.rounds or not scores or scores["f1"] > self.best.f1
        seconds = self.engine.store.seconds - sum(each.seconds for each in self.rounds)
        self.rounds.append(Round(number, tagger, offered, pseudo_labelled, scores, seconds))
        needed = [self.encoder, self.start, self.rounds[0].tagger, self.chosen.tagger, tagger, self.discriminator]
        self.engine.store.prune(keep={each.key for each in needed if each})
        if scores:
            kept = sum(row["kept"] for row in offered)
            what = f"Round {number}: kept {kept:,} of {len(offered):,} sentences;" if number else "Baseline:"
            joint = f", with polarity {100 * scores['sentiment']['joint_f1']:.1f}" if "sentiment" in scores else ""
            logger.info(f"{what} validation F1 {100 * scores['f1']:.1f}{joint}")
            for chart, value in {"validation_f1": scores["f1"], "offered": len(offered), "kept": kept}.items():
                self.engine.tensorboard.add(f"rounds/{chart}", value, number)
        return improved
