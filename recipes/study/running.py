"""One run of a table, and the line of results that is kept of it."""

import json
import random
import subprocess
import sys
from pathlib import Path
from typing import Any

import yaml

from benchmarks.common import machine
from pst_hf.data.labels.labelled import read_labelled
from pst_hf.metrics.scores import sentence_counts
from pst_hf.models.folder import RunFolder
from pst_hf.text.spans import bare_record
from pst_hf.utils.files import write_json_lines, write_text
from study.grid import GRID, Experiment


def local_settings(experiment: Experiment, data: Path) -> dict[str, Any]:
    return {
        name: str(data / Path(value).relative_to("data")) if name.endswith("_file") and value else value
        for name, value in experiment.settings().items()
    }


def run(experiment: Experiment, data: Path, work: Path, results: Path, flags: list[str]) -> bool:
    """Train in a new process, so that one run's memory and failures do not affect the next."""
    folder = work / experiment.name
    folder.mkdir(parents=True, exist_ok=True)
    settings, variant = local_settings(experiment, data), GRID["variants"][experiment.variant]
    if "labels" in variant:
        records = random.Random(experiment.seed).sample(
            read_labelled(settings["train_file"]).records, variant["labels"]
        )
        write_json_lines(folder / "labels.jsonl", (bare_record(each["text"], each["terms"], True) for each in records))
        settings["train_file"] = str(folder / "labels.jsonl")
    write_text(folder / "settings.yaml", yaml.safe_dump(settings, allow_unicode=True))
    places = ["--config", folder / "settings.yaml", "--output_dir", folder, "--stage_cache_dir", work / "stages"]
    command = [sys.executable, "-m", "pst_hf", "train", *map(str, places), "--export_onnx", "false", *flags]
    if subprocess.run(command).returncode:
        return False
    line = {"name": experiment.name, "settings": experiment.settings(), "flags": flags, **_outcome(RunFolder(folder))}
    results.mkdir(parents=True, exist_ok=True)
    with (results / f"{experiment.study}.jsonl").open("a", encoding="utf-8") as file:
        file.write(json.dumps(line, ensure_ascii=False) + "\n")
    return True


def _outcome(folder: RunFolder) -> dict[str, Any]:
    """Collect a run's scores, without any sentence or local path, so that they can be committed."""
    results = folder.stored_results()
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
            "validation_f1": _f1(results[model].get("validation")),
            **({"sentiment": test["sentiment"]} if "sentiment" in test else {}),
            "counts": [" ".join(map(str, row)) for row in counts],
        }

    return {
        "machine": machine() | {name: results["environment"][name] for name in ("device", "bf16")},
        **{name: round(results[name]) for name in ("seconds", "cpu_seconds")},
        "baseline": scores("baseline", "baseline_terms"),
        "final": scores("final", "terms"),
        "rounds": [{**each, "validation": _f1(each["validation"])} for each in results["rounds"]],
        **{name: results.get(name) for name in ("discriminator", "discriminator_checks", "pipeline")},
        "teachers": {each["encoder"]: _f1(each["validation"]) for each in results.get("teachers", [])},
        "f1_before_training_on_validation": before["test"]["f1"] if before else None,
        "learning_rate": results["plan"]["stages"]["baseline"]["learning_rate"],
    }


def _f1(scores: dict[str, Any] | None) -> float | None:
    return scores["f1"] if scores else None
