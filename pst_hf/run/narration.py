"""What a run tells its user before it starts and when it ends."""

import logging
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import torch

from pst_hf.data.files.table import counted
from pst_hf.inference.decoding import whole_words
from pst_hf.inference.stock_pipeline import pipeline_call
from pst_hf.inference.windows import WindowTokenizer
from pst_hf.methods import Method
from pst_hf.metrics.cautions import cautions
from pst_hf.metrics.verdict import is_cross_validated, scored_split, trained_on_validation, verdict
from pst_hf.run.data import RunData
from pst_hf.run.encoders import Encoder
from pst_hf.run.forecast import Forecast, duration
from pst_hf.text.spans import Record
from pst_hf.training.arguments import choose_bf16, uses_bf16
from pst_hf.utils import distributed

logger = logging.getLogger(__name__)

TERMS_SHOWN = 3


def describe_device(device: torch.device) -> str:
    if device.type == "cpu":
        name = f"CPU, {counted(torch.get_num_threads(), 'thread')}"
    else:
        name = torch.cuda.get_device_name(device) if device.type == "cuda" else device.type.upper()
    return name if distributed.process_count() == 1 else f"{distributed.process_count()} processes, each on {name}"


def announce(method: Method, data: RunData, encoder: Encoder, forecast: Forecast) -> None:
    """Say what the run will train, where, and for how long."""
    plan, sizes, records = method.plan, forecast.sizes(encoder.name), [*data.train, *data.validation, *data.test]
    if lost := list(unrepresentable_terms(encoder.window_tokenizer(None), records)):
        logger.info(
            f"No model can find {len(lost):,} of the {sum(len(record['terms']) for record in records):,} labelled "
            f"terms exactly, because they begin or end inside a word: {', '.join(lost[:TERMS_SHOWN])}."
        )
    may_stop = "up to " if not method.progressive and plan.num_rounds > 1 else ""
    rounds = f", {may_stop}{counted(plan.num_rounds, 'round')}" if plan.num_rounds else ""
    taught = f", taught by {' and '.join(plan.teachers)}," if plan.teachers else ""
    precision = ", in bf16" if uses_bf16(plan, forecast.device) else ""
    logger.info(
        f"Plan: {plan.method}{rounds}, with {plan.encoder} ({encoder.parameters / 1e6:,.1f}M parameters){taught} on "
        f"{describe_device(forecast.device)}{precision}. In all, about {duration(forecast.seconds(method))}."
    )
    if plan.bf16 and not choose_bf16(None, {}, forecast.device):
        logger.warning("This device is not built for the run's bf16, so training may be much slower than forecast.")
    logger.info(f"Stages that train: {', '.join(stage.name for stage in method.stages(sizes) if stage.kind)}.")
    for note in method.notes(sizes):
        logger.info(note)


def unrepresentable_terms(tokenizer: WindowTokenizer, records: list[Record]) -> Iterator[str]:
    """Quote the labelled terms that no prediction can equal, each with the words that it lies in."""
    for record, tokens in zip(records, tokenizer.tokenize([record["text"] for record in records]), strict=True):
        words, _ = whole_words(record["text"], tokens.offsets)
        for term in record["terms"]:
            touched = [word for word in words if word[0] < term["end"] and term["start"] < word[1]]
            if not touched:
                yield repr(term["text"])
            elif (span := (touched[0][0], touched[-1][1])) != (term["start"], term["end"]):
                yield f"{term['text']!r} in {record['text'][span[0] : span[1]]!r}"


def summary(results: dict[str, Any], folder: Path) -> str:
    """Format the table by round, the scores, the verdict, and the lines that load the model."""
    tables = [*_round_table(results), *_pseudo_label_table(results["rounds"])]
    lines = [*tables, *([""] if tables else []), *_scores(results)]
    if results["rounds"] and scored_split(results):
        lines.append(verdict(results))
    elif trained_on_validation(results):
        lines.append("A last fine-tuning included the validation sentences, so their score is from before it.")
    if accuracy := results.get("discriminator"):
        lines.append(
            f"The discriminator is {accuracy['accuracy']:.0%} accurate on {accuracy['split']} terms and negatives."
        )
    return "\n".join([*lines, *cautions(results), "", *_snippet(folder, results["plan"]["architecture"])])


def _round_table(results: dict[str, Any]) -> Iterator[str]:
    if "validation" not in results["baseline"] or is_cross_validated(results):
        return
    chosen = "fine-tuned once more, and delivered" if trained_on_validation(results) else "delivered"
    yield f"{'round':<9}{'offered':>9}{'kept':>9}{'validation F1':>15}"
    for each in [{"round": 0, **results["baseline"]}, *results["rounds"]]:
        counts = f"{each['offered']:>9,}{each['kept']:>9,}" if each["round"] else " " * 18
        mark = f"  <- {chosen}" if each["round"] == results["final"]["round"] else ""
        yield f"{each['round'] or 'baseline':<9}{counts}{100 * each['validation']['f1']:>15.1f}{mark}"


def _scores(results: dict[str, Any]) -> Iterator[str]:
    if not (split := scored_split(results)):
        return
    scores, name = results["final"][split], f"{split.capitalize()} F1"
    if split == "validation" and is_cross_validated(results):
        name = f"Cross-validated in {results['plan']['folds']} folds, the baseline has F1"
    stock = f"; with the stock pipeline {100 * results['pipeline']['f1']:.1f}" if "pipeline" in results else ""
    others = f"seqeval's over tags {100 * scores['tag_f1']:.1f}{stock}"
    yield f"{name} {100 * scores['f1']:.1f} over exact spans ({others})."
    if len(by_label := scores["by_label"]) > 1:
        yield "By label: " + ", ".join(f"{label} {100 * each['f1']:.1f}" for label, each in by_label.items())
    if sentiment := scores.get("sentiment"):
        each = [
            f"{polarity} {100 * of['f1']:.1f}" for polarity, of in sentiment["by_polarity"].items() if of["support"]
        ]
        yield f"With the polarity right too, F1 is {100 * sentiment['joint_f1']:.1f}: {', '.join(each)}."


def _pseudo_label_table(rounds: list[dict[str, Any]]) -> Iterator[str]:
    if not rounds or "pseudo_labels" not in rounds[0]:
        return
    columns = [(rows, score) for rows in ("offered", "kept") for score in ("precision", "recall")]
    yield "\nPseudo-labels against the pool's hidden labels:"
    yield f"{'round':<9}" + "".join(f"{rows + ': ' + score:>20}" for rows, score in columns)
    for each in rounds:
        scores = each["pseudo_labels"]
        yield f"{each['round']:<9}" + "".join(f"{100 * scores[rows][score]:>20.1f}" for rows, score in columns)


def _snippet(folder: Path, architecture: str) -> list[str]:
    path, text = repr(folder.as_posix()), '"The battery life is short."'
    if architecture == "reading_comprehension":
        return ["from pst_hf import Extractor", f"Extractor.from_pretrained({path})([{text}])"]
    call = pipeline_call(folder, f"model={path}")
    return ["from transformers import pipeline", f"extract = {call}", f"extract({text})"]
