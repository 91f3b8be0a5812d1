"""`pst-hf suggest`: pick the sentences that are most worth labelling next."""

import argparse
import logging
import sys
from collections.abc import Iterator
from pathlib import Path

from pst_hf import distributed
from pst_hf.analysis.labelling_files import SUFFIXES, check_new_output, label_studio_setup, serialize
from pst_hf.analysis.suggestions import assess, choose
from pst_hf.cli.reading import add_reading_arguments, read_options
from pst_hf.data.pool import build_pool
from pst_hf.data.raw import read_rows
from pst_hf.data.source import check_exists
from pst_hf.data.table import counted
from pst_hf.errors import DataError, PSTError
from pst_hf.files import write_text
from pst_hf.inference.discriminator import Discriminator
from pst_hf.inference.extractor import Extractor
from pst_hf.metrics.verdict import trained_on_validation
from pst_hf.run_folder import DISCRIMINATOR, RunFolder
from pst_hf.spans import without_surrogates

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
    extractor = Extractor.from_pretrained(args.model, use_cpu=args.use_cpu)
    folder = RunFolder(args.model)
    sentences = _unlabelled_sentences(args, folder)
    judge = folder.path / DISCRIMINATOR
    discriminator = Discriminator.from_pretrained(judge, args.use_cpu) if judge.is_dir() else None
    chosen = choose(assess(sentences, extractor, discriminator), args.num_sentences)
    if args.output:
        write_text(args.output, serialize(chosen, args.format))
    else:
        sys.stdout.write(serialize(chosen, args.format))

    disputed = sum(bool(each.disputed) for each in chosen)
    why = f". The discriminator disputes a term in {disputed:,}" if discriminator else ", by the model's doubt"
    logger.info(f"Chose {len(chosen):,} of {counted(len(sentences), 'sentence')}{why}.")
    if args.format == "label-studio":
        labels = extractor.task.labels
        logger.info(f"The project's labelling interface:\n{label_studio_setup(labels)}")
    if folder.finished:
        validation = folder.path / "data" / "validation.jsonl"
        again = " --train_on_validation" * trained_on_validation(folder.results())
        logger.info(
            f"Add the corrected export to --train_file. To compare scores, add --validation_file {validation}{again}"
        )


def _unlabelled_sentences(args: argparse.Namespace, folder: RunFolder) -> list[str]:
    own = [folder.path / "data" / f"{split}.jsonl" for split in ("train", "validation", "test")]
    labelled = [*filter(Path.is_file, own), *args.exclude_file]
    if not labelled:
        logger.warning(f"{args.model} does not hold its labelled sentences. Name their files with --exclude_file.")
    pool = build_pool(
        (without_surrogates(row.text) for row in read_rows(args.file, read_options(args))),
        size=args.max_unlabeled_samples,
        seed=args.seed,
        exclude=[text for file in labelled for text in _texts(file)],
        language=(folder.finished and folder.results()["data"]["language"]) or "und",
    )
    logger.info(f"Read {pool.describe()}.")
    if not pool.sentences:
        raise PSTError(f"{args.file} holds no sentence that is not labelled already.")
    return pool.sentences


def _texts(file: str | Path) -> Iterator[str]:
    try:
        yield from (without_surrogates(row.text) for row in read_rows(file))
    except DataError as error:
        raise PSTError(f"{error}. The reading flags skip --exclude_file: `pst-hf convert` the file first.") from error
