"""Extraction: each of our backends against the stock pipeline, called plainly and at its best `batch_size`.

    pst-hf export MODEL
    python recipes/benchmarks/extraction.py MODEL TEST_FILE --output RESULT_FILE

A side's time runs from a list of texts to their terms. Loading the model is left out.
"""

import argparse
import time
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from statistics import median
from typing import Any

from common import Turn, machine, speed_up, take_turns

from pst_hf import Extractor, distributed
from pst_hf.data.labelled import read_labelled
from pst_hf.files import digest, read_json, write_json
from pst_hf.metrics.scores import span_scores
from pst_hf.spans import Record, Term, make_term
from pst_hf.tags import split_class

BACKENDS = ("torch", "onnx", "onnx-int8")
BATCH_SIZES = (2, 4, 8, 16, 32, 64)
SEARCH_SENTENCES = 128


@cache
def load(model: str, side: str) -> Callable[..., list[list[Term]]]:
    distributed.start(use_cpu=True)
    if side in BACKENDS:
        return Extractor.from_pretrained(model, side, use_cpu=True)
    from transformers import pipeline

    device = distributed.device(use_cpu=True)
    stock = pipeline("token-classification", model=model, aggregation_strategy="simple", device=device)

    def label(entity: dict[str, Any]) -> str:
        return split_class(entity["entity_group"], getattr(stock.model.config, "polarities", ()))[0]

    def extract(texts: list[str], **options: Any) -> list[list[Term]]:
        return [
            [make_term(text, each["start"], each["end"], label(each)) for each in entities]
            for text, entities in zip(texts, stock(texts, **options), strict=True)
        ]

    return extract


def extract(model: str, side: str, records: list[Record], tokens: int, options: dict[str, int], _: int) -> Turn:
    extractor, texts = load(model, side), [record["text"] for record in records]
    extractor(texts[:8], **options)  # the first call sets up kernels
    started = time.perf_counter()
    found = extractor(texts, **options)
    seconds = time.perf_counter() - started
    return {
        "sentences_per_second": round(len(texts) / seconds, 1),
        "tokens_per_second": round(tokens / seconds, 1),
        "f1": span_scores(found, [record["terms"] for record in records])["f1"],
        "spans": digest([[[term["start"], term["end"]] for term in terms] for terms in found]),
    }


def main() -> None:
    # Not at the top: the ONNX sides import this file, and their memory would include torch.
    from limit import forward_flops_per_token, gigaflops

    from pst_hf.models.loading import load_tokenizer

    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("model")
    parser.add_argument("test_file")
    parser.add_argument("--sentences", type=int, help="only the first so many")
    parser.add_argument("--turns", type=int, default=5)
    parser.add_argument("--output", type=Path, required=True)
    args = parser.parse_args()
    records = read_labelled(args.test_file).records[: args.sentences]
    tokens = sum(map(len, load_tokenizer(args.model)([record["text"] for record in records])["input_ids"]))
    search = {
        size: extract(args.model, "batched", records[:SEARCH_SENTENCES], 0, {"batch_size": size}, 0)[
            "sentences_per_second"
        ]
        for size in BATCH_SIZES
    }
    best, limit = max(search, key=search.__getitem__), gigaflops(args.model)
    sides = {
        side: partial(extract, args.model, side, records, tokens, {"batch_size": best} if side == "batched" else {})
        for side in ("plain", "batched", *BACKENDS)
    }
    turns = take_turns(sides, args.turns)
    at_the_limit = 1e9 * max(limit.values()) / forward_flops_per_token(args.model)
    result = {
        "machine": machine("onnxruntime"),
        "encoder": read_json(Path(args.model, "results.json"))["plan"]["encoder"],
        "sentences": len(records),
        "pipeline_sentences_per_second_by_batch_size": search,
        "speed_up": {
            backend: {side: speed_up(turns[backend], turns[side]) for side in ("plain", "batched")}
            for backend in BACKENDS
        },
        "limit_gigaflops": limit,
        "share_of_limit": {
            backend: round(median(turn["tokens_per_second"] for turn in turns[backend]) / at_the_limit, 3)
            for backend in ("torch", "onnx")
        },
        "turns": turns,
    }
    write_json(args.output, result)


if __name__ == "__main__":
    main()
