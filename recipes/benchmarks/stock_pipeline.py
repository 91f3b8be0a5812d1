"""A finished model's F1 through the stock pipeline and through ours, on sentences and on five joined.

python recipes/benchmarks/stock_pipeline.py MODEL TEST_FILE --output recipes/results/stock_pipeline.json
"""

import argparse
from pathlib import Path

import torch
from common import machine

from pst_hf import Extractor
from pst_hf.data.labelled import read_labelled
from pst_hf.files import write_json
from pst_hf.inference.stock_pipeline import pipeline_terms
from pst_hf.metrics.scores import span_scores
from pst_hf.spans import Record, make_term

JOINED = 5


def join(records: list[Record]) -> Record:
    text, terms, shift = " ".join(record["text"] for record in records), [], 0
    for record in records:
        terms += [make_term(text, t["start"] + shift, t["end"] + shift, t["label"]) for t in record["terms"]]
        shift += len(record["text"]) + 1
    return {"text": text, "terms": terms}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("model", type=Path)
    parser.add_argument("test_file")
    parser.add_argument("--output", type=Path, required=True)
    args = parser.parse_args()
    sentences = read_labelled(args.test_file).records
    reviews = [join(sentences[start : start + JOINED]) for start in range(0, len(sentences), JOINED)]
    extractor, f1 = Extractor.from_pretrained(args.model, "torch", use_cpu=True), {}
    for name, records in {"sentences": sentences, "joined": reviews}.items():
        texts, gold = [record["text"] for record in records], [record["terms"] for record in records]
        found = {"ours": extractor(texts), "pipeline": pipeline_terms(args.model, texts, torch.device("cpu"))}
        f1[name] = {side: span_scores(terms, gold)["f1"] for side, terms in found.items()}
    write_json(args.output, {"machine": machine(), "f1": f1})


if __name__ == "__main__":
    main()
