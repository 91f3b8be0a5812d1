"""`pst-hf analyze`: `train` unless a model is given, `extract` and `summarize --themes auto`, as one command."""

import argparse
import gc
import logging
from pathlib import Path

from pst_hf import __version__
from pst_hf.cli.loading import add_loading_arguments, loading_options
from pst_hf.cli.reading import add_reading_arguments, read_options
from pst_hf.cli.summarize import add_summary_arguments, check_outputs, read_settings
from pst_hf.cli.tuning import keep_freed_memory
from pst_hf.data.files.options import ReadOptions
from pst_hf.data.files.source import check_exists, content_hash
from pst_hf.errors import PSTError
from pst_hf.inference.extractor import Extractor
from pst_hf.inference.file_extraction import extract_file
from pst_hf.inference.model_files import model_language
from pst_hf.insights.groups import read_groups
from pst_hf.insights.reviews import check_raw_reviews
from pst_hf.insights.settings import AUTO
from pst_hf.insights.theme_files import given_themes
from pst_hf.models.folder import RunFolder
from pst_hf.utils import distributed
from pst_hf.utils.files import digest

logger = logging.getLogger(__name__)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", nargs="+", type=Path, help="files of reviews")
    parser.add_argument("--output", type=Path, default=Path("findings.html"), help="the page (default: findings.html)")
    parser.add_argument("--model", help="a finished model: a folder or a Hub name (default: one is trained)")
    parser.add_argument(
        "--output_dir", type=Path, help="keeps the model and the terms, to resume from (default: NAME.analysis)"
    )
    parser.add_argument("--time_budget", type=float, metavar="MINUTES", help="fit the training into this time")
    parser.add_argument("--overwrite_output_dir", action="store_true", help="train again, on the present reviews")
    add_summary_arguments(parser)
    add_loading_arguments(parser)
    add_reading_arguments(parser, labelled=False)


def run(args: argparse.Namespace) -> None:
    args.themes = args.themes or [AUTO]
    settings, options = read_settings(args), read_options(args)
    _check_arguments(args)
    # Whatever can be wrong with the files is found now, and not after the training.
    check_outputs(args, settings, args.file)
    given_themes(settings, options.encoding)
    if settings.groups:
        read_groups(settings.groups, options.encoding)
    check_raw_reviews(args.file, options, settings)

    folder = args.output_dir or args.output.with_suffix(".analysis")
    distributed.start(args.use_cpu, args.num_threads)
    model = args.model or _trained(args, folder / "model")
    terms = _extracted(args, model, folder, options)
    from pst_hf.insights.summary import build_summary

    summary = build_summary(terms, options, settings, origins=args.file)
    written = summary.save(args.output, mentions=args.mentions)
    print(summary)
    logger.info(f"Wrote {', '.join(map(str, written))}. Open {written[0]} in a browser.")


def _check_arguments(args: argparse.Namespace) -> None:
    if distributed.process_count() > 1:
        raise PSTError("analyze runs in one process. Launch train and extract themselves for several.")
    for file in args.file:
        check_exists(file)
        if not (file.is_file() or file.is_dir()):
            raise PSTError("analyze reads its reviews several times, so it cannot take them from a pipe.")
    for name in ("time_budget", "overwrite_output_dir") if args.model else ():
        if getattr(args, name):
            raise PSTError(f"{name} is for training, and with --model nothing is trained.")
    if not args.model and (args.revision or args.backend.startswith("onnx")):
        raise PSTError("revision and the ONNX backends are for a finished model, so they need --model.")


def _trained(args: argparse.Namespace, folder: Path) -> str:
    """Train without labels. The ratings teach nothing here, since they are what the polarities are to explain."""
    if RunFolder(folder).finished and not args.overwrite_output_dir:
        logger.info(f"Using the model that was trained earlier, in {folder}. --overwrite_output_dir trains anew.")
        return str(folder)
    keep_freed_memory()
    from pst_hf import ProgressiveSelfTrainer, PSTConfig

    gc.freeze()  # as `train` does
    shared = ("time_budget", "overwrite_output_dir", "encoding", "skip_invalid", "use_cpu", "num_threads")
    config = PSTConfig(
        unlabeled_file=list(map(str, args.file)),
        unlabeled_text_column=args.text_column,
        output_dir=str(folder),
        **{name: getattr(args, name) for name in shared},
    )
    logger.info(f"Training a model on these reviews, in {folder}. If this is interrupted, the same command resumes.")
    ProgressiveSelfTrainer(config).train()
    return str(folder)


def _extracted(args: argparse.Namespace, model: str, folder: Path, options: ReadOptions) -> list[Path]:
    """Find each file's terms, unless an earlier call did so for the same content, options and model."""
    extractor, outputs = Extractor.from_pretrained(model, **loading_options(args)), []
    folder.mkdir(parents=True, exist_ok=True)
    for file in args.file:
        key = digest([content_hash(file), repr(options), extractor.fingerprint, __version__])
        outputs.append(output := folder / f"{file.stem[:100]}.{key}.jsonl")
        if output.exists():
            logger.info(f"Using the terms that were found earlier, in {output}.")
        else:
            extract_file(extractor, file, output, options, language=model_language(model, args.revision))
    return outputs
