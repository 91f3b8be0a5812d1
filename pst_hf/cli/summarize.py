"""`pst-hf summarize`: turn `extract`'s output into a table and a page of what customers talk about."""

import argparse
import logging
import sys
from pathlib import Path

from pst_hf.cli.reading import add_reading_arguments, read_options
from pst_hf.data.source import source_name
from pst_hf.data.table import counted
from pst_hf.errors import PSTError
from pst_hf.insights.groups import read_groups, split_terms
from pst_hf.insights.mentions import read_reviews
from pst_hf.insights.summary import summarize
from pst_hf.insights.summary_files import output_pair, print_table, write_page, write_table
from pst_hf.insights.topics import gather

logger = logging.getLogger(__name__)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", help="the output of `pst-hf extract`, or - for standard input")
    parser.add_argument(
        "--output", type=Path, help="NAME.html or NAME.csv: both are written (default: the table to standard output)"
    )
    parser.add_argument(
        "--by",
        action="append",
        default=[],
        metavar="COLUMN",
        help="also rank the topics for each value of this column; repeat it to combine columns",
    )
    parser.add_argument("--rating", metavar="COLUMN", help="give the mean of this column for each topic")
    parser.add_argument("--groups", type=Path, help="your topics: lines of `topic: term, term`, or an edited table")
    parser.add_argument("--exclude", nargs="+", action="extend", default=[], metavar="TERM", help="terms to leave out")
    parser.add_argument("--min_score", type=float, default=0, help="leave out terms with a lower score, from 0 to 1")
    parser.add_argument("--top", type=int, default=20, help="topics on the page; the table has all (default: 20)")
    add_reading_arguments(parser, labelled=False)


def run(args: argparse.Namespace) -> None:
    if not 0 <= args.min_score <= 1:
        raise PSTError(f"min_score must be from 0 to 1, not {args.min_score:g}.")
    if args.top < 1:
        raise PSTError(f"top must be at least 1, not {args.top}.")
    files = args.output and output_pair(args.output, [Path(each) for each in (args.file, args.groups) if each])
    groups = read_groups(args.groups, args.encoding) if args.groups else {}
    reviews = read_reviews(args.file, read_options(args), by=args.by, rating=args.rating, min_score=args.min_score)
    topics = gather(reviews.spellings, groups, [term for each in args.exclude for term in split_terms(each)])
    summary = summarize(reviews, topics)
    found = f"Found {counted(len(topics), 'topic')}"
    if files:
        table, page = files
        write_table(summary, table)
        write_page(summary, page, source=Path(source_name(args.file)).name, top=args.top)
        logger.info(f"{found}. Wrote {table} and {page}.")
    else:
        print_table(summary, sys.stdout)
        logger.info(f"{found}. For a page with a chart, add --output summary.html.")
