"""The geometry of a chart of shares over time, in percent of its width and height."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from pst_hf.insights.comparisons import Share
from pst_hf.insights.findings import percent
from pst_hf.insights.periods import UNDATED, Timeline

# The share of fewer reviews than this is not drawn.
MIN_REVIEWS_DRAWN = 5

Series = dict[int, Share]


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


def series_of(hits: np.ndarray, periods: np.ndarray) -> Series:
    """Give the share of the reviews in each period that has enough of them, in time order."""
    starts, places = np.unique(periods, return_inverse=True)
    counts = zip(starts.tolist(), np.bincount(places, hits).tolist(), np.bincount(places).tolist(), strict=True)
    return {at: Share(int(n), size) for at, n, size in counts if at != UNDATED and size >= MIN_REVIEWS_DRAWN}


def ceiling_for(*series: Series) -> float:
    """Choose a round top for the axis, a little above the highest share."""
    highest = max((share.rate for each in series for share in each.values()), default=0)
    return min(1, max(1, math.ceil(11 * highest)) / 10)


def draw(
    timeline: Timeline,
    series: Series,
    ceiling: float,
    others: Series | None = None,
    step: tuple[Share, int, Share] | None = None,
) -> Chart | None:
    """Lay out a series, the other reviews' for comparison, and a `step`: the share before a period and from it on."""
    span: Sequence[int] = [*series, *(others or {}), *((step[1] - 1, step[1]) if step else ())]
    if len(set(span)) < 2:
        return None
    first, last = min(span), max(span)

    def x(period: float) -> float:
        return round(100 * (period - first + 0.5) / (last - first + 1), 2)

    def y(rate: float) -> float:
        return round(100 * (1 - min(rate / ceiling, 1)), 2)

    def points(shares: Series) -> list[Point]:
        return [
            Point(
                x(period),
                y(share.rate),
                *map(y, share.interval()[::-1]),
                f"{timeline.label(period)}: {percent(share.rate)} ({share.hits:,} of {share.reviews:,})",
            )
            for period, share in shares.items()
        ]

    levels = []
    if step:
        before, since, after = step
        levels.append(Level(0, x(since - 0.5), y(before.rate), f"{percent(before.rate)} before"))
        levels.append(Level(x(since - 0.5), 100, y(after.rate), f"{percent(after.rate)} since"))
    return Chart(points(series), points(others or {}), levels, ceiling, timeline.label(first), timeline.label(last))
