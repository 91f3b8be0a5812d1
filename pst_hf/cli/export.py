"""`pst-hf export`: add ONNX graphs to a model's folder."""

import argparse
from pathlib import Path


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", type=Path, help="the folder of a finished model")


def run(args: argparse.Namespace) -> None:
    from pst_hf.inference.onnx.export import export

    for check in export(args.model):
        print(
            f"{args.model / check.file}: {check.megabytes:,.1f} MB; logits within {check.largest_difference:.2g} of "
            f"torch's, and the same tag on {check.same_tags:.2%} of tokens"
        )
