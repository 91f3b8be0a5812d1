"""Finding the changes over time and the differences between groups that chance does not explain.

All the comparisons of a summary share one allowance for a false alarm, each with a weight (a weighted Bonferroni
correction). So where dates and groups mean nothing, at most about one summary in twenty reports anything.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import special, stats

from pst_hf.insights.statistics.periods import UNDATED
from pst_hf.insights.statistics.tally import NEGATIVE, POSITIVE, Polarity, Tally

TREND_ALLOWANCE, GROUP_ALLOWANCE = 0.035, 0.015
# Rising complaints are what a reader can least afford to miss. `None` stands for mentions without a polarity.
TREND_WEIGHTS: dict[tuple[Polarity, bool], float] = {
    (NEGATIVE, True): 0.7,
    (NEGATIVE, False): 0.1,
    (POSITIVE, True): 0.1,
    (POSITIVE, False): 0.1,
    (None, True): 0.5,
    (None, False): 0.5,
}
# Fewer reviews are not compared with anything, and fewer mentions are not tested.
MIN_REVIEWS, MIN_MENTIONS = 20, 8
# Among very many reviews, a difference can be certain and still too small to act on.
MIN_RATIO = 1.25
# The level of the checks that only choose between two ways to tell what has been found.
_RETELLING_LEVEL = 0.01
# A step that adds less to the log-likelihood is under two standard errors, and is not worth an exact test.
_HOPELESS_GAIN = 1.5


class Share(NamedTuple):
    """So many of so many reviews."""

    hits: int
    reviews: int

    @property
    def rate(self) -> float:
        return self.hits / max(self.reviews, 1)

    def interval(self) -> tuple[float, float]:
        """Give Wilson's 95% interval for the rate."""
        low, high = stats.binomtest(self.hits, self.reviews).proportion_ci(method="wilson")
        return float(low), float(high)


def share_of(hits: np.ndarray) -> Share:
    return Share(int(hits.sum()), len(hits))


@dataclass(frozen=True)
class Contrast:
    """A theme's share of some reviews, `observed`, against its share of others, `usual`.

    With `since`, a period, they are the reviews from then on and before, of one group or of all. Without it, they
    are a group's and all the others. `theme` and `group` are places in the tally.
    """

    theme: int
    polarity: Polarity
    group: int | None
    since: int | None
    observed: Share
    usual: Share

    @property
    def is_higher(self) -> bool:
        return self.observed.rate > self.usual.rate

    @property
    def excess(self) -> float:
        """How many reviews more or fewer there are than the usual share would give."""
        return abs(self.observed.rate - self.usual.rate) * self.observed.reviews

    @property
    def is_large(self) -> bool:
        low, high = sorted((self.observed.rate, self.usual.rate))
        return high >= MIN_RATIO * low


def compare(tally: Tally) -> list[Contrast]:
    """Find the trends, and the groups that stand out. What two of them would say twice is said once."""
    trends = [trend for trend in _trends(tally) if trend.is_large] if tally.timeline else []
    trends = _told_once(trends, tally)
    differences = [each for each in _differences(tally) if each.is_large]
    return trends + [each for each in differences if not _is_only_a_trend(each, trends, tally)]


def _p_higher(hits: np.ndarray, reviews: np.ndarray, all_hits: np.ndarray, all_reviews: int) -> np.ndarray:
    """Give the one-sided p-value of Fisher's exact test, for a part of the reviews against the rest."""
    return stats.hypergeom.sf(hits - 1, all_reviews, all_hits, reviews)


def _p_beyond(observed: Share, usual: Share, is_higher: bool) -> float:
    table = [[each.hits, each.reviews - each.hits] for each in (observed, usual)]
    return float(stats.fisher_exact(table, alternative="greater" if is_higher else "less").pvalue)


def _counts(hits: np.ndarray, classes: np.ndarray, size: int) -> tuple[np.ndarray, np.ndarray]:
    """Count the hits in each column, and the reviews, of each class."""
    totals = np.zeros((size, hits.shape[1]), dtype=int)
    np.add.at(totals, classes, hits)
    return totals, np.bincount(classes, minlength=size)


def _differences(tally: Tally) -> Iterator[Contrast]:
    """Yield each group that has more of a kind of mention than the other groups together."""
    themes, total = tally.real_themes, len(tally.members)
    for polarity in tally.polarities if len(tally.groups) > 1 else []:
        hits, sizes = _counts(tally.hits[polarity][:, themes], tally.members, len(tally.groups))
        all_hits = hits.sum(axis=0)
        is_tested = (np.minimum(sizes, total - sizes) >= MIN_REVIEWS)[:, None] & (all_hits >= MIN_MENTIONS)
        groups, columns = np.nonzero(is_tested)
        p_values = _p_higher(hits[groups, columns], sizes[groups], all_hits[columns], total)
        passed = p_values * len(groups) <= GROUP_ALLOWANCE / len(tally.polarities)
        for group, column in zip(groups[passed].tolist(), columns[passed].tolist(), strict=True):
            own = Share(int(hits[group, column]), int(sizes[group]))
            others = Share(int(all_hits[column]) - own.hits, total - own.reviews)
            yield Contrast(themes[column], polarity, group, None, own, others)


def _trends(tally: Tally) -> Iterator[Contrast]:
    """Yield each theme whose share steps up or down at the start of some period, in all reviews or in a group's."""
    assert tally.timeline
    is_dated = tally.timeline.periods != UNDATED
    periods, members = tally.timeline.periods[is_dated], tally.members[is_dated]
    sizes = np.bincount(members)
    groups = np.flatnonzero(sizes >= 2 * MIN_REVIEWS).tolist() if np.count_nonzero(sizes) > 1 else []
    rows: dict[int | None, np.ndarray] = {None: np.arange(len(periods))}
    rows |= {group: np.flatnonzero(members == group) for group in groups}
    for polarity in tally.polarities:
        hits = tally.hits[polarity][is_dated]
        series = [
            (group, theme)
            for group, own in rows.items()
            for theme, count in enumerate(hits[own].sum(axis=0))
            if count >= MIN_MENTIONS and theme != tally.rest
        ]
        for is_rise in (True, False) if series else ():
            events = hits if is_rise else ~hits
            weights = _series_weights([(g, share_of(events[rows[g], t]), share_of(events[:, t])) for g, t in series])
            for (group, theme), weight in zip(series, weights, strict=True):
                own = rows[group]
                p_value, since = _likeliest_step(events[own, theme], periods[own])
                if p_value <= TREND_ALLOWANCE * TREND_WEIGHTS[polarity, is_rise] * weight:
                    yield _step(tally, theme, polarity, group, since, rows=np.flatnonzero(is_dated)[own])


def _series_weights(series: list[tuple[int | None, Share, Share]]) -> np.ndarray:
    """Divide a weight of 1 among series, given each one's group, its share, and the share of all reviews.

    A quarter goes to those of all reviews and a quarter to the groups', evenly. Half goes to the groups by how far
    they stand out in total, as one with a real rise does. A total says nothing of the order in which its reviews
    came, so the test of that order stays exact (independent hypothesis weighting).
    """
    is_group = np.array([group is not None for group, _, _ in series])
    if not is_group.any():
        return np.full(len(series), 1 / len(series))
    hits, reviews, all_hits, all_reviews = np.array([(*own, *whole) for _, own, whole in series]).T
    surprise = is_group / _p_higher(hits, reviews, all_hits, all_reviews[0]).clip(min=1e-3)
    return (~is_group / (~is_group).sum() + is_group / is_group.sum()) / 4 + surprise / surprise.sum() / 2


def _likeliest_step(events: np.ndarray, periods: np.ndarray) -> tuple[float, int]:
    """Find the period from which on events are most clearly commoner, and a p-value that allows for the search.

    The allowance is Worsley's bound for the largest of correlated normal statistics (Biometrika 69, 1982).
    """
    starts, places = np.unique(periods, return_inverse=True)
    hits, reviews = (np.bincount(places, weights)[::-1].cumsum()[::-1].astype(int) for weights in (events, None))
    total = len(events)
    is_cut = np.minimum(reviews, total - reviews) >= MIN_REVIEWS
    if not is_cut.any() or hits[0] in (0, total):
        return 1, 0
    all_hits, starts, hits, reviews = hits[0], starts[is_cut], hits[is_cut], reviews[is_cut]
    # The likelihood ratio picks the cut, since exact p-values are slow, and underflow where the step is plain.
    later, earlier = hits / reviews, (all_hits - hits) / (total - reviews)
    gains = total * _entropy(all_hits / total) - reviews * _entropy(later) - (total - reviews) * _entropy(earlier)
    best = int(np.argmax(gains * (later > earlier)))
    if later[best] <= earlier[best] or gains[best] < _HOPELESS_GAIN:
        return 1, 0
    p_value = float(_p_higher(hits[best], reviews[best], all_hits, total))
    odds = reviews / (total - reviews)
    correlations = np.sqrt(odds[1:] / odds[:-1])
    crossings = 2 * special.owens_t(stats.norm.isf(p_value), np.sqrt((1 - correlations) / (1 + correlations)))
    return p_value + float(crossings.sum()), int(starts[best])


def _entropy(rate: np.ndarray) -> np.ndarray:
    return special.entr(rate) + special.entr(1 - rate)


def _step(tally: Tally, theme: int, polarity: Polarity, group: int | None, since: int, rows: np.ndarray) -> Contrast:
    assert tally.timeline
    hits, periods = tally.hits[polarity][rows, theme], tally.timeline.periods[rows]
    after, before = hits[periods >= since], hits[(periods < since) & (periods != UNDATED)]
    return Contrast(theme, polarity, group, since, share_of(after), share_of(before))


def elsewhere(trend: Contrast, tally: Tally, without: list[int]) -> Contrast:
    """Compare the same two spans of time in the reviews outside these groups."""
    assert trend.since is not None
    rows = np.flatnonzero(~np.isin(tally.members, without))
    return _step(tally, trend.theme, trend.polarity, None, trend.since, rows)


def _told_once(trends: list[Contrast], tally: Tally) -> list[Contrast]:
    """Keep a group's trend only if it outruns the others', and that of all reviews only if it holds without them."""
    kept = []
    for overall in [trend for trend in trends if trend.group is None]:
        alike = [trend for trend in trends if trend.group is not None and _is_alike(trend, overall)]
        own = [trend for trend in alike if _outruns_the_rest(trend, tally)]
        rest = elsewhere(overall, tally, [trend.group for trend in own if trend.group is not None])
        if not own or _p_beyond(rest.observed, rest.usual, overall.is_higher) <= _RETELLING_LEVEL:
            kept.append(overall)
        trends = [trend for trend in trends if trend in own or trend not in alike]
    return kept + [trend for trend in trends if trend.group is not None]


def _is_alike(one: Contrast, other: Contrast) -> bool:
    return (one.theme, one.polarity, one.is_higher) == (other.theme, other.polarity, other.is_higher)


def _outruns_the_rest(trend: Contrast, tally: Tally) -> bool:
    """Test whether a group's odds changed by more than the other groups' did (Woolf's test)."""
    assert trend.group is not None
    rest = elsewhere(trend, tally, [trend.group])
    shares = (trend.observed, trend.usual, rest.observed, rest.usual)
    cells = np.array([[each.hits, each.reviews - each.hits] for each in shares]) + 0.5
    gap = np.log(cells[:, 0] / cells[:, 1]) @ [1, -1, -1, 1] / np.sqrt((1 / cells).sum())
    return bool(stats.norm.sf(gap if trend.is_higher else -gap) <= _RETELLING_LEVEL)


def _is_only_a_trend(difference: Contrast, trends: list[Contrast], tally: Tally) -> bool:
    """Tell whether a group was like the others until a rise that is reported anyway."""
    for trend in trends:
        if trend.group is not None and trend.group == difference.group and _is_alike(trend, difference):
            return _p_beyond(trend.usual, elsewhere(trend, tally, [trend.group]).usual, True) > _RETELLING_LEVEL
    return False
