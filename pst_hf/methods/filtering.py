"""The paper's discriminator: training it, checking that it has learnt, and filtering a round's labels with it."""

import logging
import random
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from statistics import fmean
from typing import TYPE_CHECKING, Any

from pst_hf import stages
from pst_hf.inference.discriminator import ACCEPT_AT, default_question
from pst_hf.run.mapping import Row, map_rows
from pst_hf.stages.negatives import NegativeRule
from pst_hf.text.spans import Record
from pst_hf.utils import distributed

if TYPE_CHECKING:
    from pst_hf.methods.run import Run
    from pst_hf.methods.self_training import SelfTrainingSettings as Settings
    from pst_hf.run.encoders import Trained

logger = logging.getLogger(__name__)

# A retraining that loses this much accuracy has begun to collapse, even if it is still above the least that we ask.
MAX_ACCURACY_LOST = 0.1
# A first training that fails is repeated once, at this share of its learning rates.
RETRY_RATE_SHARE = 0.4


@dataclass
class CheckedDiscriminator:
    """Trains the discriminator, and checks it on validation each time. `good` is the last one that passed."""

    run: "Run"
    settings: "Settings"
    good: "Trained | None" = None
    good_accuracy: float = 0.0

    def train(self, after_round: int, kept: Sequence[Record], steps: Callable[[int, int], int]) -> None:
        """Train on the labelled and the kept terms, and their negatives. `steps` takes the labelled and all rows."""
        run, settings = self.run, self.settings
        if after_round and (not self.good or settings.discriminator_retraining == "none"):
            return
        question = settings.discriminator_question or default_question(run.data.is_typed)
        judging = partial(run.objectives.verdicts, question, settings.discriminator_negatives == "all")
        gold, pseudo = (_candidates(run, records, _rules(run, settings)) for records in (run.data.train, kept))
        start = self.good if self.good and settings.discriminator_retraining == "continue" else run.encoder
        steps_for = partial(steps, judging(gold).count_rows(run.encoder))
        name, stage = f"discriminator-{after_round}", run.plan.stages["discriminator"]
        model = run.engine.fit(name, start, judging(gold + pseudo), stage, steps_for)
        self._check(name, model)
        if not self.good:
            rate, head_rate = (RETRY_RATE_SHARE * each for each in (stage.learning_rate, stage.head_learning_rate))
            slower = replace(stage, learning_rate=rate, head_learning_rate=head_rate)
            model = run.engine.fit(f"{name}-again", start, judging(gold + pseudo), slower, steps_for)
            self._check(f"{name}-again", model)
        run.history.discriminator = self.good or model

    def _check(self, name: str, model: "Trained") -> None:
        run, least = self.run, self.settings.min_discriminator_accuracy
        if not least or not (scores := _accuracy(run, model, "validation", _rules(run, self.settings))):
            self.good = model
            return
        accuracy = scores["accuracy"]
        passed = accuracy >= max(least, self.good_accuracy - MAX_ACCURACY_LOST)
        check = {"stage": name, "accuracy": accuracy, "passed": passed}
        run.history.results.setdefault("discriminator_checks", []).append(check)
        if passed:
            self.good, self.good_accuracy = model, accuracy
            logger.info(f"{name}: {accuracy:.0%} accurate on validation")
        else:
            instead = " The last good one filters instead." if self.good else ""
            logger.warning(f"{name} is only {accuracy:.0%} accurate on validation, so it will not filter.{instead}")


def filter_labels(run: "Run", number: int, labelled: list[Row], discriminator: "Trained | None") -> list[Row]:
    """Add to each labelled sentence the discriminator's `acceptance` of its terms, and whether it is `kept`."""
    name = f"filter-{number}"

    def judge() -> list[Row]:
        if discriminator:
            function = partial(stages.judge_terms, discriminator=run.engine.discriminator(discriminator))
            rows = map_rows(function, labelled, name)
        else:
            rows = [{**row, "acceptance": []} for row in labelled]
        return [{**row, "kept": bool((run.custom.keep or stages.all_terms_accepted)(row))} for row in rows]

    inputs = [labelled, discriminator and discriminator.key, run.custom.digests["keep"]]
    return run.engine.store.rows(name, inputs, judge)


def report_accuracy(run: "Run", settings: "Settings") -> None:
    """Put into the results the last discriminator's accuracy against every rule, whichever it was trained on."""
    split, rules = "test" if run.data.test else "validation", {**stages.NEGATIVE_RULES, **_rules(run, settings)}
    if run.history.discriminator and (accuracy := _accuracy(run, run.history.discriminator, split, rules)):
        run.history.results["discriminator"] = {"split": split, **accuracy}


def _accuracy(
    run: "Run", discriminator: "Trained", split: str, rules: Mapping[str, NegativeRule]
) -> dict[str, Any] | None:
    """Ask about each gold term, and one negative of it by each rule. The two classes count equally."""
    rng = random.Random(0)
    asked: list[Row] = []
    for candidate in _candidates(run, run.data.held_out[split], rules):
        asked.append({"text": candidate["text"], "term": candidate["term"], "rule": None})
        for rule in sorted({negative["rule"] for negative in candidate["negatives"]}):
            term = rng.choice([negative for negative in candidate["negatives"] if negative["rule"] == rule])
            asked.append({"text": candidate["text"], "term": term, "rule": rule})

    def ask(rows: list[Row]) -> list[list[float]]:
        return run.engine.discriminator(discriminator)([row["text"] for row in rows], [[row["term"]] for row in rows])

    answers = run.engine.store.rows("accuracy", [discriminator.key, asked], lambda: distributed.sharded(ask, asked))
    right: dict[str | None, list[bool]] = {}
    for row, (probability,) in zip(asked, answers, strict=True):
        right.setdefault(row["rule"], []).append((probability >= ACCEPT_AT) == (row["rule"] is None))
    terms = right.pop(None, [])
    if not right:
        return None
    rejected = fmean(each for rule in right.values() for each in rule)
    return {
        "accuracy": (fmean(terms) + rejected) / 2,
        "terms_accepted": fmean(terms),
        "negatives_rejected": rejected,
        "rejected_by_rule": {rule: fmean(right[rule]) for rule in sorted(right, key=str)},
    }


def _rules(run: "Run", settings: "Settings") -> Mapping[str, NegativeRule]:
    return run.custom.negative_rules or {name: stages.NEGATIVE_RULES[name] for name in settings.negative_rules}


def _candidates(run: "Run", records: Sequence[Record], rules: Mapping[str, NegativeRule]) -> list[Row]:
    batch = {"text": [record["text"] for record in records], "terms": [record["terms"] for record in records]}
    columns = stages.make_candidates(batch, rules, run.data.labels, run.pos_tagger)
    return [dict(zip(columns, values, strict=True)) for values in zip(*columns.values(), strict=True)]
