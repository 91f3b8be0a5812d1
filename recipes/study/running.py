"""One run of a table, and the small file that is kept of it."""

import subprocess
import sys
from pathlib import Path
from typing import Any

import yaml

from benchmarks.common import machine
from pst_hf.files import write_json, write_text
from pst_hf.metrics.scores import sentence_counts
from pst_hf.run_folder import RunFolder
from study.grid import Experiment


def local_settings(experiment: Experiment, data: Path) -> dict[str, Any]:
    return {
        name: str(data / Path(value).relative_to("data")) if name.endswith("_file") and value else value
        for name, value in experiment.settings().items()
    }


def run(experiment: Experiment, data: Path, work: Path, result: Path, flags: list[str]) -> bool:
    """In a process of its own, so that one run's memory and failures are not the next one's."""
    folder = work / experiment.name
    folder.mkdir(parents=True, exist_ok=True)
    write_text(folder / "settings.yaml", yaml.safe_dump(local_settings(experiment, data), allow_unicode=True))
    places = ["--config", folder / "settings.yaml", "--output_dir", folder, "--stage_cache_dir", work / "stages"]
    if subprocess.run([sys.executable, "-m", "pst_hf", "train", *map(str, places), *flags]).returncode:
        return False
    result.parent.mkdir(parents=True, exist_ok=True)
    write_json(result, {"settings": experiment.settings(), "flags": flags, **_outcome(RunFolder(folder))})
    return True


def _outcome(folder: RunFolder) -> dict[str, Any]:
    """No sentence and no path of this machine, so that it can be committed."""
    results = folder.results()
    gold = [record["terms"] for record in folder.read_rows("data/test.jsonl")]
    before = results["final"].get("before_training_on_validation")
    predicted = folder.read_rows("predictions/test.jsonl")

    def scores(model: str, column: str) -> dict[str, Any]:
        test = results[model]["test"]
        # Right, predicted and gold terms in each test sentence, for paired intervals between any two runs.
        counts = sentence_counts([row[column] for row in predicted], gold).T.tolist()
        return {
            **{name: test[name] for name in ("precision", "recall", "f1", "errors")},
            "f1_by_label": {label: each["f1"] for label, each in test["by_label"].items()},
            "validation_f1": results[model]["validation"]["f1"],
            "counts": [" ".join(map(str, row)) for row in counts],
        }

    return {
        "machine": machine() | {name: results["environment"][name] for name in ("device", "bf16")},
        **{name: round(results[name]) for name in ("seconds", "cpu_seconds")},
        "baseline": scores("baseline", "baseline_terms"),
        "final": scores("final", "terms"),
        "rounds": [{**each, "validation": each["validation"]["f1"]} for each in results["rounds"]],
        **{name: results.get(name) for name in ("discriminator", "discriminator_checks", "pipeline")},
        "teachers": {each["encoder"]: each["validation"]["f1"] for each in results.get("teachers", [])},
        "f1_before_training_on_validation": before["test"]["f1"] if before else None,
    }
