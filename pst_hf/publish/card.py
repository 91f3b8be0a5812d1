"""The model card. It holds no sentence of the user's data and no local path, so it can be pushed as it is."""

import logging
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from huggingface_hub import EvalResult, ModelCard, ModelCardData

from pst_hf.config import PSTConfig
from pst_hf.data.sample import NEW_SENTENCES
from pst_hf.inference.stock_pipeline import pipeline_arguments, pipeline_call
from pst_hf.methods import METHODS
from pst_hf.models import builtin
from pst_hf.models.folder import CARD, RunFolder
from pst_hf.publish.card_changes import LOCAL_MODEL_ARGUMENT, read_card, update_card, widget
from pst_hf.publish.reproduction import hub_name, reproduction
from pst_hf.publish.wording import BUILTIN_DATA, BUILTIN_DATA_URLS, BUILTIN_TAG, count, points, used_builtin, used_pool
from pst_hf.run.plan import BILSTM
from pst_hf.run.results import Results
from pst_hf.run.verdict import cautions, verdict
from pst_hf.text.language import language_code
from pst_hf.text.spans import ASPECT
from pst_hf.utils.files import write_text

logger = logging.getLogger(__name__)

# The wheel has a copy of the template inside the package; a checkout has only the original.
_PACKAGED = Path(__file__).with_name("templates") / "card.md"
TEMPLATE = _PACKAGED if _PACKAGED.exists() else Path(__file__).parents[2] / "hub_cards" / "template.md"

_METRICS = {"f1": "F1", "precision": "Precision", "recall": "Recall"}
_OWN_FUNCTIONS = {"difficulty": "the difficulty score", "negative_rules": "the negative rules", "keep": "the filter"}
# By language: a sentence for the card's snippet and widget, and a term in it.
EXAMPLES = {
    "en": ("The battery life is short, but the screen is lovely.", "battery life"),
    "de": ("Der Akku hält nicht lange, aber der Bildschirm ist sehr schön.", "Akku"),
    "es": ("La batería dura poco, pero la pantalla es preciosa.", "batería"),
    "fr": ("La batterie ne tient pas longtemps, mais le clavier est très agréable.", "batterie"),
    "it": ("La batteria dura poco, ma lo schermo è bellissimo.", "batteria"),
    "ja": ("バッテリーはすぐ切れますが、画面はとてもきれいです。", "バッテリー"),
    "nl": ("De accu is snel leeg, maar het scherm is prachtig.", "accu"),
    "pt": ("A bateria dura pouco, mas o teclado é ótimo.", "bateria"),
    "ru": ("Батарея быстро садится, но экран отличный.", "Батарея"),
    "tr": ("Pil çabuk bitiyor ama ekran çok güzel.", "Pil"),
    "zh": ("电池不耐用，但是屏幕很漂亮。", "电池"),
}


def write_card(folder: RunFolder, config: PSTConfig) -> None:
    """Write the card from `results.json`. `config` gives only what a run cannot find out, such as the licence."""
    results = Results.read(folder)
    data, plan, split = results.data, results.plan, results.split
    title = (config.hub_model_id or "aspect-term-extractor").rpartition("/")[2]
    teachers = [each.encoder for each in results.teachers if each.taught]
    recipe = reproduction(results)
    example, example_term = EXAMPLES.get(language_code(data.language) or "en", EXAMPLES["en"])
    links = {name: f"[{name}]({url})" for name, url in BUILTIN_DATA_URLS.items()}
    scores: Mapping[str, Any] = results.final[split] if split else {}
    card = ModelCard.from_template(
        _metadata(results, config, title, pipeline_arguments(folder.path)),
        template_path=str(TEMPLATE),
        results=results,
        title=_plain(title),
        example=example,
        example_term=example_term,
        encoder=_encoder(plan.encoder),
        builtin_data=used_builtin(results) and BUILTIN_DATA.format(**links),
        teachers=" and ".join(dict.fromkeys(map(_encoder, teachers))),
        polarities=data.polarities,
        sentiment=scores.get("sentiment"),
        sentiment_teacher=plan.sentiment_teacher and _encoder(plan.sentiment_teacher),
        refitted=results.refitted,
        split=split,
        label_scores={_plain(name): each for name, each in scores.get("by_label", {}).items()},
        method=METHODS[plan.method].title,
        labels=None if data.labels == [ASPECT] else ", ".join(map(_plain, data.labels)),
        model_argument=LOCAL_MODEL_ARGUMENT,
        pipeline_call=pipeline_call(folder.path, LOCAL_MODEL_ARGUMENT),
        score_rows=_score_rows(results),
        verdict=verdict(results),
        cautions=cautions(results),
        data_name=_plain(config.data_name or hub_name(results.config["dataset_name"]) or ""),
        labelled_by=_labelled_by(config, data.is_sample),
        command=_fenced(recipe.command, "sh"),
        settings_file=recipe.settings_file and _fenced(recipe.settings_file, "yaml"),
        has_placeholders=recipe.has_placeholders,
        own_functions=" and ".join(what for name, what in _OWN_FUNCTIONS.items() if folder.manifest()["inputs"][name]),
        stages={kind: plan.stages[kind] for kind in results.trained},
        points=points,
        count=count,
    )
    write_text(folder.path / CARD, f"{card}\n")


def refresh_card(folder: RunFolder, config: PSTConfig) -> None:
    """Bring a finished run's card up to date with `config`, keeping whatever the user has written in it."""
    if not (folder.path / CARD).exists():
        write_card(folder, config)
        return
    update_card(folder.path, license=config.license, widget_examples=config.widget_examples)
    for name in ("data_name", "labelled_by"):
        if (value := getattr(config, name)) and _plain(value) not in read_card(folder.path).text:
            logger.warning(
                f"{folder.path / CARD} does not mention this {name}, and an existing card is never overwritten. "
                "Edit it, or delete it and run the same command to regenerate it."
            )


def _metadata(results: Results, config: PSTConfig, title: str, parameters: dict[str, Any]) -> ModelCardData:
    data, used = results.data, results.config
    dataset = hub_name(used["dataset_name"])
    pool = hub_name(used["unlabeled_dataset_name"]) if used_pool(results) else None
    split = results.split
    # A data set that only supplied the training sentences must not be credited with the score.
    scored = dataset if not used.get(f"{split}_file") else None
    unnamed = "pst-hf's sample (model-written and model-labelled)" if data.is_sample else "the author's own data"
    earlier = ", before the last fine-tuning" if split == "validation" and results.refitted else ""
    if split == "validation" and results.plan.folds:
        earlier = ", of the baseline in cross-validation"
    scores = [
        EvalResult(
            task_type="token-classification",
            task_name="Aspect term extraction",
            dataset_type=scored or "custom",
            dataset_name=config.data_name or scored or unnamed,
            dataset_config=scored and used["dataset_config_name"],
            dataset_split=(scored and used[f"dataset_{split}_split"]) or split,
            metric_type=metric,
            metric_name=f"{name} over exact spans{earlier}",
            metric_value=dict(results.final[split])[metric],
        )
        for metric, name in _METRICS.items()
        if split
    ]
    runs_on_the_hub = results.plan.architecture == "tagger"
    return ModelCardData(
        pipeline_tag="token-classification",
        library_name="transformers",
        base_model=_base_model(results.plan.encoder),
        language=_language(data.language),
        license=config.license,
        datasets=list(dict.fromkeys(filter(None, [dataset, pool]))) or None,
        tags=[
            "aspect-term-extraction",
            "pst-hf",
            *([BUILTIN_TAG] if used_builtin(results) else []),
            *(["absa"] if data.polarities else []),
            *(["self-training"] if results.final.round else []),
        ],
        metrics=list(_METRICS) if split else None,
        model_name=title,
        eval_results=scores or None,
        widget=widget(config.widget_examples or _widget_examples(data.language)) or None,
        inference={"parameters": parameters} if runs_on_the_hub else False,
    )


def _language(given: str | None) -> str | None:
    """Return the language as the Hub accepts it: a bare ISO 639 code, or `multilingual`."""
    if given in (None, "multilingual"):
        return given
    if not (code := language_code(given)):
        logger.warning(f"The card names no language, because the Hub takes codes like `de`, and not {given!r}.")
    return code


def _widget_examples(language: str | None) -> Sequence[str]:
    code = language_code(language)
    return NEW_SENTENCES if code == "en" else EXAMPLES[code][:1] if code in EXAMPLES else ()


def _base_model(name: str) -> str | None:
    """Return the Hub repository that a model starts from. A built-in model is none, so it gives its encoder's."""
    return ModelCard.load(builtin.card_file(name)).data.base_model if builtin.is_builtin(name) else hub_name(name)


def _encoder(name: str) -> str:
    if builtin.is_builtin(name):
        return f"pst-hf's model `{name}`" + (f" (based on {_encoder(base)})" if (base := _base_model(name)) else "")
    if hub_name(name):
        return f"[{_plain(name)}](https://huggingface.co/{name})"
    return name if name == BILSTM else "an encoder from a folder"


def _score_rows(results: Results) -> Iterator[tuple[str, str, object]]:
    for split in ("test", "validation"):
        if not results.final[split]:
            continue
        if split == "validation" and results.plan.folds:
            yield "train", f"baseline, cross-validated in {results.plan.folds} folds", results.final[split]
            continue
        final, refitted = results.final, results.refitted
        if final.round:
            yield split, "baseline, without self-training", results.baseline[split]
        if before := final.before_training_on_validation:
            yield split, "before the last fine-tuning", before[split]
        is_this_model = split == "test" or not refitted
        if is_this_model:
            yield split, "**this model**", final[split]
        if results.pipeline and split == results.pipeline.split:
            yield split, f"{'this' if is_this_model else 'that'} model in the stock pipeline", results.pipeline


def _labelled_by(config: PSTConfig, is_sample: bool) -> str:
    if config.labelled_by and not is_sample:
        return f"labelled by {_plain(config.labelled_by)}"
    return "model-labelled" if is_sample else "human-labelled"


def _plain(text: str) -> str:
    """Put the user's text on one line, escaped so that Markdown shows it as it is."""
    return re.sub(r"([\\`*_\[\]<>|&#~$!])", r"\\\1", " ".join(text.split()))


def _fenced(code: str, language: str) -> str:
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", code))])
    return f"{fence}{language}\n{code.rstrip()}\n{fence}"
