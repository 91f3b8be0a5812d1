"""Starting or resuming a run in its folder, and explaining the failures after which it can resume."""

import logging
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, fields
from pathlib import Path
from typing import Any

import msgspec

from pst_hf import __version__
from pst_hf.config import PSTConfig
from pst_hf.errors import PSTError
from pst_hf.models.folder import RunFolder, data_file
from pst_hf.run import migrations
from pst_hf.run.plan import Plan, without_bookkeeping
from pst_hf.run.run import Run
from pst_hf.utils import distributed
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
# Python, safetensors and tokenizers quote the system. torch.save says only where its own writer gave up.
_CANNOT_WRITE = re.compile(r"No space left|not enough space|quota exceeded|File too large|inline_container|PytorchStr")
_CANNOT_READ = re.compile(r"PytorchStreamReader|Error while deserializing")
_LOST_PEER = re.compile(r"gloo|NCCL|Connection (closed|reset)")


def _identity(run: Run) -> dict[str, Any]:
    """Collect all that decides a run's result, for `run.json`."""
    data, settings = run.data, _settings(run.engine.config)
    inputs = {
        **{split: digest(getattr(data, split)) for split in ("train", "validation", "test", "pool")},
        "encoder": run.encoder.key,
        **({"teachers": [each.key for each in run.teachers]} if run.teachers else {}),
        "stars": digest(data.stars) if data.stars else None,
        "pos_tagger": run.pos_tagger is not None,
        **run.custom.digests,
    }
    return {"release": __version__, "settings": settings, "plan": asdict(run.plan), "inputs": inputs, "stage_keys": 2}


def stored_plan(folder: RunFolder, config: PSTConfig) -> Plan | None:
    """Return the folder's plan if it was made for these settings. It holds even if defaults or the machine change."""
    if not folder.started or config.overwrite_output_dir or (stored := folder.manifest()).get("discarded"):
        return None
    return None if _changed_settings(stored["settings"], _settings(config)) else _plan(stored)


def open_folder(folder: RunFolder, run: Run, files: list[str]) -> None:
    """Start a run that will write `files`, or check that the folder holds this very run."""
    if folder.started and (run.engine.config.overwrite_output_dir or folder.manifest().get("discarded")):
        encoders = {Path(name).resolve() for name in (run.plan.encoder, *run.plan.teachers)}
        if encoders & {(folder.path / name).resolve() for name in (".", *folder.manifest()["files"])}:
            raise PSTError(f"starting again in {folder.path} would delete the encoder. Choose another --output_dir.")
        folder.clear()
    if folder.started:
        _resume(folder, run)
    else:
        folder.start(_identity(run), files)
    if not folder.finished:
        for split, records in run.labelled_splits.items():
            folder.write_rows(data_file(split), records)


def _resume(folder: RunFolder, run: Run) -> None:
    stored, now = folder.manifest(), _identity(run)
    is_old = stored.get("release") != __version__
    settings = _changed_settings(stored["settings"], now["settings"])
    inputs = [name for name, value in now["inputs"].items() if stored["inputs"].get(name) != value]
    only_the_pool = not settings and inputs in (["pool"], ["pool", "stars"])
    if is_old and only_the_pool and migrations.accepts_new_pool(folder, run.data.pool):
        inputs = []
    if inputs or _plan(stored) != run.plan:  # Settings that only spell out a default give the same plan.
        differences = "; ".join([*settings, *(_INPUT_NAMES[name] for name in inputs)])
        raise PSTError(
            f"{folder.path} holds a different run. What differs: {differences}. "
            "Choose another --output_dir, or start again with --overwrite_output_dir."
        )
    if not folder.finished:
        logger.info(f"Resuming the run in {folder.path}.")
        if is_old:
            migrations.upgrade_unfinished(folder, now)


def _plan(manifest: dict[str, Any]) -> Plan:
    return msgspec.convert(migrations.upgrade_plan(manifest["plan"]), Plan)


def _settings(config: PSTConfig) -> dict[str, Any]:
    settings = {each.name: getattr(config, each.name) for each in fields(config) if each.metadata["changes_result"]}
    return settings | {"trainer_settings": without_bookkeeping(config.trainer_settings)}


def _changed_settings(stored: dict[str, Any], now: dict[str, Any]) -> list[str]:
    before = _settings(PSTConfig()) | stored
    changed = [name for name, value in now.items() if before.get(name) != value]
    return [f"{name} was {_shown(before.get(name))} and is {_shown(now[name])}" for name in changed]


def _shown(value: Any) -> str:
    return "not set" if value in (None, {}, []) else repr(value)


@contextmanager
def explained(folder: Path) -> Iterator[None]:
    try:
        yield
    except PSTError:
        raise
    except Exception as error:
        if _CANNOT_READ.search(str(error)):
            advice = "Delete the stage's folder, whose name ends in .partial, and the same command resumes."
            raise PSTError(f"a checkpoint among the stages of {folder} is damaged. {advice}") from error
        if _CANNOT_WRITE.search(str(error)):
            advice = "Free some, and the same command resumes."
            raise PSTError(f"there is no room to write in {folder}. {advice}") from error
        if distributed.process_count() > 1 and _LOST_PEER.search(str(error)):
            raise distributed.lost_contact(error) from error
        raise
