"""`pst-hf summarize`: turn `extract`'s output into a page of findings and its tables."""

import argparse
import logging
import sys
from dataclasses import fields
from pathlib import Path

from pst_hf.cli.flags import add_reading_arguments, add_review_arguments, read_options, review_options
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
    add_review_arguments(parser)

    add = parser.add_argument_group("themes and topics").add_argument
    add("--themes", nargs="+", action="extend", default=[], metavar="NAME", help="auto, your names, or a themes file")
    add("--embedding_model", metavar="MODEL", help="the sentence-embedding model (default: by language)")
    add("--sentiment_model", metavar="MODEL", help="judges the clauses without a term, in place of the built-in model")
    add("--groups", type=Path, help="your topics: lines of `topic: term, term`, or an edited table")
    add("--exclude", nargs="+", action="extend", default=[], metavar="TERM", help="terms to leave out")
    add("--min_score", type=float, default=0, help="leave out terms with a lower score, from 0 to 1")


def read_settings(args: argparse.Namespace) -> Settings:
    flags = {field.name: getattr(args, field.name) for field in fields(Settings) if hasattr(args, field.name)}
    return Settings(review_options(args), read_options(args), **flags)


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
