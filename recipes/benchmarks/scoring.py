"""What the scripts of trials share: their flags, and scoring a candidate's probabilities on unused sentences."""

import argparse
from collections.abc import Callable, Collection, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from common import machine

from pst_hf.cli.tuning import keep_freed_memory, limit_kernel_caches
from pst_hf.inference.decoding import likeliest_terms
from pst_hf.metrics.scores import span_scores
from pst_hf.text.spans import ASPECT, Record
from pst_hf.text.tags import TagScheme
from pst_hf.utils import distributed
from pst_hf.utils.files import read_json, write_json

SCHEME = TagScheme.for_labels([ASPECT])

Texts = Sequence[str]
# For each text, a row of probabilities for each word.
Words = list[np.ndarray]


def mean(*parts: Words, weights: Sequence[float] | None = None) -> Words:
    return [np.average(words, axis=0, weights=weights) for words in zip(*parts, strict=True)]


def score(found: Words, records: Sequence[Record], scheme: TagScheme = SCHEME) -> dict[str, float]:
    terms = [likeliest_terms(record["text"], words, scheme) for record, words in zip(records, found, strict=True)]
    scores = span_scores(terms, [record["terms"] for record in records])
    return {name: scores[name] for name in ("precision", "recall", "f1")}


def trial_parser(description: str, data_sets: Collection[str]) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data_set", choices=data_sets)
    parser.add_argument("names", nargs="*", help="By default all the trials, in their order.")
    for flag in ("--data", "--work_dir", "--results_dir"):
        parser.add_argument(flag, type=Path, required=True)
    parser.add_argument("--seed", type=int, default=0)
    return parser


def start_on_one_thread() -> None:
    limit_kernel_caches()
    keep_freed_memory()
    distributed.start(use_cpu=True, num_threads=1)


def run_missing(output: Path, names: Collection[str], run: Callable[[str], dict[str, Any]], bf16: bool) -> None:
    """Run the trials that `output` does not hold yet, and add each as it ends.

    The file names its first trial's machine and precision. A later trial names its own where they differ.
    """
    conditions = {"machine": machine(), "threads": 1, "bf16": bf16}

    def stored() -> dict[str, Any]:
        return read_json(output) if output.exists() else conditions | {"trials": {}}

    output.parent.mkdir(parents=True, exist_ok=True)
    for name in names:
        if name not in stored()["trials"]:
            result, report = run(name), stored()
            print(name, result, flush=True)
            changed = {key: value for key, value in conditions.items() if report.get(key) != value}
            report["trials"][name] = result | changed
            write_json(output, report)
