"""Scoring a model, or another tool's predictions, on labelled data."""

import logging
from pathlib import Path
from typing import Any

from pst_hf.data.columns import name_key
from pst_hf.data.labelled import read_labelled
from pst_hf.data.options import DEFAULT_OPTIONS, ReadOptions
from pst_hf.data.overlap import count_learnt
from pst_hf.data.table import shown
from pst_hf.errors import DataError
from pst_hf.inference.extractor import Extractor
from pst_hf.run_folder import RunFolder
from pst_hf.spans import ASPECT, Record, Term

logger = logging.getLogger(__name__)


def evaluate_model(
    model: str | Path, file: str | Path, options: ReadOptions = DEFAULT_OPTIONS, **loading: Any
) -> dict[str, Any]:
    """Score a model on a labelled file. `loading` goes to `Extractor.from_pretrained`."""
    gold = _read(file, options)
    predictions = Extractor.from_pretrained(model, **loading)(record["text"] for record in gold)
    if count := count_learnt([record["text"] for record in gold], RunFolder(model).trained_texts()):
        logger.warning(f"The model was trained on {count:,} of these {len(gold):,} texts, which flatters its score.")
    return _score(predictions, gold, options)


def evaluate_predictions(path: str, file: str | Path, options: ReadOptions = DEFAULT_OPTIONS) -> dict[str, Any]:
    """Score the records in `path`, which must have the labelled file's texts in its order."""
    gold, predicted = _read(file, options), _read(path, DEFAULT_OPTIONS)
    for number, (ours, theirs) in enumerate(zip(gold, predicted, strict=False), start=1):
        if ours["text"] != theirs["text"]:
            cause = f"the text is {shown(theirs['text'])}, where the labelled file has {shown(ours['text'])}"
            raise DataError(path, cause, f"record {number}")
    if len(predicted) != len(gold):
        raise DataError(path, f"it has {len(predicted):,} records, where the labelled file has {len(gold):,}")
    return _score([record["terms"] for record in predicted], gold, options)


def _read(file: str | Path, options: ReadOptions) -> list[Record]:
    labelled = read_labelled(file, options)
    logger.info(labelled.describe())
    return labelled.records


def _score(predictions: list[list[Term]], gold: list[Record], options: ReadOptions) -> dict[str, Any]:
    from pst_hf.metrics.metric import score_records

    predictions = [_as_asked(terms, options) for terms in predictions]
    predicted_labels = {term["label"] for terms in predictions for term in terms}
    gold_labels = {term["label"] for record in gold for term in record["terms"]}
    if predicted_labels and gold_labels and predicted_labels.isdisjoint(gold_labels):
        logger.warning("No predicted label is among the gold ones, so nothing matches. --untyped scores spans alone.")
    return score_records(predictions, gold)


def _as_asked(terms: list[Term], options: ReadOptions) -> list[Term]:
    """Apply `labels` and `untyped` to predictions, as reading applies them to the gold terms."""
    wanted = {name_key(label) for label in options.labels or ()}
    kept = [term for term in terms if not wanted or name_key(term["label"]) in wanted or term["label"] == ASPECT]
    return [{**term, "label": ASPECT} for term in kept] if options.untyped else kept
