"""Scoring a model, or another tool's predictions, on labelled data."""

import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from pandas import DataFrame

from pst_hf.data.files.cells import name_key
from pst_hf.data.files.source import Data
from pst_hf.data.files.table import DEFAULT_OPTIONS, ReadOptions, shown
from pst_hf.data.labels.labelled import read_labelled
from pst_hf.data.pool import count_learnt
from pst_hf.errors import DataError
from pst_hf.inference.extractor import Extractor
from pst_hf.metrics.metric import score_records
from pst_hf.metrics.scores import Scores
from pst_hf.run.results import trained_texts
from pst_hf.text.spans import ASPECT, Record, Term

logger = logging.getLogger(__name__)

SCORE_COLUMNS = ["precision", "recall", "f1", "support"]


def evaluate(
    model: Extractor | str | Path,
    data: Data,
    *,
    text_column: str | Sequence[str] | None = None,
    terms_column: str | None = None,
    labels: Sequence[str] | None = None,
    untyped: bool = False,
    encoding: str | None = None,
    skip_invalid: bool = False,
    **loading: Any,
) -> DataFrame:
    """Score a model on labelled data, and return a table of `precision`, `recall`, `f1` and `support`.

    The row `terms` scores exact spans. Typed terms add a row for each label. Polarities add a row for each, and the
    `f1` of `terms with polarity`. The table's `attrs["scores"]` is all that `pst-hf evaluate` prints.

    Args:
        model: An `Extractor`, or a folder or Hub name to load with `loading`: see `Extractor.from_pretrained`.
        data: A DataFrame, a `datasets.Dataset` or a path, in any layout that `pst-hf convert` reads.
        text_column, terms_column, labels, untyped, encoding, skip_invalid: As the flags of `pst-hf evaluate`.
    """
    wanted = (labels,) if isinstance(labels, str) else tuple(labels or ())
    options = ReadOptions(text_column, terms_column, encoding, skip_invalid, labels=wanted or None, untyped=untyped)
    return _score_table(evaluate_model(model, data, options, **loading))


def evaluate_model(model: Extractor | str | Path, data: Data, options: ReadOptions, **loading: Any) -> Scores:
    """Score a model on labelled data. `loading` goes to `Extractor.from_pretrained`."""
    if isinstance(model, Extractor) and loading:
        raise TypeError(f"the model is loaded already, so it takes no {', '.join(loading)}")
    gold = _read(data, options)
    extractor = model if isinstance(model, Extractor) else Extractor.from_pretrained(model, **loading)
    predictions = extractor(record["text"] for record in gold)
    learnt = trained_texts(extractor.name_or_path) if extractor.name_or_path else []
    if count := count_learnt([record["text"] for record in gold], learnt):
        logger.warning(f"The model was trained on {count:,} of these {len(gold):,} texts, which flatters its score.")
    return _score(predictions, gold, options)


def evaluate_predictions(path: str, file: str | Path, options: ReadOptions) -> Scores:
    """Score the records in `path`, which must have the labelled file's texts in its order."""
    gold, predicted = _read(file, options), _read(path, DEFAULT_OPTIONS)
    for number, (ours, theirs) in enumerate(zip(gold, predicted, strict=False), start=1):
        if ours["text"] != theirs["text"]:
            cause = f"the text is {shown(theirs['text'])}, where the labelled file has {shown(ours['text'])}"
            raise DataError(path, cause, f"record {number}")
    if len(predicted) != len(gold):
        raise DataError(path, f"it has {len(predicted):,} records, where the labelled file has {len(gold):,}")
    return _score([record["terms"] for record in predicted], gold, options)


def _read(data: Data, options: ReadOptions) -> list[Record]:
    labelled = read_labelled(data, options)
    logger.info(labelled.describe())
    return labelled.records


def _score(predictions: list[list[Term]], gold: list[Record], options: ReadOptions) -> Scores:
    predictions = [_as_asked(terms, options) for terms in predictions]
    predicted_labels = {term["label"] for terms in predictions for term in terms}
    gold_labels = {term["label"] for record in gold for term in record["terms"]}
    if predicted_labels and gold_labels and predicted_labels.isdisjoint(gold_labels):
        logger.warning("No predicted label is among the gold ones, so nothing matches. --untyped scores spans alone.")
    return score_records(predictions, gold)


def _score_table(scores: Scores) -> DataFrame:
    rows: list[tuple[str, Any]] = [("terms", scores)]
    if set(scores["by_label"]) - {ASPECT}:
        rows += scores["by_label"].items()
    if sentiment := scores.get("sentiment"):
        support = sum(each["support"] for each in sentiment["by_polarity"].values())
        rows += [("terms with polarity", {"f1": sentiment["joint_f1"], "support": support})]
        rows += sentiment["by_polarity"].items()
    table = DataFrame([row for _, row in rows], index=[name for name, _ in rows], columns=SCORE_COLUMNS)
    table.attrs["scores"] = scores
    return table


def _as_asked(terms: list[Term], options: ReadOptions) -> list[Term]:
    """Apply `labels` and `untyped` to predictions, as reading applies them to the gold terms."""
    wanted = {name_key(label) for label in options.labels or ()}
    kept = [term for term in terms if not wanted or name_key(term["label"]) in wanted or term["label"] == ASPECT]
    return [{**term, "label": ASPECT} for term in kept] if options.untyped else kept
