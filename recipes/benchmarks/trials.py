"""Candidates for `--method auto`, one training each. The same command resumes.

    python recipes/benchmarks/trials.py lap14 [NAME ...] --data DATA --work_dir WORK --results_dir RESULTS

A trial of recipes/configs/trials.yaml trains on 300 or more labelled sentences, and on a pool if earlier trials label
it. It is scored on 1,200 other training sentences. No test set is read. What lost is here, and not in the package.
`--seed` is added to each trial's, and the sentences stay the same.
"""

import random
from dataclasses import asdict, dataclass, field, replace
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
import yaml
from common import engine_for
from pool_choices import CHOICES
from scoring import SCHEME, mean, run_missing, score, start_on_one_thread, trial_parser

from pst_hf import PSTConfig
from pst_hf.inference.decoding import likeliest_terms
from pst_hf.models.loading import load_trained, save_model
from pst_hf.run.data import load_run_data
from pst_hf.run.encoders import Encoder, Trained
from pst_hf.run.objectives import Objective
from pst_hf.run.plan import StagePlan
from pst_hf.text.tags import tag_runs
from pst_hf.training.base import Row
from pst_hf.training.collator import Example
from pst_hf.training.student import StudentTrainer

TRIALS = Path(__file__).parents[1] / "configs" / "trials.yaml"
POOLS = {"lap14": "bestbuy_laptops.jsonl", "res14": "yelp_restaurants.jsonl"}
LABELLED, SCORED, POOL = 300, 1200, 4000


@dataclass(frozen=True)
class Trial:
    """One candidate. With neither `steps` nor `averaged`, it is the mean of its teachers' probabilities."""

    encoder: str | None = None
    start: str | None = None  # an earlier trial to go on from
    steps: int = 0
    rate: float = 2e-4
    batch: int = 16
    seed: int = 0
    layers: int | None = None  # keep only the lowest
    frozen: int = 0  # layers that stay as they are
    masking: float = 0.0
    swapping: float = 0.0
    teachers: list[str] = field(default_factory=list)
    hard: bool = False  # learn the teachers' terms, and not their probabilities
    pool: int = POOL
    choice: str = "at_random"  # how a smaller pool is chosen, from pool_choices.py
    certainty: float = 0.0  # a word that the teachers are less sure of is not learnt
    labelled: int = LABELLED  # any more than these come from beyond the scored sentences
    gold_repeats: int = 1
    with_validation: bool = False  # also train on the 150 sentences that a run holds out
    averaged: list[str] = field(default_factory=list)  # earlier trials, whose mean weights it takes

    @property
    def has_model(self) -> bool:
        return bool(self.steps or self.averaged)


class NoisyTrainer(StudentTrainer):
    """Hides tokens, swaps terms between the sentences of a batch, and skips doubtful words."""

    def __init__(self, *args: Any, trial: Trial, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.trial = trial

    def token_losses(self, logits: torch.Tensor, labels: torch.Tensor) -> torch.Tensor:
        return super().token_losses(logits, labels) * (labels.amax(dim=-1) >= self.trial.certainty)

    def make_examples(self, rows: list[Row], rng: random.Random) -> list[Example]:
        runs = [tag_runs([SCHEME.names[int(np.argmax(label))] for label in row["labels"]]) for row in rows]
        terms = [(row, first, after) for row, own in zip(rows, runs, strict=True) for first, after, _ in own]
        noisy = []
        for row, own in zip(rows, runs, strict=True):
            new = {name: list(values) for name, values in row.items()}
            for first, after, _ in reversed(own):
                if rng.random() < self.trial.swapping:
                    other, start, end = rng.choice(terms)
                    for name in new:
                        new[name][first:after] = other[name][start:end]
            mask = self.processing_class.mask_token_id
            new["input_ids"] = [mask if rng.random() < self.trial.masking else token for token in new["input_ids"]]
            noisy.append(new)
        return super().make_examples(noisy, rng)

    def used_token_ids(self) -> set[int]:
        return super().used_token_ids() | {self.processing_class.mask_token_id}


class Bench:
    def __init__(self, data_set: str, data: Path, work: Path, bf16: bool, seed: int) -> None:
        labelled, raw = data / "semeval" / data_set / "train.xml", data / "unlabeled" / POOLS[data_set]
        read = load_run_data(PSTConfig(train_file=[str(labelled)], unlabeled_file=[str(raw)]), {})
        self.train = read.train[:LABELLED] + read.train[LABELLED + SCORED :]
        self.unused = read.train[LABELLED : LABELLED + SCORED]
        self.texts = {"unused": [record["text"] for record in self.unused], "pool": read.pool[:POOL]}
        self.validation, self.work, self.bf16, self.seed = read.validation, work, bf16, seed
        self.engine = engine_for(work, seed)
        self.encoder = cache(lambda name: Encoder.load(name, self.engine.device, self.texts["unused"]))
        self.model = cache(self._model)

    def trial(self, name: str) -> Trial:
        return replace(trials()[name], seed=trials()[name].seed + self.seed)

    def probabilities(self, name: str, split: str) -> list[np.ndarray]:
        if not self.trial(name).has_model:
            return self.taught(self.trial(name), split)
        return self.engine.probabilities(name, self.model(name)[0], self.texts[split])

    def taught(self, trial: Trial, split: str) -> list[np.ndarray]:
        return mean(*(self.probabilities(teacher, split) for teacher in trial.teachers))

    def _model(self, name: str) -> tuple[Trained, float]:
        """Return a trial's model, and the CPU seconds of its training."""
        trial = self.trial(name)
        if trial.averaged:
            return self._average(name, [self.model(each)[0] for each in trial.averaged]), 0
        rows: list[Any] = self.train[: trial.labelled] + self.validation * trial.with_validation
        rows *= trial.gold_repeats
        if trial.teachers:
            texts, words = self.texts["pool"], self.taught(trial, "pool")
            rows += [
                {"text": texts[kept], "terms": likeliest_terms(texts[kept], words[kept], SCHEME)}
                if trial.hard
                else {"text": texts[kept], "probabilities": words[kept].tolist()}
                for kept in CHOICES[trial.choice](texts, words, self.train[: trial.labelled])[: trial.pool]
            ]
        engine = engine_for(self.work, trial.seed, self.bf16)
        trainer = partial(NoisyTrainer, train_dataset=rows, join_probability=engine.plan.join_probability, trial=trial)
        model = engine.fit(
            "trial",  # one name, and so one seed, for all
            self.encoder(trial.encoder) if trial.encoder else self.model(str(trial.start))[0],
            Objective(trainer, [rows, asdict(trial)], SCHEME.names, lambda _: len(rows)),
            StagePlan(trial.rate, 10 * trial.rate, trial.batch, epoch_scale=1, max_steps=trial.steps),
            kept_layers=trial.layers,
            frozen_layers=trial.frozen,
        )
        return model, engine.store.visited[-1].cpu_seconds

    def _average(self, name: str, parts: list[Trained]) -> Trained:
        def build(folder: Path) -> None:
            models = [load_trained(part.folder) for part in parts]
            weights = [model.state_dict() for model in models]
            models[0].load_state_dict({key: sum(each[key] for each in weights) / len(weights) for key in weights[0]})
            save_model(models[0], parts[0].encoder.tokenizer, folder)

        stage = self.engine.store.run(name, [part.key for part in parts], build)
        return Trained(stage.folder, stage.key, parts[0].encoder)

    def run(self, name: str) -> dict[str, Any]:
        trial = self.trial(name)
        scores = score(self.probabilities(name, "unused"), self.unused)
        seconds = self.model(name)[1] if trial.has_model else 0
        settings = {key: value for key, value in asdict(trial).items() if value != getattr(Trial(), key)}
        return settings | scores | {"cpu_seconds": round(seconds)}


@cache
def trials() -> dict[str, Trial]:
    return {name: Trial(**settings) for name, settings in yaml.safe_load(TRIALS.read_text("utf-8")).items()}


def main() -> None:
    parser = trial_parser(__doc__, POOLS)
    parser.add_argument("--bf16", action="store_true", help="It rounds differently, so its results are kept apart.")
    args = parser.parse_args()
    start_on_one_thread()
    series = args.data_set + "_bf16" * args.bf16 + f"_seed_{args.seed}" * bool(args.seed)
    bench = Bench(args.data_set, args.data, args.work_dir / series, args.bf16, args.seed)
    run_missing(args.results_dir / f"trials_{series}.json", args.names or trials(), bench.run, args.bf16)


if __name__ == "__main__":
    main()
