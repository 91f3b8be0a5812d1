"""The stages that train a model."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path
from typing import Any

import torch
from accelerate.utils.memory import clear_device_cache
from datasets import Dataset
from transformers import PreTrainedModel

from pst_hf import distributed
from pst_hf.config import PSTConfig
from pst_hf.data.hub import record_features
from pst_hf.inference.discriminator import Discriminator
from pst_hf.inference.extractor import Extractor
from pst_hf.models.loading import (
    load_language_model,
    load_trained,
    load_with_new_head,
    save_model,
    with_lowest_layers_frozen,
)
from pst_hf.plan import Plan, is_wide
from pst_hf.run.encoder import Encoder
from pst_hf.run.stage_store import Stage, StageStore
from pst_hf.run.tracking import Board
from pst_hf.spans import Record, boundary_names, tag_names
from pst_hf.training import (
    DiscriminatorTrainer,
    MaskedLMTrainer,
    ReadingComprehensionTrainer,
    StudentTrainer,
    TaggerTrainer,
)
from pst_hf.training.arguments import training_arguments
from pst_hf.training.base import PackedTrainer
from pst_hf.training.discriminator import balanced_rows
from pst_hf.training.running import train_or_resume

logger = logging.getLogger(__name__)

Steps = Callable[[int], int]


@dataclass(frozen=True)
class Origin:
    """The model that a training starts from. `key` identifies it without loading it."""

    key: list[Any]
    load: Callable[[], PreTrainedModel]


@dataclass
class Models:
    config: PSTConfig
    plan: Plan
    encoder: Encoder
    labels: list[str]
    store: StageStore
    board: Board
    post_trained: Stage | None = None

    @property
    def device(self) -> torch.device:
        return distributed.device(self.config.use_cpu)

    def extractor(self, tagger: Stage) -> Extractor:
        return Extractor.from_model(load_trained(tagger.folder).to(self.device), self.encoder.tokenizer)

    def discriminator(self, stage: Stage) -> Discriminator:
        return Discriminator(load_trained(stage.folder).to(self.device), self.encoder.tokenizer)

    def post_train(self, texts: Sequence[str]) -> None:
        rows, steps = [{"text": text} for text in texts], self.plan.stages["post_training"].steps
        load = partial(load_language_model, seed=self.plan.seed_for("post-training:head"))
        origin = Origin([self.encoder.digest], lambda: load(self.encoder.source)[0])
        if not load(self.encoder.source)[1]:
            logger.info(f"{self.plan.encoder} has no language-model head, so a new one is fitted to it first.")
            trainer = partial(MaskedLMTrainer, head_only=True, train_dataset=rows)
            fitted = self._train("post_training", "language-head", trainer, origin, [texts], self.plan.new_head_steps)
            origin = Origin([fitted.key], lambda: load(fitted.folder)[0])
        trainer = partial(MaskedLMTrainer, train_dataset=rows)
        self.post_trained = self._train("post_training", "post-training", trainer, origin, [texts], steps)

    def train_tagger(
        self, kind: str, name: str, records: Sequence[Record], start: Stage | None, steps: Steps | None = None
    ) -> Stage:
        """From `start`, or else from the pretrained encoder under a new head. `steps` takes the number of rows."""
        question, joining = self.plan.reading_question, self.plan.join_probability
        trainer = partial(
            ReadingComprehensionTrainer if question else TaggerTrainer,
            train_dataset=Dataset.from_list(records, features=record_features()),
            join_probability=joining,
        )
        origin = self._origin(name, (boundary_names if question else tag_names)(self.labels), start, question)
        return self._train(kind, name, trainer, origin, [records, joining], steps or self.plan.stages[kind].steps)

    def train_teacher(self, name: str, records: Sequence[Record]) -> Stage:
        """A teacher only ever reads the pool's single sentences, so it is not trained on joined ones."""
        whole = self._origin(name, tag_names(self.labels), start=None)
        frozen = Origin([*whole.key, "frozen"], lambda: with_lowest_layers_frozen(whole.load()))
        origin = frozen if is_wide(self.encoder.hidden_size) else whole
        trainer = partial(TaggerTrainer, train_dataset=records)
        return self._train(name, name, trainer, origin, [records], self.plan.stages[name].steps)

    def train_student(self, name: str, rows: list[Any], key: list[Any], start: Stage) -> Stage:
        """`key` identifies the rows."""
        joining, origin = self.plan.join_probability, self._origin(name, tag_names(self.labels), start)
        trainer = partial(StudentTrainer, train_dataset=rows, join_probability=joining)
        return self._train("student", name, trainer, origin, [key, joining], self.plan.stages["student"].steps)

    def train_discriminator(
        self, number: int, gold: list[dict[str, Any]], pseudo: list[dict[str, Any]], previous: Stage | None
    ) -> Stage:
        """`gold` and `pseudo` are candidates. `number` is the round that has just ended, or 0."""
        if previous and self.plan.discriminator_retraining == "none":
            return previous
        name, candidates = f"discriminator-{number}", gold + pseudo
        origin = self._origin(name, ["RIGHT"], previous if self.plan.discriminator_retraining == "continue" else None)
        question, all_negatives = self.plan.discriminator_question, self.plan.discriminator_negatives == "all"
        trainer = partial(
            DiscriminatorTrainer, train_dataset=candidates, question=question, all_negatives=all_negatives
        )
        steps = partial(self.plan.discriminator_steps, number, len(balanced_rows(gold, all_negatives)))
        inputs = [candidates, question, all_negatives, steps(len(balanced_rows(candidates, all_negatives)))]
        return self._train("discriminator", name, trainer, origin, inputs, steps)

    def _origin(self, name: str, outputs: list[str], start: Stage | None, question: str | None = None) -> Origin:
        if start:
            return Origin([start.key, outputs], partial(load_trained, start.folder))
        adapted = self.post_trained
        key, source = (adapted.key, str(adapted.folder)) if adapted else (self.encoder.digest, self.encoder.source)

        def load() -> PreTrainedModel:
            model = load_with_new_head(source, outputs, self.plan.seed_for(f"{name}:head"), cached=True)
            if question:
                model.config.reading_question = question
            return model

        return Origin([key, outputs, *filter(None, [question])], load)

    def _train(
        self,
        kind: str,
        name: str,
        make_trainer: Callable[..., PackedTrainer],
        origin: Origin,
        inputs: list[Any],
        steps: Steps,
    ) -> Stage:
        plan, settings = self.plan, self.plan.stages[kind]

        def train(folder: Path) -> None:
            model = origin.load()
            trainer = make_trainer(
                model=model,
                args=training_arguments(self.config, plan, name, folder, settings.learning_rate),
                processing_class=self.encoder.tokenizer,
                callbacks=self.board.callbacks(name),
                total_batch_size=settings.total_batch_size,
                head_learning_rate=settings.head_learning_rate,
                micro_batch_tokens=self.config.micro_batch_tokens,
            )
            # Only now are long texts cut into the rows that count.
            trainer.args.max_steps = steps(len(trainer.train_dataset))
            train_or_resume(trainer, name)
            distributed.on_main(lambda: save_model(model, self.encoder.tokenizer, folder))

        def build(folder: Path) -> None:
            train(folder)
            clear_device_cache(garbage_collection=True)

        how = [asdict(settings), plan.trainer_settings, plan.seed, plan.bf16]
        return self.store.run(name, [*origin.key, how, *inputs], build)
