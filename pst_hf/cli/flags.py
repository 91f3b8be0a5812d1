"""The flags that several commands share: how to read a file, and how to load a finished model."""

import argparse
from dataclasses import fields
from typing import Any, TypeVar

from pst_hf.data.files.table import ReadOptions
from pst_hf.inference.backends import BACKENDS

Options = TypeVar("Options")

MODEL_HELP = "a finished model: `builtin`, a folder or a Hub name"


def add_reading_arguments(parser: argparse.ArgumentParser, *, labelled: bool = True) -> None:
    add = parser.add_argument_group("reading the file").add_argument
    text = "the column that holds the text; repeat it to join several, and write a nested one as reviews.text"
    add("--text_column", action="append", help=text)
    add("--encoding", help="the file's encoding, such as cp1250 (default: detected)")
    add("--skip_invalid", action="store_true", help="count faulty rows and go on, rather than stop")
    if labelled:
        add("--terms_column", help="the column that holds the terms or tags, where that is ambiguous")
        add("--labels", nargs="+", metavar="LABEL", help="keep only the terms with these labels")
        add("--untyped", action="store_true", help="give every term the label ASPECT")


def from_flags(kind: type[Options], args: argparse.Namespace, **given: Any) -> Options:
    """Build a dataclass from the flags that have its fields' names, and from the values `given` in their place."""
    names = [each.name for each in fields(kind) if each.name in args]  # type: ignore[arg-type]
    return kind(**{name: getattr(args, name) for name in names} | given)


def read_options(args: argparse.Namespace) -> ReadOptions:
    return from_flags(ReadOptions, args)


def add_loading_arguments(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("loading the model")
    group.add_argument("--backend", choices=BACKENDS, default="auto", help="what runs the model (default: auto)")
    group.add_argument("--use_cpu", action="store_true", help="use the CPU even if there is an accelerator")
    group.add_argument("--num_threads", type=int, help="CPU threads for each process (default: its share of cores)")
    group.add_argument("--revision", help="for a model on the Hub: a branch, tag or commit (default: main)")


def loading_options(args: argparse.Namespace) -> dict[str, Any]:
    """Return the keyword arguments of `Extractor.from_pretrained`."""
    return {name: getattr(args, name) for name in ("backend", "use_cpu", "num_threads", "revision")}
