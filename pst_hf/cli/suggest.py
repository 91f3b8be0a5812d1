"""`pst-hf suggest`: pick the sentences that are most worth labelling next."""

import argparse
import logging
import sys
from pathlib import Path

from pst_hf import distributed
from pst_hf.cli.reading import add_reading_arguments, read_options
from pst_hf.data.source import check_exists
from pst_hf.errors import PSTError
from pst_hf.files import write_text
from pst_hf.labelling.files import SUFFIXES, check_new_output, label_studio_setup, serialize
from pst_hf.labelling.suggest import suggest
from pst_hf.metrics.verdict import trained_on_validation
from pst_hf.run_folder import RunFolder, data_file

logger = logging.getLogger(__name__)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", help="a finished model: a folder or a Hub name")
    parser.add_argument("file", help="raw reviews, or - for standard input")
    parser.add_argument("--format", choices=SUFFIXES, default="records", help="what to write for (default: records)")
    parser.add_argument("--output", type=Path, help="a new file (default: standard output)")
    parser.add_argument("--num_sentences", type=int, default=200, help="how many to suggest (default: 200)")
    parser.add_argument(
        "--exclude_file",
        nargs="+",
        action="extend",
        default=[],
        metavar="FILE",
        help="sentences not to suggest, besides those that the run had labelled",
    )
    parser.add_argument(
        "--max_unlabeled_samples", type=int, default=10_000, help="sentences to choose among (default: 10000)"
    )
    parser.add_argument("--seed", type=int, default=42, help="fixes which sentences those are (default: 42)")
    parser.add_argument("--use_cpu", action="store_true", help="use the CPU even if there is an accelerator")
    parser.add_argument("--num_threads", type=int, help="CPU threads (default: all cores)")
    add_reading_arguments(parser, labelled=False)


def run(args: argparse.Namespace) -> None:
    for name in ("num_sentences", "max_unlabeled_samples"):
        if getattr(args, name) < 1:
            raise PSTError(f"{name} must be at least 1, not {getattr(args, name)}.")
    for file in (args.file, *args.exclude_file):
        check_exists(file)
    if args.output:
        check_new_output(args.output, args.format)
    distributed.start(args.use_cpu, args.num_threads)
    settings = {name: getattr(args, name) for name in ("num_sentences", "max_unlabeled_samples", "seed", "use_cpu")}
    chosen, labels = suggest(args.model, args.file, read_options(args), exclude_files=args.exclude_file, **settings)
    if args.output:
        write_text(args.output, serialize(chosen, args.format))
    else:
        sys.stdout.write(serialize(chosen, args.format))
    if args.format == "label-studio":
        logger.info(f"The project's labelling interface:\n{label_studio_setup(labels)}")
    if (folder := RunFolder(args.model)).finished:
        validation = folder.path / data_file("validation")
        again = " --train_on_validation" if trained_on_validation(folder.results()) else ""
        logger.info(
            f"Add the corrected export to --train_file. To compare scores, add --validation_file {validation}{again}"
        )
