"""Running stages: each trains a model or predicts with one, unless the store has its result already."""

import random
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from statistics import fmean
from typing import Any

import datasets
import numpy as np
import torch
from accelerate.utils.memory import clear_device_cache
from datasets import Dataset
from transformers import PreTrainedModel

from pst_hf import stages
from pst_hf.config import PSTConfig
from pst_hf.inference.clause_sentiment import ClauseSentiment
from pst_hf.inference.decoding import likeliest_terms
from pst_hf.inference.discriminator import ACCEPT_AT, Discriminator
from pst_hf.inference.extractor import Extractor
from pst_hf.metrics.metric import score_records
from pst_hf.metrics.scores import Scores
from pst_hf.models import layers
from pst_hf.models.loading import load_language_model, load_tokenizer, load_with_new_head, save_model
from pst_hf.run.arguments import training_arguments
from pst_hf.run.encoders import Encoder, Start, Trained
from pst_hf.run.objectives import Objective
from pst_hf.run.plan import Plan, StagePlan
from pst_hf.run.results import DiscriminatorAccuracy
from pst_hf.run.store import StageStore
from pst_hf.text.spans import Record, Term
from pst_hf.text.tags import TagScheme
from pst_hf.training.base import Row
from pst_hf.training.running import TensorBoardWriter, train_or_resume
from pst_hf.utils import distributed
from pst_hf.utils.progress import progress_bar

# A batched function for `Dataset.map`.
Mapper = Callable[..., Any]

BATCH_SIZE = 1000
# Without a fingerprint, `datasets` would hash the function with the weights that it holds.
_UNHASHED = {"new_fingerprint": "stage"}


@dataclass(frozen=True)
class Engine:
    """All that a method does with a model. `forecast.DryEngine` has the same methods, and only adds up their cost."""

    config: PSTConfig
    plan: Plan
    store: StageStore
    tensorboard: TensorBoardWriter = field(default_factory=TensorBoardWriter)
    # The kind of each stage that has trained so far, by the stage's name.
    trained: dict[str, str] = field(default_factory=dict)

    @property
    def device(self) -> torch.device:
        return distributed.device(self.config.use_cpu)

    def fit(
        self,
        name: str,
        kind: str,
        start: Start,
        objective: Objective,
        *,
        share: float = 1,
        steps: int | None = None,
        rate_share: float = 1,
        kept_layers: int | None = None,
        frozen_layers: int | None = None,
    ) -> Trained:
        """Train a model with the settings in `plan.stages[kind]`.

        Args:
            start: An encoder, which gets a new head, or an earlier stage's model, whose head is carried over.
            share, steps: Train for this share of the usual steps, or for exactly so many.
            rate_share: Multiplies the learning rates.
            kept_layers: Drop all but this many of the lowest layers.
            frozen_layers: Freeze the embeddings and this many of the lowest layers.
        """
        usual, self.trained[name] = self.plan.stages[kind], kind
        settings = replace(
            usual,
            learning_rate=rate_share * usual.learning_rate,
            head_learning_rate=rate_share * usual.head_learning_rate,
            max_steps=steps or usual.share_of_steps(share, self.count_rows(objective, start.encoder)),
        )
        return self._train(name, start, objective, settings, kept_layers, frozen_layers)

    def count_rows(self, objective: Objective, encoder: Encoder) -> int:
        """Count the examples in one epoch. A long text is cut into several."""
        return objective.questions or len(encoder.row_lengths(objective.texts, objective.reading_question)) or 1

    def _train(
        self, name: str, start: Start, objective: Objective, settings: StagePlan, kept: int | None, frozen: int | None
    ) -> Trained:
        plan, encoder = self.plan, start.encoder

        def train(folder: Path) -> None:
            model = self._load(name, start, objective)
            if kept:
                layers.keep_lowest(model, kept)
            if frozen:
                layers.freeze_lowest(model, frozen)
            trainer = objective.trainer(
                model=model,
                args=training_arguments(self.config, plan, name, folder, settings),
                train_dataset=objective.dataset,
                processing_class=encoder.tokenizer,
                callbacks=[self.tensorboard],
                total_batch_size=settings.total_batch_size,
                head_learning_rate=settings.head_learning_rate,
                micro_batch_tokens=self.config.micro_batch_tokens,
            )
            train_or_resume(trainer, name)
            distributed.on_main(lambda: save_model(model, encoder.tokenizer, folder))

        def build(folder: Path) -> None:
            train(folder)
            clear_device_cache(garbage_collection=True)  # once the trainer is out of scope

        origin = [start.key, *filter(None, [objective.outputs]), isinstance(start, Trained)]
        model = [*origin, objective.reading_question, kept, frozen]
        numbers = [settings.learning_rate, settings.head_learning_rate, settings.total_batch_size, settings.max_steps]
        key = [model, numbers, plan.trainer_settings, plan.seed, plan.bf16, objective.key]
        stage = self.store.run(name, key, build)
        return Trained(stage.folder, stage.key, encoder)

    def _load(self, name: str, start: Start, objective: Objective) -> PreTrainedModel:
        if objective.outputs is None:
            source = start.source if isinstance(start, Encoder) else start.folder
            return load_language_model(source, self.plan.seed_for("post-training:head"))[0]
        if isinstance(start, Trained):
            model = start.load()
            if set(model.config.id2label.values()) != set(objective.outputs):
                layers.carry_head_over(model, objective.outputs, objective.polarities)
            return model
        seed = self.plan.seed_for(f"{name}:head")
        model = load_with_new_head(start.source, objective.outputs, seed, cached=not start.is_builtin)
        if objective.reading_question:
            model.config.reading_question = objective.reading_question
        if objective.polarities:
            model.config.polarities = list(objective.polarities)
        return model

    def retag(self, name: str, tagger: Trained, objective: Objective) -> Trained:
        """Carry a tagger's head over to the objective's tags, without training."""

        def save(folder: Path) -> None:
            layers.carry_head_over(model := tagger.load(), objective.outputs or [], objective.polarities)
            save_model(model, tagger.encoder.tokenizer, folder)

        stage = self.store.run_on_main(name, [tagger.key, objective.outputs], save)
        return Trained(stage.folder, stage.key, tagger.encoder)

    def trim(self, tagger: Trained, texts: Sequence[str], size: int) -> Trained:
        """Cut a tagger's vocabulary to the pieces that suit these texts."""

        def save(folder: Path) -> None:
            model = tagger.load()
            save_model(model, layers.trim_vocabulary(model, load_tokenizer(str(tagger.folder)), texts, size), folder)

        stage = self.store.run_on_main("vocabulary", [tagger.key, texts, size], save)
        return Trained(stage.folder, stage.key, replace(tagger.encoder, tokenizer=load_tokenizer(str(stage.folder))))

    def label(self, name: str, tagger: Trained, texts: Sequence[str]) -> list[Row]:
        """Return a row with `text` and the tagger's `terms` for each text."""
        return self.store.rows(name, [tagger.key, texts], lambda: self._map(name, tagger, texts, stages.pseudo_label))

    def terms(self, name: str, tagger: Trained, records: Sequence[Record]) -> list[list[Term]]:
        return [row["terms"] for row in self.label(name, tagger, [record["text"] for record in records])]

    def score(self, name: str, tagger: Trained, records: Sequence[Record]) -> Scores | None:
        return score_records(self.terms(name, tagger, records), records)

    def column(
        self, name: str, tagger: Trained, texts: Sequence[str], function: Mapper, *key: Any, in_bf16: bool = False
    ) -> list[Any]:
        """Return the one column that a function of `pst_hf.stages` adds to the texts. `key` identifies its options."""

        def compute() -> list[Any]:
            rows = self._map(name, tagger, texts, function, in_bf16)
            return [value for row in rows for column, value in row.items() if column != "text"]

        return self.store.rows(name, [tagger.key, texts, *key], compute)

    def soft_labels(self, teachers: Mapping[str, Trained], texts: Sequence[str], scheme: TagScheme) -> list[Row]:
        """Return a row for each text, with the mean of the teachers' `probabilities` and the likeliest `terms`."""
        bf16, rows = self.plan.bf16, []
        found = [
            self.column(f"probabilities-{name}", tagger, texts, stages.soft_label, *["bf16"] * bf16, in_bf16=bf16)
            for name, tagger in teachers.items()
        ]
        for text, *each_teachers in zip(texts, *found, strict=True):
            mean = np.mean(each_teachers, axis=0).reshape(-1, len(scheme.names))
            rows.append({"text": text, "probabilities": mean, "terms": likeliest_terms(text, mean, scheme)})
        return rows

    def classify_clauses(self, classifier: str, texts: Sequence[str]) -> list[list[float]]:
        """Return for each word of each text the probability that its clause is positive, by a sentiment classifier."""
        model, rows = ClauseSentiment(classifier, self.device), [{"text": text} for text in texts]
        key = [model.backend.fingerprint, texts]
        found = self.store.rows("clause-polarity", key, lambda: map_across_processes(model, rows, "clauses"))
        return [row["positive_probability"] for row in found]

    def candidates(self, records: Sequence[Record], **options: Any) -> list[Row]:
        """Return a row for each term, with its negatives. `options` are those of `stages.make_candidates`."""
        return map_rows(stages.make_candidates, records, fn_kwargs=options, remove_columns=["text", "terms"])

    def filter(
        self, name: str, rows: list[Row], discriminator: Trained | None, keep: stages.Filter, keep_key: str | None
    ) -> list[Row]:
        """Add to labelled rows the discriminator's `acceptance` of each term, and whether the row is `kept`."""

        def compute() -> list[Row]:
            unjudged: list[Row] = [row | {"acceptance": []} for row in rows]
            judged = self._judge(name, discriminator, rows) if discriminator else unjudged
            with _without_bars():
                kept = Dataset.from_list(judged).filter(lambda row: bool(keep(row)), **_UNHASHED)
            texts = {row["text"] for row in kept.to_list()}
            return [{**row, "kept": row["text"] in texts} for row in judged]

        return self.store.rows(name, [rows, discriminator and discriminator.key, keep_key], compute)

    def accuracy(self, discriminator: Trained, candidates: list[Row], split: str) -> DiscriminatorAccuracy | None:
        """Ask about each gold term, and one negative of it by each rule. The two classes count equally."""
        rng, asked = random.Random(0), list[Row]()
        for each in candidates:
            asked.append({"text": each["text"], "term": each["term"], "rule": None})
            for rule in sorted({negative["rule"] for negative in each["negatives"]}):
                term = rng.choice([negative for negative in each["negatives"] if negative["rule"] == rule])
                asked.append({"text": each["text"], "term": term, "rule": rule})

        def compute() -> list[list[float]]:
            rows = [{"text": row["text"], "terms": [row["term"]]} for row in asked]
            return [row["acceptance"] for row in self._judge("accuracy", discriminator, rows)]

        answers, right = self.store.rows("accuracy", [discriminator.key, asked], compute), defaultdict(list)
        for row, (probability,) in zip(asked, answers, strict=True):
            right[row["rule"]].append((probability >= ACCEPT_AT) == (row["rule"] is None))
        terms = right.pop(None, [])
        if not right:
            return None
        accepted, rejected = fmean(terms), fmean(each for rule in right.values() for each in rule)
        by_rule = {rule: fmean(right[rule]) for rule in sorted(right)}
        return DiscriminatorAccuracy(split, (accepted + rejected) / 2, accepted, rejected, by_rule)

    def _judge(self, name: str, discriminator: Trained, rows: list[Row]) -> list[Row]:
        loaded = Discriminator(discriminator.load().to(self.device), discriminator.encoder.tokenizer)
        return map_across_processes(partial(stages.judge_terms, discriminator=loaded), rows, name)

    def _map(
        self, name: str, tagger: Trained, texts: Sequence[str], function: Mapper, in_bf16: bool = False
    ) -> list[Row]:
        model = tagger.load().to(self.device, torch.bfloat16 if in_bf16 else torch.float32)
        extractor = Extractor.from_model(model, tagger.encoder.tokenizer)
        return map_across_processes(partial(function, extractor=extractor), [{"text": text} for text in texts], name)


def map_rows(function: Mapper, rows: Sequence[Mapping[str, Any]], **options: Any) -> list[Row]:
    """Map a batched function over rows. `options` are those of `Dataset.map`."""
    if not rows:
        return []
    # One batch, since Arrow cannot infer the type of `terms` from a first batch that has none.
    with _without_bars():
        mapped = Dataset.from_list(list(rows)).map(function, batched=True, batch_size=None, **_UNHASHED, **options)
    return mapped.to_list()


def map_across_processes(function: Mapper, rows: Sequence[Row], description: str) -> list[Row]:
    """Map a function that adds columns. Each process maps its share, and all get every row."""

    def map_share(share: list[Row]) -> list[Row]:
        mapped: list[Row] = []
        with progress_bar(description, len(share), "sentence") as bar:
            for start in range(0, len(share), BATCH_SIZE):
                mapped += map_rows(function, share[start : start + BATCH_SIZE])
                bar.update(len(mapped) - start)
        return mapped

    return distributed.sharded(map_share, rows)


@contextmanager
def _without_bars() -> Iterator[None]:
    with ExitStack() as restore:
        if datasets.is_progress_bar_enabled():
            datasets.disable_progress_bars()
            restore.callback(datasets.enable_progress_bars)
        yield
