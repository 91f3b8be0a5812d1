"""Which reviews complain about, praise or mention each theme, as the arrays that statistics are computed from."""

from collections import Counter
from dataclasses import dataclass

import numpy as np

from pst_hf.insights.reviews import Corpus
from pst_hf.insights.statistics.periods import Timeline, timeline_of

OTHER = "other"
NEGATIVE, POSITIVE = "negative", "positive"

# `negative`, `positive`, or None for a mention of any polarity or none.
Polarity = str | None


@dataclass(frozen=True)
class Tally:
    """Arrays with a row for each review. `hits` has a column for each theme, and `members` holds places in `groups`.

    `rest` is the place of the theme that holds what fits no other, if there is one. `ratings` is NaN where missing.
    """

    themes: list[str]
    rest: int | None
    hits: dict[Polarity, np.ndarray]
    groups: list[str]
    members: np.ndarray
    ratings: np.ndarray
    timeline: Timeline | None

    @property
    def polarities(self) -> list[Polarity]:
        """The kinds of mention that findings are about: complaints and praise, or else plain mentions."""
        return [NEGATIVE, POSITIVE] if NEGATIVE in self.hits else [None]

    @property
    def real_themes(self) -> list[int]:
        return [theme for theme in range(len(self.themes)) if theme != self.rest]


def tally_of(corpus: Corpus, names: list[str] | None, top: int, period: str | None) -> Tally:
    """Count by the themes of these `names`, or without them by the `top` topics, commonest first."""
    reviews = corpus.reviews
    counts = Counter(theme for theme, _ in {(mention.theme, mention.review) for mention in corpus.mentions})
    ranked = sorted(counts if names is None else names, key=lambda name: (-counts[name], name.casefold()))
    has_rest = names is not None and OTHER in counts
    themes = ranked[:top] if names is None else [name for name in ranked if name != OTHER] + [OTHER] * has_rest
    has_polarity = any(mention.polarity for mention in corpus.mentions)
    kinds: list[Polarity] = [None, NEGATIVE, POSITIVE] if has_polarity else [None]
    hits = {kind: np.zeros((len(reviews), len(themes)), dtype=bool) for kind in kinds}
    places = {name: place for place, name in enumerate(themes)}
    for mention in corpus.mentions:
        if mention.theme in places:
            for kind in {None, mention.polarity} & hits.keys():
                hits[kind][mention.review, places[mention.theme]] = True
    sizes = Counter(review.segment for review in reviews)
    segments = {each: place for place, each in enumerate(sorted(sizes, key=lambda each: (-sizes[each], each)))}
    return Tally(
        themes,
        len(themes) - 1 if has_rest else None,
        hits,
        [" / ".join(segment) for segment in segments] if corpus.by else [],
        np.array([segments[review.segment] for review in reviews], dtype=int),
        np.array([np.nan if review.rating is None else review.rating for review in reviews], dtype=float),
        timeline_of([review.day for review in reviews], period, corpus.has_days),
    )
