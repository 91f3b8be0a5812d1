import importlib
from pathlib import Path

from pst_hf.utils.files import read_json


def test_trials_resumed_in_another_precision_keep_each_trials_own(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "recipes" / "benchmarks")
    run_missing, output = importlib.import_module("scoring").run_missing, tmp_path / "trials.json"

    run_missing(output, ["first"], lambda name: {"f1": 0.5}, bf16=False)
    run_missing(output, ["first", "second"], lambda name: {"f1": 0.75}, bf16=True)

    report = read_json(output)
    assert report["bf16"] is False
    assert report["trials"] == {"first": {"f1": 0.5}, "second": {"f1": 0.75, "bf16": True}}
