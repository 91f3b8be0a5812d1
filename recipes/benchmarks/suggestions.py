"""Are 200 suggested sentences worth more than 200 random ones? Gold labels stand in for the labeller.

    python recipes/benchmarks/suggestions.py TRAIN_FILE TEST_FILE --work_dir out/suggestions

Each seed trains a tagger and a discriminator on a few sentences, adds either kind of sentences from the rest of the
training file, and trains a supervised tagger anew. The same command resumes.
"""

import argparse
import random
from pathlib import Path
from statistics import fmean, stdev
from typing import Any

from common import MINILM, machine

from pst_hf import Discriminator, Extractor, ProgressiveSelfTrainer, PSTConfig
from pst_hf.data.labels.labelled import read_labelled
from pst_hf.data.pool import sentence_key
from pst_hf.labelling.doubt import assess, choose
from pst_hf.metrics.scores import gain_interval, span_scores
from pst_hf.models.folder import DISCRIMINATOR
from pst_hf.text.spans import Record, Term
from pst_hf.utils.files import read_json_lines, write_json, write_json_lines

ARMS = ("random", "suggested")


def simulate(args: argparse.Namespace, seed: int) -> dict[str, Any]:
    folder = args.work_dir / f"seed-{seed}"
    first = folder / "first"
    test = read_labelled(args.test_file).records
    gold = [record["terms"] for record in test]

    def train(output_dir: Path, **settings: Any) -> dict[str, Any]:
        settings |= {name: getattr(args, name) for name in ("model_name_or_path", "num_threads")}
        return ProgressiveSelfTrainer(PSTConfig(output_dir=str(output_dir), seed=seed, bf16=False, **settings)).train()

    def predict(model: Path) -> list[list[Term]]:
        return Extractor.from_pretrained(model)(record["text"] for record in test)

    # The one round is cut to a step, so that the run delivers its baseline and a discriminator, and costs no more.
    results = train(
        first,
        train_file=args.train_file,
        max_train_samples=args.start,
        method="pst_dis",
        unlabeled_file=args.train_file,
        max_unlabeled_samples=30,
        num_rounds=1,
        stages=_steps(baseline=args.start_steps, discriminator=args.start_steps, pretrain=1, finetune=1),
    )
    if results["final"]["round"]:
        raise SystemExit("One step of training beat the baseline, so the baseline has learnt nothing.")
    outcome = {"seed": seed, "before": span_scores(predict(first), gold)["f1"]}
    predictions = {}
    start, validation = first / "data" / "train.jsonl", first / "data" / "validation.jsonl"
    rest = _unlabelled(args.train_file, [*read_json_lines(start), *read_json_lines(validation)])
    for arm in ARMS:
        added = folder / f"{arm}.jsonl"
        if not added.exists():
            texts = _suggest(first, rest, args.add) if arm == "suggested" else _draw(rest, args.add, seed)
            write_json_lines(added, [rest[text] for text in texts])
        stages = _steps(baseline=args.steps)
        train(folder / arm, train_file=[start, added], validation_file=validation, method="supervised", stages=stages)
        predictions[arm] = predict(folder / arm)
        records = read_json_lines(added)
        outcome[arm] = {
            "f1": span_scores(predictions[arm], gold)["f1"],
            "words": sum(len(record["text"].split()) for record in records),
            "terms": sum(len(record["terms"]) for record in records),
        }
    return outcome | {"difference_interval": gain_interval(predictions["random"], predictions["suggested"], gold)}


def _steps(**by_stage: int) -> dict[str, dict[str, int]]:
    return {stage: {"max_steps": steps} for stage, steps in by_stage.items()}


def _unlabelled(file: str, labelled: list[Record]) -> dict[str, Record]:
    distinct = {sentence_key(record["text"]): record for record in read_labelled(file).records}
    taken = {sentence_key(record["text"]) for record in labelled}
    return {record["text"]: record for key, record in distinct.items() if key not in taken}


def _suggest(model: Path, rest: dict[str, Record], number: int) -> list[str]:
    judges = Extractor.from_pretrained(model), Discriminator.from_pretrained(model / DISCRIMINATOR)
    return [candidate.text for candidate in choose(assess(list(rest), *judges), number)]


def _draw(rest: dict[str, Record], number: int, seed: int) -> list[str]:
    return random.Random(seed).sample(list(rest), number)


def _spread(values: list[float]) -> dict[str, float | None]:
    return {"mean": fmean(values), "standard_deviation": stdev(values) if len(values) > 1 else None}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("train_file")
    parser.add_argument("test_file")
    parser.add_argument("--work_dir", type=Path, default=Path("out/suggestions"))
    parser.add_argument("--output", type=Path, help="the result file (default: results.json in work_dir)")
    parser.add_argument("--model_name_or_path", default=MINILM)
    parser.add_argument("--start", type=int, default=200, help="labelled sentences to begin with")
    parser.add_argument("--add", type=int, default=200, help="sentences to label next")
    parser.add_argument("--start_steps", type=int, default=150, help="for the first tagger, and its discriminator")
    parser.add_argument("--steps", type=int, default=250, help="for the tagger of either kind of sentences")
    parser.add_argument("--seeds", type=int, nargs="+", default=[1, 2, 3])
    parser.add_argument("--num_threads", type=int)
    args = parser.parse_args()

    runs = [simulate(args, seed) for seed in args.seeds]
    settings = ("model_name_or_path", "start", "add", "start_steps", "steps", "num_threads")
    summary = {
        "settings": {name: getattr(args, name) for name in settings},
        "files": [Path(file).name for file in (args.train_file, args.test_file)],
        "machine": machine(),
        "runs": runs,
        "before": _spread([run["before"] for run in runs]),
        **{arm: _spread([run[arm]["f1"] for run in runs]) for arm in ARMS},
        "difference": _spread([run["suggested"]["f1"] - run["random"]["f1"] for run in runs]),
    }
    write_json(args.output or args.work_dir / "results.json", summary)


if __name__ == "__main__":
    main()
