"""`pst-hf evaluate`: score a model, or another tool's predictions, on labelled data."""

import argparse
import json
import logging
from pathlib import Path

from pst_hf.cli.reading import add_reading_arguments, read_options
from pst_hf.data.columns import name_key
from pst_hf.data.labelled import read_labelled
from pst_hf.data.options import ReadOptions
from pst_hf.data.pool import sentence_key
from pst_hf.data.table import shown
from pst_hf.errors import DataError, PSTError
from pst_hf.files import write_json
from pst_hf.inference.backends import BACKENDS
from pst_hf.inference.extractor import Extractor
from pst_hf.metrics.verdict import trained_on_validation
from pst_hf.run_folder import RESULTS, RunFolder
from pst_hf.spans import ASPECT, Record, Term

logger = logging.getLogger(__name__)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", nargs="?", help="a finished model: a folder or a Hub name")
    parser.add_argument("file", help="the labelled data")
    parser.add_argument("--predictions", help="in place of a model: records of the same texts, in the same order")
    parser.add_argument("--output", type=Path, help="a file for the JSON (default: standard output)")
    parser.add_argument("--backend", choices=BACKENDS, default="auto", help="what runs the model (default: auto)")
    parser.add_argument("--use_cpu", action="store_true", help="use the CPU even if there is an accelerator")
    add_reading_arguments(parser)


def run(args: argparse.Namespace) -> None:
    if bool(args.model) == bool(args.predictions):
        raise PSTError("give either a model or --predictions, and then the labelled file.")
    for source in filter(None, [args.file, args.predictions]):
        if args.output and args.output.exists() and Path(source).exists() and args.output.samefile(source):
            raise PSTError(f"--output would replace the input {source}.")
    options = read_options(args)
    gold = read_labelled(args.file, options)
    logger.info(gold.describe())
    if args.predictions:
        predictions = _read_predictions(args.predictions, gold.records, options)
    else:
        extractor = Extractor.from_pretrained(args.model, backend=args.backend, use_cpu=args.use_cpu)
        predictions = [_as_asked(terms, options) for terms in extractor(record["text"] for record in gold.records)]
        _warn_of_training_sentences(RunFolder(args.model), gold.records)
    predicted_labels = {term["label"] for terms in predictions for term in terms}
    gold_labels = {term["label"] for record in gold.records for term in record["terms"]}
    if predicted_labels and gold_labels and predicted_labels.isdisjoint(gold_labels):
        logger.warning("No predicted label is among the gold ones, so nothing matches. --untyped scores spans alone.")
    from pst_hf.metrics.metric import score_records

    scores = score_records(predictions, gold.records)
    if args.output:
        write_json(args.output, scores)
    else:
        print(json.dumps(scores, indent=2, ensure_ascii=False))


def _warn_of_training_sentences(folder: RunFolder, gold: list[Record]) -> None:
    if not folder.finished or not (folder.path / RESULTS).is_file():
        return
    files = ["data/train.jsonl", *["data/validation.jsonl"] * trained_on_validation(folder.results())]
    rows = (row for file in files if (folder.path / file).is_file() for row in folder.read_rows(file))
    seen = {sentence_key(row["text"]) for row in rows} - {""}
    if count := sum(sentence_key(record["text"]) in seen for record in gold):
        logger.warning(f"The model was trained on {count:,} of these {len(gold):,} texts, which flatters its score.")


def _read_predictions(path: str, gold: list[Record], options: ReadOptions) -> list[list[Term]]:
    predicted = read_labelled(path, ReadOptions()).records
    for number, (ours, theirs) in enumerate(zip(gold, predicted, strict=False), start=1):
        if ours["text"] != theirs["text"]:
            cause = f"the text is {shown(theirs['text'])}, where the labelled file has {shown(ours['text'])}"
            raise DataError(path, cause, f"record {number}")
    if len(predicted) != len(gold):
        raise DataError(path, f"it has {len(predicted):,} records, where the labelled file has {len(gold):,}")
    return [_as_asked(record["terms"], options) for record in predicted]


def _as_asked(terms: list[Term], options: ReadOptions) -> list[Term]:
    """--labels and --untyped apply to predictions as they do to the gold terms."""
    wanted = {name_key(label) for label in options.labels or ()}
    kept = [term for term in terms if not wanted or name_key(term["label"]) in wanted or term["label"] == ASPECT]
    return [{**term, "label": ASPECT} for term in kept] if options.untyped else kept
