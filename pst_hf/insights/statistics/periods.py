"""Dividing the reviews' dates into weeks, months or quarters."""

import datetime
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from pst_hf.data.reviews.dates import month_name, written

PERIODS = ("week", "month", "quarter")
UNDATED = -1

# The longest spans, in days, for which weeks and months are chosen.
_WEEKS_UP_TO, _MONTHS_UP_TO = 120, 1100


@dataclass(frozen=True)
class Timeline:
    """The period of each review, as a number that grows by one from each period to the next, or `UNDATED`."""

    unit: str
    periods: np.ndarray

    def first_day(self, period: int) -> datetime.date:
        if self.unit == "week":
            return datetime.date.fromordinal(7 * period + 1)  # The first day of the calendar is a Monday.
        year, month = divmod(period * (3 if self.unit == "quarter" else 1), 12)
        return datetime.date(year, month + 1, 1)

    def since(self, period: int) -> str:
        """Name the start of a period, for a sentence."""
        day = self.first_day(period)
        return written(day) if self.unit == "week" else f"{month_name(day)} {day.year}"

    def label(self, period: int) -> str:
        """Name a period briefly, for an axis."""
        day = self.first_day(period)
        if self.unit == "quarter":
            return f"Q{period % 4 + 1} {day.year}"
        return f"{day.day} " * (self.unit == "week") + f"{month_name(day)[:3]} {day.year}"


def timeline_of(days: Sequence[datetime.date | None], unit: str | None, has_days: bool = True) -> Timeline | None:
    """Place each date in its period. Without a `unit`, the span of the bulk of the dates chooses one."""
    if not (known := [day.toordinal() for day in days if day]):
        return None
    if not unit:
        span = np.subtract(*np.quantile(known, [0.98, 0.02]))
        unit = "week" if span <= _WEEKS_UP_TO and has_days else "month" if span <= _MONTHS_UP_TO else "quarter"

    def period(day: datetime.date) -> int:
        months = 12 * day.year + day.month - 1
        return {"week": (day.toordinal() - 1) // 7, "month": months, "quarter": months // 3}[unit]

    return Timeline(unit, np.array([period(day) if day else UNDATED for day in days]))
