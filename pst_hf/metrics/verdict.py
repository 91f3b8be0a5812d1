"""Whether self-training helped, in one plain sentence."""

from typing import Any


def scored_split(results: dict[str, Any]) -> str:
    """The one that the headline scores are on."""
    return "test" if "test" in results["final"] else "validation"


def verdict(results: dict[str, Any]) -> str:
    gain = results.get("gain")
    if gain is None:
        return "Self-training did not help: no round beat the baseline on validation, so the baseline is delivered."
    figures = (
        f"{100 * gain['f1']:+.1f} F1 on the {gain['split']} set against the baseline's "
        f"{100 * results['baseline'][gain['split']]['f1']:.1f} "
        f"(95% interval {100 * gain['low']:+.1f} to {100 * gain['high']:+.1f})"
    )
    if gain["f1"] <= 0:
        return f"Self-training did not help: {figures}."
    if gain["split"] == "validation" and results["plan"]["select"] == "best":
        return f"Self-training gave {figures}. That set chose the round, so this is optimistic: a test set would tell."
    if gain["low"] <= 0:
        return f"Self-training gave {figures}, which may be chance."
    return f"Self-training helped: {figures}."
