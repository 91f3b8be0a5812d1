"""Extraction: each of our backends against the stock pipeline, called plainly and at its best `batch_size`.

    python recipes/benchmarks/extraction.py MODEL TEST_FILE --output RESULT_FILE
    python recipes/benchmarks/extraction.py MODEL REVIEWS_FILE --raw --texts 100 --output RESULT_FILE

A side's time runs from a list of texts to their terms. Loading the model, which must have been exported, is left out.
"""

import argparse
import random
import time
from collections.abc import Callable
from functools import cache, partial
from operator import eq
from pathlib import Path
from statistics import fmean, median
from typing import Any

from common import Turn, machine, speed_up, take_turns

from pst_hf import Extractor
from pst_hf.data.labels.labelled import read_labelled
from pst_hf.metrics.scores import span_scores
from pst_hf.text.spans import Record, Term, make_term
from pst_hf.text.tags import split_class
from pst_hf.utils import distributed
from pst_hf.utils.files import read_json, read_json_lines, write_json

BACKENDS = ("torch", "onnx", "onnx-int8")
BATCH_SIZES = (1, 2, 4, 8, 16, 32)
SEARCH_TOKENS = 2000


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
        "texts_per_second": round(len(texts) / seconds, 1),
        "tokens_per_second": round(tokens / seconds, 1),
        "f1": span_scores(found, gold)["f1"] if any(gold := [record["terms"] for record in records]) else None,
    }


def int8_agreement(model: str, texts: list[str]) -> dict[str, float]:
    """Compare int8's terms with the float graph's, and with its own for one text at a time."""

    def spans(found: list[list[Term]]) -> list[list[tuple[int, int]]]:
        return [[(term["start"], term["end"]) for term in terms] for terms in found]

    floats, together = (load(model, side)(texts) for side in ("onnx", "onnx-int8"))
    alone = [load(model, "onnx-int8")([text])[0] for text in texts]
    return {
        "texts_with_the_float_spans": fmean(map(eq, spans(together), spans(floats))),
        "f1_against_the_float_spans": span_scores(together, floats)["f1"],
        "texts_with_the_same_terms_and_scores_alone": fmean(map(eq, together, alone)),
    }


def main() -> None:
    # Not at the top: the ONNX sides import this file, and their memory would include torch.
    from limit import forward_flops_per_token, gigaflops

    from pst_hf.models.loading import load_tokenizer

    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("model")
    parser.add_argument("file", type=Path)
    parser.add_argument("--raw", action="store_true", help="the file is JSON Lines of whole reviews, under `text`")
    parser.add_argument("--texts", "--sentences", type=int, help="only a sample of so many")
    parser.add_argument("--turns", type=int, default=5)
    parser.add_argument("--output", type=Path, required=True)
    args = parser.parse_args()
    if args.raw:
        records: list[Record] = [{"text": row["text"], "terms": []} for row in read_json_lines(args.file)]
    else:
        records = read_labelled(args.file).records
    records = random.Random(0).sample(records, args.texts or len(records))
    tokens = sum(map(len, load_tokenizer(args.model)([record["text"] for record in records])["input_ids"]))
    few = records[: SEARCH_TOKENS * len(records) // tokens]
    search = {
        size: extract(args.model, "batched", few, 0, {"batch_size": size}, 0)["texts_per_second"]
        for size in BATCH_SIZES
        if size <= len(few)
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
        "texts": len(records),
        "tokens": tokens,
        "int8": int8_agreement(args.model, [record["text"] for record in records]),
        "pipeline_texts_per_second_by_batch_size": search,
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
