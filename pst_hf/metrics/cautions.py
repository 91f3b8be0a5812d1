"""What a reader of a run's scores must be told. The summary, the card and the report all say these."""

from collections.abc import Iterator
from typing import Any

from pst_hf.metrics.verdict import scored_split
from pst_hf.text.language import is_english

# For a run that did not check its discriminator.
LEAST_USEFUL_ACCURACY = 0.6


def cautions(results: dict[str, Any]) -> list[str]:
    learnt = results["data"].get("learnt", {})
    flattered = [flattery(split, count, results["data"][split]["sentences"]) for split, count in learnt.items()]
    about_scores = (
        [*_finds_nothing(results), *flattered, *_unscored_polarity(results)] if scored_split(results) else []
    )
    return [*_without_labels(results), *about_scores, *_discriminator_failures(results)]


def flattery(split: str, learnt: int, total: int) -> str:
    return (
        f"{learnt:,} of the {total:,} {split} texts were learnt, in this run or by a model that it started from, "
        f"which flatters the {split} score."
    )


def filter_failed(results: dict[str, Any]) -> bool:
    """Tell whether the run's discriminator never passed its check, and so filtered nothing."""
    return not any(check["passed"] for check in results.get("discriminator_checks", [{"passed": True}]))


def _without_labels(results: dict[str, Any]) -> Iterator[str]:
    data = results["data"]
    if not data["train"]["sentences"]:
        unscored = " Nothing was scored on this kind of review either: that takes --test_file."
        yield (
            "No person labelled anything for this model. It knows terms from pst-hf's starter corpus, which is "
            f"model-written and model-labelled.{'' if scored_split(results) else unscored}"
        )
    if "starter" in data and not is_english(data["language"]):
        yield (
            "The starter corpus is in English. What it teaches of another language comes only through a multilingual "
            "encoder, and has never been measured. Check the terms, and label some sentences."
        )


def _finds_nothing(results: dict[str, Any]) -> Iterator[str]:
    scores = results["final"][split := scored_split(results)]
    if scores["support"] and scores["errors"]["missed"] == scores["support"]:
        yield (
            f"This model finds none of the terms in the {split} sentences, so it is of no use yet. Label more "
            "sentences that have terms, train for longer (--effort 2), or start from another encoder."
        )


def _unscored_polarity(results: dict[str, Any]) -> Iterator[str]:
    if "polarities" in results["data"] and "sentiment" not in results["final"][split := scored_split(results)]:
        yield f"The model's polarities have not been scored, since the {split} terms have none or none was found."


def _discriminator_failures(results: dict[str, Any]) -> Iterator[str]:
    advice = (
        "Give it a lower learning_rate or more max_steps under stages.discriminator, "
        f"or do without it: --method {results['plan']['method'].removesuffix('_dis')}."
    )
    if filter_failed(results):
        yield f"The discriminator failed to learn, in two trainings, so it filtered nothing. {advice}"
    elif failed := [check["stage"] for check in results.get("discriminator_checks", []) if not check["passed"]]:
        yield f"These trainings of the discriminator failed, and a good one filtered instead: {', '.join(failed)}."
    elif results.get("discriminator", {}).get("accuracy", 1) < LEAST_USEFUL_ACCURACY:
        yield f"The discriminator that filtered is little better than a coin. {advice}"
