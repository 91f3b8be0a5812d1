"""`pst-hf analyze`: from a file of raw reviews to a page of findings."""

import argparse
import logging
from pathlib import Path

from pst_hf.cli.flags import add_loading_arguments, add_reading_arguments, from_flags
from pst_hf.cli.summarize import add_summary_arguments, read_settings
from pst_hf.cli.tuning import keep_freed_memory
from pst_hf.errors import PSTError
from pst_hf.insights.settings import AUTO, ModelChoice
from pst_hf.utils import distributed

logger = logging.getLogger(__name__)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", nargs="+", help="files of reviews")
    parser.add_argument("--output", type=Path, default=Path("findings.html"), help="the page (default: findings.html)")
    parser.add_argument("--output_dir", type=Path, help="keeps the model and its outputs (default: NAME.analysis)")
    add = parser.add_argument_group("the model").add_argument
    add("--model", help="a finished model: a folder or a Hub name (default: the built-in one)")
    add("--adapt", action="store_true", help="first self-train a model on these reviews")
    add("--time_budget", type=float, metavar="MINUTES", help="do so within this time")
    add("--overwrite_output_dir", action="store_true", help="train again, on the present reviews")
    add_summary_arguments(parser)
    add_loading_arguments(parser)
    add_reading_arguments(parser, labelled=False)


def run(args: argparse.Namespace) -> None:
    args.themes = args.themes or [AUTO]
    settings = read_settings(args)
    choice = from_flags(ModelChoice, args)
    if distributed.process_count() > 1:
        raise PSTError("analyze runs in one process. Launch train and extract themselves for several.")
    distributed.start(args.use_cpu, args.num_threads)
    keep_freed_memory()
    from pst_hf.insights.summary import build_summary

    folder = args.output_dir or args.output.with_suffix(".analysis")
    summary = build_summary(args.file, settings, choice, folder, args.output, args.mentions)
    written = summary.save(args.output, mentions=args.mentions)
    print(summary)
    logger.info(f"Wrote {', '.join(map(str, written))}. Open {written[0]} in a browser.")
