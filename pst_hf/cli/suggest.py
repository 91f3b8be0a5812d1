"""`pst-hf suggest`: pick the sentences that are most worth labelling next."""

import argparse
import logging
from pathlib import Path

from pst_hf.cli.flags import add_loading_arguments, add_reading_arguments, loading_options, read_options
from pst_hf.data.files.own_tables import CHECKED
from pst_hf.data.files.source import check_exists
from pst_hf.labelling.suggest import CHECKLISTS, SUFFIXES, checked_format, find_suggestions, label_studio_setup, write
from pst_hf.models.folder import RunFolder, data_file
from pst_hf.run.results import Results
from pst_hf.utils import distributed

logger = logging.getLogger(__name__)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("model", help="a finished model: a folder or a Hub name")
    add("file", help="raw reviews, or - for standard input")
    add("--format", choices=SUFFIXES, help="what to write (default: by --output, else records)")
    add("--output", type=Path, help="a new file: .xlsx or .csv to correct in a spreadsheet (default: standard output)")
    add("--num_sentences", type=int, default=200, help="how many to suggest (default: 200)")
    excluded = "sentences not to suggest, besides those that the run had labelled"
    add("--exclude_file", nargs="+", action="extend", default=[], metavar="FILE", help=excluded)
    add("--max_unlabeled_samples", type=int, default=10_000, help="sentences to choose among (default: 10000)")
    add("--seed", type=int, default=42, help="fixes which sentences those are (default: 42)")
    add_loading_arguments(parser)
    add_reading_arguments(parser, labelled=False)


def run(args: argparse.Namespace) -> None:
    for file in (args.file, *args.exclude_file):
        check_exists(file)
    tool = checked_format(args.output, args.format)
    distributed.start(args.use_cpu, args.num_threads)
    settings = {name: getattr(args, name) for name in ("num_sentences", "max_unlabeled_samples", "seed")}
    settings |= loading_options(args)
    checklist = find_suggestions(args.model, args.file, read_options(args), args.exclude_file, **settings)
    write(checklist, tool, args.output)
    if tool == "label-studio":
        logger.info(f"The project's labelling interface:\n{label_studio_setup(checklist.classes)}")
    if tool in CHECKLISTS:
        logger.info(
            f"Open {args.output or 'the file'} in a spreadsheet program; it holds the instructions. Correct the "
            f"terms, put an x in {CHECKED!r} in each row that is right, and add the file to --train_file."
        )
    else:
        sentiment = ", with --sentiment" if checklist.has_polarities else ""
        logger.info(f"Add the corrected export to --train_file{sentiment}.")
    _advise_on_validation(RunFolder(args.model))


def _advise_on_validation(folder: RunFolder) -> None:
    validation = folder.path / data_file("validation")
    # A run without labels has no validation sentences, and those of a cross-validated one are its training sentences.
    if folder.finished and validation.is_file() and not (results := Results.read(folder)).plan.folds:
        again = " --train_on_validation" if results.refitted else ""
        logger.info(f"To compare scores, add --validation_file {validation}{again}")
