"""Scoring a finished run, and turning its folder into the delivered model."""

import platform
from collections.abc import Callable
from dataclasses import asdict
from functools import partial
from importlib.metadata import version
from typing import Any

import msgspec

from pst_hf import __version__
from pst_hf.data.starter import read_corpus
from pst_hf.inference.stock_pipeline import pipeline_arguments, pipeline_terms
from pst_hf.metrics.metric import score_records
from pst_hf.metrics.scores import gain_interval, sentiment_scores, span_scores
from pst_hf.models import folder as paths
from pst_hf.models.folder import DISCRIMINATOR, MODEL_CONFIG, RESULTS, RunFolder, data_file
from pst_hf.run import results
from pst_hf.run.arguments import describe_device
from pst_hf.run.encoders import Trained
from pst_hf.run.run import Round, Run
from pst_hf.run.store import RECEIPT
from pst_hf.text.spans import Record, Term, join_records
from pst_hf.utils import distributed
from pst_hf.utils.files import write_json

# The stock pipeline reads a whole review at once, so it is also scored on texts of at least this length.
JOINED_TOKENS = 300


def planned_files(run: Run, has_discriminator: bool) -> list[str]:
    """List what the run will write, so that someone else's file in the way stops it at its start."""
    splits = list(run.labelled_splits)
    names = [*paths.model_files(run.plan.architecture), RESULTS, paths.CARD, paths.REPORT, paths.STAGES]
    names += [*map(data_file, splits), *map(paths.predictions_file, splits[1:])]
    if run.data.pool:
        names += [data_file("pool"), *(paths.round_file(number + 1) for number in range(run.plan.num_rounds))]
    return [*names, DISCRIMINATOR] if has_discriminator else names


def count_leaked(run: Run) -> dict[str, int]:
    """Count for each held-out split the texts that this run learns, or that a model it starts from has learnt."""
    starts = (run.plan.encoder, *run.plan.teachers)
    return run.data.count_learnt([text for name in starts for text in results.trained_texts(name)])


def deliver(folder: RunFolder, run: Run, write_documents: Callable[[], None]) -> None:
    """Score the run in every process, and have the main one write the model, its results and its documents."""
    files, found = _rows_to_keep(run), _results(run)

    def write() -> None:
        for name, rows in files.items():
            folder.write_rows(name, rows)
        for prefix, model in {"": run.delivered, f"{DISCRIMINATOR}/": run.discriminator}.items():
            for file in sorted(model.folder.iterdir()) if model else []:
                if file.name != RECEIPT and prefix + file.name != MODEL_CONFIG:
                    folder.copy_in(file, prefix + file.name)
        write_json(folder.path / RESULTS, msgspec.to_builtins(found))
        write_documents()
        folder.copy_in(run.delivered.folder / MODEL_CONFIG, MODEL_CONFIG)  # last, since it marks the run as finished

    distributed.on_main(write)


def _scored_on(run: Run, split: str) -> Trained:
    """Return the tagger behind a split's final score, which is never one that has trained on that split."""
    return run.delivered if split == "test" else run.chosen.tagger


def _rows_to_keep(run: Run) -> dict[str, list[Any]]:
    files = {paths.round_file(each.number): each.offered for each in run.rounds[1:]}
    if run.data.pool:
        ease: list[Any] = run.ease or [None] * len(run.data.pool)
        files[data_file("pool")] = [{"text": t, "ease": e} for t, e in zip(run.data.pool, ease, strict=True)]
    for split, records in list(run.labelled_splits.items())[1:]:
        if split == "validation" and run.out_of_fold is not None:
            baseline = final = run.out_of_fold
        else:
            baseline = run.engine.terms(f"{split}-0", run.rounds[0].tagger, records)
            final = run.engine.terms(f"{split}-{run.chosen.number}", _scored_on(run, split), records)
        files[paths.predictions_file(split)] = [
            {"text": record["text"], "terms": terms, "baseline_terms": baseline_terms}
            for record, terms, baseline_terms in zip(records, final, baseline, strict=True)
        ]
    return files


def _results(run: Run) -> results.Results:
    """Score the run. No tagger reads the test set until everything has been chosen."""
    data, engine, chosen, split = run.data, run.engine, run.chosen, "test" if run.data.test else "validation"
    folded = score_records(run.out_of_fold, data.train) if run.out_of_fold is not None else None
    baseline, scores = (
        results.SplitScores(folded or each.validation, run.score(each.tagger, "test", each.number))
        for each in (run.rounds[0], chosen)
    )
    final = results.Final(
        scores.validation,
        run.score(run.delivered, "test", chosen.number),
        round=chosen.number,
        pseudo_labelled=chosen.pseudo_labelled,
        before_training_on_validation=scores if run.refitted else None,
    )
    gain, records = None, data.held_out.get(split)
    if records and chosen.number:  # before any training on the validation sentences, which the baseline lacks
        before, after = (engine.terms(f"{split}-{r.number}", r.tagger, records) for r in (run.rounds[0], chosen))
        interval = gain_interval(before, after, [record["terms"] for record in records])
        gain = results.Gain(split, scores[split]["f1"] - baseline[split]["f1"], *interval)
    pipeline = _pipeline_scores(run, split) if records and not run.plan.reading_question else None
    versions = {"pst-hf": __version__} | {name: version(name) for name in ("torch", "transformers")}
    device, fp16 = describe_device(engine.device), bool(run.plan.trainer_settings.get("fp16"))
    return results.Results(
        format_version=paths.FORMAT_VERSION,
        config=asdict(engine.config),
        plan=run.plan,
        data=_data_facts(run),
        baseline=baseline,
        rounds=[_round_result(each, data.hidden_terms) for each in run.rounds[1:]],
        final=final,
        trained=list(dict.fromkeys(engine.trained.values())),
        seconds=engine.store.seconds,
        cpu_seconds=sum(stage.cpu_seconds for stage in engine.store.visited),
        environment=results.Environment(device, run.plan.bf16, fp16, platform.python_version(), versions),
        teachers=run.teacher_results,
        gain=gain,
        pipeline=pipeline,
        discriminator=run.discriminator_accuracy,
        discriminator_checks=run.discriminator_checks,
    )


def _data_facts(run: Run) -> results.DataFacts:
    data, corpora = run.data, run.labelled_splits | ({"starter": read_corpus()} if run.plan.starter else {})
    terms = {name: sum(len(record["terms"]) for record in records) for name, records in corpora.items()}
    sizes: dict[str, Any] = {name: results.Size(len(records), terms[name]) for name, records in corpora.items()}
    return results.DataFacts(
        **sizes,
        pool=results.Size(len(data.pool)),
        labels=data.labels,
        language=data.language,
        is_sample=data.is_sample,
        own_validation=data.own_validation,
        learnt=count_leaked(run),
        polarities=data.polarities,
        terms_with_polarity=data.terms_with_polarity if data.polarities else None,
        rated=len(data.stars) if data.polarities else None,
    )


def _round_result(each: Round, hidden_terms: dict[str, list[Term]] | None) -> results.RoundResult:
    kept = [row for row in each.offered if row["kept"]]
    quality = {
        name: _headline([row["terms"] for row in rows], [hidden_terms[row["text"]] for row in rows])
        for name, rows in (("offered", each.offered), ("kept", kept))
        if hidden_terms
    }
    kept_terms = sum(len(row["terms"]) for row in kept)
    return results.RoundResult(
        each.number, len(each.offered), len(kept), kept_terms, each.validation, each.seconds, quality
    )


def _pipeline_scores(run: Run, split: str) -> results.PipelineScores:
    """Score the stock pipeline on the held-out texts, and beside `Extractor` on those texts joined into long ones."""
    records, tagger, engine = run.data.held_out[split], _scored_on(run, split), run.engine
    arguments = pipeline_arguments(tagger.folder)

    def stock(gold: list[Record]) -> dict[str, Any]:
        texts, references = [each["text"] for each in gold], [each["terms"] for each in gold]
        predict = partial(distributed.sharded, partial(pipeline_terms, tagger.folder, device=engine.device), texts)
        found = engine.store.rows("pipeline", [tagger.key, texts, arguments], predict)
        return _headline(found, references) | sentiment_scores(found, references)

    scores = results.PipelineScores(split, **stock(records), arguments=arguments)
    if long := join_records(records, lambda text: sum(tagger.encoder.row_lengths([text])) - 2, JOINED_TOKENS):
        ours = _headline(engine.terms("joined", tagger, long), [record["terms"] for record in long])
        scores.joined = {"texts": len(long), "tokens": JOINED_TOKENS, **stock(long), "extract": ours}
    return scores


def _headline(predictions: list[list[Term]], references: list[list[Term]]) -> dict[str, Any]:
    scores = span_scores(predictions, references)
    return {name: scores[name] for name in ("precision", "recall", "f1")}
