"""Opening the run's folder: start it, go on with it, or refuse to mix two different runs."""

import logging
from dataclasses import fields
from pathlib import Path
from typing import Any

from pst_hf.config import PSTConfig
from pst_hf.errors import PSTError
from pst_hf.methods.run import CustomFunctions
from pst_hf.run.data import RunData
from pst_hf.run.delivery import planned_files
from pst_hf.run.encoders import Encoder
from pst_hf.run.folder import RunFolder, data_file
from pst_hf.run.plan import Plan, without_bookkeeping
from pst_hf.run.results import scored_records
from pst_hf.utils.files import digest

logger = logging.getLogger(__name__)

_INPUT_NAMES = {
    "train": "the training sentences",
    "validation": "the validation sentences",
    "test": "the test sentences",
    "pool": "the pool's sentences",
    "stars": "the raw reviews' ratings",
    "encoder": "the encoder's weights or vocabulary",
    "teachers": "the teachers' weights or vocabularies",
    "pos_tagger": "whether NLTK's part-of-speech tagger is there",
    "difficulty": "the difficulty function",
    "negative_rules": "the negative rules' functions",
    "keep": "the filter function",
}


def identify(
    config: PSTConfig, plan: Plan, data: RunData, encoders: list[Encoder], custom: CustomFunctions, can_tag_pos: bool
) -> dict[str, Any]:
    """Collect all that decides the result, for `run.json`. In `encoders`, the teachers follow the run's own."""
    encoder, *teachers = (each.key for each in encoders)
    inputs = {split: digest(getattr(data, split)) for split in ("train", "validation", "test", "pool")}
    inputs_too = {
        "encoder": encoder,
        **({"teachers": teachers} if teachers else {}),
        **({"stars": digest(data.stars)} if data.stars else {}),
        "pos_tagger": can_tag_pos,
        **custom.digests,
    }
    return {"settings": _settings(config), "plan": plan.to_dict(), "inputs": inputs | inputs_too, "stage_keys": 2}


def is_from_0_2(folder: RunFolder, config: PSTConfig) -> bool:
    """Tell whether the run goes on in a folder that release 0.2.0, or an earlier one, began."""
    manifest = folder.manifest() if folder.started and not config.overwrite_output_dir else {"discarded": True}
    return "stage_keys" not in manifest and not manifest.get("discarded")


def stored_plan(folder: RunFolder, config: PSTConfig) -> Plan | None:
    """Return the folder's plan if it has these very settings. That holds though defaults or the machine change."""
    if not folder.started or config.overwrite_output_dir or (stored := folder.manifest()).get("discarded"):
        return None
    return None if _changed_settings(stored["settings"], _settings(config)) else Plan.from_dict(stored["plan"])


def open_folder(folder: RunFolder, config: PSTConfig, data: RunData, identity: dict[str, Any]) -> Plan:
    """Start the run, or check that it may go on. Return the plan that the folder began with."""
    if folder.started and (config.overwrite_output_dir or folder.manifest().get("discarded")):
        encoders = {Path(name).resolve() for name in (identity["plan"]["encoder"], *identity["plan"]["teachers"])}
        if encoders & {(folder.path / name).resolve() for name in (".", *folder.manifest()["files"])}:
            raise PSTError(f"starting again in {folder.path} would delete the encoder. Choose another --output_dir.")
        folder.clear()
    if not folder.started:
        folder.start(identity, planned_files(data, Plan.from_dict(identity["plan"])))
    elif differences := _differences(folder.manifest(), identity):
        raise PSTError(
            f"{folder.path} holds a different run. What differs: {'; '.join(differences)}. "
            "Choose another --output_dir, or start again with --overwrite_output_dir."
        )
    elif not folder.finished:
        logger.info(f"Resuming the run in {folder.path}.")
    plan = Plan.from_dict(folder.manifest()["plan"])
    if not folder.finished:
        for split, records in ({"train": data.train} | scored_records(data, plan)).items():
            folder.write_rows(data_file(split), records)
    return plan


def _settings(config: PSTConfig) -> dict[str, Any]:
    settings = {each.name: getattr(config, each.name) for each in fields(config) if each.metadata["changes_result"]}
    return settings | {"trainer_settings": without_bookkeeping(config.trainer_settings)}


def _differences(stored: dict[str, Any], now: dict[str, Any]) -> list[str]:
    inputs = [_INPUT_NAMES[name] for name, value in now["inputs"].items() if stored["inputs"].get(name) != value]
    # A default that is now spelled out changes nothing. An older plan may lack a setting, or leave bf16 open.
    plans = (now["plan"], now["plan"] | {"bf16": now["settings"]["bf16"]})
    newer = {name: value for name, value in now["settings"].items() if name not in stored["settings"]}
    is_same = any(stored["plan"].items() <= plan.items() for plan in plans) and not _changed_settings({}, newer)
    return [] if is_same and not inputs else _changed_settings(stored["settings"], now["settings"]) + inputs


def _changed_settings(stored: dict[str, Any], now: dict[str, Any]) -> list[str]:
    before = _settings(PSTConfig()) | stored
    return [
        f"{name} was {_shown(before.get(name))} and is {_shown(value)}"
        for name, value in now.items()
        if before.get(name) != value
    ]


def _shown(value: Any) -> str:
    return "not set" if value in (None, {}, []) else repr(value)
