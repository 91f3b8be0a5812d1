"""The flags that several commands share: how to read a file, and how to load a finished model."""

import argparse
from dataclasses import fields
from typing import Any

from pst_hf.data.files.table import ReadOptions
from pst_hf.data.reviews import ReviewOptions
from pst_hf.data.reviews.dates import DATE_ORDERS
from pst_hf.errors import PSTError
from pst_hf.inference.backends import BACKENDS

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


def read_options(args: argparse.Namespace) -> ReadOptions:
    return ReadOptions(**{each.name: getattr(args, each.name) for each in fields(ReadOptions) if each.name in args})


def add_review_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("the reviews' columns").add_argument
    add("--by", action="append", default=[], metavar="COLUMN", help="compare its values; repeat it to combine columns")
    add("--rating", metavar="COLUMN", help="estimate how many stars go with each complaint")
    add("--rating_scale", nargs="+", default=[], metavar="STEP", help="its ends, or its words from worst to best")
    add("--date", metavar="COLUMN", help="look for changes over time")
    add("--date_order", choices=DATE_ORDERS, help="how to read 03/04/2025, if no date in the column settles it")
    add("--since", metavar="DATE", help="keep only the reviews from this day, month or year on")
    add("--until", metavar="DATE", help="keep only the reviews up to the end of this day, month or year")
    add("--id", metavar="COLUMN", help="count reviews with the same id once, even if they were edited")
    add("--where", action="append", default=[], metavar="COLUMN=VALUE", help="keep only these reviews; repeatable")


def review_options(args: argparse.Namespace) -> ReviewOptions:
    where: dict[str, list[str]] = {}
    for condition in args.where:
        column, equals, value = condition.partition("=")
        if not equals or not column.strip():
            raise PSTError(f"write --where as COLUMN=VALUE, not as {condition!r}.")
        where.setdefault(column.strip(), []).append(value)
    given = {each.name: getattr(args, each.name) for each in fields(ReviewOptions) if each.name != "where"}
    return ReviewOptions(**given, where=where)


def add_loading_arguments(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("loading the model")
    group.add_argument("--backend", choices=BACKENDS, default="auto", help="what runs the model (default: auto)")
    group.add_argument("--use_cpu", action="store_true", help="use the CPU even if there is an accelerator")
    group.add_argument("--num_threads", type=int, help="CPU threads for each process (default: its share of cores)")
    group.add_argument("--revision", help="for a model on the Hub: a branch, tag or commit (default: main)")


def loading_options(args: argparse.Namespace) -> dict[str, Any]:
    """Return the keyword arguments of `Extractor.from_pretrained`."""
    return {name: getattr(args, name) for name in ("backend", "use_cpu", "num_threads", "revision")}
