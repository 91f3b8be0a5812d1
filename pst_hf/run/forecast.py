"""Forecasting a run by a dry run: the method's own code, on an engine that trains nothing and adds up the cost."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from itertools import cycle
from pathlib import Path
from statistics import fmean
from typing import Any

from pst_hf.config import PSTConfig
from pst_hf.run.data import RunData
from pst_hf.run.encoders import Encoder, Start, Trained
from pst_hf.run.engine import Engine, Row
from pst_hf.run.objectives import Objective
from pst_hf.run.plan import Plan, StagePlan
from pst_hf.run.run import Run
from pst_hf.run.store import StageStore
from pst_hf.text.spans import Record
from pst_hf.utils import distributed

# The cost of a token in each kind of stage, where predicting it costs 1. These were fitted to whole runs on a CPU.
TRAINING_COST = 3.3
FROZEN_COST = 0.8
MASKED_WORDS_COST = 2.0
SENTIMENT_TEACHER_COST = 2.0
# The test set is read by the baseline, by the last two taggers, slowly by the stock pipeline, and joined.
TEST_COST = 8.0
# Typical of a discriminator: the length of its question, a term's negatives, and the sentences that it keeps.
QUESTION_TOKENS = 14
NEGATIVES = 5
KEPT_PERCENT = 85
TEXTS_MEASURED = 300


@dataclass(frozen=True, kw_only=True)
class DryEngine(Engine):
    """Records each stage's `seconds` and `steps`, and returns placeholders of a likely size."""

    data: RunData
    encoder: Encoder
    # Takes an encoder's name and some texts, and gives the lengths of their rows in tokens.
    row_lengths: Callable[[str, tuple[str, ...]], list[int]]
    seconds: dict[str, float] = field(default_factory=dict)
    steps: dict[str, int] = field(default_factory=dict)

    @property
    def total_seconds(self) -> float:
        return sum(self.seconds.values()) / distributed.process_count()

    def _measure(self, encoder: Encoder, texts: Sequence[str]) -> tuple[float, float]:
        """Estimate the number of rows in the texts, and the tokens in each."""
        sample = tuple(texts[:: math.ceil(len(texts) / TEXTS_MEASURED) or 1])
        lengths = self.row_lengths(encoder.name, sample) if sample else []
        return (len(texts) * len(lengths) / len(sample), fmean(lengths)) if lengths else (0, 0)

    def read(
        self, name: str, model: Start, texts: Sequence[str], cost: float = 1, questions: bool = False, rows: int = 0
    ) -> None:
        """Record one pass over the texts, or over so many `rows` of them."""
        all_rows, tokens = self._measure(model.encoder, texts)
        tokens += QUESTION_TOKENS if questions else 0
        self.seconds[name] = cost * (rows or all_rows) * tokens * model.encoder.seconds_per_token

    def count_rows(self, objective: Objective, encoder: Encoder) -> int:
        return objective.questions or round(self._measure(encoder, objective.texts)[0]) or 1

    def _train(
        self, name: str, start: Start, objective: Objective, settings: StagePlan, kept: int | None, frozen: int | None
    ) -> Trained:
        encoder, rows = start.encoder, self.count_rows(objective, start.encoder)
        if kept:
            speed = encoder.seconds_per_token * kept / encoder.layers
            encoder = replace(encoder, layers=kept, seconds_per_token=speed)
        self.steps[name] = settings.steps(rows)
        cost = TRAINING_COST * (FROZEN_COST if frozen else 1) * (1 if objective.outputs else MASKED_WORDS_COST)
        cost *= encoder.bf16_cost if self.plan.bf16 else 1
        seen = self.steps[name] * min(rows, settings.total_batch_size)
        self.read(name, encoder, objective.texts, cost, bool(objective.questions), seen)
        return Trained(Path(), name, encoder)

    def retag(self, name: str, tagger: Trained, *_: Any, **__: Any) -> Trained:
        return tagger

    def trim(self, tagger: Trained, *_: Any, **__: Any) -> Trained:
        return tagger

    def label(self, name: str, tagger: Trained, texts: Sequence[str]) -> list[Row]:
        self.read(name, tagger, texts)
        likely = cycle([record["terms"] for record in self.data.train] or [[]])
        return [{"text": text, "terms": next(likely)} for text in texts]

    def score(self, name: str, tagger: Trained, records: Sequence[Record]) -> None:
        self.read(name, tagger, [record["text"] for record in records])

    def column(self, name: str, tagger: Trained, texts: Sequence[str], *_: Any, **__: Any) -> list[Any]:
        self.read(name, tagger, texts)
        return [0.0] * len(texts)

    def soft_labels(self, teachers: Mapping[str, Trained], texts: Sequence[str], *_: Any, **__: Any) -> list[Row]:
        for name, tagger in teachers.items():
            self.read(f"probabilities-{name}", tagger, texts, tagger.encoder.bf16_cost if self.plan.bf16 else 1)
        return [{"text": text, "terms": []} for text in texts]

    def classify_clauses(self, classifier: str, texts: Sequence[str]) -> list[list[float]]:
        self.read("clauses", self.encoder, texts, SENTIMENT_TEACHER_COST)
        return [[] for _ in texts]

    def candidates(self, records: Sequence[Record], **_: Any) -> list[Row]:
        negatives = [{"rule": "any"}] * NEGATIVES
        return [{"text": r["text"], "term": term, "negatives": negatives} for r in records for term in r["terms"]]

    def filter(self, name: str, rows: list[Row], discriminator: Trained | None, *_: Any, **__: Any) -> list[Row]:
        if discriminator:
            self.read(name, discriminator, [row["text"] for row in rows for _ in row["terms"]], questions=True)
        return [row | {"kept": not discriminator or index % 100 < KEPT_PERCENT} for index, row in enumerate(rows)]

    def accuracy(self, *_: Any, **__: Any) -> None:
        return None


class Forecast:
    """Makes dry runs of plans for one run's data. `load` gives an encoder by its name."""

    def __init__(self, config: PSTConfig, data: RunData, load: Callable[[str], Encoder]) -> None:
        self._config, self._data, self._load = config, data, load
        self._row_lengths = cache(lambda name, texts: load(name).row_lengths(texts))

    def dry_run(self, plan: Plan, method: Callable[[Run], None]) -> DryEngine:
        data, encoder = self._data.for_plan(plan), self._load(plan.encoder)
        store = StageStore(Path(), shared=True)  # which is never written or pruned
        engine = DryEngine(self._config, plan, store, data=data, encoder=encoder, row_lengths=self._row_lengths)
        method(run := Run(engine, data, encoder, [self._load(name) for name in plan.teachers]))
        engine.read("test", run.delivered, [record["text"] for record in data.test], TEST_COST)
        return engine
