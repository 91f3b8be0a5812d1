"""F1 against speed for exported models, such as students of several depths, beside the first in the stock pipeline.

    python recipes/benchmarks/students.py TEST_FILE MODEL STUDENT ... --output RESULT_FILE

A side's time runs from a list of texts to their terms. Loading the model is left out.
"""

import argparse
from functools import partial
from pathlib import Path
from typing import Any

from common import machine, speed_up, take_turns
from extraction import extract

from pst_hf.data.labels.labelled import read_labelled
from pst_hf.utils.files import read_json, write_json

BACKENDS = ("torch", "onnx-int8")


def describe(config: dict[str, Any]) -> str:
    return f"{config['num_hidden_layers']} layers {'with' if config.get('polarities') else 'without'} polarity"


def main() -> None:
    from pst_hf.models.loading import load_tokenizer

    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("test_file")
    parser.add_argument("models", nargs="+")
    parser.add_argument("--turns", type=int, default=3)
    parser.add_argument("--output", type=Path, required=True)
    args = parser.parse_args()
    records = read_labelled(args.test_file).records
    tokens = sum(map(len, load_tokenizer(args.models[0])([record["text"] for record in records])["input_ids"]))
    sides = {"pipeline": partial(extract, args.models[0], "plain", records, tokens, {})}
    for model in args.models:
        name = describe(read_json(Path(model, "config.json")))
        sides |= {f"{name}, {each}": partial(extract, model, each, records, tokens, {}) for each in BACKENDS}
    turns = take_turns(sides, args.turns)
    ratios = {side: speed_up(each, turns["pipeline"]) for side, each in turns.items() if side != "pipeline"}
    result = {"machine": machine("onnxruntime"), "sentences": len(records), "speed_up": ratios, "turns": turns}
    write_json(args.output, result)


if __name__ == "__main__":
    main()
