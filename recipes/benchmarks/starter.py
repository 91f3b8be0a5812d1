"""What the starter corpus is worth as it grows, and without the kinds of review that it is scored on.

    python recipes/benchmarks/starter.py --data DATA --work_dir WORK --output recipes/results/starter.json

MiniLM-L6 learns a part of the corpus and nothing else, and is scored on SemEval training sentences.
"""

import argparse
import random
from pathlib import Path

from common import MINILM, machine

from pst_hf import PSTConfig
from pst_hf.cli.tuning import keep_freed_memory, limit_kernel_caches
from pst_hf.data.labels.labelled import read_labelled
from pst_hf.data.starter import kinds, read_corpus
from pst_hf.metrics.scores import sentiment_scores, span_scores
from pst_hf.models.cpu import has_bf16
from pst_hf.run.arguments import TRAINER_DEFAULTS
from pst_hf.run.encoders import Encoder
from pst_hf.run.engine import Engine
from pst_hf.run.objectives import Objectives
from pst_hf.run.plan import Plan, StagePlan
from pst_hf.run.store import StageStore
from pst_hf.text.spans import ASPECT, POLARITIES
from pst_hf.utils import distributed
from pst_hf.utils.files import write_json

SCORED = 1000
SCORED_KINDS = {"laptops", "restaurants", "cafes_and_bars", "groceries"}
TRAINING = StagePlan(2e-4, 2e-3, total_batch_size=16, epoch_scale=130)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    for flag in ("--data", "--work_dir", "--output"):
        parser.add_argument(flag, type=Path, required=True)
    args = parser.parse_args()
    limit_kernel_caches()
    keep_freed_memory()
    distributed.start(use_cpu=True, num_threads=1)
    gold = {
        name: random.Random(0).sample(read_labelled(args.data / "semeval" / name / "train.xml").records, SCORED)
        for name in ("lap14", "res14")
    }
    whole = read_corpus()
    parts = {
        "whole": whole,
        "without laptops and food": read_corpus(kind for kind in kinds() if kind not in SCORED_KINDS),
        "half": whole[::2],
        "quarter": whole[::4],
    }
    plan = Plan(
        encoder=MINILM,
        method="supervised",
        join_probability=0,
        seed=0,
        bf16=has_bf16(),
        stages={"starter": TRAINING},
        trainer_settings=TRAINER_DEFAULTS,
    )
    engine, results = Engine(PSTConfig(use_cpu=True), plan, StageStore(args.work_dir, shared=True)), {}
    encoder = Encoder.load(MINILM, engine.device, [record["text"] for record in whole])
    for part, records in parts.items():
        objective = Objectives([ASPECT], POLARITIES).tags(records)
        tagger, scores = engine.fit("starter", "starter", encoder, objective), {}
        for name, scored in gold.items():
            found = [row["terms"] for row in engine.label(name, tagger, [record["text"] for record in scored])]
            right = [record["terms"] for record in scored]
            terms, polarity = span_scores(found, right), sentiment_scores(found, right)["sentiment"]
            scores[name] = {key: terms[key] for key in ("precision", "recall", "f1")} | {
                "joint_f1": polarity["joint_f1"]
            }
        results[part] = {"sentences": len(records), **scores}
        write_json(args.output, {"machine": machine(), "seed": 0, "parts": results})


if __name__ == "__main__":
    main()
