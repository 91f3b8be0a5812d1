"""The self-training methods of Wang et al. (EMNLP 2021), with and without a curriculum and a discriminator."""

import logging
import math
import random
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import ClassVar

from pst_hf import stages
from pst_hf.errors import PSTError
from pst_hf.inference.discriminator import default_question
from pst_hf.methods.base import SHORT_FINETUNE_SHARE, Method, StageDefaults
from pst_hf.run.encoders import Encoder, Start, Trained
from pst_hf.run.engine import Row
from pst_hf.run.results import DiscriminatorAccuracy, DiscriminatorCheck
from pst_hf.run.run import Run
from pst_hf.stages import NEGATIVE_RULES, NegativeRule
from pst_hf.text.spans import Record, bare_record

logger = logging.getLogger(__name__)

# With more than six layers, a discriminator at the tagger's learning rate often collapses to one answer for all.
DEEP_DISCRIMINATOR_RATE = 5e-5
# A tagger that goes on from the last one knows the labelled sentences, and would only drift at the usual rate.
CONTINUED_RATE_SHARE = 0.2

_LOOP = ("architecture", "num_rounds", "tagger_retraining", "keep", "stages.pretrain")
_CURRICULUM = ("curriculum_order", "subset_sizes", "subset_increment", "difficulty", "tagger_start")
_DISCRIMINATOR = (
    *("negative_rules", "discriminator_question", "discriminator_retraining", "discriminator_negatives"),
    *("min_discriminator_accuracy", "stages.discriminator"),
)
# A discriminator that goes on from the last round gets this share of the steps of its first training.
CONTINUED_SHARE = 0.25
# A retraining that loses this much accuracy has begun to collapse, even if it is still above the minimum.
MAX_ACCURACY_LOST = 0.1
# A first training that fails is repeated once, at this share of its learning rates.
RETRY_RATE_SHARE = 0.4


class ST(Method):
    name, title = "st", "self-training"
    reads: ClassVar[tuple[str, ...]] = _LOOP
    default_rounds = 4
    needs_validation = True

    def run_rounds(self, run: Run, baseline: Trained) -> None:
        subsets = self._curriculum(run, baseline) if self.progressive else [run.data.pool] * self.plan.num_rounds
        tagger, kept, discriminator = baseline, list[Record](), CheckedDiscriminator(run)
        keep = (run.custom.keep or stages.all_terms_accepted, run.custom.digests["keep"])
        # A tagger that has seen no labelled polarity knows less of it than `run.positive_probability` does.
        with_polarity = bool(run.data.terms_with_polarity)
        stops_early = not self.progressive and self.plan.tagger_retraining != "pretrain_only"
        for number, subset in enumerate(subsets, start=1):
            if self.has_discriminator:
                discriminator.train(number - 1, kept)
            labelled = run.engine.label(f"labels-{number}", tagger, subset)
            offered = run.engine.filter(f"filter-{number}", labelled, discriminator.good, *keep)
            accepted = [bare_record(row["text"], row["terms"], with_polarity) for row in offered if row["kept"]]
            # A curriculum's subsets accumulate. Plain self-training labels the whole pool anew.
            kept = kept + accepted if self.progressive else accepted
            tagger = self._train_tagger(run, number, kept, tagger if self._goes_on else run.start)
            if not run.end_round(tagger, offered, len(kept)) and stops_early:
                break
        discriminator.report()

    def stage_defaults(self, encoder: Encoder, teachers: Sequence[Encoder]) -> dict[str, StageDefaults]:
        rate = min(encoder.learning_rate, DEEP_DISCRIMINATOR_RATE) if encoder.layers > 6 else encoder.learning_rate
        own = {"pretrain": StageDefaults(100, encoder.learning_rate), "discriminator": StageDefaults(180, rate)}
        if self._goes_on:
            own["finetune"] = StageDefaults(280, CONTINUED_RATE_SHARE * encoder.learning_rate, follows_epochs=True)
        return super().stage_defaults(encoder, teachers) | own

    @property
    def _goes_on(self) -> bool:
        return self.progressive and self.plan.tagger_start == "last"

    def round_sizes(self, pool_size: int) -> list[int]:
        if not self.progressive:
            return super().round_sizes(pool_size)
        trend, increment = self.plan.subset_sizes, self.plan.subset_increment
        sizes = stages.subset_sizes(pool_size, self.plan.num_rounds, 0 if trend == "equal" else increment)
        return sizes[::-1] if trend == "shrinking" else sizes

    def _curriculum(self, run: Run, baseline: Trained) -> list[list[str]]:
        """Cut the pool into a subset for each round: by default growing ones, easiest first."""
        papers = stages.mean_absolute_logit if self.plan.reading_question else stages.mean_top_logit
        score = partial(stages.score_difficulty, difficulty=run.custom.difficulty or papers)
        pool, rng = run.data.pool, random.Random(self.plan.seed_for("order"))
        run.ease = ease = run.engine.column("difficulty", baseline, pool, score, run.custom.digests["difficulty"])
        orders = {"easy_first": ease, "hard_first": [-each for each in ease], "random": [rng.random() for _ in ease]}
        subsets = stages.cut_curriculum(orders[self.plan.curriculum_order], self.round_sizes(len(pool)))
        return [[pool[index] for index in subset] for subset in subsets]

    def _train_tagger(self, run: Run, number: int, kept: list[Record], start: Start) -> Trained:
        """Train a round's tagger: by default on the kept sentences, and then on the labelled ones."""
        gold, retraining = run.data.train, self.plan.tagger_retraining
        if retraining == "joint":
            return run.train_tagger(f"joint-{number}", "baseline", [*gold, *kept], start)
        pretrained = run.train_tagger(f"pretrain-{number}", "pretrain", kept, start) if kept else None
        if retraining == "pretrain_only" and number == self.plan.num_rounds:
            if not pretrained:
                raise PSTError(f"round {number} has kept no sentence, so pretrain_only has nothing to train on.")
            return pretrained
        share = finetune_share(*(sum(len(each["terms"]) for each in records) for records in (gold, kept)))
        share = SHORT_FINETUNE_SHARE if self._goes_on else share
        return run.train_tagger(f"finetune-{number}", "finetune", gold, pretrained or start, share)


def finetune_share(gold_terms: float, kept_terms: float) -> float:
    """Return the share of the usual steps that fine-tuning takes. It shrinks as pretraining sees more terms."""
    return max(SHORT_FINETUNE_SHARE, gold_terms / (gold_terms + kept_terms))


class STDis(ST):
    name, title = "st_dis", "self-training with a discriminator"
    reads = _LOOP + _DISCRIMINATOR
    has_discriminator = True


class PST(ST):
    name, title = "pst", "progressive self-training"
    reads = _LOOP + _CURRICULUM
    progressive = True


class PSTDis(ST):
    name, title = "pst_dis", "progressive self-training with a discriminator"
    reads = _LOOP + _CURRICULUM + _DISCRIMINATOR
    progressive = has_discriminator = True


@dataclass
class CheckedDiscriminator:
    """Trains the discriminator, and scores it on validation each time. `good` is the last one that passed."""

    run: Run
    good: Trained | None = None
    good_accuracy: float = 0.0

    @property
    def _rules(self) -> Mapping[str, NegativeRule]:
        return self.run.custom.negative_rules or {name: NEGATIVE_RULES[name] for name in self.run.plan.negative_rules}

    def train(self, after_round: int, kept: Sequence[Record]) -> None:
        """Train on the labelled and the kept terms, and their negatives."""
        run, plan, name = self.run, self.run.plan, f"discriminator-{after_round}"
        if after_round and (not self.good or plan.discriminator_retraining == "none"):
            return
        question = plan.discriminator_question or default_question(run.data.is_typed)
        options = (question, plan.discriminator_negatives == "all")
        gold, pseudo = (self._candidates(records, self._rules) for records in (run.data.train, kept))
        continued, steps = self.good if plan.discriminator_retraining == "continue" else None, None
        if continued:
            first_rows = run.engine.count_rows(run.objectives.answers(gold, *options), run.encoder)
            steps = math.ceil(CONTINUED_SHARE * plan.stages["discriminator"].steps(first_rows))
        start, objective = continued or run.encoder, run.objectives.answers(gold + pseudo, *options)
        fit = partial(run.engine.fit, kind="discriminator", start=start, objective=objective, steps=steps)
        self._check(name, model := fit(name))
        if not self.good:
            self._check(f"{name}-again", model := fit(f"{name}-again", rate_share=RETRY_RATE_SHARE))
        run.discriminator = self.good or model

    def report(self) -> None:
        """Record the last discriminator's accuracy against every rule, whichever rules it was trained on."""
        if model := self.run.discriminator:
            split = "test" if self.run.data.test else "validation"
            self.run.discriminator_accuracy = self._accuracy(model, split, {**NEGATIVE_RULES, **self._rules})

    def _check(self, name: str, model: Trained) -> None:
        least = self.run.plan.min_discriminator_accuracy
        if not least or not (scores := self._accuracy(model, "validation", self._rules)):
            self.good = model
            return
        passed = scores.accuracy >= max(least, self.good_accuracy - MAX_ACCURACY_LOST)
        self.run.discriminator_checks.append(DiscriminatorCheck(name, scores.accuracy, passed))
        found = f"{scores.accuracy:.0%} accurate on validation"
        if passed:
            self.good, self.good_accuracy = model, scores.accuracy
            logger.info(f"{name}: {found}")
        else:
            instead = " The last good one filters instead." if self.good else ""
            logger.warning(f"{name} will not filter: it is only {found}.{instead}")

    def _accuracy(self, model: Trained, split: str, rules: Mapping[str, NegativeRule]) -> DiscriminatorAccuracy | None:
        return self.run.engine.accuracy(model, self._candidates(self.run.data.held_out[split], rules), split)

    def _candidates(self, records: Sequence[Record], rules: Mapping[str, NegativeRule]) -> list[Row]:
        run = self.run
        return run.engine.candidates(records, rules=rules, labels=run.data.labels, pos_tagger=run.pos_tagger)
