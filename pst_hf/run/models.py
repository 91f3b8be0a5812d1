"""The stages that train a model."""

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
from pst_hf.models.loading import load_trained, load_with_new_head, save_model
from pst_hf.plan import Plan
from pst_hf.run.encoder import Encoder
from pst_hf.run.stage_store import Stage, StageStore
from pst_hf.run.tracking import Board
from pst_hf.spans import Record
from pst_hf.training import DiscriminatorTrainer, TaggerTrainer
from pst_hf.training.arguments import training_arguments
from pst_hf.training.base import PackedTrainer
from pst_hf.training.discriminator import balanced_rows
from pst_hf.training.running import train_or_resume


@dataclass(frozen=True)
class Models:
    config: PSTConfig
    plan: Plan
    encoder: Encoder
    tags: list[str]
    store: StageStore
    board: Board

    @property
    def device(self) -> torch.device:
        return distributed.device(self.config.use_cpu)

    def extractor(self, tagger: Stage) -> Extractor:
        return Extractor.from_model(load_trained(tagger.folder).to(self.device), self.encoder.tokenizer)

    def discriminator(self, stage: Stage) -> Discriminator:
        return Discriminator(load_trained(stage.folder).to(self.device), self.encoder.tokenizer)

    def train_tagger(
        self,
        kind: str,
        name: str,
        records: Sequence[Record],
        start: Stage | None,
        steps: Callable[[int], int] | None = None,
    ) -> Stage:
        """From `start`, or else from the pretrained encoder under a new head. `steps` takes the number of rows."""
        trainer = partial(TaggerTrainer, join_probability=self.plan.join_probability)
        dataset = Dataset.from_list(records, features=record_features())
        steps = steps or self.plan.stages[kind].steps
        return self._train(
            kind, name, trainer, dataset, [records, self.plan.join_probability], self.tags, start, steps
        )

    def train_discriminator(
        self, number: int, gold: list[dict[str, Any]], pseudo: list[dict[str, Any]], previous: Stage | None
    ) -> Stage:
        """`gold` and `pseudo` are candidates. `number` is the round that has just ended, or 0."""
        if previous and self.plan.discriminator_retraining == "none":
            return previous
        start = previous if self.plan.discriminator_retraining == "continue" else None
        question, all_negatives = self.plan.discriminator_question, self.plan.discriminator_negatives == "all"
        candidates = gold + pseudo
        trainer = partial(DiscriminatorTrainer, question=question, all_negatives=all_negatives)
        steps = partial(self.plan.discriminator_steps, number, len(balanced_rows(gold, all_negatives)))
        inputs = [candidates, question, all_negatives, steps(len(balanced_rows(candidates, all_negatives)))]
        return self._train(
            "discriminator", f"discriminator-{number}", trainer, candidates, inputs, ["RIGHT"], start, steps
        )

    def _train(
        self,
        kind: str,
        name: str,
        make_trainer: Callable[..., PackedTrainer],
        dataset: Any,
        inputs: list[Any],
        outputs: list[str],
        start: Stage | None,
        steps_for: Callable[[int], int],
    ) -> Stage:
        plan, settings = self.plan, self.plan.stages[kind]

        def build(folder: Path) -> None:
            model = self._starting_model(name, outputs, start)
            trainer = make_trainer(
                model=model,
                args=training_arguments(self.config, plan, name, folder, settings.learning_rate),
                train_dataset=dataset,
                processing_class=self.encoder.tokenizer,
                callbacks=self.board.callbacks(name),
                total_batch_size=settings.total_batch_size,
                head_learning_rate=settings.head_learning_rate,
                micro_batch_tokens=self.config.micro_batch_tokens,
            )
            # Only now are long texts cut into the rows that count.
            trainer.args.max_steps = steps_for(len(trainer.train_dataset))
            train_or_resume(trainer, name)
            distributed.on_main(lambda: save_model(model, self.encoder.tokenizer, folder))

        origin = start.key if start else self.encoder.digest
        how = [asdict(settings), plan.trainer_settings, plan.seed, plan.bf16]
        stage = self.store.run(name, [origin, outputs, how, *inputs], build)
        clear_device_cache(garbage_collection=True)
        return stage

    def _starting_model(self, name: str, outputs: list[str], start: Stage | None) -> PreTrainedModel:
        if start:
            return load_trained(start.folder)
        return load_with_new_head(self.encoder.name, outputs, self.plan.seed_for(f"{name}:head"), cached=True)
