"""`pst-hf summarize`: turn `extract`'s output into a page of findings and a table of topics."""

import argparse
import logging
import sys
from collections.abc import Sequence
from dataclasses import fields
from pathlib import Path

from pst_hf.cli.reading import add_reading_arguments, read_options
from pst_hf.data.reviews.dates import DATE_ORDERS
from pst_hf.errors import PSTError
from pst_hf.insights.settings import Settings
from pst_hf.insights.statistics.periods import PERIODS

logger = logging.getLogger(__name__)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", nargs="+", help="outputs of `pst-hf extract`, or - for standard input")
    parser.add_argument(
        "--output", type=Path, help="NAME.html or NAME.csv: both are written (default: the table to standard output)"
    )
    add_summary_arguments(parser)
    group = parser.add_argument_group("running the embedding model")
    group.add_argument("--use_cpu", action="store_true", help="use the CPU even if there is an accelerator")
    group.add_argument("--num_threads", type=int, help="CPU threads (default: all cores)")
    add_reading_arguments(parser, labelled=False)


def add_summary_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the flags that `analyze` has too."""
    parser.add_argument("--mentions", type=Path, metavar="FILE", help="also write a row for each mention")
    parser.add_argument("--title", help="the page's heading")
    parser.add_argument("--top", type=int, default=20, help="topics on the page, or under each theme (default: 20)")

    add = parser.add_argument_group("the reviews' columns").add_argument
    add("--by", action="append", default=[], metavar="COLUMN", help="compare its values; repeat it to combine columns")
    add("--rating", metavar="COLUMN", help="estimate how many stars go with each complaint")
    add("--date", metavar="COLUMN", help="look for changes over time")
    add("--period", choices=PERIODS, help="the step of the trends (default: by the span of the dates)")
    add("--date_order", choices=DATE_ORDERS, help="how to read 03/04/2025, if no date in the column settles it")
    add("--id", metavar="COLUMN", help="count reviews with the same id once")
    add(
        "--where", action="append", default=[], metavar="COLUMN=VALUE", help="keep only these reviews; may be repeated"
    )

    add = parser.add_argument_group("themes and topics").add_argument
    add("--themes", nargs="+", action="extend", default=[], metavar="NAME", help="auto, your names, or a themes file")
    add("--embedding_model", metavar="MODEL", help="the sentence-embedding model for themes (default: by language)")
    add("--sentiment_model", metavar="MODEL", help="judges clauses without a term (default for English: SST-2's)")
    add("--groups", type=Path, help="your topics: lines of `topic: term, term`, or an edited table")
    add("--exclude", nargs="+", action="extend", default=[], metavar="TERM", help="terms to leave out")
    add("--min_score", type=float, default=0, help="leave out terms with a lower score, from 0 to 1")


def read_settings(args: argparse.Namespace) -> Settings:
    where: dict[str, list[str]] = {}
    for condition in args.where:
        column, equals, value = condition.partition("=")
        if not equals or not column.strip():
            raise PSTError(f"write --where as COLUMN=VALUE, not as {condition!r}.")
        where.setdefault(column.strip(), []).append(value)
    others = {field.name: getattr(args, field.name) for field in fields(Settings) if field.name != "where"}
    return Settings(where=where, **others)


def check_outputs(args: argparse.Namespace, settings: Settings, inputs: Sequence[Path]) -> None:
    """Refuse an output that cannot be written before any work is done."""
    from pst_hf.insights.summary_files import check_mentions_file, outputs_for

    outputs = list(filter(None, outputs_for(args.output, settings, inputs))) if args.output else []
    if args.mentions:
        check_mentions_file(args.mentions, [*inputs, *settings.input_files, *outputs])


def run(args: argparse.Namespace) -> None:
    settings = read_settings(args)
    check_outputs(args, settings, [Path(file) for file in args.file])
    from pst_hf.insights.summary import build_summary

    summary = build_summary(args.file, read_options(args), settings)
    if args.output:
        written = summary.save(args.output, mentions=args.mentions)
        logger.info(f"{summary}\nWrote {', '.join(map(str, written))}.")
    else:
        summary.print_table(sys.stdout, mentions=args.mentions)
        logger.info(f"{summary}\nFor a page with charts and quotes, add --output summary.html.")
