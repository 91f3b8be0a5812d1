"""The command that repeats a run, with placeholders where it named something on the user's machine."""

import shlex
from dataclasses import fields
from typing import Any, NamedTuple

import yaml

from pst_hf.config import MethodSettings, PSTConfig
from pst_hf.methods import METHODS
from pst_hf.models.folder import hub_name
from pst_hf.run.plan import without_bookkeeping
from pst_hf.run.results import Results


class Reproduction(NamedTuple):
    command: str
    settings_file: str | None
    has_placeholders: bool


def reproduction(results: Results) -> Reproduction:
    given = _settings(results)
    settings = {name: _without_paths(name, value) for name, value in given.items()}
    settings |= {name: name.upper() for name in _passed_from_python(results, given)}
    has_placeholders = settings != given
    if in_file := {name: settings.pop(name) for name in ("stages", "trainer_settings") if name in settings}:
        settings["config"] = "settings.yaml"
    command = " \\\n    ".join(["pst-hf train", *(_flag(name, value) for name, value in settings.items())])
    return Reproduction(command, yaml.safe_dump(in_file, allow_unicode=True) if in_file else None, has_placeholders)


def _settings(results: Results) -> dict[str, Any]:
    """Collect what the user set, and the choices that a later version might make differently."""
    used, plan, defaults = results.config, results.plan, vars(PSTConfig())
    used = defaults | used | {"trainer_settings": without_bookkeeping(used["trainer_settings"])}
    names = [f.name for f in fields(PSTConfig) if f.metadata["changes_result"] or f.metadata["group"] == "data"]
    planned = {
        "model_name_or_path": plan.architecture != "bilstm" and plan.encoder,
        "method": plan.method,
        "num_rounds": plan.num_rounds,
        "teacher_model_name_or_path": plan.teachers,
        "sentiment_model_name_or_path": plan.sentiment_teacher,
        "vocabulary_size": plan.vocabulary_size,
        "starter": bool(plan.starter),
    }
    chosen = {name: value for name, value in planned.items() if value} | {"seed": plan.seed}
    if plan.sentiment or plan.is_prepared:
        chosen["sentiment"] = plan.sentiment
    if used["time_budget"]:  # A budget gives a different plan on another machine.
        used |= {"time_budget": None, "effort": plan.effort}
    # Earlier releases accepted settings that the method did not read.
    unread = METHODS[plan.method].unread([*vars(MethodSettings()), *(f"stages.{kind}" for kind in used["stages"])])
    used["stages"] = {kind: own for kind, own in used["stages"].items() if f"stages.{kind}" not in unread}
    return {name: used[name] for name in names if used[name] != defaults[name] and name not in unread} | chosen


def _without_paths(name: str, value: Any, number: str = "") -> Any:
    """Replace each local path in a setting's value by the setting's name in capitals."""
    if isinstance(value, list):
        return [_without_paths(name, each, f"_{n}" if len(value) > 1 else "") for n, each in enumerate(value, 1)]
    is_local = name.endswith("_file") or (name.endswith(("dataset_name", "_or_path")) and not hub_name(value))
    return name.upper() + number if is_local else value


def _passed_from_python(results: Results, settings: dict[str, Any]) -> list[str]:
    """List the flags for the data that the run used, and that no setting names."""
    data, other_sources = results.data, ["unlabeled_dataset_name", "labelled_pool_file"]
    labelled = {"train_file": data.train.sentences, "validation_file": data.own_validation, "test_file": data.test}
    flags = [] if "dataset_name" in settings else [name for name, was_used in labelled.items() if was_used]
    flags += ["unlabeled_file"] if data.pool.sentences and settings.keys().isdisjoint(other_sources) else []
    return [] if data.is_sample else [name for name in flags if name not in settings]


def _flag(name: str, value: Any) -> str:
    if isinstance(value, list):
        return shlex.join([f"--{name}", *value])
    text = str(value).lower() if isinstance(value, bool) else str(value)
    return f"--{name}{'=' if text.startswith('-') else ' '}{shlex.quote(text)}"
