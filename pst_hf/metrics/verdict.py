"""Whether self-training helped, in plain words."""

from typing import Any


def scored_split(results: dict[str, Any]) -> str | None:
    """Name the split that the headline scores are on. A run without any labelled sentence has none."""
    return next((split for split in ("test", "validation") if split in results["final"]), None)


def is_cross_validated(results: dict[str, Any]) -> bool:
    """Tell whether the validation scores are the baseline's, in folds of the training sentences."""
    return bool(results["plan"].get("folds"))


def trained_on_validation(results: dict[str, Any]) -> bool:
    return "before_training_on_validation" in results["final"]


def verdict(results: dict[str, Any]) -> str:
    if not trained_on_validation(results):
        return _gain(results)
    last, final = "A last fine-tuning included the validation sentences", results["final"]
    if "test" not in final:
        return f"{_gain(results)} {last}, so their score is from before it."
    change = 100 * (final["test"]["f1"] - final["before_training_on_validation"]["test"]["f1"])
    return f"{_gain(results)} {last}, and then changed test F1 by {change:+.1f}."


def _gain(results: dict[str, Any]) -> str:
    gain = results.get("gain")
    learnt = results["rounds"][: results["final"]["round"] or None]
    if learnt and not any(each["kept_terms"] for each in learnt):
        return (
            "Self-training had nothing to teach: no term was found and kept in the raw reviews, so any change in "
            "score comes from training again. Check that they are of the same kind and language as the labelled ones."
        )
    if gain is None and results["final"]["round"]:
        return "What self-training added was not measured, since no labelled sentence was held out."
    if gain is None:
        fate = "chosen" if trained_on_validation(results) else "delivered"
        return f"Self-training did not help: no round beat the baseline on validation, so the baseline is {fate}."
    figures = (
        f"{100 * gain['f1']:+.1f} F1 on the {gain['split']} set against the baseline's "
        f"{100 * results['baseline'][gain['split']]['f1']:.1f} "
        f"(95% interval {100 * gain['low']:+.1f} to {100 * gain['high']:+.1f})"
    )
    if layers := results["plan"].get("student_layers"):
        return f"Unlike the baseline, the student has only {layers} of the encoder's layers. It scores {figures}."
    if gain["f1"] <= 0:
        return f"Self-training did not help: {figures}."
    if gain["split"] == "validation" and results["plan"]["select"] == "best":
        return f"Self-training gave {figures}. That set chose the round, so this is optimistic: a test set would tell."
    if gain["low"] <= 0:
        return f"Self-training gave {figures}, which may be chance."
    return f"Self-training helped: {figures}."
