import datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pst_hf.data.files.options import ReadOptions
from pst_hf.data.files.table import Reading, RowError
from pst_hf.data.reviews.dates import DateReader
from pst_hf.errors import DataError

DAYS = st.dates(datetime.date(1990, 1, 1), datetime.date(2025, 12, 31))


def read(*cells, order=None):
    reader = DateReader(Reading("reviews.csv", ReadOptions()), order)
    texts = list(map(reader.add, cells))
    periods = reader.settle()
    return [periods[text].first_day if text in periods else None for text in texts]


@pytest.mark.parametrize(
    "cell",
    [
        "2025-03-14",
        "2025-03-14T23:05:00+01:00",
        "3/14/2025 11:05 PM",
        "14.03.2025",
        "March 14th, 2025",
        "Reviewed in the United States on March 14, 2025",
        "14. März 2025",
        "14 de marzo de 2025",
        "2025年3月14日",
        "Fri, 14 Mar 2025 10:00:00 GMT",
        20250314,
        45730,
        1741950000,
        1741950000000,
        datetime.datetime(2025, 3, 14, 10),
    ],
)
def test_dates_as_exports_have_them(cell):
    assert read(cell, "", None) == [datetime.date(2025, 3, 14), None, None]


def test_a_day_and_month_that_could_be_swapped_get_a_question():
    with pytest.raises(DataError, match=r"3 April 2025 \(--date_order dmy\) or 4 March 2025 \(--date_order mdy\)\?"):
        read("03/04/2025", "05/05/2025")
    assert read("03/04/2025", order="mdy") == [datetime.date(2025, 3, 4)]
    assert read("03/04/2025", "25/04/2025")[0] == datetime.date(2025, 4, 3)


@pytest.mark.parametrize(
    ("cells", "cause"),
    [
        (["25/04/2025", "04/25/2025"], "in another order than the earlier '25/04/2025'"),
        (["2 weeks ago"], "depends on the day of the export"),
        (["2025-02-30"], "cannot be read"),
    ],
)
def test_a_date_that_cannot_be_known_is_refused(cells, cause):
    with pytest.raises(RowError, match=cause):
        read(*cells)


@given(st.lists(DAYS, min_size=1, max_size=4), st.sampled_from(["%d/%m/%Y", "%m/%d/%Y", "%Y/%m/%d", "%d %b %Y"]))
def test_a_column_is_read_rightly_or_asked_about(days, pattern):
    try:
        assert read(*(day.strftime(pattern) for day in days)) == days
    except DataError:
        assert pattern.endswith("/%Y")
        assert all(day.day <= 12 for day in days)
