"""A whole `pst_dis` run as it is by default, against the literal method. The same command resumes. Linux only.

    python recipes/benchmarks/whole_run.py TRAIN_FILE POOL_FILE --output recipes/results/whole_run.json

Both sides have MiniLM-L6, the same 300 labelled sentences, a pool of 2,000, the same tagger settings and one thread.
They are scored on 1,500 training sentences that they leave unused. No test set is read. Copies of the command that
are given different --seeds can share one output file.
"""

import argparse
import tempfile
from pathlib import Path
from typing import Any

from common import MINILM, machine, measured_command
from filelock import FileLock

from pst_hf import PSTConfig
from pst_hf.data.run_data import load_run_data
from pst_hf.files import read_json, write_json, write_json_lines

SHARED_FLAGS = (
    f"--model_name_or_path {MINILM} --method pst_dis --max_train_samples 300 --max_unlabeled_samples 2000 "
    "--data_seed 42 --num_threads 1 --use_cpu"
)
SIDES = {"default": "", "literal": "--discriminator_retraining restart --discriminator_negatives all"}


def measure(train_file: str, pool_file: str, side: str, seed: int) -> dict[str, Any]:
    with tempfile.TemporaryDirectory() as name:
        unused, model = Path(name, "unused.jsonl"), Path(name, "model")
        write_json_lines(unused, load_run_data(PSTConfig(train_file=[train_file]), {}).train[300:1800])
        files = ["--train_file", train_file, "--unlabeled_file", pool_file, "--test_file", unused]
        flags = f"{SHARED_FLAGS} {SIDES[side]} --seed {seed}".split()
        cost = measured_command("train", *files, *flags, "--output_dir", model)
        results = read_json(model / "results.json")
    return cost | {
        "baseline_f1": results["baseline"]["test"]["f1"],
        "f1": results["final"]["test"]["f1"],
        "delivered_round": results["final"]["round"],
        "kept": [each["kept"] for each in results["rounds"]],
        "discriminator": results["discriminator"],
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("train_file")
    parser.add_argument("pool_file")
    parser.add_argument("--output", type=Path, required=True)
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    args = parser.parse_args()

    def finished() -> list[dict[str, Any]]:
        return read_json(args.output)["runs"] if args.output.exists() else []

    for seed in args.seeds:
        for side in SIDES:
            if not any((run["seed"], run["side"]) == (seed, side) for run in finished()):
                run = {"seed": seed, "side": side} | measure(args.train_file, args.pool_file, side, seed)
                with FileLock(Path(tempfile.gettempdir(), f"{args.output.name}.lock")):
                    write_json(args.output, {"machine": machine(), "threads": 1, "runs": [*finished(), run]})


if __name__ == "__main__":
    main()
