"""What the model card and the report both say: their numbers, and what a model has learnt from."""

from pathlib import Path

from pst_hf.models import builtin
from pst_hf.models.folder import CARD
from pst_hf.run.results import Results

# The tag on the card of a built-in model, and of every model that has learnt from one.
BUILTIN_TAG = "pst-hf-builtin"
# The placeholders are for the data sets' names, which the card makes links of.
BUILTIN_DATA = (
    "The built-in models of pst-hf were trained on its starter corpus, which is model-written and "
    "model-labelled, on the human-labelled reviews of {DMASTE} (Xu et al., 2023; MIT licence) and {ROAST} (Chebolu et "
    "al., 2024; Apache-2.0 licence), and on DMASTE's raw reviews with model-made labels."
)
BUILTIN_DATA_URLS = {
    "DMASTE": "https://github.com/NJUNLP/DMASTE",
    "ROAST": "https://github.com/RiTUAL-UH/ROAST-ABSA",
}


def points(score: float) -> str:
    return f"{100 * score:.1f}"


def count(number: float) -> str:
    return f"{number:,.0f}"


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
