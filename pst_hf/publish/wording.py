"""What the model card and the report both say of a run."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

from pst_hf.methods import METHODS
from pst_hf.models import builtin
from pst_hf.models.folder import CARD
from pst_hf.run.results import Results
from pst_hf.run.verdict import cautions, verdict

# The tag on the card of a built-in model, and of every model that has learnt from one.
BUILTIN_TAG = "pst-hf-builtin"
BUILTIN_DATA = (
    "The built-in models of pst-hf were trained on its starter corpus, which is model-written and model-labelled, on "
    "the human-labelled reviews of DMASTE (Xu et al., 2023; MIT licence; https://github.com/NJUNLP/DMASTE) and ROAST "
    "(Chebolu et al., 2024; Apache-2.0 licence; https://github.com/RiTUAL-UH/ROAST-ABSA), and on DMASTE's raw reviews "
    "with model-made labels."
)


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
