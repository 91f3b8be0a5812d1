"""A whole run: the time of each stage, and the forecast. The machine must be otherwise idle.

python recipes/benchmarks/whole_run.py [--against CHECKOUT] --output RESULT_FILE TRAIN_FLAGS ...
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


def measure(checkout: Path, flags: list[str], folder: Path) -> dict[str, Any]:
    places = ["--output_dir", str(folder / "model"), "--stage_cache_dir", str(folder / "stages")]
    # Without -P, the package in the working folder would come before the checkout's.
    command, started = [sys.executable, "-P", "-m", "pst_hf", "train", *flags, *places], time.perf_counter()
    ended = subprocess.run(command, stderr=subprocess.PIPE, text=True, env=os.environ | {"PYTHONPATH": str(checkout)})
    seconds, stages = time.perf_counter() - started, Counter[str]()
    if ended.returncode:
        sys.exit(ended.stderr)
    for receipt in sorted(folder.glob("stages/*/stage.json"), key=lambda each: each.stat().st_mtime):
        stages[receipt.parent.name.rpartition("-")[0]] += round(read_json(receipt)["seconds"])
    results, forecast = read_json(folder / "model" / "results.json"), re.search(r"about (\d+) minute", ended.stderr)
    return {
        "version": results["environment"]["versions"]["pst-hf"],
        "seconds": round(seconds),
        "forecast_seconds": forecast and 60 * int(forecast[1]),
        "stage_seconds": stages,
        "f1": results["final"].get("test", {}).get("f1"),
        **{name: results["environment"][name] for name in ("device", "bf16")},
    }


def main() -> None:
    formatter = argparse.RawDescriptionHelpFormatter
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=formatter, allow_abbrev=False)
    parser.add_argument("--against", type=Path, help="a checkout of another release, which then makes the same run")
    parser.add_argument("--work_dir", type=Path, help="a new folder that keeps the runs")
    parser.add_argument("--output", type=Path, required=True)
    args, flags = parser.parse_known_args()
    if args.against and not (args.against / "pst_hf").is_dir():
        parser.error(f"{args.against} has no folder pst_hf.")
    checkouts = {"run": Path(__file__).parents[2]} | ({"against": args.against} if args.against else {})
    with tempfile.TemporaryDirectory() as scratch:
        work = args.work_dir or Path(scratch)
        runs = {name: measure(checkout, flags, work / name) for name, checkout in checkouts.items()}
    shown = ["/".join(Path(flag).parts[-2:]) if Path(flag).is_file() else flag for flag in flags]
    write_json(args.output, {"machine": machine(), "flags": shown, **runs})


if __name__ == "__main__":
    main()
