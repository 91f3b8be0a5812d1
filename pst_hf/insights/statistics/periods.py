"""Dividing the reviews' dates into weeks, months, quarters or years."""

import datetime
import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby, pairwise

import numpy as np
import pandas as pd

from pst_hf.data.reviews.dates import month_name, written
from pst_hf.errors import PSTError

UNDATED = -1
FREQUENCIES = {"week": "W", "month": "M", "quarter": "Q", "year": "Y"}
PERIODS_IN_A_YEAR = {"week": 52, "month": 12, "quarter": 4, "year": 1}
MAX_DAYS_FOR_WEEKS = 120
# "Lately" is the last sixth of the reviews, within a year, but at least so many periods and reviews.
RECENT_PERIODS = {"week": 6, "month": 3, "quarter": 1, "year": 1}
MIN_RECENT_REVIEWS = 200
MAX_BARS, RECENT_BARS, BAR_REVIEWS = 16, 12, 20

# The periods from `start` up to, and not including, `stop`.
Stretch = range


@dataclass(frozen=True)
class Timeline:
    """The period of each review, counted from the `first` period, or `UNDATED`."""

    unit: str
    first: pd.Period
    periods: np.ndarray

    @cached_property
    def whole(self) -> Stretch:
        return range(int(self.periods.max()) + 1)

    @cached_property
    def lately(self) -> Stretch:
        dated = np.sort(self.periods[self.periods != UNDATED])
        sixth = max(int(dated[5 * len(dated) // 6]), self.whole.stop - PERIODS_IN_A_YEAR[self.unit])
        start = min(sixth, int(dated[-MIN_RECENT_REVIEWS:][0]), self.whole.stop - RECENT_PERIODS[self.unit])
        return range(max(0, start), self.whole.stop)

    @cached_property
    def bars(self) -> list[Stretch]:
        """Divide the time for a chart: the last periods one by one, and those before in a few long stretches."""
        stop, dated = self.whole.stop, self.periods[self.periods != UNDATED]
        # Months that hold few reviews are mostly noise, so a long history of them goes by quarters or years.
        steps = [1, 3, 12] if self.unit == "month" and stop > MAX_BARS else [1]
        enough = (s for s in steps if np.count_nonzero(dated >= stop - RECENT_BARS * s) >= RECENT_BARS * BAR_REVIEWS)
        step = next(enough, steps[-1] if stop > 4 * 12 else steps[:2][-1])
        starts = [0, *(period for period in range(1, stop) if (self.first.ordinal + period) % step == 0)]
        if len(starts) > MAX_BARS:
            recent = starts[-RECENT_BARS:]
            days = {period: self.first_day(period) for period in starts[:-RECENT_BARS]}
            years = [next(own) for _, own in groupby(days, lambda period: days[period].year)]
            marks = years if len(years) > 1 else list(days)
            width = math.ceil(len(marks) / (MAX_BARS - RECENT_BARS))
            starts = marks[::width] + recent
        return [range(start, end) for start, end in pairwise([*starts, stop])]

    def within(self, stretch: Stretch) -> np.ndarray:
        """Mark the reviews of a stretch of time."""
        return (self.periods >= stretch.start) & (self.periods < stretch.stop)

    def first_day(self, period: int) -> datetime.date:
        return (self.first + period).start_time.date()

    def last_day(self, period: int) -> datetime.date:
        return (self.first + period).end_time.date()

    def name(self, period: int, of_its_end: bool = False) -> str:
        """Name the start or the end of a period, for a sentence."""
        day = self.last_day(period) if of_its_end else self.first_day(period)
        return {"week": written(day), "year": str(day.year)}.get(self.unit, f"{month_name(day)} {day.year}")

    def label(self, stretch: Stretch) -> str:
        """Name a stretch of time for a table: "2025-05", or "2025-05 to 2025-07". A week goes by its first day."""
        ends = [self.first_day(end) if self.unit == "week" else self.first + end for end in (stretch[0], stretch[-1])]
        return " to ".join(dict.fromkeys(map(str, ends)))

    def describe(self, stretch: Stretch) -> str:
        """Word a stretch of time, such as "in May 2025" or "from May 2025 to July 2025"."""
        start, end = self.name(stretch[0]), self.name(stretch[-1], of_its_end=True)
        return f"in {start}" if start == end else f"from {start} to {end}"


def timeline_of(days: Sequence[datetime.date | None], unit: str | None, precision: str | None) -> Timeline | None:
    """Place each date in its period. Without a `unit`, take months, or weeks for a short span of dates."""
    if not (known := [day.toordinal() for day in days if day]):
        return None
    units = list(FREQUENCIES)
    allowed = units[units.index(precision) :] if precision in units else units
    if unit and unit not in allowed:
        raise PSTError(f"the dates name only a {precision}, so --period cannot be {unit}.")
    if not unit:
        is_short = np.subtract(*np.quantile(known, [0.98, 0.02])) <= MAX_DAYS_FOR_WEEKS
        unit = next(each for each in allowed if each != "week" or is_short or precision == "week")
    periods = pd.DatetimeIndex(np.array(days, dtype="datetime64[s]")).to_period(FREQUENCIES[unit])
    first = periods.min()
    return Timeline(unit, first, np.where(periods.isna(), first.ordinal + UNDATED, periods.asi8) - first.ordinal)
