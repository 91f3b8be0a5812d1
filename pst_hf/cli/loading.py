"""The flags that say how to load a finished model, shared by the commands."""

import argparse
from typing import Any

from pst_hf.inference.backends import BACKENDS

MODEL_HELP = "a finished model: `builtin`, a folder or a Hub name"


def add_loading_arguments(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("loading the model")
    group.add_argument("--backend", choices=BACKENDS, default="auto", help="what runs the model (default: auto)")
    group.add_argument("--use_cpu", action="store_true", help="use the CPU even if there is an accelerator")
    group.add_argument("--num_threads", type=int, help="CPU threads for each process (default: its share of cores)")
    group.add_argument("--revision", help="for a model on the Hub: a branch, tag or commit (default: main)")


def loading_options(args: argparse.Namespace) -> dict[str, Any]:
    """Return the keyword arguments of `Extractor.from_pretrained`."""
    return {name: getattr(args, name) for name in ("backend", "use_cpu", "num_threads", "revision")}
