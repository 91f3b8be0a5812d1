"""The geometry of a chart of shares over time, in percent of its width and height."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import chain
from typing import NamedTuple

import numpy as np

from pst_hf.insights.findings import percent
from pst_hf.insights.statistics.comparisons import Share, share_of
from pst_hf.insights.statistics.periods import UNDATED, Timeline

# The share of fewer reviews than this is not drawn.
MIN_REVIEWS_DRAWN = 5
REVIEWS_PER_POINT, MIN_POINTS = 35, 6

# Shares by the first and the last period that they cover, in time order.
Series = dict[tuple[int, int], Share]


class Point(NamedTuple):
    """A period's share at `x` and `y`, with its interval from `top` to `bottom`. `y` grows downwards."""

    x: float
    y: float
    top: float
    bottom: float
    title: str


class Level(NamedTuple):
    """The share over a span of time, as a line from `left` to `right`."""

    left: float
    right: float
    y: float
    label: str


@dataclass(frozen=True)
class Chart:
    points: list[Point]
    others: list[Point]
    levels: list[Level]
    ceiling: float
    first: str
    last: str


def steady_width(periods: np.ndarray) -> int:
    """Choose how many periods make one point, so that a small group's line is not mostly noise."""
    dated = periods[periods != UNDATED]
    count = len(np.unique(dated))
    return max(1, min(round(REVIEWS_PER_POINT * count / len(dated)), count // MIN_POINTS))


def series_of(hits: np.ndarray, periods: np.ndarray, width: int = 1, boundary: int = 0) -> Series:
    """Give the share in each run of `width` periods that has enough reviews. A run starts at the `boundary`."""
    hits, periods, series = hits[periods != UNDATED], periods[periods != UNDATED], {}
    runs = (periods - boundary) // width
    for run in np.unique(runs):
        if (is_in := runs == run).sum() >= MIN_REVIEWS_DRAWN:
            series[int(periods[is_in].min()), int(periods[is_in].max())] = share_of(hits[is_in])
    return series


def ceiling_for(shares: Iterable[Share]) -> float:
    """Choose a round top for the axis, a little above the highest share."""
    return min(1, max(1, math.ceil(11 * max((share.rate for share in shares), default=0))) / 10)


def draw(
    timeline: Timeline,
    series: Series,
    ceiling: float,
    others: Series | None = None,
    step: tuple[Share, int, Share] | None = None,
) -> Chart | None:
    """Lay out a series, the other reviews' for comparison, and a `step`: the share before a period and from it on."""
    span = [*chain(*series, *(others or {})), *((step[1] - 1, step[1]) if step else ())]
    if len(set(span)) < 2:
        return None
    first, last = min(span), max(span)

    def x(period: float) -> float:
        return round(100 * (period - first + 0.5) / (last - first + 1), 2)

    def y(rate: float) -> float:
        return round(100 * (1 - min(rate / ceiling, 1)), 2)

    def point(run: tuple[int, int], share: Share) -> Point:
        (low, high), when = share.interval(), " to ".join(dict.fromkeys(map(timeline.label, run)))
        return Point(x(sum(run) / 2), y(share.rate), y(high), y(low), f"{when}: {share.hits:,} of {share.reviews:,}")

    def points(shares: Series) -> list[Point]:
        return [point(run, share) for run, share in shares.items()]

    levels = []
    if step:
        before, since, after = step
        levels.append(Level(0, x(since - 0.5), y(before.rate), f"{percent(before.rate)} before"))
        levels.append(Level(x(since - 0.5), 100, y(after.rate), f"{percent(after.rate)} since"))
    return Chart(points(series), points(others or {}), levels, ceiling, timeline.label(first), timeline.label(last))
