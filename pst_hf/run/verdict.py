"""What the summary, the card and the report all say of a run: whether self-training helped, and what to doubt."""

from collections.abc import Iterator

from pst_hf.models import builtin
from pst_hf.run.results import Results
from pst_hf.text.language import is_english

# For a run that did not check its discriminator.
LEAST_USEFUL_ACCURACY = 0.6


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
    return (
        f"Self-training gave {figures}, which may be chance." if gain.low <= 0 else f"Self-training helped: {figures}."
    )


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
