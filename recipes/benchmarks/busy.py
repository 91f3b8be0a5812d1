"""Training on all the cores, alone and beside one busy process, against one thread alone.

    python recipes/benchmarks/busy.py MODEL TRAIN_FILE --output RESULT_FILE

The `stock` sides leave OpenMP's threads to spin as long as they do by default. The machine must be otherwise idle.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from functools import partial
from pathlib import Path

from common import Turn, machine, speed_up, take_turns

from pst_hf.cli.tuning import keep_freed_memory, set_environment
from pst_hf.data.labels.labelled import read_labelled
from pst_hf.text.spans import ASPECT, Record
from pst_hf.text.tags import TagScheme
from pst_hf.utils import distributed
from pst_hf.utils.files import write_json

BATCH = 16


@contextmanager
def busy_process() -> Iterator[None]:
    with subprocess.Popen([sys.executable, "-c", "while True: pass"]) as process:
        try:
            yield
        finally:
            process.kill()


def train(name: str, records: list[Record], threads: int | None, is_tuned: bool, is_busy: bool, _: int) -> Turn:
    set_environment()
    keep_freed_memory()
    if not is_tuned:
        os.environ.pop("GOMP_SPINCOUNT", None)
    # Not at the top: OpenMP reads its settings when torch is imported.
    from transformers import PrinterCallback, TrainingArguments

    from pst_hf import TaggerTrainer
    from pst_hf.models.loading import load_tokenizer, load_with_new_head

    distributed.start(use_cpu=True, num_threads=threads)
    model, tokenizer = load_with_new_head(name, TagScheme.for_labels([ASPECT]).names, 0), load_tokenizer(name)
    with tempfile.TemporaryDirectory() as folder, busy_process() if is_busy else nullcontext():
        args = TrainingArguments(folder, num_train_epochs=1, use_cpu=True, save_strategy="no", disable_tqdm=True)
        trainer = TaggerTrainer(
            model=model, args=args, processing_class=tokenizer, train_dataset=records, total_batch_size=BATCH
        )
        trainer.remove_callback(PrinterCallback)
        distributed.device(use_cpu=True)
        started = time.perf_counter()
        trainer.train()
        seconds = time.perf_counter() - started
    tokens = sum(map(len, tokenizer([record["text"] for record in records])["input_ids"]))
    return {"tokens_per_second": round(tokens / seconds, 1)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("model")
    parser.add_argument("train_file")
    parser.add_argument("--steps", type=int, default=10)
    parser.add_argument("--turns", type=int, default=3)
    parser.add_argument("--output", type=Path, required=True)
    args = parser.parse_args()
    side = partial(partial, train, args.model, read_labelled(args.train_file).records[: BATCH * args.steps])
    sides = {"one thread": side(1, False, False)}
    for name, is_tuned in {"stock": False, "ours": True}.items():
        sides |= {f"{name}, alone": side(None, is_tuned, False), f"{name}, busy": side(None, is_tuned, True)}
    turns = take_turns(sides, args.turns)
    ratios = {name: speed_up(turns["one thread"], each) for name, each in turns.items() if name != "one thread"}
    result = {"machine": machine(), "model": args.model, "steps": args.steps, "time_over_one_thread": ratios}
    write_json(args.output, result | {"turns": turns})


if __name__ == "__main__":
    main()
