"""Candidates for better teachers than the default recipe's. The same command resumes.

    python recipes/benchmarks/teachers.py lap14 [NAME ...] --seed 0 --data DATA --work_dir WORK --results_dir RESULTS

Each seed draws the 300 and 150 sentences of a default run, whose plan and starter models every trial uses. Trials are
scored on 1,000 other training sentences, and students learn from a pool of at most 2,000. No test set is read.
"""

import argparse
import random
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache, cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np
from common import engine_for, machine
from mistakes import SCHEME, judge, real_mistakes

from pst_hf import PSTConfig, distributed
from pst_hf.cli.tuning import keep_freed_memory, limit_kernel_caches
from pst_hf.data.labelled import read_labelled
from pst_hf.data.run_data import load_run_data
from pst_hf.engine.encoders import Encoder, Trained
from pst_hf.files import read_json, write_json
from pst_hf.inference.decoding import likeliest_terms
from pst_hf.methods.base import SHORT_FINETUNE_SHARE
from pst_hf.methods.distill import STUDENT_FINETUNE_SHARE, _gold_repeats, _train_teacher
from pst_hf.methods.run import CustomFunctions, History, Run
from pst_hf.methods.starter import learn_starter
from pst_hf.metrics.scores import span_scores
from pst_hf.planning.resolve import plan_run
from pst_hf.spans import Record

DATA_SETS = {
    "lap14": ("semeval/lap14/train.xml", "unlabeled_file", "unlabeled/bestbuy_laptops.jsonl"),
    "res14": ("semeval/res14/train.xml", "unlabeled_file", "unlabeled/yelp_restaurants.jsonl"),
    "hotel": ("memd/hotel/train.jsonl", "labelled_pool_file", "memd/hotel/train.jsonl"),
}
LABELLED, SCORED, POOL, FOLDS = 300, 1000, 2000, 3
DISCRIMINATOR_STEPS, DISCRIMINATOR_RATE = 200, 1e-4

Texts = Sequence[str]
Words = list[np.ndarray]


class Bench:
    """The models of one draw. Each is trained when a trial first needs it."""

    def __init__(self, data_set: str, folder: Path, work: Path, seed: int) -> None:
        labelled, pool_setting, pool = DATA_SETS[data_set]
        files: dict[str, Any] = {"train_file": str(folder / labelled), pool_setting: str(folder / pool)}
        config = PSTConfig(**files, max_train_samples=LABELLED, max_unlabeled_samples=4000, seed=seed, use_cpu=True)
        data = load_run_data(config, {})
        self.labelled = [*data.train, *data.validation]
        learnt = {record["text"] for record in self.labelled}
        unused = [record for record in read_labelled(folder / labelled).records if record["text"] not in learnt]
        self.scored = random.Random(seed).sample(unused, SCORED)
        self.texts = [record["text"] for record in self.scored]
        self.pool = [text for text in data.pool if text not in self.texts][:POOL]
        engine = engine_for(work, seed)
        load = cache(lambda name: Encoder.load(name, engine.device, self.texts))
        plan = plan_run(config, data, load)
        self.engine, teachers = replace(engine, plan=plan), [load(name) for name in plan.teachers]
        run = Run(plan, data, load(plan.encoder), teachers, self.engine, History("last"), CustomFunctions(), None)
        self.run = replace(run, prepared=learn_starter(run, "starter", run.encoder))

    def minilm(self, records: Sequence[Record]) -> Trained:
        return self.run.train_tagger("baseline", "baseline", records, self.run.start)

    def roberta(self, records: Sequence[Record]) -> Trained:
        run = replace(self.run, data=replace(self.run.data, train=list(records), validation=[]))
        return _train_teacher(run, "teacher-1", run.teachers[0]).tagger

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
        records = [record for _, unseen in self.folds for record in unseen]
        out_of_fold = [
            words
            for tagger, unseen in self.folds
            for words in self.engine.probabilities("unseen", tagger, [record["text"] for record in unseen])
        ]
        settings = replace(
            self.run.plan.stages["baseline"],
            learning_rate=DISCRIMINATOR_RATE,
            head_learning_rate=10 * DISCRIMINATOR_RATE,
            max_steps=DISCRIMINATOR_STEPS,
        )
        objective = real_mistakes(records, out_of_fold, self.run.plan.seed)
        return self.engine.fit("discriminator", self.folds[-1][0], objective, settings)

    def read(self, tagger: Trained, texts: Texts) -> Words:
        return self.engine.probabilities("scored", tagger, texts)


Trial = Callable[[Bench, Texts], Words]


def mean(*parts: Words, weights: Sequence[float] | None = None) -> Words:
    return [np.average(words, axis=0, weights=weights) for words in zip(*parts, strict=True)]


def baseline(bench: Bench, texts: Texts) -> Words:
    return bench.read(bench.minilm(bench.run.data.train), texts)


def default_teachers(bench: Bench, texts: Texts) -> Words:
    return mean(baseline(bench, texts), bench.read(bench.roberta(bench.run.data.train), texts))


def folds(bench: Bench, texts: Texts) -> Words:
    return mean(*(bench.read(tagger, texts) for tagger, _ in bench.folds))


def roberta_on_all(bench: Bench, texts: Texts) -> Words:
    return bench.read(bench.roberta(bench.labelled), texts)


def baseline_and_roberta_on_all(bench: Bench, texts: Texts) -> Words:
    return mean(baseline(bench, texts), roberta_on_all(bench, texts))


def folds_and_roberta_on_all(bench: Bench, texts: Texts) -> Words:
    return mean(folds(bench, texts), roberta_on_all(bench, texts))


def reweighed(teachers: Trial, share: float, bench: Bench, texts: Texts) -> Words:
    """Give the discriminator's verdicts this share of the say."""
    taught = teachers(bench, texts)
    return mean(taught, judge(bench.engine, bench.discriminator, texts, taught), weights=[1 - share, share])


def student(teachers: str, bench: Bench, texts: Texts) -> Words:
    """Train the baseline on what a trial makes of the pool, and at last on all the labelled sentences.

    The student of `default_teachers` is trained as a default run's. The others see every label from the start.
    """
    run, is_default = bench.run, teachers == "default_teachers"
    records = run.data.train if is_default else bench.labelled
    gold, taught = records * _gold_repeats(len(records), len(bench.pool)), TRIALS[teachers](bench, bench.pool)
    objective = run.objectives.soft_tags(gold, bench.pool, taught, [])
    objective = replace(objective, key=[*objective.key, teachers])
    tagger = bench.engine.fit("student-1", bench.minilm(run.data.train), objective, run.plan.stages["student"])
    if is_default:
        tagger = run.train_tagger("finetune-1", "finetune", records, tagger, STUDENT_FINETUNE_SHARE)
    return bench.read(
        run.train_tagger("finetune-all", "finetune", bench.labelled, tagger, SHORT_FINETUNE_SHARE), texts
    )


ENSEMBLES = [baseline, default_teachers, folds, roberta_on_all, baseline_and_roberta_on_all, folds_and_roberta_on_all]
TRIALS: dict[str, Trial] = {each.__name__: each for each in ENSEMBLES}
TRIALS |= {
    f"{teachers.__name__}_reweighed_{share:g}": partial(reweighed, teachers, share)
    for teachers in (folds, folds_and_roberta_on_all)
    for share in (0.25, 0.4, 1)
}
TRIALS |= {
    f"student_of_{teachers}": partial(student, teachers)
    for teachers in ("default_teachers", "baseline_and_roberta_on_all", "folds_and_roberta_on_all_reweighed_0.25")
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data_set", choices=DATA_SETS)
    parser.add_argument("names", nargs="*", help=f"By default all: {', '.join(TRIALS)}.")
    for flag in ("--data", "--work_dir", "--results_dir"):
        parser.add_argument(flag, type=Path, required=True)
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    limit_kernel_caches()
    keep_freed_memory()
    distributed.start(use_cpu=True, num_threads=1)
    bench = Bench(args.data_set, args.data, args.work_dir, args.seed)
    output = args.results_dir / "teachers" / f"{args.data_set}-{args.seed}.json"
    output.parent.mkdir(parents=True, exist_ok=True)
    done = read_json(output)["trials"] if output.exists() else {}
    for name in args.names or TRIALS:
        if name not in done:
            found = list(map(partial(likeliest_terms, scheme=SCHEME), bench.texts, TRIALS[name](bench, bench.texts)))
            scores = span_scores(found, [record["terms"] for record in bench.scored])
            done[name] = {key: scores[key] for key in ("precision", "recall", "f1")}
            print(name, done[name], flush=True)
            write_json(output, {"machine": machine(), "bf16": bench.run.plan.bf16, "trials": done})


if __name__ == "__main__":
    main()
