"""The text that a run ends with: its rounds, its scores, its verdict, and the lines that load the model."""

from collections.abc import Iterator
from pathlib import Path

from pst_hf.inference.stock_pipeline import pipeline_call
from pst_hf.run.results import Results
from pst_hf.run.verdict import cautions, verdict


def summary(results: Results, folder: Path) -> str:
    tables = [*_round_table(results), *_pseudo_label_table(results)]
    lines = [*tables, *([""] if tables else []), *_scores(results)]
    if results.rounds and results.split:
        lines.append(verdict(results))
    elif results.refitted:
        lines.append("A last fine-tuning included the validation sentences, so their score is from before it.")
    if judged := results.discriminator:
        lines.append(f"The discriminator is {judged.accuracy:.0%} accurate on {judged.split} terms and negatives.")
    return "\n".join([*lines, *cautions(results), "", *_snippet(folder, results.plan.architecture)])


def _round_table(results: Results) -> Iterator[str]:
    if not results.baseline.validation or results.plan.folds:
        return
    chosen = "fine-tuned once more, and delivered" if results.refitted else "delivered"
    rows = [(f"{each.round:<9}{each.offered:>9,}{each.kept:>9,}", each.validation) for each in results.rounds]
    yield f"{'round':<9}{'offered':>9}{'kept':>9}{'validation F1':>15}"
    for number, (counts, scores) in enumerate([("baseline", results.baseline.validation), *rows]):
        mark = f"  <- {chosen}" if number == results.final.round else ""
        yield f"{counts:<27}{100 * (scores['f1'] if scores else 0):>15.1f}{mark}"


def _pseudo_label_table(results: Results) -> Iterator[str]:
    if not results.rounds or not results.rounds[0].pseudo_labels:
        return
    columns = [(rows, score) for rows in ("offered", "kept") for score in ("precision", "recall")]
    yield "\nPseudo-labels against the pool's hidden labels:"
    yield f"{'round':<9}" + "".join(f"{rows + ': ' + score:>20}" for rows, score in columns)
    for each in results.rounds:
        yield f"{each.round:<9}" + "".join(
            f"{100 * each.pseudo_labels[rows][score]:>20.1f}" for rows, score in columns
        )


def _scores(results: Results) -> Iterator[str]:
    if not (split := results.split):
        return
    scores, name = results.final[split], f"{split.capitalize()} F1"
    if split == "validation" and results.plan.folds:
        name = f"Cross-validated in {results.plan.folds} folds, the baseline has F1"
    stock = f"; with the stock pipeline {100 * results.pipeline.f1:.1f}" if results.pipeline else ""
    others = f"seqeval's over tags {100 * scores['tag_f1']:.1f}{stock}"
    yield f"{name} {100 * scores['f1']:.1f} over exact spans ({others})."
    if len(by_label := scores["by_label"]) > 1:
        yield "By label: " + ", ".join(f"{label} {100 * each['f1']:.1f}" for label, each in by_label.items())
    if sentiment := scores.get("sentiment"):
        parts = [f"{name} {100 * of['f1']:.1f}" for name, of in sentiment["by_polarity"].items() if of["support"]]
        yield f"With the polarity right too, F1 is {100 * sentiment['joint_f1']:.1f}: {', '.join(parts)}."


def _snippet(folder: Path, architecture: str) -> list[str]:
    path, text = repr(folder.as_posix()), '"The battery life is short."'
    if architecture == "reading_comprehension":
        return ["from pst_hf import Extractor", f"Extractor.from_pretrained({path})([{text}])"]
    call = pipeline_call(folder, f"model={path}")
    return ["from transformers import pipeline", f"extract = {call}", f"extract({text})"]
