"""The tests of trends, groups and ratings, on counts alone."""

import datetime
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pst_hf.insights.statistics.groups import compare_groups
from pst_hf.insights.statistics.periods import Timeline, timeline_of
from pst_hf.insights.statistics.ratings import estimate_drivers
from pst_hf.insights.statistics.tally import THEME, Subject, Tally
from pst_hf.insights.statistics.trends import find_trends, status_of


def monthly(counts, reviews=200):
    """A tally of one problem, which so many of each month's reviews have."""
    hits = np.concatenate([np.arange(reviews) < count for count in counts])[:, None]
    timeline = Timeline("month", pd.Period("2023-01"), np.arange(len(hits)) // reviews)
    problem = Subject("problem", "It crashes", None, "negative")
    return Tally([problem], hits, [], np.zeros(len(hits), int), np.full(len(hits), np.nan), timeline)


@pytest.mark.parametrize(
    ("counts", "status", "high"),
    [
        ([0] * 11 + [15], "new", range(11, 12)),
        ([0] * 9 + [10, 30, 70], "new", range(9, 12)),
        ([10] * 8 + [30] * 4, "rising", range(8, 12)),
        ([10] * 12, "steady", None),
        ([10] * 4 + [40] * 20, "steady", range(4, 24)),
        ([40] * 8 + [20] * 4, "falling", range(8)),
        ([30] * 8 + [0] * 4, "over", range(8)),
        ([1] * 5 + [40] * 3 + [1] * 4, "over", range(5, 8)),
        ([4] * 5 + [40] + [4] * 6, "over", range(5, 6)),
        ([1] * 5 + [60] * 3 + [25] * 4, "falling", range(5, 8)),
        ([0] * 3 + [40] * 2 + [0] * 6 + [40], "rising", range(11, 12)),
        ([1] * 12, None, None),
    ],
)
def test_each_history_is_one_story_as_of_its_end(counts, status, high):
    tally = monthly(counts)
    (trend,) = find_trends(tally) or [None]
    assert status_of(0, trend, tally) == status
    assert (trend and (trend.now if trend.is_higher else trend.before).stretch) == high


def test_dates_groups_and_skewed_ratings_that_mean_nothing_seldom_give_a_finding():
    subjects = [Subject(THEME, str(n), None, side) for n in range(14) for side in ("negative", "positive")]
    with_a_driver = with_news = 0
    for seed in range(30):
        rng = np.random.default_rng(seed)
        hits, ratings = rng.random((500, 28)) < np.geomspace(0.2, 0.02, 28), np.where(rng.random(500) < 0.85, 5.0, 1)
        timeline = Timeline("month", pd.Period("2023-01"), rng.integers(12, size=500))
        tally = Tally(subjects, hits, ["A", "B", "C"], rng.integers(3, size=500), ratings, timeline)
        drivers = estimate_drivers(tally)
        assert drivers
        with_a_driver += any(driver.is_clear for driver in drivers)
        with_news += bool(find_trends(tally) or compare_groups(tally, [])[0])
    assert with_a_driver <= 2 and with_news <= 2


def test_a_difference_or_change_that_is_only_one_of_language_is_no_finding():
    tally = monthly([20] * 6 + [60] * 6)
    halves = np.arange(len(tally.hits)) // 1200
    tally = replace(tally, groups=["Leeds", "Bremen"], members=halves)
    assert find_trends(tally) and compare_groups(tally, [])[0]
    apart, mixed = replace(tally, languages=halves), replace(tally, languages=np.arange(len(halves)) % 2)
    assert not find_trends(apart) and not compare_groups(apart, [])[0]
    assert find_trends(mixed) and compare_groups(mixed, [])[0]


@given(
    st.lists(st.none() | st.dates(datetime.date(2005, 1, 1), datetime.date(2030, 1, 1)), min_size=1).filter(any),
    st.sampled_from([None, "week", "month", "quarter", "year"]),
)
def test_each_date_lies_in_its_period_and_in_one_bar(days, unit):
    timeline = timeline_of(days, unit, "day")
    assert len(timeline.bars) <= 16
    for day, period in zip(days, timeline.periods.tolist(), strict=True):
        assert sum(period in bar for bar in timeline.bars) == bool(day)
        assert not day or timeline.first_day(period) <= day <= timeline.last_day(period)
