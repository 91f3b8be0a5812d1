"""What the card, the report and the printed summary say of a run: whether self-training helped, and what to doubt."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

from pst_hf.inference.stock_pipeline import pipeline_call
from pst_hf.methods import METHODS
from pst_hf.models import builtin
from pst_hf.models.folder import CARD
from pst_hf.run.results import Results
from pst_hf.text.language import is_english, language_code

# The tag on the card of a built-in model, and of every model that has learnt from one.
BUILTIN_TAG = "pst-hf-builtin"
# By language: a sentence for the snippets and the card's widget, and a term in it.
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
BUILTIN_DATA = (
    "The built-in models of pst-hf were trained on its starter corpus, which is model-written and model-labelled, on "
    "the human-labelled reviews of DMASTE (Xu et al., 2023; MIT licence; https://github.com/NJUNLP/DMASTE) and ROAST "
    "(Chebolu et al., 2024; Apache-2.0 licence; https://github.com/RiTUAL-UH/ROAST-ABSA), and on DMASTE's raw reviews "
    "with model-made labels."
)
# For a run that did not check its discriminator.
LEAST_USEFUL_ACCURACY = 0.6


def shared_variables(results: Results) -> dict[str, Any]:
    """Return what both templates read."""
    return {
        "results": results,
        "method": METHODS[results.plan.method].title,
        "verdict": verdict(results) if results.rounds else None,
        "cautions": cautions(results),
        "builtin_data": used_builtin(results) and BUILTIN_DATA,
        "score_rows": partial(_score_rows, results),
        "points": lambda score: f"{100 * score:.1f}",
        "count": "{:,.0f}".format,
    }


def used_pool(results: Results) -> bool:
    """Tell whether any stage trained on the raw reviews. A supervised run may be given them and not use them."""
    return bool(results.rounds or results.plan.post_train or results.plan.learns_polarity_from_pool)


def used_builtin(results: Results) -> bool:
    """Tell whether the model or one of its teachers started from a built-in model, or from a folder made from one."""
    teachers = [each.encoder for each in results.teachers if each.taught and results.final.round]
    return any(builtin.is_builtin(name) or _has_builtin_tag(name) for name in (results.plan.encoder, *teachers))


def _has_builtin_tag(folder: str) -> bool:
    card = Path(folder, CARD)
    return card.is_file() and BUILTIN_TAG.encode() in card.read_bytes()


def _score_rows(results: Results, split: str) -> Iterator[tuple[str, object]]:
    """Name each model that has scores on a split. The delivered one has none on sentences that it has learnt."""
    final, is_unseen = results.final, split == "test" or not results.refitted
    if split == "validation" and results.plan.folds:
        yield f"baseline, cross-validated in {results.plan.folds} folds", final[split]
        return
    if final.round:
        yield "baseline, without self-training", results.baseline[split]
    if before := final.before_training_on_validation:
        yield "before the last fine-tuning", before[split]
    if is_unseen:
        yield "this model", final[split]
    if results.pipeline and split == results.pipeline.split:
        yield f"{'this' if is_unseen else 'that'} model in the stock pipeline", results.pipeline


def verdict(results: Results) -> str:
    last, before = "A last fine-tuning included the validation sentences", results.final.before_training_on_validation
    if before is None:
        return _gain(results)
    if results.split != "test":
        return f"{_gain(results)} {last}, so their score is from before it."
    change = 100 * (results.final["test"]["f1"] - before["test"]["f1"])
    return f"{_gain(results)} {last}, and then changed test F1 by {change:+.1f}."


def _gain(results: Results) -> str:
    gain, learnt = results.gain, results.rounds[: results.final.round or None]
    if learnt and not any(each.kept_terms for each in learnt):
        return (
            "Self-training had nothing to teach: no term was found and kept in the raw reviews, so any change in "
            "score comes from training again. Check that they are of the same kind and language as the labelled ones."
        )
    if gain is None and results.final.round:
        return "What self-training added was not measured, since no labelled sentence was held out."
    if gain is None:
        fate = "chosen" if results.refitted else "delivered"
        return f"Self-training did not help: no round beat the baseline on validation, so the baseline is {fate}."
    figures = (
        f"{100 * gain.f1:+.1f} F1 on the {gain.split} set against the baseline's "
        f"{100 * results.baseline[gain.split]['f1']:.1f} "
        f"(95% interval {100 * gain.low:+.1f} to {100 * gain.high:+.1f})"
    )
    if layers := results.plan.student_layers:
        return f"Unlike the baseline, the student has only {layers} of the encoder's layers. It scores {figures}."
    if gain.f1 <= 0:
        return f"Self-training did not help: {figures}."
    if gain.split == "validation" and results.plan.select == "best":
        return f"Self-training gave {figures}. That set chose the round, so this is optimistic: a test set would tell."
    if gain.low <= 0:
        return f"Self-training gave {figures}, which may be chance."
    return f"Self-training helped: {figures}."


def cautions(results: Results) -> list[str]:
    return [*_about_labels(results), *_about_scores(results), *_about_the_discriminator(results)]


def leak_warning(split: str, learnt: int, total: int) -> str:
    return (
        f"{learnt:,} of the {total:,} {split} texts were learnt, in this run or by a model that it started from, "
        f"which flatters the {split} score."
    )


def _about_labels(results: Results) -> Iterator[str]:
    if not results.data.train.sentences:
        unscored = " Nothing was scored on this kind of review either: that takes --test_file."
        source = (
            "No person labelled anything for this run. The model knows terms from pst-hf's starter corpus, which is "
            "model-written and model-labelled."
        )
        if results.plan.encoder in builtin.NAMES:
            source = "The run was given no labels. The model knows what a term is from pst-hf's built-in models."
        yield source + ("" if results.split else unscored)
    if results.plan.starter and not is_english(results.data.language):
        yield (
            "The starter corpus is in English. What it teaches of another language comes only through a multilingual "
            "encoder, and has never been measured. Check the terms, and label some sentences."
        )


def _about_scores(results: Results) -> Iterator[str]:
    if not (split := results.split):
        return
    scores = results.final[split]
    if scores["support"] and scores["errors"]["missed"] == scores["support"]:
        yield (
            f"This model finds none of the terms in the {split} sentences, so it is of no use yet. Label more "
            "sentences that have terms, train for longer (--effort 2), or start from another encoder."
        )
    for name, count in results.data.learnt.items():
        yield leak_warning(name, count, getattr(results.data, name).sentences)
    if results.data.polarities and "sentiment" not in scores:
        yield f"The model's polarities have not been scored, since the {split} terms have none or none was found."


def _about_the_discriminator(results: Results) -> Iterator[str]:
    advice = (
        "Give it a lower learning_rate or more max_steps under stages.discriminator, "
        f"or do without it: --method {results.plan.method.removesuffix('_dis')}."
    )
    if results.filter_failed:
        yield f"The discriminator failed to learn, in two trainings, so it filtered nothing. {advice}"
    elif failed := [check.stage for check in results.discriminator_checks if not check.passed]:
        yield f"These trainings of the discriminator failed, and a good one filtered instead: {', '.join(failed)}."
    elif results.discriminator and results.discriminator.accuracy < LEAST_USEFUL_ACCURACY:
        yield f"The discriminator that filtered is little better than a coin. {advice}"


def summary(results: Results, folder: Path) -> str:
    tables = [*_round_table(results), *_pseudo_label_table(results)]
    lines = [*tables, *([""] if tables else []), *_scores(results)]
    if results.rounds and results.split:
        lines.append(verdict(results))
    elif results.refitted:
        lines.append("A last fine-tuning included the validation sentences, so their score is from before it.")
    if judged := results.discriminator:
        lines.append(f"The discriminator is {judged.accuracy:.0%} accurate on {judged.split} terms and negatives.")
    return "\n".join([*lines, *cautions(results), "", *_snippet(results, folder)])


def _round_table(results: Results) -> Iterator[str]:
    if not results.baseline.validation or results.plan.folds:
        return
    chosen = "fine-tuned once more, and delivered" if results.refitted else "delivered"
    rows = [(f"{each.round:<9}{each.offered:>9,}{each.kept:>9,}", each.validation) for each in results.rounds]
    yield f"{'round':<9}{'offered':>9}{'kept':>9}{'validation F1':>15}"
    for number, (counts, scores) in enumerate([("baseline", results.baseline.validation), *rows]):
        mark = f"  <- {chosen}" if number == results.final.round else ""
        yield f"{counts:<27}{100 * (scores['f1'] if scores else 0):>15.1f}{mark}"


def _pseudo_label_table(results: Results) -> Iterator[str]:
    if not results.rounds or not results.rounds[0].pseudo_labels:
        return
    columns = [(rows, score) for rows in ("offered", "kept") for score in ("precision", "recall")]
    yield "\nPseudo-labels against the pool's hidden labels:"
    yield f"{'round':<9}" + "".join(f"{rows + ': ' + score:>20}" for rows, score in columns)
    for each in results.rounds:
        cells = (f"{100 * each.pseudo_labels[rows][score]:>20.1f}" for rows, score in columns)
        yield f"{each.round:<9}{''.join(cells)}"


def _scores(results: Results) -> Iterator[str]:
    if not (split := results.split):
        return
    scores, name = results.final[split], f"{split.capitalize()} F1"
    if split == "validation" and results.plan.folds:
        name = f"Cross-validated in {results.plan.folds} folds, the baseline has F1"
    stock = f"; with the stock pipeline {100 * results.pipeline.f1:.1f}" if results.pipeline else ""
    others = f"seqeval's over tags {100 * scores['tag_f1']:.1f}{stock}"
    yield f"{name} {100 * scores['f1']:.1f} over exact spans ({others})."
    if len(by_label := scores["by_label"]) > 1:
        yield "By label: " + ", ".join(f"{label} {100 * each['f1']:.1f}" for label, each in by_label.items())
    if sentiment := scores.get("sentiment"):
        parts = [f"{name} {100 * of['f1']:.1f}" for name, of in sentiment["by_polarity"].items() if of["support"]]
        yield f"With the polarity right too, F1 is {100 * sentiment['joint_f1']:.1f}: {', '.join(parts)}."


def example(results: Results) -> tuple[str, str]:
    """Return a sentence in the model's language, or else in English, and a term in it."""
    return EXAMPLES.get(language_code(results.data.language) or "en", EXAMPLES["en"])


def _snippet(results: Results, folder: Path) -> list[str]:
    path, text = repr(folder.as_posix()), f'"{example(results)[0]}"'
    if results.plan.architecture == "reading_comprehension":
        return ["from pst_hf import Extractor", f"Extractor.from_pretrained({path})([{text}])"]
    call = pipeline_call(folder, f"model={path}")
    return ["from transformers import pipeline", f"extract = {call}", f"extract({text})"]
