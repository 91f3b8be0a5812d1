"""What a user would pick instead, on the same 300 sentences as our run with that seed. The same command resumes.

    python -m venv peers && peers/bin/pip install -r recipes/peers/requirements.txt
    peers/bin/python -m spacy download en_core_web_sm
    python recipes/benchmarks/peers.py DATA_FOLDER --python peers/bin/python --output recipes/results/peers.json

Times are CPU time on one thread. `pst-hf evaluate --predictions` gives the scores.
"""

import argparse
import itertools
import json
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from common import machine

from pst_hf import PSTConfig
from pst_hf.run.data import load_run_data
from pst_hf.text.spans import POLARITIES, Record, Term, make_term, word_spans
from pst_hf.text.tags import terms_to_tags
from pst_hf.utils.files import read_json, write_json, write_json_lines

TOOLS = ("plain_fine_tuning", "setfit_absa", "setfit_absa_full", "span_marker", "pyabsa")
SCRIPT = Path(__file__).parents[1] / "peers" / "tools.py"


def with_words(record: Record) -> dict[str, Any]:
    spans = word_spans(record["text"])
    words = [record["text"][start:end] for start, end in spans]
    # No other tool takes a term without a polarity, and `conflict` is never scored.
    terms: list[Term] = [
        term if term.get("polarity") in POLARITIES else {**term, "polarity": "neutral"} for term in record["terms"]
    ]
    return {**record, "terms": terms, "words": words, "word_spans": spans, "tags": terms_to_tags(terms, spans)}


def measure(tool: str, data_set: Path, seed: int, python: str, folder: Path) -> dict[str, Any]:
    test_file, predictions = str(data_set / "test.xml"), folder / "predictions.jsonl"
    config = PSTConfig(train_file=[str(data_set / "train.xml")], test_file=test_file, max_train_samples=300, seed=seed)
    data = load_run_data(config, {})
    write_json_lines(folder / "train.jsonl", map(with_words, data.train))
    write_json_lines(folder / "test.jsonl", (with_words({**record, "terms": []}) for record in data.test))
    subprocess.run([python, SCRIPT, tool, folder, str(seed)], check=True)
    outcome = read_json(folder / "outcome.json")
    found = zip((record["text"] for record in data.test), outcome.pop("spans"), strict=True)
    write_json_lines(predictions, ({"text": t, "terms": [_term(t, *each) for each in spans]} for t, spans in found))
    evaluate = [sys.executable, "-m", "pst_hf", "evaluate", "--predictions", str(predictions), test_file]
    scores = json.loads(subprocess.run(evaluate, check=True, stdout=subprocess.PIPE).stdout)
    headline = {name: scores[name] for name in ("precision", "recall", "f1", "sentiment") if name in scores}
    return {"machine": machine(), **outcome, **headline}


def _term(text: str, start: int, end: int, polarity: str | None = None) -> dict[str, Any]:
    return {**make_term(text, start, end), **({"polarity": polarity} if polarity else {})}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--python", required=True, help="that of the peers' environment")
    parser.add_argument("--output", type=Path, required=True)
    parser.add_argument("--tools", nargs="+", choices=TOOLS, default=TOOLS)
    parser.add_argument("--data_sets", nargs="+", default=["lap14", "res14"])
    parser.add_argument("--seeds", type=int, nargs="+", default=[0])
    args = parser.parse_args()
    results = read_json(args.output) if args.output.exists() else {}
    for seed, data_set, tool in itertools.product(args.seeds, args.data_sets, args.tools):
        if (name := f"{data_set}/{tool}-{seed}") not in results:
            with tempfile.TemporaryDirectory() as folder:
                results[name] = measure(tool, args.data / "semeval" / data_set, seed, args.python, Path(folder))
            write_json(args.output, results)


if __name__ == "__main__":
    main()
