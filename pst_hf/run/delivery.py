"""Turning the run's folder into the finished model."""

import logging
from typing import Any

from pst_hf.config import PSTConfig
from pst_hf.errors import PSTError
from pst_hf.inference.onnx.export import export, missing_packages
from pst_hf.methods import METHODS
from pst_hf.methods.run import Run
from pst_hf.publish.card import refresh_card, write_card
from pst_hf.publish.report import write_report
from pst_hf.run import folder as run_folder
from pst_hf.run.data import RunData
from pst_hf.run.folder import CARD, DISCRIMINATOR, MODEL_CONFIG, REPORT, RESULTS, STAGES, RunFolder, data_file
from pst_hf.run.plan import Plan
from pst_hf.run.results import collect_results, scored_records
from pst_hf.run.store import RECEIPT
from pst_hf.utils import distributed
from pst_hf.utils.files import write_json

logger = logging.getLogger(__name__)


def planned_files(data: RunData, plan: Plan) -> list[str]:
    """List what the run will write, so that someone else's file in the way stops it at its start."""
    names = [*run_folder.model_files(plan.architecture), RESULTS, CARD, REPORT, STAGES, data_file("train")]
    for split in scored_records(data, plan):
        names += [data_file(split), run_folder.predictions_file(split)]
    if data.pool:
        names += [data_file("pool"), *(run_folder.round_file(number + 1) for number in range(plan.num_rounds))]
    return [*names, DISCRIMINATOR] if METHODS[plan.method].has_discriminator else names


def deliver(folder: RunFolder, run: Run) -> None:
    """Score the run in every process, and have the main one write the model, the results, the card and the report."""
    results, evidence = collect_results(run), _evidence(run)
    tagger, discriminator = run.history.delivered.folder, run.history.discriminator

    def write() -> None:
        for name, rows in evidence.items():
            folder.write_rows(name, rows)
        for file in sorted(tagger.iterdir()):
            if file.name not in (RECEIPT, MODEL_CONFIG):
                folder.copy_in(file, file.name)
        for file in sorted(discriminator.folder.iterdir()) if discriminator else []:
            if file.name != RECEIPT:
                folder.copy_in(file, f"{DISCRIMINATOR}/{file.name}")
        write_json(folder.path / RESULTS, results)
        write_card(folder, run.engine.config)
        write_report(folder)
        folder.copy_in(tagger / MODEL_CONFIG, MODEL_CONFIG)

    distributed.on_main(write)


def will_export(config: PSTConfig) -> bool:
    if config.export_onnx is None:
        return config.architecture != "bilstm" and not missing_packages()
    return config.export_onnx


def add_graphs(folder: RunFolder) -> None:
    """Export a model that has just been finished. It is whole without its graphs, so a failure is only a warning."""
    logger.info("Exporting the model to ONNX, for faster extraction. --export_onnx false leaves that out.")
    try:
        export(folder.path)
    except (PSTError, OSError) as error:
        logger.warning(f"The model is finished and runs on torch, but was not exported: {error}")


def refresh_documents(folder: RunFolder, config: PSTConfig) -> None:
    """Add a licence that was given later to a finished run's card, and write a deleted card or report again."""
    refresh_card(folder, config)
    if not (folder.path / REPORT).exists():
        write_report(folder)


def _evidence(run: Run) -> dict[str, list[Any]]:
    """Collect the rows that stay in the finished folder, by file name."""
    history = run.history
    files = {run_folder.round_file(each.number): each.offered for each in history.rounds[1:]}
    if run.data.pool:
        ease: list[Any] = history.ease or [None] * len(run.data.pool)
        files[data_file("pool")] = [{"text": t, "ease": e} for t, e in zip(run.data.pool, ease, strict=True)]
    for split, records in scored_records(run.data, run.plan).items():
        if split == "validation" and history.out_of_fold is not None:
            baseline = final = history.out_of_fold
        else:
            baseline = run.predict(history.rounds[0].tagger, split, 0)
            final = run.predict(history.scored_on(split), split, history.chosen.number)
        files[run_folder.predictions_file(split)] = [
            {"text": record["text"], "terms": terms, "baseline_terms": baseline_terms}
            for record, terms, baseline_terms in zip(records, final, baseline, strict=True)
        ]
    return files
