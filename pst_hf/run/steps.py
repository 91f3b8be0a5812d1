"""The steps that the algorithm is written in. Each is done once, and read back from its stage after that."""

import logging
import random
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from pst_hf import stages
from pst_hf.data.run_data import RunData
from pst_hf.errors import PSTError
from pst_hf.metrics.metric import score_records
from pst_hf.run.mapping import Row, map_rows, passes
from pst_hf.run.models import Models
from pst_hf.run.pieces import Pieces
from pst_hf.run.stage_store import Stage
from pst_hf.spans import Record, Term, make_term
from pst_hf.stages.negatives import NegativeRule, PosTagger

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Round:
    """Round 0 is the baseline. `offered` has `text`, `terms`, `acceptance` and `kept` for each sentence."""

    number: int
    tagger: Stage
    offered: list[Row]
    validation: dict[str, Any]
    seconds: float


@dataclass
class Run:
    data: RunData
    models: Models
    pieces: Pieces
    pos_tagger: PosTagger | None
    rounds: list[Round] = field(default_factory=list)
    ease: list[float] | None = None
    discriminator: Stage | None = None
    # What results.json tells of each teacher, by its stage.
    teachers: dict[str, dict[str, Any]] = field(default_factory=dict)
    # The delivered round's tagger after a last fine-tuning that includes the validation sentences.
    refitted: Stage | None = None

    def __post_init__(self) -> None:
        self.plan, self.store = self.models.plan, self.models.store
        self._digests = self.pieces.digests()

    @property
    def best(self) -> Round:
        """The later round wins a tie, having learnt from more."""
        return max(reversed(self.rounds), key=lambda each: each.validation["f1"])

    @property
    def delivered(self) -> Round:
        return self.best if self.plan.select == "best" else self.rounds[-1]

    @property
    def final_tagger(self) -> Stage:
        return self.refitted or self.delivered.tagger

    def scored_tagger(self, split: str) -> Stage:
        """The one whose score on this split is the final one: never one that has trained on it."""
        return self.final_tagger if split == "test" else self.delivered.tagger

    @property
    def negative_rules(self) -> Mapping[str, NegativeRule]:
        return self.pieces.negative_rules or {name: stages.NEGATIVE_RULES[name] for name in self.plan.negative_rules}

    def post_train(self) -> None:
        """Every model after this starts from its result."""
        self.models.post_train(self.data.pool)

    def train_baseline(self) -> Stage:
        return self.models.train_tagger("baseline", "baseline", self.data.train, start=None)

    def curriculum(self, baseline: Stage) -> list[list[str]]:
        """The pool in subsets: by default growing ones, easiest first."""

        def score() -> list[float]:
            papers = stages.mean_absolute_logit if self.plan.reading_question else stages.mean_top_logit
            difficulty = self.pieces.difficulty or papers
            function = partial(
                stages.score_difficulty, extractor=self.models.extractor(baseline), difficulty=difficulty
            )
            return [row["ease"] for row in map_rows(function, _rows(self.data.pool), "ease", "difficulty")]

        self.ease = self.store.rows("difficulty", [baseline.key, self.data.pool, self._digests["difficulty"]], score)
        rng = random.Random(self.plan.seed_for("order"))
        priority = {
            "easy_first": self.ease,
            "hard_first": [-ease for ease in self.ease],
            "random": [rng.random() for _ in self.ease],
        }[self.plan.curriculum_order]
        subsets = stages.cut_curriculum(priority, self.plan.round_sizes(len(self.data.pool)))
        return [[self.data.pool[index] for index in subset] for subset in subsets]

    def train_discriminator(self, after_round: int, kept: Sequence[Record]) -> None:
        """On the gold terms, the kept ones, and the negatives of both."""
        gold, pseudo = (self.candidates(records, self.negative_rules) for records in (self.data.train, kept))
        self.discriminator = self.models.train_discriminator(after_round, gold, pseudo, self.discriminator)

    def label_and_filter(self, number: int, texts: list[str], tagger: Stage) -> list[Row]:
        labelled = self.label(f"labels-{number}", texts, tagger)
        discriminator = self.discriminator

        def judge() -> list[Row]:
            if discriminator:
                function = partial(stages.judge_terms, discriminator=self.models.discriminator(discriminator))
                rows = map_rows(function, labelled, "acceptance", f"filter-{number}")
            else:
                rows = [{**row, "acceptance": []} for row in labelled]
            verdicts = passes(self.pieces.keep or stages.all_terms_accepted, rows)
            return [{**row, "kept": kept} for row, kept in zip(rows, verdicts, strict=True)]

        inputs = [labelled, discriminator and discriminator.key, self._digests["keep"]]
        return self.store.rows(f"filter-{number}", inputs, judge)

    def train_new_tagger(self, number: int, kept: Sequence[Record]) -> Stage:
        """From the pretrained encoder. By default first on the kept sentences, then on the gold ones."""
        if self.plan.tagger_retraining == "joint":
            return self.models.train_tagger("baseline", f"joint-{number}", [*self.data.train, *kept], start=None)
        pretrained = self.models.train_tagger("pretrain", f"pretrain-{number}", kept, start=None) if kept else None
        if self.plan.tagger_retraining == "pretrain_only":
            if not pretrained:
                raise PSTError(f"round {number} has kept no sentence, so pretrain_only has nothing to train on.")
            return pretrained
        gold_terms, kept_terms = (sum(len(each["terms"]) for each in records) for records in (self.data.train, kept))
        steps = partial(self.plan.finetune_steps, gold_terms, kept_terms)
        return self.models.train_tagger("finetune", f"finetune-{number}", self.data.train, pretrained, steps)

    def end_round(self, tagger: Stage, offered: list[Row]) -> bool:
        """Score the round's tagger, and tell whether it beats all before it."""
        number = len(self.rounds)
        scores = score_records(self.predict(number, tagger, "validation"), self.data.validation)
        improved = not self.rounds or scores["f1"] > self.best.validation["f1"]
        seconds = self.store.seconds - sum(each.seconds for each in self.rounds)
        self.rounds.append(Round(number, tagger, offered, scores, seconds))
        taggers = [self.rounds[0].tagger, self.delivered.tagger, tagger]
        self.store.prune(keep=[*taggers, self.discriminator, self.models.post_trained])
        kept = sum(row["kept"] for row in offered)
        what = f"Round {number}: kept {kept:,} of {len(offered):,} sentences;" if number else "Baseline:"
        logger.info(f"{what} validation F1 {100 * scores['f1']:.1f}")
        for chart, value in {"validation_f1": scores["f1"], "offered": len(offered), "kept": kept}.items():
            self.models.board.add(f"rounds/{chart}", value, number)
        return improved

    def train_on_validation(self) -> None:
        """They have chosen all that they can, and are labels like the others."""
        known = [each for each in self.data.validation if {t["label"] for t in each["terms"]} <= set(self.data.labels)]
        if unknown := len(self.data.validation) - len(known):
            logger.info(f"Left out of the last fine-tuning, for a label that training lacks: {unknown:,} sentences.")
        records, steps = [*self.data.train, *known], self.plan.last_finetune_steps
        self.refitted = self.models.train_tagger("finetune", "finetune-all", records, self.delivered.tagger, steps)

    def final_predictions(self, split: str) -> list[list[Term]]:
        return self.predict(self.delivered.number, self.scored_tagger(split), split)

    def predict(self, number: int, tagger: Stage, split: str) -> list[list[Term]]:
        texts = [record["text"] for record in self.data.held_out[split]]
        return [row["terms"] for row in self.label(f"{split}-{number}", texts, tagger)]

    def candidates(self, records: Sequence[Record], rules: Mapping[str, NegativeRule]) -> list[Row]:
        batch = {"text": [record["text"] for record in records], "terms": [record["terms"] for record in records]}
        columns = stages.make_candidates(batch, rules, self.data.labels, self.pos_tagger)
        return [dict(zip(columns, values, strict=True)) for values in zip(*columns.values(), strict=True)]

    def label(self, name: str, texts: list[str], tagger: Stage, models: Models | None = None) -> list[Row]:
        """`models` are those that trained the tagger, if not the run's own."""

        def label() -> list[Row]:
            function = partial(stages.pseudo_label, extractor=(models or self.models).extractor(tagger))
            return map_rows(function, _rows(texts), "terms", name)

        return self.store.rows(name, [tagger.key, texts], label)


def kept_records(offered: Sequence[Row]) -> list[Record]:
    return [
        {
            "text": row["text"],
            "terms": [make_term(row["text"], t["start"], t["end"], t["label"]) for t in row["terms"]],
        }
        for row in offered
        if row["kept"]
    ]


def _rows(texts: Sequence[str]) -> list[Row]:
    return [{"text": text} for text in texts]
