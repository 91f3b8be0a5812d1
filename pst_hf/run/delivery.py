"""Turning the run's folder into the finished model."""

from typing import Any

from pst_hf.config import PSTConfig
from pst_hf.data.run_data import RunData
from pst_hf.files import write_json
from pst_hf.plan import Plan
from pst_hf.publish.card import refresh_card, write_card
from pst_hf.publish.report import write_report
from pst_hf.run.stage_store import RECEIPT
from pst_hf.run.steps import Run
from pst_hf.run_folder import CARD, DISCRIMINATOR, MODEL_CONFIG, REPORT, RESULTS, STAGES, RunFolder, model_files


def planned_files(data: RunData, plan: Plan) -> list[str]:
    """Claimed at the start, so that someone else's file in the way stops the run then rather than at its end."""
    names = [*model_files(plan.architecture), RESULTS, CARD, REPORT, STAGES, "data/train.jsonl"]
    for split in data.held_out:
        names += [f"data/{split}.jsonl", f"predictions/{split}.jsonl"]
    if data.pool:
        names += ["data/pool.jsonl", *(f"rounds/{number + 1}.jsonl" for number in range(plan.num_rounds))]
    return names + [DISCRIMINATOR] * plan.uses_discriminator


def collect_evidence(run: Run) -> dict[str, list[Any]]:
    """The rows that stay in the finished folder, by file name."""
    files = {f"rounds/{each.number}.jsonl": each.offered for each in run.rounds[1:]}
    if run.data.pool:
        ease: list[Any] = run.ease or [None] * len(run.data.pool)
        files["data/pool.jsonl"] = [{"text": t, "ease": e} for t, e in zip(run.data.pool, ease, strict=True)]
    for split, records in run.data.held_out.items():
        baseline, final = run.predict(0, run.rounds[0].tagger, split), run.final_predictions(split)
        files[f"predictions/{split}.jsonl"] = [
            {"text": record["text"], "terms": terms, "baseline_terms": baseline_terms}
            for record, terms, baseline_terms in zip(records, final, baseline, strict=True)
        ]
    return files


def deliver(folder: RunFolder, run: Run, results: dict[str, Any], evidence: dict[str, list[Any]]) -> None:
    for name, rows in evidence.items():
        folder.write_rows(name, rows)
    tagger = run.final_tagger.folder
    for file in sorted(tagger.iterdir()):
        if file.name not in (RECEIPT, MODEL_CONFIG):
            folder.copy_in(file, file.name)
    for file in sorted(run.discriminator.folder.iterdir()) if run.discriminator else []:
        if file.name != RECEIPT:
            folder.copy_in(file, f"{DISCRIMINATOR}/{file.name}")
    write_json(folder.path / RESULTS, results)
    write_card(folder, run.models.config)
    write_report(folder)
    folder.copy_in(tagger / MODEL_CONFIG, MODEL_CONFIG)


def refresh_documents(folder: RunFolder, config: PSTConfig) -> None:
    """A finished run takes a licence that is added later, and gets back a card or a report that was deleted."""
    refresh_card(folder, config)
    if not (folder.path / REPORT).exists():
        write_report(folder)
