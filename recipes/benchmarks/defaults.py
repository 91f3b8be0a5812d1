"""The baseline's F1 by encoder, learning rate and steps. The same command resumes.

    python recipes/benchmarks/defaults.py TRAIN_FILE --output recipes/results/defaults.json

It trains on the 300 sentences that a run with the default data seed does, and scores on 1,500 training sentences
that such a run leaves unused. No test set is read.
"""

import argparse
import tempfile
from pathlib import Path
from typing import Any

from common import MINILM, engine_for, machine

from pst_hf import PSTConfig
from pst_hf.metrics.scores import span_scores
from pst_hf.run.data import load_run_data
from pst_hf.run.encoders import Encoder
from pst_hf.run.objectives import Objectives
from pst_hf.run.plan import StagePlan
from pst_hf.text.spans import ASPECT, Record
from pst_hf.utils import distributed
from pst_hf.utils.files import read_json, write_json

E5 = "intfloat/e5-small-v2"
GRID = [
    (E5, 1e-4, 300),
    (MINILM, 2e-4, 150),
    (MINILM, 2e-4, 300),
    (MINILM, 2e-4, 600),
    (E5, 2e-4, 300),
    (MINILM, 1e-4, 300),
    ("sentence-transformers/all-MiniLM-L12-v2", 2e-4, 300),
]


def measure(
    train: list[Record], unused: list[Record], encoder: str, rate: float, steps: int, seed: int
) -> dict[str, Any]:
    texts = [record["text"] for record in unused]
    with tempfile.TemporaryDirectory() as folder:
        engine = engine_for(Path(folder), seed)
        objective = Objectives([ASPECT], engine.plan.join_probability).tags(train)
        settings = StagePlan(rate, 10 * rate, total_batch_size=16, epoch_scale=1, max_steps=steps)
        tagger = engine.fit("baseline", Encoder.load(encoder, engine.device, texts), objective, settings)
        found, seconds = engine.extractor(tagger)(texts), engine.store.visited[-1].cpu_seconds
    return {"f1": span_scores(found, [record["terms"] for record in unused])["f1"], "cpu_seconds": round(seconds)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("train_file")
    parser.add_argument("--output", type=Path, required=True)
    parser.add_argument("--seeds", type=int, nargs="+", default=[0])
    args = parser.parse_args()
    distributed.start(use_cpu=True, num_threads=1)
    sentences = load_run_data(PSTConfig(train_file=[args.train_file]), {}).train
    runs = read_json(args.output)["runs"] if args.output.exists() else []
    for seed in args.seeds:
        for encoder, rate, steps in GRID:
            setting = {"encoder": encoder, "learning_rate": rate, "steps": steps, "seed": seed}
            if not any(setting.items() <= run.items() for run in runs):
                runs.append(setting | measure(sentences[:300], sentences[300:1800], encoder, rate, steps, seed))
                write_json(args.output, {"machine": machine(), "threads": 1, "runs": runs})


if __name__ == "__main__":
    main()
