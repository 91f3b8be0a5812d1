"""A whole run: the time of each stage, the forecast, and the same for an earlier release.

    python recipes/benchmarks/whole_run.py --output RESULT_FILE TRAIN_FLAGS ...
    python recipes/benchmarks/whole_run.py --release_0_2 FOLDER --output RESULT_FILE TRAIN_FLAGS ...

FOLDER holds the code of release 0.2.0, and today's code then runs the stages that that release had. The machine must
be otherwise idle. A starter model's training is no stage of the run, so let the machine learn the corpus first.
"""

import argparse
import os
import re
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path
from typing import Any

from common import machine

from pst_hf.utils.files import read_json, write_json

ROOT = Path(__file__).parents[2]
AS_IN_0_2 = ["--starter", "false", "--long_text_probability", "0", "--export_onnx", "false"]


def measure(code: Path, flags: list[str], folder: Path) -> dict[str, Any]:
    places = ["--output_dir", str(folder / "model"), "--stage_cache_dir", str(folder / "stages")]
    # -P keeps the working folder, which may be another release's, from being imported.
    command, started = [sys.executable, "-P", "-m", "pst_hf", "train", *flags, *places], time.perf_counter()
    ended = subprocess.run(command, env=os.environ | {"PYTHONPATH": str(code)}, stderr=subprocess.PIPE, text=True)
    seconds, stages = time.perf_counter() - started, Counter[str]()
    if ended.returncode:
        sys.exit(ended.stderr)
    for receipt in sorted(folder.glob("stages/*/stage.json"), key=lambda each: each.stat().st_mtime):
        stages[receipt.parent.name.rpartition("-")[0]] += round(read_json(receipt)["seconds"])
    results, forecast = read_json(folder / "model" / "results.json"), re.search(r"about (\d+) minute", ended.stderr)
    return {
        "seconds": round(seconds),
        "forecast_seconds": forecast and 60 * int(forecast[1]),
        "stage_seconds": stages,
        "f1": results["final"].get("test", {}).get("f1"),
        **{name: results["environment"][name] for name in ("device", "bf16")},
    }


def main() -> None:
    formatter = argparse.RawDescriptionHelpFormatter
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=formatter, allow_abbrev=False)
    parser.add_argument("--release_0_2", type=Path)
    parser.add_argument("--work_dir", type=Path, help="a new folder that keeps the runs")
    parser.add_argument("--output", type=Path, required=True)
    args, flags = parser.parse_known_args()
    sides = {"today": (ROOT, flags)}
    if args.release_0_2:
        sides = {"0.2.0": (args.release_0_2.resolve(), flags), "today": (ROOT, [*flags, *AS_IN_0_2])}
    with tempfile.TemporaryDirectory() as scratch:
        runs = {name: measure(*side, (args.work_dir or Path(scratch)) / name) for name, side in sides.items()}
    # A teacher that is far behind on validation does not label the pool, which would pass for speed.
    if len({frozenset(name for name in run["stage_seconds"] if "probabilities" in name) for run in runs.values()}) > 1:
        sys.exit("Different teachers labelled the pool, so the times cannot be compared. Try another --seed.")
    shown = ["/".join(Path(flag).parts[-2:]) if Path(flag).is_file() else flag for flag in flags]
    write_json(args.output, {"machine": machine(), "flags": shown, "runs": runs})


if __name__ == "__main__":
    main()
