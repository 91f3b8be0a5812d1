"""What a method's loop is given: the data, the engine, and the history of its rounds."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields
from functools import cached_property, partial
from typing import Any

from datasets.fingerprint import Hasher

from pst_hf.metrics.metric import score_records
from pst_hf.run.data import RunData
from pst_hf.run.encoders import Encoder, Trained
from pst_hf.run.engine import Engine
from pst_hf.run.folder import RunFolder
from pst_hf.run.mapping import Row
from pst_hf.run.objectives import Objectives
from pst_hf.run.plan import Plan
from pst_hf.stages.curriculum import Difficulty
from pst_hf.stages.negatives import NegativeRule, PosTagger
from pst_hf.stages.pseudo_labels import Filter
from pst_hf.text.spans import Record, Term

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class CustomFunctions:
    """A researcher's functions. None stands for the paper's own."""

    difficulty: Difficulty | None = None
    negative_rules: Mapping[str, NegativeRule] | None = None
    keep: Filter | None = None

    @cached_property
    def digests(self) -> dict[str, str | None]:
        given = {each.name: getattr(self, each.name) for each in fields(self)}
        return {name: None if function is None else Hasher.hash(function) for name, function in given.items()}


@dataclass(frozen=True)
class Round:
    """A tagger and the sentences that it was offered, each with `text`, `terms`, `acceptance` and `kept`."""

    number: int  # 0 for the baseline
    tagger: Trained
    offered: list[Row]
    validation: dict[str, Any] | None  # None where no sentence is held out
    seconds: float

    @property
    def f1(self) -> float:
        return self.validation["f1"] if self.validation else 0.0


@dataclass
class History:
    """What a run has produced so far. The results and the delivered folder are made from it."""

    select: str
    rounds: list[Round] = field(default_factory=list)
    # The chosen round's tagger after a last fine-tuning that includes the validation sentences.
    refitted: Trained | None = None
    # The last tagger with its vocabulary cut. It reads every text but the test set's as it did.
    trimmed: Trained | None = None
    discriminator: Trained | None = None
    # For each training sentence, the terms that cross-validation found.
    out_of_fold: list[list[Term]] | None = None
    # A curriculum's score for each sentence of the pool.
    ease: list[float] | None = None
    # The method's own entries in results.json.
    results: dict[str, Any] = field(default_factory=dict)

    @property
    def best(self) -> Round:
        """The round with the best validation score. The later one wins a tie, having learnt from more."""
        return max(reversed(self.rounds), key=lambda each: each.f1)

    @property
    def chosen(self) -> Round:
        return self.best if self.select == "best" else self.rounds[-1]

    @property
    def delivered(self) -> Trained:
        return self.trimmed or self.refitted or self.chosen.tagger

    def scored_on(self, split: str) -> Trained:
        """Return the tagger whose score on this split is the final one, which is never one that trained on it."""
        return self.delivered if split == "test" else self.chosen.tagger


@dataclass(frozen=True)
class Run:
    plan: Plan
    data: RunData
    encoder: Encoder
    teachers: Sequence[Encoder]
    engine: Engine
    history: History
    custom: CustomFunctions
    pos_tagger: PosTagger | None
    # The model that has learnt the starter corpus, or else polarity from the pool.
    prepared: Trained | None = None
    # For some texts, the probability that each word is positive rather than negative.
    praise: Mapping[str, list[float]] = field(default_factory=dict)

    @property
    def start(self) -> Encoder | Trained:
        """What a new tagger starts from."""
        return self.prepared or self.encoder

    @property
    def objectives(self) -> Objectives:
        plan, data = self.plan, self.data
        joining = (plan.join_probability, plan.reading_question, plan.long_text_probability)
        trusts_teachers = plan.starter or bool(data.terms_with_polarity)
        return Objectives(data.labels, *joining, data.polarities, self.praise, trusts_teachers)

    @cached_property
    def learnt(self) -> dict[str, int]:
        """For each held-out split, how many of its texts the run or a model that it starts from has learnt."""
        sources = [self.plan.encoder, *self.plan.teachers]
        return self.data.count_learnt([text for source in sources for text in RunFolder(source).trained_texts()])

    def train_tagger(
        self, name: str, kind: str, records: Sequence[Record], start: Encoder | Trained, share: float = 1
    ) -> Trained:
        """Train a tagger on records, for a `share` of the steps that this kind of stage usually takes."""
        if not records and isinstance(start, Trained):
            return self.engine.retag(name, start, self.objectives.tags([]).outputs or [], self.data.polarities)
        settings = self.plan.stages[kind]
        steps = partial(settings.share_of_steps, share)
        return self.engine.fit(name, start, self.objectives.tags(records), settings, steps)

    def predict(self, tagger: Trained, split: str, suffix: int | str) -> list[list[Term]]:
        """Find the terms in the validation or test sentences. `suffix` ends the stage's name."""
        texts = [record["text"] for record in self.data.held_out[split]]
        return [row["terms"] for row in self.engine.label(f"{split}-{suffix}", tagger, texts)]

    def score(self, tagger: Trained, split: str, suffix: int | str) -> dict[str, Any]:
        return score_records(self.predict(tagger, split, suffix), self.data.held_out[split])

    def end_round(self, tagger: Trained, offered: list[Row], keep: Sequence[Encoder | Trained] = ()) -> bool:
        """Score a round's tagger, and return whether it beats all before it, as it does where nothing is held out.

        To save disk space, this deletes the weights that no later round starts from, unless they are in `keep`.
        """
        history, number, store = self.history, len(self.history.rounds), self.engine.store
        scores = self.score(tagger, "validation", number) if self.data.validation else None
        improved = not history.rounds or not scores or scores["f1"] > history.best.f1
        seconds = store.seconds - sum(each.seconds for each in history.rounds)
        history.rounds.append(Round(number, tagger, offered, scores, seconds))
        taggers = [history.rounds[0].tagger, history.chosen.tagger, tagger]
        needed = [self.encoder, self.start, *taggers, history.discriminator, *keep]
        store.prune(keep={each.key for each in needed if each})
        if not scores:
            return improved
        kept = sum(row["kept"] for row in offered)
        what = f"Round {number}: kept {kept:,} of {len(offered):,} sentences;" if number else "Baseline:"
        joint = f", with polarity {100 * scores['sentiment']['joint_f1']:.1f}" if "sentiment" in scores else ""
        logger.info(f"{what} validation F1 {100 * scores['f1']:.1f}{joint}")
        for chart, value in {"validation_f1": scores["f1"], "offered": len(offered), "kept": kept}.items():
            self.engine.board.add(f"rounds/{chart}", value, number)
        return improved
