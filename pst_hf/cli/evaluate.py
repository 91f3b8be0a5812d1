"""`pst-hf evaluate`: score a model, or another tool's predictions, on labelled data."""

import argparse
import json
from pathlib import Path

from pst_hf.cli.flags import MODEL_HELP, add_loading_arguments, add_reading_arguments, loading_options, read_options
from pst_hf.errors import PSTError
from pst_hf.utils.files import write_json


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", nargs="?", help=MODEL_HELP)
    parser.add_argument("file", help="the labelled data")
    parser.add_argument("--predictions", help="in place of a model: records of the same texts, in the same order")
    parser.add_argument("--output", type=Path, help="a file for the JSON (default: standard output)")
    add_loading_arguments(parser)
    add_reading_arguments(parser)


def run(args: argparse.Namespace) -> None:
    if bool(args.model) == bool(args.predictions):
        raise PSTError("give either a model or --predictions, and then the labelled file.")
    for source in filter(None, [args.file, args.predictions]):
        if args.output and args.output.exists() and Path(source).exists() and args.output.samefile(source):
            raise PSTError(f"--output would replace the input {source}.")
    from pst_hf.evaluation import evaluate_model, evaluate_predictions

    if args.predictions:
        scores = evaluate_predictions(args.predictions, args.file, read_options(args))
    else:
        scores = evaluate_model(args.model, args.file, read_options(args), **loading_options(args))
    if args.output:
        write_json(args.output, scores)
    else:
        print(json.dumps(scores, indent=2, ensure_ascii=False))
