"""The five methods of Wang et al. (EMNLP 2021), up to progressive self-training with a discriminator."""

import math
import random
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields
from functools import cached_property, partial
from itertools import accumulate
from typing import TYPE_CHECKING, Any, Literal

from pst_hf import stages
from pst_hf.errors import PSTError
from pst_hf.methods import filtering
from pst_hf.methods.base import SHORT_FINETUNE_SHARE, Method, PlannedStage, Sizes, StageDefaults
from pst_hf.settings import setting
from pst_hf.text.spans import Record, bare_record

if TYPE_CHECKING:
    from pst_hf.methods.run import Run
    from pst_hf.run.encoders import Encoder, Trained

# With more than six layers, a discriminator at the tagger's learning rate often collapses to one answer for all.
DEEP_DISCRIMINATOR_RATE = 5e-5
# A discriminator that goes on from the last round gets this share of the steps of its first training.
CONTINUED_SHARE = 0.25
# For the forecast: the sentences that a discriminator keeps, and its rows for each term.
KEPT_SHARE = 0.85
ROWS_FOR_A_TERM = {"sample": 2, "all": 6}

_GROUP = "the paper's methods"


@dataclass(kw_only=True)
class SelfTrainingSettings:
    curriculum_order: Literal["easy_first", "random", "hard_first"] = setting(
        "easy_first", _GROUP, "The order in which the pool is offered."
    )
    subset_sizes: Literal["growing", "equal", "shrinking"] = setting(
        "growing", _GROUP, "How the size of a round's subset compares with the last one's."
    )
    subset_increment: int | None = setting(
        None, _GROUP, "The difference between two subsets, in sentences. By default, the size of the smallest."
    )
    tagger_retraining: Literal["pretrain_finetune", "joint", "pretrain_only"] = setting(
        "pretrain_finetune", _GROUP, "Train on the kept sentences, then the labelled ones; on both; or on the kept."
    )
    negative_rules: list[Literal["E1", "E2", "E3", "E4"]] = setting(
        ["E1", "E2", "E3", "E4"], _GROUP, "Wrong left boundary, wrong right boundary, not an aspect, wrong type."
    )
    discriminator_question: str | None = setting(None, _GROUP, "With {term} in it, and {label} for typed terms.")
    discriminator_retraining: Literal["continue", "restart", "none"] = setting(
        "continue", _GROUP, "Go on from the last round with a sample of the data, start anew on all of it, or stop."
    )
    discriminator_negatives: Literal["sample", "all"] = setting(
        "sample", _GROUP, "An epoch shows one freshly drawn negative for each term, or every one of them."
    )
    min_discriminator_accuracy: float = setting(
        0.6, _GROUP, "A discriminator with less on validation never filters. 0 turns the check off, as in the paper."
    )

    def check(self) -> None:
        if self.subset_increment and self.subset_sizes == "equal":
            raise PSTError("equal subsets have no subset_increment. Leave one of the two settings out.")
        if self.min_discriminator_accuracy > 1:
            raise PSTError(f"min_discriminator_accuracy must be at most 1, not {self.min_discriminator_accuracy:g}.")
        if not self.negative_rules:
            raise PSTError("negative_rules needs at least one rule.")
        if self.discriminator_question is not None and "{term}" not in self.discriminator_question:
            raise PSTError("discriminator_question needs {term} in it, where the term goes.")


class ST(Method):
    name, title = "st", "self-training"
    own_settings = ("architecture", *(each.name for each in fields(SelfTrainingSettings)), "difficulty", "keep")
    stage_kinds = (*Method.stage_kinds, "pretrain", "discriminator")
    default_rounds = 4

    def run_rounds(self, run: "Run", baseline: "Trained") -> None:
        subsets = self._curriculum(run, baseline) if self.progressive else [run.data.pool] * self.plan.num_rounds
        tagger, kept, discriminator = baseline, list[Record](), filtering.CheckedDiscriminator(run, self.settings)
        has_polarity = bool(run.data.terms_with_polarity)  # or the tagger knows less of it than `run.praise`
        for number, subset in enumerate(subsets, start=1):
            if self.has_discriminator:
                discriminator.train(number - 1, kept, partial(self._discriminator_steps, number - 1))
            labelled = run.engine.label(f"labels-{number}", tagger, subset)
            offered = filtering.filter_labels(run, number, labelled, discriminator.good)
            accepted = [bare_record(row["text"], row["terms"], has_polarity) for row in offered if row["kept"]]
            # A curriculum's subsets accumulate. Plain self-training labels the whole pool anew.
            kept = kept + accepted if self.progressive else accepted
            tagger = self._train_new_tagger(run, number, kept)
            if not run.end_round(tagger, offered) and not self.progressive:
                break
        if self.has_discriminator:
            filtering.report_accuracy(run, self.settings)

    def round_stages(self, sizes: Sizes) -> Iterator[PlannedStage]:
        offered, retraining = self.round_sizes(sizes.pool), self.settings.tagger_retraining
        share = KEPT_SHARE if self.has_discriminator else 1
        kept = [0, *(share * size for size in (accumulate(offered) if self.progressive else offered))]
        questions = max(1, ROWS_FOR_A_TERM[self.settings.discriminator_negatives] * sizes.terms)
        if self.progressive:
            yield PlannedStage("difficulty", "pool", sizes.pool)
        for number, size in enumerate(offered, start=1):
            yield PlannedStage(f"labels-{number}", "pool", size)
            if self.has_discriminator:
                rows = round(questions * (1 + kept[number - 1] / sizes.rows))
                if steps := self._discriminator_steps(number - 1, questions, rows):
                    yield PlannedStage(f"discriminator-{number - 1}", "questions", rows, "discriminator", steps)
                yield PlannedStage(f"filter-{number}", "questions", round(size * sizes.terms / sizes.rows))
            if retraining == "joint":
                yield self.training(f"joint-{number}", "baseline", "pool", sizes.rows + kept[number])
            else:
                yield self.training(f"pretrain-{number}", "pretrain", "pool", kept[number])
            if retraining == "pretrain_finetune":
                share = finetune_share(sizes.rows, kept[number])
                yield self.training(f"finetune-{number}", "finetune", "labelled", sizes.rows, share)

    @classmethod
    def stage_defaults(cls, encoder: "Encoder", teachers: Sequence["Encoder"]) -> dict[str, StageDefaults]:
        common = super().stage_defaults(encoder, teachers)
        rate = min(encoder.learning_rate, DEEP_DISCRIMINATOR_RATE) if encoder.layers > 6 else encoder.learning_rate
        return common | {
            "finetune": common["finetune"]._replace(follows_epochs=True),
            "pretrain": StageDefaults(100, encoder.learning_rate),
            "discriminator": StageDefaults(180, rate),
        }

    @cached_property
    def settings(self) -> SelfTrainingSettings:
        # A plan from release 0.2.0 has no check.
        stored: dict[str, Any] = {"min_discriminator_accuracy": 0} | self.plan.method_settings
        return SelfTrainingSettings(**{name: stored[name] for name in self.own_settings if name in stored})

    def round_sizes(self, pool_size: int) -> list[int]:
        if not self.progressive:
            return super().round_sizes(pool_size)
        trend, increment = self.settings.subset_sizes, self.settings.subset_increment
        sizes = stages.subset_sizes(pool_size, self.plan.num_rounds, 0 if trend == "equal" else increment)
        return sizes[::-1] if trend == "shrinking" else sizes

    def _curriculum(self, run: "Run", baseline: "Trained") -> list[list[str]]:
        """Cut the pool into a subset for each round: by default growing ones, easiest first."""
        papers = stages.mean_absolute_logit if self.plan.reading_question else stages.mean_top_logit
        score = partial(stages.score_difficulty, difficulty=run.custom.difficulty or papers)
        pool, rng = run.data.pool, random.Random(self.plan.seed_for("order"))
        ease = run.engine.column("difficulty", baseline, pool, score, "ease", run.custom.digests["difficulty"])
        run.history.ease = ease
        orders = {"easy_first": ease, "hard_first": [-each for each in ease], "random": [rng.random() for _ in ease]}
        subsets = stages.cut_curriculum(orders[self.settings.curriculum_order], self.round_sizes(len(pool)))
        return [[pool[index] for index in subset] for subset in subsets]

    def _train_new_tagger(self, run: "Run", number: int, kept: list[Record]) -> "Trained":
        """Train a tagger from the encoder: by default on the kept sentences, and then on the labelled ones."""
        gold, retraining = run.data.train, self.settings.tagger_retraining
        if retraining == "joint":
            return run.train_tagger(f"joint-{number}", "baseline", [*gold, *kept], run.start)
        pretrained = run.train_tagger(f"pretrain-{number}", "pretrain", kept, run.start) if kept else None
        if retraining == "pretrain_only":
            if not pretrained:
                raise PSTError(f"round {number} has kept no sentence, so pretrain_only has nothing to train on.")
            return pretrained
        share = finetune_share(*(sum(len(each["terms"]) for each in records) for records in (gold, kept)))
        return run.train_tagger(f"finetune-{number}", "finetune", gold, pretrained or run.start, share)

    def _discriminator_steps(self, after_round: int, gold_rows: int, rows: int) -> int:
        """Return the steps of the discriminator's training after a round, or 0 if it is not trained again."""
        stage, retraining = self.plan.stages["discriminator"], self.settings.discriminator_retraining
        if after_round == 0 or retraining == "restart":
            return stage.steps(rows)
        return math.ceil(CONTINUED_SHARE * stage.steps(gold_rows)) if retraining == "continue" else 0


def finetune_share(gold_terms: float, kept_terms: float) -> float:
    """Return the share of the usual steps that fine-tuning takes: the fewer, the more terms pretraining has seen."""
    return max(SHORT_FINETUNE_SHARE, gold_terms / (gold_terms + kept_terms))


class Supervised(ST):
    name, title = "supervised", "supervised fine-tuning"
    default_rounds = 0
    works_without_validation = True


class STDis(ST):
    name, title = "st_dis", "self-training with a discriminator"
    has_discriminator = True


class PST(ST):
    name, title = "pst", "progressive self-training"
    progressive = True


class PSTDis(ST):
    name, title = "pst_dis", "progressive self-training with a discriminator"
    progressive = has_discriminator = True
