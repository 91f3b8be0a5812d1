"""Scoring the baseline on all the labelled sentences, for a run that has too few to hold any out."""

from typing import TYPE_CHECKING

from pst_hf.text.spans import Term

if TYPE_CHECKING:
    from pst_hf.methods.run import Run


def predict_out_of_fold(run: "Run") -> list[list[Term]]:
    """Return for each training sentence the terms found by a baseline that was trained without it."""
    records, folds = run.data.train, run.plan.folds
    found: list[list[Term]] = [[] for _ in records]
    for fold in range(folds):
        rest = [record for index, record in enumerate(records) if index % folds != fold]
        tagger = run.train_tagger(f"fold-{fold + 1}", "baseline", rest, run.start)
        texts = [record["text"] for record in records[fold::folds]]
        found[fold::folds] = [row["terms"] for row in run.engine.label(f"validation-fold-{fold + 1}", tagger, texts)]
    return found
