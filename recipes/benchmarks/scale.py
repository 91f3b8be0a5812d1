"""How the time and memory of `pst-hf extract`, and of sampling a pool, grow with the file. Linux and macOS.

    python recipes/benchmarks/scale.py --output recipes/results/scale.json

The encoder is tiny and random, so that what is measured is the reading, decoding and writing around it.
"""

import argparse
import csv
import json
import os
import random
import resource
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from typing import Any

from common import machine

from pst_hf.cli.main import main as pst_hf
from pst_hf.data import sample
from pst_hf.data.pool import build_pool
from pst_hf.data.reviews.raw import read_rows
from pst_hf.text.spans import ASPECT, word_spans
from pst_hf.text.tags import TagScheme
from pst_hf.utils.files import read_json_lines, write_json

POOL_SIZE = 10_000
SENTENCES = [record["text"] for record in read_json_lines(sample.TRAIN_FILE)]


def build_tagger(folder: Path, seed: int) -> dict[str, Any]:
    import torch
    from transformers import BertConfig, BertForTokenClassification, BertTokenizer

    from pst_hf.models.loading import save_model

    words = sorted({text[start:end].lower() for text in SENTENCES for start, end in word_spans(text)})
    pieces = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *words]
    tokenizer = BertTokenizer(vocab={piece: index for index, piece in enumerate(pieces)})
    sizes = {"hidden_size": 32, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 64}
    torch.manual_seed(seed)
    config = BertConfig(
        vocab_size=len(pieces), id2label=dict(enumerate(TagScheme.for_labels([ASPECT]).names)), **sizes
    )
    model = BertForTokenClassification(config)
    model.classifier.bias.data[0] = 0.35  # Most words are no term, as with a trained model.
    save_model(model, tokenizer, folder)
    return sizes


def write_reviews(path: Path, rows: int, seed: int) -> None:
    """Reviews of one or two sentences of the built-in sample, and a third that makes each one distinct."""
    rng = random.Random(seed)
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["id", "review", "stars"])
        for row in range(rows):
            review = " ".join([*rng.sample(SENTENCES, rng.randint(1, 2)), f"Order {row}."])
            writer.writerow([f"{row:07}", review, rng.randint(1, 5)])


def extract(tagger: Path, reviews: Path) -> dict[str, Any]:
    output = reviews.with_name("terms.jsonl")
    if pst_hf(["extract", str(tagger), str(reviews), "--output", str(output), "--use_cpu", "--num_threads", "1"]):
        raise RuntimeError("the extraction failed")
    with output.open("rb") as file:
        return {"records": sum(1 for _ in file)}


def sample_pool(reviews: Path, seed: int) -> dict[str, Any]:
    pool = build_pool((row.text for row in read_rows(reviews)), size=POOL_SIZE, seed=seed)
    return {"sentences": len(pool.sentences)}


def with_cost(job: Callable[..., dict[str, Any]], *arguments: Any) -> dict[str, Any]:
    started = time.monotonic()
    outcome = job(*arguments)
    usage = resource.getrusage(resource.RUSAGE_SELF)
    return outcome | {
        "cpu_seconds": round(usage.ru_utime + usage.ru_stime, 1),
        "wall_seconds": round(time.monotonic() - started, 1),
        "peak_megabytes": round(usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6),
    }


def in_new_process(job: Callable[..., dict[str, Any]], *arguments: Any) -> dict[str, Any]:
    """A process's peak memory never falls, and a child inherits it: so this one must not load torch either."""
    with ProcessPoolExecutor(1, mp_context=get_context("spawn")) as executor:
        return executor.submit(job, *arguments).result()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--rows", type=int, nargs="+", default=[1, 100_000, 1_000_000], help="1 shows the start-up")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--note", help="what a reader should know about the conditions")
    parser.add_argument("--output", type=Path)
    args = parser.parse_args()
    os.environ["TOKENIZERS_PARALLELISM"] = "false"
    runs = []
    with tempfile.TemporaryDirectory() as folder:
        tagger, reviews = Path(folder, "tagger"), Path(folder, "reviews.csv")
        encoder = in_new_process(build_tagger, tagger, args.seed)
        for rows in args.rows:
            write_reviews(reviews, rows, args.seed)
            run = {
                "rows": rows,
                "file_megabytes": round(reviews.stat().st_size / 1e6, 1),
                "extract": in_new_process(with_cost, extract, tagger, reviews),
                "pool": in_new_process(with_cost, sample_pool, reviews, args.seed),
            }
            print(json.dumps(run), flush=True)
            runs.append(run)
    if args.output:
        setting = {"machine": machine("tokenizers", "nltk"), "threads": 1, "note": args.note}
        write_json(args.output, {**setting, "seed": args.seed, "encoder": encoder, "runs": runs})


if __name__ == "__main__":
    main()
