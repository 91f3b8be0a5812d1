"""`pst-hf export`: add ONNX graphs to a model's folder, or write a built-in model as a stock one."""

import argparse
from pathlib import Path

from pst_hf.errors import PSTError
from pst_hf.models import builtin


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", type=Path, help="the folder of a finished model, or the name of a built-in one")
    parser.add_argument("--output_dir", type=Path, help="for a built-in model: the folder to write it to")


def run(args: argparse.Namespace) -> None:
    if builtin.is_builtin(args.model) and not args.output_dir:
        raise PSTError(f"{args.model} has no folder of its own. Name one with --output_dir.")
    if args.output_dir and not builtin.is_builtin(args.model):
        raise PSTError(f"--output_dir is for a built-in model. The graphs of {args.model} go into its own folder.")
    from pst_hf.inference.export import export, missing_packages

    folder = args.output_dir or args.model
    if args.output_dir:
        builtin.export(str(args.model), folder)
        print(f"{folder}: {args.model} as a stock model, with its card", flush=True)
        if missing_packages():
            return
    print(export(folder))
