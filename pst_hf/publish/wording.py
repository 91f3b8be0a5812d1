"""Numbers as the card and the report both give them."""


def points(score: float) -> str:
    return f"{100 * score:.1f}"


def count(number: float) -> str:
    return f"{number:,.0f}"
