"""One seed's draw of labelled sentences, and the models that candidates for the default recipe train on it."""

import random
from collections.abc import Sequence
from dataclasses import replace
from functools import cache, cached_property
from pathlib import Path
from typing import Any

from common import engine_for
from mistakes import real_mistakes
from pst_hf.methods.run import CustomFunctions, History, Run
from pst_hf.methods.starter import learn_starter
from scoring import Texts, Words

from pst_hf import PSTConfig
from pst_hf.data.files.options import ReadOptions
from pst_hf.data.labels.labelled import read_labelled
from pst_hf.methods.base import SHORT_FINETUNE_SHARE
from pst_hf.methods.distill import STUDENT_FINETUNE_SHARE, train_student, train_teacher
from pst_hf.methods.planning import plan_run
from pst_hf.run.data import load_run_data
from pst_hf.run.encoders import Encoder, Trained
from pst_hf.text.spans import Record
from pst_hf.utils.files import digest

DATA_SETS = {
    "lap14": ("semeval/lap14/train.xml", "unlabeled_file", "unlabeled/bestbuy_laptops.jsonl"),
    "res14": ("semeval/res14/train.xml", "unlabeled_file", "unlabeled/yelp_restaurants.jsonl"),
    "hotel": ("memd/hotel/train.jsonl", "labelled_pool_file", "memd/hotel/train.jsonl"),
    "cluener": ("cluener/train.json", "labelled_pool_file", "cluener/train.json"),
}
LABELLED, SCORED, POOL, FOLDS = 300, 1000, 2000, 3
DISCRIMINATOR_STEPS, DISCRIMINATOR_RATE = 200, 1e-4


class Draw:
    """A default run's data and plan, and unused sentences to score on. A model is trained when it is first needed."""

    def __init__(self, data_set: str, folder: Path, work: Path, seed: int, **settings: Any) -> None:
        labelled, pool_setting, pool = DATA_SETS[data_set]
        settings |= {"train_file": str(folder / labelled), pool_setting: str(folder / pool), "skip_invalid": True}
        config = PSTConfig(**settings, max_train_samples=LABELLED, max_unlabeled_samples=4000, seed=seed, use_cpu=True)
        self._config, data = config, load_run_data(config, {})
        self.train, self.labelled = data.train, [*data.train, *data.validation]
        learnt = {record["text"] for record in self.labelled}
        records = read_labelled(folder / labelled, ReadOptions(skip_invalid=True)).records
        unused = [record for record in records if record["text"] not in learnt]
        self.scored = random.Random(seed).sample(unused, SCORED)
        self.texts = [record["text"] for record in self.scored]
        self.pool = [text for text in data.pool if text not in self.texts][:POOL]
        engine = engine_for(work, seed)
        load = cache(lambda name: Encoder.load(name, engine.device, self.texts))
        plan = plan_run(config, data, load)
        engine, teachers = replace(engine, plan=plan), [load(name) for name in plan.teachers]
        run = Run(plan, data, load(plan.encoder), teachers, engine, History("last"), CustomFunctions(), None)
        self.run = replace(run, prepared=learn_starter(run, "starter", run.encoder)) if plan.starter else run

    def all_raw_sentences(self) -> list[str]:
        pool, scored = load_run_data(replace(self._config, max_unlabeled_samples=10**6), {}).pool, set(self.texts)
        return [text for text in pool if text not in scored]

    def minilm(self, records: Sequence[Record], **changes: Any) -> Trained:
        """Train a baseline as a default run does, but for `changes` to the plan."""
        run = replace(self.run, plan=replace(self.run.plan, **changes))
        return run.train_tagger("baseline", "baseline", records, run.start)

    def roberta(self, records: Sequence[Record]) -> Trained:
        return train_teacher(self._run_on(records), "teacher-1", self.run.teachers[0]).tagger

    def student(
        self, start: Trained, records: Sequence[Record], texts: Texts, words: Words, **changes: Any
    ) -> Trained:
        """Train a student as a default run does, but for `changes` to its stage's settings."""
        plan, taught = self.run.plan, digest([each.tolist() for each in words])
        plan = replace(plan, stages=plan.stages | {"student": replace(plan.stages["student"], **changes)})
        return train_student(replace(self._run_on(records), plan=plan), "student-1", start, texts, words, [taught])

    def finetuned(self, student: Trained) -> Trained:
        return self.run.train_tagger("finetune-1", "finetune", self.train, student, STUDENT_FINETUNE_SHARE)

    def finished(self, tagger: Trained) -> Trained:
        """Give a tagger the last fine-tuning, on all the labelled sentences."""
        return self.run.train_tagger("finetune-all", "finetune", self.labelled, tagger, SHORT_FINETUNE_SHARE)

    @cached_property
    def folds(self) -> list[tuple[Trained, list[Record]]]:
        """Each fold's tagger, and the sentences that it has not learnt. The last is a default run's baseline."""
        size = len(self.labelled) // FOLDS
        return [
            (self.minilm(self.labelled[:start] + self.labelled[start + size :]), self.labelled[start : start + size])
            for start in range(0, FOLDS * size, size)
        ]

    @cached_property
    def discriminator(self) -> Trained:
        engine, plan = self.run.engine, self.run.plan
        out_of_fold = [
            words
            for tagger, unseen in self.folds
            for words in engine.probabilities("unseen", tagger, [record["text"] for record in unseen])
        ]
        settings = replace(
            plan.stages["baseline"],
            learning_rate=DISCRIMINATOR_RATE,
            head_learning_rate=10 * DISCRIMINATOR_RATE,
            max_steps=DISCRIMINATOR_STEPS,
        )
        objective = real_mistakes(self.labelled, out_of_fold, plan.seed)
        return engine.fit("discriminator", self.folds[-1][0], objective, settings)

    def read(self, tagger: Trained, texts: Texts) -> Words:
        return self.run.engine.probabilities("scored", tagger, texts)

    def _run_on(self, records: Sequence[Record]) -> Run:
        return replace(self.run, data=replace(self.run.data, train=list(records), validation=[]))
