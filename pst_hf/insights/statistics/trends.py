"""Finding changes over time, and telling one story for each subject as of the end of the data.

A test first decides whether a share changed at all: by a step up, a step down, or an episode. All the tests share an
allowance for false alarms, by a weighted Bonferroni correction. Only a share that passes is then cut into levels.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy import special

from pst_hf.insights.statistics.periods import PERIODS_IN_A_YEAR, UNDATED, Stretch, Timeline
from pst_hf.insights.statistics.tally import (
    EVERY,
    MIN_MENTIONS,
    MIN_REVIEWS,
    RETELLING_LEVEL,
    STATUS_ALLOWANCE,
    THEME,
    TREND_ALLOWANCE,
    Share,
    Tally,
    count_by,
    p_higher,
    widest_gap,
)

NEW, RISING, STEADY, FALLING, OVER = "new", "rising", "steady", "falling", "over"

# How the allowance is divided. Rising complaints are what a reader can least afford to miss.
KIND_WEIGHTS = {"problem": 0.8, "request": 0.1, "strength": 0.1}
POLARITY_WEIGHTS = {"negative": 0.85, "positive": 0.15, None: 1}
RISE_WEIGHT, FALL_WEIGHT, EPISODE_WEIGHT = 0.7, 0.15, 0.15
# A further level must add this to the log-likelihood, about three standard errors, and more among many series.
LEVEL_PENALTY = 4.5
# A share is as good as absent at a tenth of another, and an episode has passed at a quarter of its height.
ABSENT, PASSED = 0.1, 0.25
# A share under this is rare. A problem that is not rare is still to be fixed, though its episode may be over.
RARE = 0.01
# Fewer mentions cannot show that a share is steady, and fewer reviews of a group are not searched for a trend.
MIN_FOR_STEADY, MIN_GROUP_REVIEWS = 20, 20


class Level(NamedTuple):
    """The share over a stretch of time."""

    stretch: Stretch
    share: Share


@dataclass(frozen=True)
class Trend:
    """The last change in a subject's share, of all reviews or of one group's. Both are places in the tally.

    The share went from `before` to `now`. If `before` was itself an episode, `base` is the level before that.
    A change `is_recent` if it lies in the last year of the data.
    """

    subject: int
    group: int | None
    status: str
    now: Level
    before: Level
    is_recent: bool
    base: Level | None = None

    @property
    def is_higher(self) -> bool:
        return self.status in (NEW, RISING)


class _Series(NamedTuple):
    """A subject's hits and the reviews, in each of the `periods` that has any reviews."""

    subject: int
    group: int | None
    periods: np.ndarray
    hits: np.ndarray
    reviews: np.ndarray

    @property
    def total(self) -> Share:
        return Share(int(self.hits.sum()), int(self.reviews.sum()))


def find_trends(tally: Tally) -> list[Trend]:
    """Find the trends of problems, requests and strengths, and those of themes, also within each group."""
    if not tally.timeline:
        return []
    tests = []
    for kind, weight in KIND_WEIGHTS.items():
        series = list(_series(tally, tally.places(kind), by_group=False))
        tests += [(each, STATUS_ALLOWANCE * weight / len(series)) for each in series]
    for polarity, weight in POLARITY_WEIGHTS.items():
        themes = [place for place in tally.places(THEME) if tally.subjects[place].polarity == polarity]
        series = list(_series(tally, themes, by_group=len(tally.groups) > 1))
        tests += zip(series, TREND_ALLOWANCE * weight * _weights(series), strict=True)
    trends = [_story(*test, tally.timeline) for test in tests if _has_changed(*test)]
    return _told_once([trend for trend in trends if trend and _holds_within_languages(trend, tally)], tally)


def status_of(subject: int, trend: Trend | None, tally: Tally) -> str | None:
    """Say how a subject stands at the end of the data. What rose or fell over a year ago is steady by now."""
    if not (timeline := tally.timeline):
        return None
    if trend:
        is_news = trend.is_recent and trend.now.share.matters_against(trend.before.share)
        return trend.status if is_news or (trend.status == OVER and trend.now.share.rate < RARE) else STEADY
    return STEADY if tally.share(subject, timeline.whole).hits >= MIN_FOR_STEADY and _halves(tally) else None


def unseen_change(tally: Tally) -> float | None:
    """Give the largest change between the two halves of the data that is not ruled out, or None if none is tested."""
    halves, subjects = _halves(tally), tally.places(THEME, *KIND_WEIGHTS)
    pairs = [(tally.share(each, halves[0]), tally.share(each, halves[1])) for each in subjects] if halves else []
    return widest_gap([(early, late) for early, late in pairs if early.hits + late.hits >= MIN_MENTIONS])


def _halves(tally: Tally) -> tuple[Stretch, Stretch] | None:
    assert tally.timeline
    periods = tally.timeline.periods
    earlier = np.bincount(periods[periods != UNDATED]).cumsum()
    smaller = np.minimum(earlier, earlier[-1] - earlier)
    cut = int(smaller.argmax()) + 1
    return (range(cut), range(cut, len(earlier))) if smaller.max() >= MIN_REVIEWS else None


def _series(tally: Tally, subjects: list[int], by_group: bool) -> Iterator[_Series]:
    assert tally.timeline
    is_dated, columns = tally.timeline.periods != UNDATED, tally.hits[:, subjects]
    groups = np.flatnonzero(np.bincount(tally.members[is_dated]) >= MIN_GROUP_REVIEWS).tolist() if by_group else []
    for group in (None, *groups):
        rows = np.flatnonzero(is_dated if group is None else is_dated & (tally.members == group))
        periods, places = np.unique(tally.timeline.periods[rows], return_inverse=True)
        hits, reviews = count_by(columns[rows], places, len(periods))
        for subject, own in zip(subjects, hits.T, strict=True):
            if own.sum() >= MIN_MENTIONS:
                yield _Series(subject, group, periods, own, reviews)


def _weights(series: Sequence[_Series]) -> np.ndarray:
    """Divide a weight of 1 among the series of all reviews and those of the groups.

    A quarter goes evenly to each of the two. Half goes to the groups by how far their totals stand out, as that of a
    group with a real rise does. A total says nothing of the order of its reviews, so the test of that order stays
    exact (independent hypothesis weighting).
    """
    is_group = np.array([each.group is not None for each in series])
    if not is_group.any():
        return np.ones(len(series)) / max(1, len(series))
    overall = {each.subject: each.total for each in series if each.group is None}
    hits, reviews, all_hits, total = np.array([(*each.total, *overall[each.subject]) for each in series]).T
    surprise = is_group / p_higher(hits, reviews, all_hits, total[0]).clip(min=1e-3)
    return (~is_group / (~is_group).sum() + is_group / is_group.sum()) / 4 + surprise / surprise.sum() / 2


def _fit(hits: np.ndarray | int, reviews: np.ndarray | int) -> np.ndarray:
    """Give the log-likelihood of so many hits, at their own rate."""
    return special.xlogy(hits, hits) + special.xlogy(reviews - hits, reviews - hits) - special.xlogy(reviews, reviews)


def _has_changed(series: _Series, allowance: float) -> bool:
    """Test for a step with Worsley's bound (Biometrika 69, 1982), and for an episode with Bonferroni's."""
    hits, reviews = (np.append(0, counts.cumsum()) for counts in (series.hits, series.reviews))
    starts, stops = np.triu_indices(len(hits), 1)
    (all_hits, total), sizes = series.total, reviews[stops] - reviews[starts]
    is_tested = (starts > 0) & (np.minimum(sizes, total - sizes) >= MIN_REVIEWS)
    is_step, counts, sizes = (each[is_tested] for each in (stops == stops[-1], hits[stops] - hits[starts], sizes))
    # The likelihood picks the stretch to test, since exact p-values are slow, and underflow where a change is plain.
    gains = _fit(counts, sizes) + _fit(all_hits - counts, total - sizes) - _fit(all_hits, total)
    is_higher = counts * total > all_hits * sizes

    def least_p(is_candidate: np.ndarray) -> float:
        if gains[is_candidate].max(initial=0) < LEVEL_PENALTY / 2:
            return 1
        best = np.argmax(gains * is_candidate)
        inside = Share(counts[best], sizes[best])
        return inside.p_beyond(Share(all_hits - inside.hits, total - inside.reviews), is_higher[best])

    odds = sizes[is_step] / (total - sizes[is_step])
    correlations = np.sqrt(odds[1:] / odds[:-1])
    for is_its_way, weight in ((is_higher, RISE_WEIGHT), (~is_higher, FALL_WEIGHT)):
        p_value = least_p(is_step & is_its_way)
        crossings = 2 * special.owens_t(special.ndtri(p_value), np.sqrt((1 - correlations) / (1 + correlations)))
        if p_value + crossings.sum() <= allowance * weight:
            return True
    return 2 * max(1, int((~is_step).sum())) * least_p(~is_step) <= allowance * EPISODE_WEIGHT


def _levels(series: _Series, end: int, penalty: float) -> list[Level]:
    """Cut a series into the likeliest stretches of a constant share, at a penalty for each (optimal partitioning)."""
    hits, reviews = (np.append(0, counts.cumsum()) for counts in (series.hits, series.reviews))
    best, last_cut = np.zeros(len(hits)), np.zeros(len(hits), dtype=int)
    for stop in range(1, len(hits)):
        sizes = reviews[stop] - reviews[:stop]
        fits = np.where(sizes >= MIN_REVIEWS, best[:stop] + _fit(hits[stop] - hits[:stop], sizes), -np.inf)
        best[stop], last_cut[stop] = fits.max() - penalty, fits.argmax()
    cuts = [len(hits) - 1]
    while cuts[0]:
        cuts.insert(0, last_cut[cuts[0]])
    edges = [*series.periods.tolist(), end]
    return [
        Level(range(edges[a], edges[b]), Share(int(hits[b] - hits[a]), int(reviews[b] - reviews[a])))
        for a, b in pairwise(cuts)
    ]


def _joined(levels: Sequence[Level]) -> Level:
    hits, reviews = map(sum, zip(*(level.share for level in levels), strict=True))
    return Level(range(levels[0].stretch.start, levels[-1].stretch.stop), Share(hits, reviews))


def _story(series: _Series, allowance: float, timeline: Timeline) -> Trend | None:
    """Describe the last change among a series' levels."""
    levels = _levels(series, timeline.whole.stop, max(LEVEL_PENALTY, -np.log(allowance) - 2.5))
    if len(levels) < 2:
        return None
    rates, place = [level.share.rate for level in levels], len(levels) - 1
    is_recent = [timeline.whole.stop - level.stretch.start <= PERIODS_IN_A_YEAR[timeline.unit] for level in levels]
    trend = partial(Trend, series.subject, series.group)
    if rates[-1] > rates[-2]:
        # A climb in several steps is one rise.
        while place > 1 and rates[place - 1] > rates[place - 2] and is_recent[place - 1]:
            place -= 1
        now = _joined(levels[place:])
        is_new = max(rates[:place]) <= ABSENT * now.share.rate and max(rates[:place]) < RARE
        return trend(NEW if is_new else RISING, now, levels[place - 1], is_recent[place])
    while place > 0 and rates[place - 1] > rates[place]:
        place -= 1
    peak = rates[place]
    while place > 1 and PASSED * peak < rates[place - 1] < rates[place]:  # An episode includes its climb.
        place -= 1
    now, episode, base = levels[-1], _joined(levels[place:-1]), levels[place - 1] if place else None
    is_back = base is not None and now.share.rate <= 1.5 * base.share.rate + RARE / 2
    # One more hit than was seen, since none among a few reviews shows little.
    if (now.share.hits + 1) / now.share.reviews <= (PASSED if is_back else ABSENT) * episode.share.rate:
        return trend(OVER, now, episode, is_recent[-1], base)
    return trend(FALLING, now, levels[-2], is_recent[-1], base if episode == levels[-2] else None)


def _holds_within_languages(trend: Trend, tally: Tally) -> bool:
    now, before = (tally.rows(EVERY, trend.group, level.stretch) for level in (trend.now, trend.before))
    return tally.holds_within_languages(trend.subject, *((now, before) if trend.is_higher else (before, now)))


def _told_once(trends: list[Trend], tally: Tally) -> list[Trend]:
    """Keep a group's trend only if it outruns the other groups, and the overall one only if it holds without them."""
    kept = []
    for overall in [trend for trend in trends if trend.group is None]:
        alike = [trend for trend in trends if trend.group is not None and trend.subject == overall.subject]
        own = [trend for trend in alike if _outruns_the_rest(trend, tally)]
        now, before = _elsewhere(overall, tally, [trend.group for trend in own])
        if not own or now.p_beyond(before, overall.is_higher) <= RETELLING_LEVEL:
            kept.append(overall)
        trends = [trend for trend in trends if trend in own or trend not in alike]
    return kept + [trend for trend in trends if trend.group is not None]


def _elsewhere(trend: Trend, tally: Tally, without: list[int | None]) -> list[Share]:
    """Give the shares now and before in the reviews outside these groups."""
    others = ~np.isin(tally.members, np.array(without, dtype=int))
    return [tally.share(trend.subject, level.stretch, others) for level in (trend.now, trend.before)]


def _outruns_the_rest(trend: Trend, tally: Tally) -> bool:
    """Test whether a group's odds changed by more than the other groups' did (Woolf's test)."""
    shares = (trend.now.share, trend.before.share, *_elsewhere(trend, tally, [trend.group]))
    cells = np.array([[each.hits, each.reviews - each.hits] for each in shares]) + 0.5
    gap = np.log(cells[:, 0] / cells[:, 1]) @ [1, -1, -1, 1] / np.sqrt((1 / cells).sum())
    return bool(special.ndtr(-gap if trend.is_higher else gap) <= RETELLING_LEVEL)
