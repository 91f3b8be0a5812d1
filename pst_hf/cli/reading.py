"""The flags that say how to read a file, shared by the commands."""

import argparse
from dataclasses import fields

from pst_hf.data.files.options import ReadOptions


def add_reading_arguments(parser: argparse.ArgumentParser, *, labelled: bool = True) -> None:
    group = parser.add_argument_group("reading the file")
    group.add_argument(
        "--text_column",
        action="append",
        help="the column that holds the text; repeat it to join several, and write a nested one as reviews.text",
    )
    group.add_argument("--encoding", help="the file's encoding, unless it is UTF-8, UTF-16 or Windows-1252")
    group.add_argument("--skip_invalid", action="store_true", help="count faulty rows and go on, rather than stop")
    if labelled:
        group.add_argument("--terms_column", help="the column that holds the terms or tags, where that is ambiguous")
        group.add_argument("--labels", nargs="+", metavar="LABEL", help="keep only the terms with these labels")
        group.add_argument("--untyped", action="store_true", help="give every term the label ASPECT")


def read_options(args: argparse.Namespace) -> ReadOptions:
    given = {field.name: value for field in fields(ReadOptions) if (value := getattr(args, field.name, None))}
    if "labels" in given:
        given["labels"] = tuple(given["labels"])
    if isinstance(names := given.get("text_column"), list):
        given["text_column"] = names[0] if len(names) == 1 else tuple(names)
    return ReadOptions(**given)
