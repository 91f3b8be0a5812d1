"""What whole commands cost: starting up, and a run on a pool ten times as large. Linux only.

    python recipes/benchmarks/commands.py TRAIN_FILE POOL_FILE --output recipes/results/commands.json

The runs use the tiny random encoder of the tests, so that everything around the encoder counts as much as it can.
"""

import argparse
import tempfile
from pathlib import Path

from common import build_tiny_encoder, machine, measured_command

from pst_hf.utils.files import read_json, write_json

REPEATS = 5
POOL_SIZES = (2_000, 20_000)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("train_file")
    parser.add_argument("pool_file")
    parser.add_argument("--output", type=Path, required=True)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        quick = {"help": ["--help"], "convert": ["convert", args.train_file, "--output", Path(name, "records.jsonl")]}
        seconds = {key: [measured_command(*each)["seconds"] for _ in range(REPEATS)] for key, each in quick.items()}
        files = ["--train_file", args.train_file, "--unlabeled_file", args.pool_file]
        flags = ["--model_name_or_path", build_tiny_encoder(Path(name, "encoder")), "--learning_rate", 5e-3]
        flags += ["--method", "pst_dis"]
        runs = []
        for size in POOL_SIZES:
            folder, sizes = Path(name, str(size)), ["--max_train_samples", 300, "--max_unlabeled_samples", size]
            cost = measured_command("train", *files, *flags, *sizes, "--use_cpu", "--output_dir", folder)
            runs.append({"pool": read_json(folder / "results.json")["data"]["pool"]["sentences"], **cost})
    write_json(args.output, {"machine": machine(), "seconds": seconds, "runs": runs})


if __name__ == "__main__":
    main()
