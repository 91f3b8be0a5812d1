"""The command that repeats a run, with placeholders where it named something on the user's machine."""

import re
import shlex
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

import yaml

from pst_hf.config import MethodSettings, PSTConfig
from pst_hf.methods import METHODS
from pst_hf.run.plan import without_bookkeeping
from pst_hf.run.results import DataFacts, Results

_HUB_NAME = re.compile(r"\w[\w.-]*(/[\w.-]+)?")


@dataclass(frozen=True)
class Reproduction:
    command: str
    settings_file: str | None
    has_placeholders: bool


def hub_name(name: str | None) -> str | None:
    """Return the name if it names a Hub repository or a built-in model, and None for a local path."""
    return name if name and _HUB_NAME.fullmatch(name) and not Path(name).exists() else None


def reproduction(results: Results) -> Reproduction:
    settings = _settings(results)
    placeholders = _placeholders(settings, results.data)
    settings |= placeholders
    in_file = {name: settings.pop(name) for name in ("stages", "trainer_settings") if name in settings}
    if in_file:
        settings["config"] = "settings.yaml"
    return Reproduction(
        command=" \\\n    ".join(["pst-hf train", *(_flag(name, value) for name, value in settings.items())]),
        settings_file=yaml.safe_dump(in_file, allow_unicode=True) if in_file else None,
        has_placeholders=bool(placeholders),
    )


def _settings(results: Results) -> dict[str, Any]:
    """Collect what the user set, and the choices that a later version might make differently."""
    used, plan, defaults = results.config, results.plan, PSTConfig().to_dict()
    used = defaults | used | {"trainer_settings": without_bookkeeping(used["trainer_settings"])}
    names = [
        each.name for each in fields(PSTConfig) if each.metadata["changes_result"] or each.metadata["group"] == "data"
    ]
    chosen: dict[str, Any] = {"model_name_or_path": plan.encoder, "method": plan.method, "seed": plan.seed}
    if plan.architecture == "bilstm":
        del chosen["model_name_or_path"]
    if plan.num_rounds:
        chosen["num_rounds"] = plan.num_rounds
    if plan.teachers:
        chosen["teacher_model_name_or_path"] = plan.teachers
    if plan.sentiment_teacher:
        chosen["sentiment_model_name_or_path"] = plan.sentiment_teacher
    if plan.vocabulary_size:
        chosen["vocabulary_size"] = plan.vocabulary_size
    if plan.starter:
        chosen["starter"] = True
    if plan.sentiment:
        chosen["sentiment"] = True
    if used["time_budget"]:  # A budget gives a different plan on another machine.
        used |= {"time_budget": None, "effort": plan.effort}
    # Earlier releases accepted settings that the method did not read.
    unread = METHODS[plan.method].unread([*vars(MethodSettings()), *(f"stages.{kind}" for kind in used["stages"])])
    used["stages"] = {kind: own for kind, own in used["stages"].items() if f"stages.{kind}" not in unread}
    return {name: used[name] for name in names if used[name] != defaults[name] and name not in unread} | chosen


def _placeholders(settings: dict[str, Any], data: DataFacts) -> dict[str, Any]:
    placeholders: dict[str, Any] = {}
    for name, value in settings.items():
        if name.endswith("_file") and isinstance(value, list) and len(value) > 1:
            placeholders[name] = [f"{name.upper()}_{number + 1}" for number in range(len(value))]
        elif name == "teacher_model_name_or_path":
            if not all(map(hub_name, value)):
                placeholders[name] = [hub_name(each) or f"TEACHER_{number + 1}" for number, each in enumerate(value)]
        elif name.endswith("_file") or (name.endswith(("dataset_name", "_or_path")) and not hub_name(value)):
            placeholders[name] = name.upper()
    # Data that was passed from Python is in no setting.
    sources = {
        "train_file": ("dataset_name", data.train.sentences),
        "validation_file": ("dataset_name", data.own_validation),
        "test_file": ("dataset_name", data.test),
        "unlabeled_file": (
            "unlabeled_dataset_name",
            data.pool.sentences and "labelled_pool_file" not in settings,
        ),
    }
    for file, (dataset, was_used) in sources.items():
        if was_used and not data.is_sample and settings.keys().isdisjoint([file, dataset]):
            placeholders[file] = file.upper()
    return placeholders


def _flag(name: str, value: Any) -> str:
    if isinstance(value, list):
        return shlex.join([f"--{name}", *value])
    text = str(value).lower() if isinstance(value, bool) else str(value)
    return f"--{name}{'=' if text.startswith('-') else ' '}{shlex.quote(text)}"
