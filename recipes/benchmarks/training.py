"""Tagger training at batch 48: ours against the `Trainer` of transformers' example, with and without length grouping.

    python recipes/benchmarks/training.py MODEL TRAIN_FILE --steps 20 --output RESULT_FILE

Each side draws one epoch's batches from all the sentences with its own sampler, and trains on `--steps` of them,
spread evenly over their lengths. Speed counts tokens, not padding. F1 is on 400 sentences that no side trains on.
All is float32, but for one more side of ours where the CPU has bf16.
"""

import argparse
import random
import tempfile
import time
from functools import partial
from pathlib import Path
from statistics import median
from typing import Any

import torch
from common import Turn, machine, speed_up, take_turns
from limit import forward_flops_per_token, gigaflops
from transformers import DataCollatorForTokenClassification, PrinterCallback, Trainer, TrainingArguments
from transformers.trainer_pt_utils import get_length_grouped_indices

from pst_hf import Extractor, TaggerTrainer
from pst_hf.cli.tuning import keep_freed_memory, set_environment
from pst_hf.data.labels.labelled import read_labelled
from pst_hf.metrics.scores import span_scores
from pst_hf.models.fast_paths import has_bf16
from pst_hf.models.loading import load_tokenizer, load_with_new_head
from pst_hf.text.spans import ASPECT, Record
from pst_hf.text.tags import TagScheme, terms_to_tags
from pst_hf.utils import distributed
from pst_hf.utils.files import write_json

BATCH = 48
HELD_OUT = 400
TAGS = TagScheme.for_labels([ASPECT]).names


def stock_features(tokenizer: Any, record: Record) -> dict[str, list[int]]:
    """As run_ner.py makes them with --label_all_tokens."""
    features = dict(tokenizer(record["text"], return_offsets_mapping=True))
    tags = terms_to_tags(record["terms"], features.pop("offset_mapping")[1:-1])
    return features | {"labels": [-100, *map(TAGS.index, tags), -100]}


def draw_sentences(lengths: list[int], grouped: bool, steps: int, seed: int) -> list[int]:
    generator = torch.Generator().manual_seed(seed)
    if grouped:
        order = get_length_grouped_indices(lengths, BATCH, generator=generator)
    else:
        order = torch.randperm(len(lengths), generator=generator).tolist()
    batches = [order[start : start + BATCH] for start in range(0, len(order) - BATCH + 1, BATCH)]
    batches.sort(key=lambda batch: max(lengths[index] for index in batch))
    chosen = [batches[int((step + 0.5) * len(batches) / steps)] for step in range(steps)]
    return [index for batch in random.Random(seed).sample(chosen, steps) for index in batch]


def train(side: str, name: str, records: list[Record], steps: int, seed: int) -> Turn:
    distributed.start(use_cpu=True)
    set_environment()
    if side in ("ours", "bf16"):
        keep_freed_memory()  # as `pst-hf train` does
    held_out, records = records[:HELD_OUT], records[HELD_OUT:]
    model, tokenizer = load_with_new_head(name, TAGS, seed), load_tokenizer(name)
    features = [stock_features(tokenizer, record) for record in records]
    lengths = [len(each["input_ids"]) for each in features]
    chosen = draw_sentences(lengths, side == "grouped", steps, seed)
    with tempfile.TemporaryDirectory() as folder:
        args = TrainingArguments(
            output_dir=folder,
            per_device_train_batch_size=BATCH,
            max_steps=steps,
            learning_rate=4e-4 if model.config.hidden_size <= 384 else 1e-4,
            warmup_steps=0.2,
            train_sampling_strategy="sequential",
            seed=seed,
            use_cpu=True,
            bf16=side == "bf16",
            save_strategy="no",
            disable_tqdm=True,
        )
        shared = {"model": model, "args": args, "processing_class": tokenizer}
        if side in ("ours", "bf16"):
            trainer = TaggerTrainer(**shared, train_dataset=[records[index] for index in chosen])
        else:
            collator = DataCollatorForTokenClassification(tokenizer)
            trainer = Trainer(**shared, train_dataset=[features[index] for index in chosen], data_collator=collator)
        trainer.remove_callback(PrinterCallback)
        distributed.device(use_cpu=True)  # every side gets all the cores
        started = time.perf_counter()
        trainer.train()
        seconds = time.perf_counter() - started
    found = Extractor.from_model(model, tokenizer)(record["text"] for record in held_out)
    return {
        "tokens_per_second": round(sum(lengths[index] for index in chosen) / seconds, 1),
        "f1": span_scores(found, [record["terms"] for record in held_out])["f1"],
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("model")
    parser.add_argument("train_file")
    parser.add_argument("--steps", type=int, default=20)
    parser.add_argument("--turns", type=int, default=3)
    parser.add_argument("--output", type=Path, required=True)
    args = parser.parse_args()
    records = read_labelled(args.train_file).records
    random.Random(0).shuffle(records)
    limit = gigaflops(args.model)
    names = ["example", "grouped", "ours", *["bf16"] * has_bf16()]
    sides = {side: partial(train, side, args.model, records, args.steps) for side in names}
    turns = take_turns(sides, args.turns)
    flops = 3 * forward_flops_per_token(args.model) * median(turn["tokens_per_second"] for turn in turns["ours"])
    result = {
        "machine": machine(),
        "model": args.model,
        "steps": args.steps,
        "speed_up_over": {side: speed_up(turns["ours"], turns[side]) for side in ("example", "grouped")},
        "limit_gigaflops": limit,
        "share_of_limit": round(flops / 1e9 / max(limit.values()), 3),
        "turns": turns,
    }
    if "bf16" in turns:
        result["bf16_speed_up_over_ours"] = speed_up(turns["bf16"], turns["ours"])
    write_json(args.output, result)


if __name__ == "__main__":
    main()
