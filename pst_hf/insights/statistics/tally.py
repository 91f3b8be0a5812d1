"""Which reviews speak of each problem or theme, and the shares that all the tests compare."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import stats

from pst_hf.insights.statistics.periods import Stretch, Timeline

# The chance of a false alarm that each kind of test may spend. Together they make 1 page in 20.
STATUS_ALLOWANCE, TREND_ALLOWANCE, GROUP_ALLOWANCE = 0.013, 0.025, 0.012
# Fewer reviews are not compared with anything, and fewer mentions are not tested.
MIN_REVIEWS, MIN_MENTIONS = 5, 8
# Among very many reviews a difference can be certain, and still too small to act on.
MIN_RATIO, MIN_GAP = 1.25, 0.05
# The level of the checks that only choose how to tell what has already been found.
RETELLING_LEVEL = 0.01

THEME = "theme"
# The subject that stands for all the reviews.
EVERY = -1


class Share(NamedTuple):
    """So many of so many reviews."""

    hits: int
    reviews: int

    @property
    def rate(self) -> float:
        return self.hits / max(self.reviews, 1)

    def matters_against(self, other: "Share") -> bool:
        low, high = sorted((self.rate, other.rate))
        return high > low and (high >= MIN_RATIO * low or high - low >= MIN_GAP)

    def p_beyond(self, other: "Share", is_higher: bool) -> float:
        """Give the one-sided p-value of Fisher's exact test that this share is higher than the other, or lower."""
        high = self if is_higher else other
        return float(p_higher(high.hits, high.reviews, self.hits + other.hits, self.reviews + other.reviews))


def p_higher(hits: np.ndarray | int, reviews: np.ndarray | int, all_hits: np.ndarray | int, total: int) -> np.ndarray:
    """Give the one-sided p-value of Fisher's exact test, for a part of the reviews against the rest."""
    return stats.hypergeom.sf(hits - 1, total, all_hits, reviews)


class Subject(NamedTuple):
    """Something that reviews are counted for: a problem, a request, a strength, or a theme with one polarity.

    A theme's `polarity` is None for mentions of any polarity. What is only a remainder is counted and not tested.
    """

    kind: str
    name: str
    theme: str | None
    polarity: str | None
    is_tested: bool = True


@dataclass(frozen=True)
class Tally:
    """Arrays with a row for each review.

    `hits` has a column for each subject, `members` holds places in `groups`, and `ratings` is NaN where missing.
    `languages` numbers the reviews' languages, if there are several.
    """

    subjects: list[Subject]
    hits: np.ndarray
    groups: list[str]
    members: np.ndarray
    ratings: np.ndarray
    timeline: Timeline | None
    languages: np.ndarray | None = None

    def places(self, *kinds: str) -> list[int]:
        """List the places of the tested subjects of these kinds."""
        return [place for place, each in enumerate(self.subjects) if each.kind in kinds and each.is_tested]

    def rows(self, subject: int = EVERY, group: int | None = None, stretch: Stretch | None = None) -> np.ndarray:
        """Mark the reviews of a subject, in one group and stretch of time."""
        rows = np.ones(len(self.hits), dtype=bool) if subject == EVERY else self.hits[:, subject]
        rows = rows if group is None else rows & (self.members == group)
        return rows & self.timeline.within(stretch) if stretch is not None and self.timeline else rows

    def share(self, subject: int, stretch: Stretch | None = None, among: np.ndarray | bool = True) -> Share:
        return Share(*(int(np.count_nonzero(self.rows(each, None, stretch) & among)) for each in (subject, EVERY)))

    def holds_within_languages(self, subject: int, higher: np.ndarray, lower: np.ndarray) -> bool:
        """Tell whether some reviews have more of a subject than others do in the same language (Mantel and Haenszel).

        A model finds more in one language than in another, which must not pass for a difference or a change.
        """
        if self.languages is None:
            return True
        hits, size = self.hits[:, subject], self.languages.max() + 1
        own, sizes, all_hits, totals = (
            np.bincount(self.languages, rows, size)
            for rows in (hits & higher, higher, hits & (higher | lower), higher | lower)
        )
        expected = sizes * all_hits / totals.clip(min=1)
        variance = expected * (totals - all_hits) * (totals - sizes) / (totals * (totals - 1)).clip(min=1)
        return bool((own - expected).sum() - 0.5 > stats.norm.isf(RETELLING_LEVEL) * np.sqrt(variance.sum()))

    def mean_rating(self, rows: np.ndarray | slice = slice(None)) -> float | None:
        known = (ratings := self.ratings[rows])[~np.isnan(ratings)]
        return float(known.mean()) if len(known) else None


def count_by(hits: np.ndarray, classes: np.ndarray, size: int) -> tuple[np.ndarray, np.ndarray]:
    """Count for each class the hits in each column, and the reviews."""
    rows, columns = np.nonzero(hits)
    counts = np.bincount(classes[rows] * hits.shape[1] + columns, minlength=size * hits.shape[1])
    return counts.reshape(size, hits.shape[1]), np.bincount(classes, minlength=size)


def widest_gap(pairs: Sequence[tuple[Share, Share]]) -> float | None:
    """Give the largest difference that the 95% interval (Agresti and Caffo's) of any pair of shares still allows."""
    if not pairs:
        return None
    hits, reviews = np.array(pairs, dtype=float).transpose(2, 1, 0)
    rates = (hits + 1) / (reviews + 2)
    error = np.sqrt((rates * (1 - rates) / (reviews + 2)).sum(axis=0))
    return min(1.0, float((np.abs(rates[0] - rates[1]) + 1.96 * error).max()))
