"""Fitting a model as a stage, from any encoder or earlier stage, and predicting with it as a stage."""

from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from accelerate.utils.memory import clear_device_cache
from transformers import PreTrainedModel

from pst_hf import stages
from pst_hf.inference.discriminator import Discriminator
from pst_hf.inference.extractor import Extractor
from pst_hf.models import layers
from pst_hf.models.heads import carry_head_over
from pst_hf.models.loading import load_language_model, load_tokenizer, load_trained, load_with_new_head, save_model
from pst_hf.models.vocabulary import trim_vocabulary
from pst_hf.run.encoders import Encoder, Trained
from pst_hf.run.mapping import Row, map_rows
from pst_hf.run.objectives import Objective
from pst_hf.run.plan import Plan, StagePlan
from pst_hf.run.store import StageStore
from pst_hf.run.tracking import Board
from pst_hf.training.arguments import training_arguments
from pst_hf.training.running import train_or_resume
from pst_hf.utils import distributed

if TYPE_CHECKING:
    from pst_hf.config import PSTConfig


@dataclass(frozen=True)
class Engine:
    """Runs stages. In a folder that release 0.2.0 began, it keeps the keys that the stages had then."""

    config: "PSTConfig"
    plan: Plan
    store: StageStore
    board: Board
    has_old_keys: bool = False

    @property
    def device(self) -> torch.device:
        return distributed.device(self.config.use_cpu)

    def fit(
        self,
        name: str,
        start: Encoder | Trained,
        objective: Objective,
        settings: StagePlan,
        steps: Callable[[int], int] | None = None,
        *,
        kept_layers: int | None = None,
        frozen_layers: int | None = None,
    ) -> Trained:
        """Train a model, unless this very stage is done already.

        Args:
            start: An encoder, which gets a new head, or an earlier stage's model, whose head is carried over.
            steps: Takes the number of rows. By default `settings.steps`.
            kept_layers: Drop all but this many of the lowest layers.
            frozen_layers: Leave the embeddings and this many of the lowest layers as they are.
        """
        plan, encoder = self.plan, start.encoder if isinstance(start, Trained) else start
        max_steps = (steps or settings.steps)(max(1, objective.count_rows(encoder)))

        def train(folder: Path) -> None:
            model = self._load(name, start, objective)
            if kept_layers:
                layers.keep_lowest(model, kept_layers)
            if frozen_layers:
                layers.freeze_lowest(model, frozen_layers)
            trainer = objective.trainer(
                model=model,
                args=training_arguments(self.config, plan, name, folder, settings.learning_rate, max_steps),
                processing_class=encoder.tokenizer,
                callbacks=[self.board],
                total_batch_size=settings.total_batch_size,
                head_learning_rate=settings.head_learning_rate,
                micro_batch_tokens=self.config.micro_batch_tokens,
            )
            train_or_resume(trainer, name)
            distributed.on_main(lambda: save_model(model, encoder.tokenizer, folder))

        def build(folder: Path) -> None:
            train(folder)
            clear_device_cache(garbage_collection=True)

        origin: list[Any] = [start.key, *filter(None, [objective.outputs])]
        if self.has_old_keys:
            origin += filter(None, [isinstance(start, Encoder) and objective.reading_question])
            key = _key_of_0_2(plan, name, origin, objective, settings, max_steps, frozen_layers)
        else:
            numbers = [settings.learning_rate, settings.head_learning_rate, settings.total_batch_size, max_steps]
            model = [*origin, isinstance(start, Trained), objective.reading_question, kept_layers, frozen_layers]
            key = [model, numbers, plan.trainer_settings, plan.seed, plan.bf16, objective.key]
        stage = self.store.run(name, key, build)
        return Trained(stage.folder, stage.key, encoder)

    def retag(self, name: str, tagger: Trained, tags: Sequence[str], polarities: Sequence[str]) -> Trained:
        """Return the tagger with its head carried over to these tags, and no training."""

        def save(folder: Path) -> None:
            carry_head_over(model := load_trained(tagger.folder), tags, polarities)
            save_model(model, tagger.encoder.tokenizer, folder)

        stage = self.store.run(name, [tagger.key, tags], lambda folder: distributed.on_main(lambda: save(folder)))
        return Trained(stage.folder, stage.key, tagger.encoder)

    def trim(self, tagger: Trained, texts: Sequence[str], size: int) -> Trained:
        """Return the tagger with its vocabulary cut to what suits these texts."""

        def save(folder: Path) -> None:
            model = load_trained(tagger.folder)
            save_model(model, trim_vocabulary(model, load_tokenizer(str(tagger.folder)), texts, size), folder)

        key = [tagger.key, texts, size]
        stage = self.store.run("vocabulary", key, lambda folder: distributed.on_main(lambda: save(folder)))
        return Trained(stage.folder, stage.key, replace(tagger.encoder, tokenizer=load_tokenizer(str(stage.folder))))

    def extractor(self, tagger: Trained, dtype: torch.dtype = torch.float32) -> Extractor:
        return Extractor.from_model(load_trained(tagger.folder).to(self.device, dtype), tagger.encoder.tokenizer)

    def discriminator(self, model: Trained) -> Discriminator:
        return Discriminator(load_trained(model.folder).to(self.device), model.encoder.tokenizer)

    def label(self, name: str, tagger: Trained, texts: Sequence[str]) -> list[Row]:
        """Return a row with `text` and the tagger's `terms` for each text."""
        return self.store.rows(name, [tagger.key, texts], lambda: self._map(name, tagger, texts, stages.pseudo_label))

    def probabilities(self, name: str, tagger: Trained, texts: Sequence[str]) -> list[np.ndarray]:
        """Return for each text a row of the tagger's probabilities for each word, in the precision of training."""
        name, in_bf16 = f"probabilities-{name}", self.plan.bf16 and not self.has_old_keys
        compute = partial(
            self._map, name, tagger, texts, stages.soft_label, torch.bfloat16 if in_bf16 else torch.float32
        )
        key = [tagger.key, texts, *(["bf16"] if in_bf16 else [])]
        found = self.store.rows(name, key, lambda: [row["probabilities"] for row in compute()])
        width = max((len(words[0]) for words in found if words), default=1)
        return [np.reshape(words, (-1, width)) for words in found]

    def column(
        self, name: str, tagger: Trained, texts: Sequence[str], function: Callable[..., Any], column: str, *key: Any
    ) -> list[Any]:
        """Return the column that a function of `pst_hf.stages` adds to the texts. `key` identifies its options."""
        compute = partial(self._map, name, tagger, texts, function)
        return self.store.rows(name, [tagger.key, texts, *key], lambda: [row[column] for row in compute()])

    def _map(
        self,
        name: str,
        tagger: Trained,
        texts: Sequence[str],
        function: Callable[..., Any],
        dtype: torch.dtype = torch.float32,
    ) -> list[Row]:
        rows = [{"text": text} for text in texts]
        return map_rows(partial(function, extractor=self.extractor(tagger, dtype)), rows, name)

    def _load(self, name: str, start: Encoder | Trained, objective: Objective) -> PreTrainedModel:
        if objective.outputs is None:
            source = start.source if isinstance(start, Encoder) else start.folder
            return load_language_model(source, self.plan.seed_for("post-training:head"))[0]
        if isinstance(start, Trained):
            model = load_trained(start.folder)
            if set(model.config.id2label.values()) != set(objective.outputs):
                carry_head_over(model, objective.outputs, objective.polarities)
            return model
        model = load_with_new_head(start.source, objective.outputs, self.plan.seed_for(f"{name}:head"), cached=True)
        if objective.reading_question:
            model.config.reading_question = objective.reading_question
        if objective.polarities:
            model.config.polarities = list(objective.polarities)
        return model


def _key_of_0_2(
    plan: Plan, name: str, origin: list[Any], objective: Objective, settings: StagePlan, steps: int, frozen: int | None
) -> list[Any]:
    """Identify a training as release 0.2.0 did, so that the folders which it left unfinished find their stages."""
    how = [asdict(settings), plan.trainer_settings, plan.seed, plan.bf16]
    if name.startswith("teacher"):
        return [*origin, *([] if frozen is None else ["frozen"]), how, objective.key[0]]
    return [*origin, how, *objective.key, *([steps] if name.startswith("discriminator") else [])]
