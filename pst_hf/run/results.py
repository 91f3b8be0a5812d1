"""The final scores of a run: what `results.json` holds."""

import platform
import random
from importlib.metadata import version
from statistics import fmean
from typing import Any

from pst_hf import __version__, distributed
from pst_hf.inference.discriminator import ACCEPT_AT
from pst_hf.inference.stock_pipeline import pipeline_terms
from pst_hf.metrics.metric import score_records
from pst_hf.metrics.scores import gain_interval, span_scores
from pst_hf.run.mapping import Row
from pst_hf.run.narration import describe_device
from pst_hf.run.stage_store import Stage
from pst_hf.run.steps import Round, Run, kept_records
from pst_hf.run_folder import FORMAT_VERSION
from pst_hf.spans import Term
from pst_hf.stages import NEGATIVE_RULES
from pst_hf.training.arguments import uses_bf16


def collect_results(run: Run) -> dict[str, Any]:
    """The test set is first looked at here, after everything has been chosen."""
    data, baseline, final = run.data, run.rounds[0], run.delivered
    split = "test" if data.test else "validation"
    results = {
        "format_version": FORMAT_VERSION,
        "config": run.models.config.to_dict(),
        "plan": run.plan.to_dict(),
        "data": _describe_data(run),
        "baseline": _scores(run, baseline),
        "rounds": [_describe_round(each, data.hidden_terms) for each in run.rounds[1:]],
        "final": _describe_final(run),
    }
    if run.teachers:
        results["teachers"] = list(run.teachers.values())
    if not run.plan.reading_question:
        results["pipeline"] = {"split": split, **_pipeline_scores(run, run.scored_tagger(split), split)}
    if final.number:
        # Before any training on the validation sentences, which the baseline has not had.
        before, after = (run.predict(each.number, each.tagger, split) for each in (baseline, final))
        low, high = gain_interval(before, after, [record["terms"] for record in data.held_out[split]])
        gain = _scores(run, final)[split]["f1"] - _scores(run, baseline)[split]["f1"]
        results["gain"] = {"split": split, "f1": gain, "low": low, "high": high}
    if run.discriminator and (accuracy := _discriminator_accuracy(run, run.discriminator, split)):
        results["discriminator"] = {"split": split, **accuracy}
    cost = {"seconds": run.store.seconds, "cpu_seconds": sum(stage.cpu_seconds for stage in run.store.visited)}
    return results | cost | {"environment": _environment(run)}


def _describe_data(run: Run) -> dict[str, Any]:
    data = run.data
    sizes = {
        split: {"sentences": len(records), "terms": sum(len(record["terms"]) for record in records)}
        for split, records in ({"train": data.train} | data.held_out).items()
    }
    facts = {"labels": data.labels, "language": data.language, "is_sample": data.is_sample}
    return {**sizes, "pool": {"sentences": len(data.pool)}, **facts, "own_validation": data.own_validation}


def _scores(run: Run, of: Round) -> dict[str, Any]:
    return {
        split: score_records(run.predict(of.number, of.tagger, split), records)
        for split, records in run.data.held_out.items()
    }


def _describe_final(run: Run) -> dict[str, Any]:
    final = {"round": run.delivered.number, "pseudo_labelled": _pseudo_labelled(run, run.delivered)}
    scores = _scores(run, run.delivered)
    if not run.refitted:
        return final | scores
    after = {"test": score_records(run.final_predictions("test"), run.data.test)} if run.data.test else {}
    return {**final, **scores, **after, "before_training_on_validation": scores}


def _describe_round(each: Round, hidden_terms: dict[str, list[Term]] | None) -> dict[str, Any]:
    kept = kept_records(each.offered)
    described = {
        "round": each.number,
        "offered": len(each.offered),
        "kept": len(kept),
        "kept_terms": sum(len(record["terms"]) for record in kept),
        "validation": each.validation,
        "seconds": each.seconds,
    }
    if hidden_terms:
        described["pseudo_labels"] = {
            name: _headline(span_scores([row["terms"] for row in rows], [hidden_terms[row["text"]] for row in rows]))
            for name, rows in (("offered", each.offered), ("kept", kept))
        }
    return described


def _pseudo_labelled(run: Run, final: Round) -> int:
    """How many model-labelled sentences the delivered tagger was trained on."""
    rounds = run.rounds[: final.number + 1] if run.plan.progressive else [final]
    return sum(row["kept"] for each in rounds for row in each.offered)


def _pipeline_scores(run: Run, tagger: Stage, split: str) -> dict[str, float]:
    records = run.data.held_out[split]
    texts = [record["text"] for record in records]

    def predict() -> list[Any]:
        return distributed.sharded(lambda share: pipeline_terms(tagger.folder, share, run.models.device), texts)

    found = run.store.rows("pipeline", [tagger.key, texts], predict)
    return _headline(span_scores(found, [record["terms"] for record in records]))


def _headline(scores: dict[str, Any]) -> dict[str, float]:
    return {name: scores[name] for name in ("precision", "recall", "f1")}


def _discriminator_accuracy(run: Run, discriminator: Stage, split: str) -> dict[str, Any] | None:
    """On each gold term, and one negative of it by each rule. The two classes count equally."""
    rng = random.Random(0)
    asked: list[Row] = []
    for candidate in run.candidates(run.data.held_out[split], {**NEGATIVE_RULES, **run.negative_rules}):
        asked.append({"text": candidate["text"], "term": candidate["term"], "rule": None})
        for rule in sorted({negative["rule"] for negative in candidate["negatives"]}):
            term = rng.choice([negative for negative in candidate["negatives"] if negative["rule"] == rule])
            asked.append({"text": candidate["text"], "term": term, "rule": rule})

    def ask(share: list[Row]) -> list[list[float]]:
        return run.models.discriminator(discriminator)(
            [row["text"] for row in share], [[row["term"]] for row in share]
        )

    answers = run.store.rows("accuracy", [discriminator.key, asked], lambda: distributed.sharded(ask, asked))
    right: dict[str | None, list[bool]] = {}
    for row, (probability,) in zip(asked, answers, strict=True):
        right.setdefault(row["rule"], []).append((probability >= ACCEPT_AT) == (row["rule"] is None))
    terms = right.pop(None, [])
    if not right:
        return None
    rejected = fmean(each for rule in right.values() for each in rule)
    return {
        "accuracy": (fmean(terms) + rejected) / 2,
        "terms_accepted": fmean(terms),
        "negatives_rejected": rejected,
        "rejected_by_rule": {rule: fmean(right[rule]) for rule in sorted(right, key=str)},
    }


def _environment(run: Run) -> dict[str, Any]:
    device = run.models.device
    versions = {"pst-hf": __version__} | {name: version(name) for name in ("torch", "transformers")}
    return {
        "device": describe_device(device),
        "bf16": uses_bf16(run.plan, device),
        "python": platform.python_version(),
        "versions": versions,
    }
