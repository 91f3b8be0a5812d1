"""The model card. It holds no sentence of the user's data and no local path, so it can be pushed as it is."""

import logging
import re
import shlex
from dataclasses import fields
from pathlib import Path
from typing import Any, NamedTuple

import yaml
from huggingface_hub import EvalResult, ModelCard, ModelCardData

from pst_hf.config import MethodSettings, PSTConfig
from pst_hf.data.sample import NEW_SENTENCES
from pst_hf.inference.stock_pipeline import pipeline_arguments, pipeline_call
from pst_hf.methods import METHODS
from pst_hf.models import builtin
from pst_hf.models.folder import CARD, RunFolder, hub_name
from pst_hf.publish.hub import LOCAL_MODEL_ARGUMENT, update_card
from pst_hf.publish.wording import BUILTIN_TAG, EXAMPLES, example, shared_variables, used_builtin, used_pool
from pst_hf.run.plan import BILSTM, without_bookkeeping
from pst_hf.run.results import Results
from pst_hf.text.language import language_code
from pst_hf.utils.files import write_text

logger = logging.getLogger(__name__)

# The wheel has a copy of the template inside the package; a checkout has only the original.
_PACKAGED = Path(__file__).with_name("templates") / "card.md"
TEMPLATE = _PACKAGED if _PACKAGED.exists() else Path(__file__).parents[2] / "hub_cards" / "template.md"

_METRICS = ("f1", "precision", "recall")
_OWN_FUNCTIONS = {"difficulty": "the difficulty score", "negative_rules": "the negative rules", "keep": "the filter"}


def write_card(folder: RunFolder, config: PSTConfig) -> None:
    """Write the card from `results.json`. `config` gives only what a run cannot find out, such as the licence."""
    results = Results.read(folder)
    title = (config.hub_model_id or "aspect-term-extractor").rpartition("/")[2]
    card = ModelCard.from_template(
        _metadata(results, config, title, pipeline_arguments(folder.path)),
        template_path=str(TEMPLATE),
        **shared_variables(results),
        title=title,
        example=example(results),
        data_name=config.data_name or hub_name(results.config["dataset_name"]),
        labelled_by=config.labelled_by,
        model_argument=LOCAL_MODEL_ARGUMENT,
        pipeline_call=pipeline_call(folder.path, LOCAL_MODEL_ARGUMENT),
        recipe=reproduction(results),
        own_functions=[what for name, what in _OWN_FUNCTIONS.items() if folder.manifest()["inputs"][name]],
        encoder=_encoder,
        plain=_plain,
        fenced=_fenced,
    )
    write_text(folder.path / CARD, f"{card}\n")


def refresh_card(folder: RunFolder, config: PSTConfig) -> None:
    """Bring a finished run's card up to date with `config`, keeping whatever the user has written in it."""
    if not (folder.path / CARD).exists():
        write_card(folder, config)
    elif config.license or config.widget_examples or config.data_name or config.labelled_by:
        text = update_card(folder.path, config).text
        for name in ("data_name", "labelled_by"):
            if _plain(getattr(config, name) or "") not in text:
                advice = "Edit it, or delete it and run the same command to regenerate it."
                logger.warning(f"{folder.path / CARD} lacks this {name}, and a card is never overwritten. {advice}")


def _metadata(results: Results, config: PSTConfig, title: str, parameters: dict[str, Any]) -> ModelCardData:
    data, code = results.data, language_code(results.data.language)
    if data.language and not code and data.language != "multilingual":
        logger.warning(f"The card names no language, because the Hub takes codes like `de`, not {data.language!r}.")
    examples = NEW_SENTENCES if code == "en" else EXAMPLES.get(code or "", ())[:1]
    datasets = [results.config["dataset_name"], used_pool(results) and results.config["unlabeled_dataset_name"]]
    tags = {BUILTIN_TAG: used_builtin(results), "absa": data.polarities, "self-training": results.final.round}
    return ModelCardData(
        pipeline_tag="token-classification",
        library_name="transformers",
        base_model=_base_model(results.plan.encoder),
        language="multilingual" if data.language == "multilingual" else code,
        license=config.license,
        datasets=list(dict.fromkeys(name for name in datasets if name and hub_name(name))) or None,
        tags=["aspect-term-extraction", "pst-hf", *(tag for tag, applies in tags.items() if applies)],
        metrics=list(_METRICS) if results.split else None,
        model_name=title,
        eval_results=_eval_results(results, results.split, config.data_name) if results.split else None,
        widget=[{"text": text} for text in config.widget_examples or examples] or None,
        inference={"parameters": parameters} if results.plan.architecture == "tagger" else False,
    )


def _eval_results(results: Results, split: str, data_name: str | None) -> list[EvalResult]:
    used = results.config
    # A data set that only supplied the training sentences must not be credited with the score.
    dataset = None if used.get(f"{split}_file") else hub_name(used["dataset_name"])
    own = "pst-hf's sample (model-written and model-labelled)" if results.data.is_sample else "the author's own data"
    earlier = ", before the last fine-tuning" if results.refitted else ""
    whose = "" if split == "test" else ", of the baseline in cross-validation" if results.plan.folds else earlier
    return [
        EvalResult(
            task_type="token-classification",
            task_name="Aspect term extraction",
            dataset_type=dataset or "custom",
            dataset_name=data_name or dataset or own,
            dataset_config=dataset and used["dataset_config_name"],
            dataset_split=(dataset and used[f"dataset_{split}_split"]) or split,
            metric_type=metric,
            metric_name=f"{metric.capitalize()} over exact spans{whose}",
            metric_value=dict(results.final[split])[metric],
        )
        for metric in _METRICS
    ]


def _base_model(name: str) -> str | None:
    """Return the Hub repository that a model starts from. A built-in model is none, so it gives its encoder's."""
    return ModelCard.load(builtin.card_file(name)).data.base_model if builtin.is_builtin(name) else hub_name(name)


def _encoder(name: str) -> str:
    if builtin.is_builtin(name):
        return f"pst-hf's model `{name}`" + (f" (based on {_encoder(base)})" if (base := _base_model(name)) else "")
    if hub_name(name):
        return f"[{_plain(name)}](https://huggingface.co/{name})"
    return name if name == BILSTM else "an encoder from a folder"


def _plain(text: str) -> str:
    """Put the user's text on one line, escaped so that Markdown shows it as it is."""
    return re.sub(r"([\\`*_\[\]<>|&#~$!])", r"\\\1", " ".join(text.split()))


def _fenced(code: str, language: str) -> str:
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", code))])
    return f"{fence}{language}\n{code.rstrip()}\n{fence}"


class Reproduction(NamedTuple):
    command: str
    settings_file: str | None
    has_placeholders: bool


def reproduction(results: Results) -> Reproduction:
    """Write the command that repeats a run, with placeholders where it named something on the user's machine."""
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
