"""`pst-hf summarize`: turn `extract`'s output into a page of findings and its tables."""

import argparse
import logging
import sys
from pathlib import Path

from pst_hf.cli.flags import add_reading_arguments, from_flags, read_options
from pst_hf.data.reviews import ReviewOptions
from pst_hf.data.reviews.dates import DATE_ORDERS
from pst_hf.errors import PSTError
from pst_hf.insights.settings import PERIODS, Settings

logger = logging.getLogger(__name__)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", nargs="+", help="outputs of `pst-hf extract`, or - for standard input")
    parser.add_argument("--output", type=Path, help="NAME.html or NAME.csv (default: the table to standard output)")
    add_summary_arguments(parser)
    group = parser.add_argument_group("running the models for --themes")
    group.add_argument("--use_cpu", action="store_true", help="use the CPU even if there is an accelerator")
    group.add_argument("--num_threads", type=int, help="CPU threads (default: all cores)")
    add_reading_arguments(parser, labelled=False)


def add_summary_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the flags that `analyze` has too."""
    add = parser.add_argument
    add("--previous", type=Path, metavar="NAME.json", help="keep its problems and themes, and say what has changed")
    add("--period", choices=PERIODS, help="the step of the trends (default: months, or weeks for a short span)")
    add("--mentions", type=Path, metavar="FILE", help="also write a row for each mention")
    add("--title", help="the page's heading")
    add("--top", type=int, default=20, help="topics on the page, or under each theme (default: 20)")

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

    add = parser.add_argument_group("themes and topics").add_argument
    add("--themes", nargs="+", action="extend", default=[], metavar="NAME", help="auto, your names, or a themes file")
    add("--embedding_model", metavar="MODEL", help="the sentence-embedding model (default: by language)")
    add("--sentiment_model", metavar="MODEL", help="judges the clauses without a term, in place of the built-in model")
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
    reviews = from_flags(ReviewOptions, args, where=where)
    return from_flags(Settings, args, reviews=reviews, reading=read_options(args))


def run(args: argparse.Namespace) -> None:
    settings = read_settings(args)
    from pst_hf.insights.summary import build_summary

    folder = args.output.with_suffix(".analysis") if args.output else None
    summary = build_summary(args.file, settings, None, folder, args.output, args.mentions)
    if args.output:
        written = summary.save(args.output, mentions=args.mentions)
        logger.info(f"{summary}\nWrote {', '.join(map(str, written))}.")
    else:
        summary.print_table(sys.stdout, mentions=args.mentions)
        logger.info(f"{summary}\nFor a page with charts and quotes, add --output summary.html.")
