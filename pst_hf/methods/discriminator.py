"""Training the paper's discriminator, and checking that it has learnt before it may filter."""

import logging
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial

from pst_hf.inference.discriminator import default_question
from pst_hf.run.encoders import Trained
from pst_hf.run.mapping import Row
from pst_hf.run.results import DiscriminatorAccuracy, DiscriminatorCheck
from pst_hf.run.run import Run
from pst_hf.stages.negatives import NEGATIVE_RULES, NegativeRule
from pst_hf.text.spans import Record

logger = logging.getLogger(__name__)

# A discriminator that goes on from the last round gets this share of the steps of its first training.
CONTINUED_SHARE = 0.25
# A retraining that loses this much accuracy has begun to collapse, even if it is still above the minimum.
MAX_ACCURACY_LOST = 0.1
# A first training that fails is repeated once, at this share of its learning rates.
RETRY_RATE_SHARE = 0.4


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
        options = (
            plan.discriminator_question or default_question(run.data.is_typed),
            plan.discriminator_negatives == "all",
        )
        gold, pseudo = (self._candidates(records, self._rules) for records in (run.data.train, kept))
        continued, steps = self.good if plan.discriminator_retraining == "continue" else None, None
        if continued:
            first_rows = run.engine.count_rows(run.objectives.answers(gold, *options), run.encoder)
            steps = math.ceil(CONTINUED_SHARE * plan.stages["discriminator"].steps(first_rows))
        objective = run.objectives.answers(gold + pseudo, *options)
        fit = partial(
            run.engine.fit, kind="discriminator", start=continued or run.encoder, objective=objective, steps=steps
        )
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
        if passed:
            self.good, self.good_accuracy = model, scores.accuracy
            logger.info(f"{name}: {scores.accuracy:.0%} accurate on validation")
        else:
            instead = " The last good one filters instead." if self.good else ""
            logger.warning(
                f"{name} is only {scores.accuracy:.0%} accurate on validation, so it will not filter.{instead}"
            )

    def _accuracy(self, model: Trained, split: str, rules: Mapping[str, NegativeRule]) -> DiscriminatorAccuracy | None:
        return self.run.engine.accuracy(model, self._candidates(self.run.data.held_out[split], rules), split)

    def _candidates(self, records: Sequence[Record], rules: Mapping[str, NegativeRule]) -> list[Row]:
        return self.run.engine.candidates(
            records, rules=rules, labels=self.run.data.labels, pos_tagger=self.run.pos_tagger
        )
