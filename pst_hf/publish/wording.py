"""Names and numbers as the card and the report both give them."""

METHODS = {
    "distill": "self-training on soft labels",
    "supervised": "supervised fine-tuning",
    "st": "self-training",
    "st_dis": "self-training with a discriminator",
    "pst": "progressive self-training",
    "pst_dis": "progressive self-training with a discriminator",
}


def points(score: float) -> str:
    return f"{100 * score:.1f}"


def count(number: float) -> str:
    return f"{number:,.0f}"
