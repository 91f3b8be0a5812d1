"""`pst-hf convert`: print a labelled file as records."""

import argparse
import logging
from pathlib import Path

from pst_hf.cli.flags import add_reading_arguments, read_options
from pst_hf.data.labels.labelled import read_labelled
from pst_hf.data.writers import InputColumns, check_output, write_records

logger = logging.getLogger(__name__)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", help="a labelled file, a data set's folder, or - for standard input")
    parser.add_argument("--output", type=Path, help="a .jsonl, .csv or .parquet file (default: standard output)")
    add_reading_arguments(parser)


def run(args: argparse.Namespace) -> None:
    if args.output:
        check_output(args.output, args.file)
    labelled = read_labelled(args.file, read_options(args))
    write_records(((record, {}) for record in labelled.records), InputColumns(), args.output)
    logger.info(labelled.describe())
    with_terms = sum(bool(record["terms"]) for record in labelled.records)
    if not with_terms:
        logger.warning("There are no terms at all, so nothing can be learnt from this file.")
    elif with_terms == len(labelled.records):
        logger.warning("Every sentence has a term. A model trained on this file alone will find too many.")
