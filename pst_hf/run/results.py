"""The final scores of a run: what `results.json` holds."""

import platform
from functools import partial
from importlib.metadata import version
from typing import Any

from pst_hf import __version__
from pst_hf.data.starter import read_corpus
from pst_hf.inference.stock_pipeline import pipeline_arguments, pipeline_terms
from pst_hf.methods import METHODS
from pst_hf.methods.run import Round, Run
from pst_hf.metrics.metric import score_records
from pst_hf.metrics.scores import gain_interval, span_scores
from pst_hf.metrics.sentiment import sentiment_scores
from pst_hf.run.data import RunData
from pst_hf.run.folder import FORMAT_VERSION
from pst_hf.run.narration import describe_device
from pst_hf.run.plan import Plan
from pst_hf.text.spans import Record, Term, join_records
from pst_hf.training.arguments import uses_bf16
from pst_hf.utils import distributed

# The stock pipeline reads a whole review at once, so it is also scored on texts of at least this length.
JOINED_TOKENS = 300


def collect_results(run: Run) -> dict[str, Any]:
    """Score the run. No tagger reads the test set before this, when everything has been chosen."""
    data, history, store = run.data, run.history, run.engine.store
    baseline, chosen, split = history.rounds[0], history.chosen, "test" if data.test else "validation"
    results = {
        "format_version": FORMAT_VERSION,
        "config": run.engine.config.to_dict(),
        "plan": run.plan.to_dict(),
        "data": _describe_data(run),
        "baseline": _scores(run, baseline),
        "rounds": [_describe_round(each, data.hidden_terms) for each in history.rounds[1:]],
        "final": _describe_final(run),
        **history.results,
    }
    if history.out_of_fold is not None:
        results["baseline"]["validation"] = results["final"]["validation"] = score_records(
            history.out_of_fold, data.train
        )
    if data.held_out and not run.plan.reading_question:
        results["pipeline"] = {"split": split, **_pipeline_scores(run, split)}
    if data.held_out and chosen.number:
        # Before any training on the validation sentences, which the baseline has not had.
        before, after = (run.predict(each.tagger, split, each.number) for each in (baseline, chosen))
        low, high = gain_interval(before, after, [record["terms"] for record in data.held_out[split]])
        gain = _scores(run, chosen)[split]["f1"] - results["baseline"][split]["f1"]
        results["gain"] = {"split": split, "f1": gain, "low": low, "high": high}
    cost = {"seconds": store.seconds, "cpu_seconds": sum(stage.cpu_seconds for stage in store.visited)}
    return results | cost | {"environment": _environment(run)}


def scored_records(data: RunData, plan: Plan) -> dict[str, list[Record]]:
    """Return the sentences behind each split's scores. Cross-validation scores the training sentences."""
    return ({"validation": data.train} if plan.folds else {}) | data.held_out


def _describe_data(run: Run) -> dict[str, Any]:
    data = run.data
    sizes = {
        split: {"sentences": len(records), "terms": sum(len(record["terms"]) for record in records)}
        for split, records in ({"train": data.train} | scored_records(data, run.plan)).items()
    }
    facts: dict[str, Any] = {"labels": data.labels, "language": data.language, "is_sample": data.is_sample}
    if data.polarities:
        facts |= {
            "polarities": data.polarities,
            "terms_with_polarity": data.terms_with_polarity,
            "rated": len(data.stars),
        }
    if run.plan.starter:
        corpus = read_corpus()
        facts["starter"] = {"sentences": len(corpus), "terms": sum(len(record["terms"]) for record in corpus)}
    facts |= {"own_validation": data.own_validation, "learnt": run.learnt}
    return {**sizes, "pool": {"sentences": len(data.pool)}, **facts}


def _scores(run: Run, of: Round) -> dict[str, Any]:
    return {split: run.score(of.tagger, split, of.number) for split in run.data.held_out}


def _describe_final(run: Run) -> dict[str, Any]:
    chosen, refitted = run.history.chosen, run.history.refitted
    learnt = run.history.rounds[: chosen.number + 1] if METHODS[run.plan.method].progressive else [chosen]
    final = {"round": chosen.number, "pseudo_labelled": sum(row["kept"] for each in learnt for row in each.offered)}
    scores = _scores(run, chosen)
    after = {"test": run.score(run.history.delivered, "test", chosen.number)} if run.data.test else {}
    return final | scores | after | ({"before_training_on_validation": scores} if refitted else {})


def _describe_round(each: Round, hidden_terms: dict[str, list[Term]] | None) -> dict[str, Any]:
    kept = [row for row in each.offered if row["kept"]]
    described = {
        "round": each.number,
        "offered": len(each.offered),
        "kept": len(kept),
        "kept_terms": sum(len(row["terms"]) for row in kept),
        "validation": each.validation,
        "seconds": each.seconds,
    }
    if hidden_terms:
        described["pseudo_labels"] = {
            name: _headline(span_scores([row["terms"] for row in rows], [hidden_terms[row["text"]] for row in rows]))
            for name, rows in (("offered", each.offered), ("kept", kept))
        }
    return described


def _pipeline_scores(run: Run, split: str) -> dict[str, Any]:
    """Score the stock pipeline on the held-out texts, and beside `Extractor` on those texts joined into long ones."""
    records, tagger, engine = run.data.held_out[split], run.history.scored_on(split), run.engine

    def stock(gold: list[Record]) -> dict[str, Any]:
        texts, predict = [each["text"] for each in gold], partial(pipeline_terms, tagger.folder, device=engine.device)
        key = [tagger.key, texts, arguments]
        found = engine.store.rows("pipeline", key, lambda: distributed.sharded(predict, texts))
        references = [record["terms"] for record in gold]
        return _headline(span_scores(found, references)) | sentiment_scores(found, references)

    arguments = pipeline_arguments(tagger.folder)
    scores: dict[str, Any] = {**stock(records), "arguments": arguments}
    if long := join_records(records, lambda text: sum(tagger.encoder.row_lengths([text])) - 2, JOINED_TOKENS):
        rows = engine.label("joined", tagger, [record["text"] for record in long])
        ours = span_scores([row["terms"] for row in rows], [record["terms"] for record in long])
        scores["joined"] = {"texts": len(long), "tokens": JOINED_TOKENS, **stock(long), "extract": _headline(ours)}
    return scores


def _headline(scores: dict[str, Any]) -> dict[str, float]:
    return {name: scores[name] for name in ("precision", "recall", "f1")}


def _environment(run: Run) -> dict[str, Any]:
    versions = {"pst-hf": __version__} | {name: version(name) for name in ("torch", "transformers")}
    return {
        "device": describe_device(run.engine.device),
        "bf16": uses_bf16(run.plan, run.engine.device),
        "fp16": bool(run.plan.trainer_settings.get("fp16")),
        "python": platform.python_version(),
        "versions": versions,
    }
