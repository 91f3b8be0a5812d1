import datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pst_hf.data.files.table import Reading, ReadOptions, RowError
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
        "2025/03/14 3:04:05 PM GMT+8",
        "Fri Mar 14 2025 10:00:00 GMT+0100 (Central European Standard Time)",
        "Fri Mar 14 10:00:00 +0000 2025",
        "14.03.2025 10.30",
        "14 mars 2025 à 10h30",
        "March 14, 2025 at 3 PM",
        "/Date(1741950000000)/",
        20250314,
        45730,
        1741950000,
        1741950000000,
        datetime.datetime(2025, 3, 14, 10),
    ],
)
def test_dates_as_exports_have_them(cell):
    assert read(cell, "", None, "1970-01-01 00:00:00") == [datetime.date(2025, 3, 14), None, None, None]


@pytest.mark.parametrize(
    ("cells", "column", "first_day", "precision"),
    [
        (
            ["2024Q3", "Q3 2024", "2024-Q3", "Q3/24", "3Q24", "Q3 2024 (Jul-Sep)", "T3 2024", "3. Quartal 2024"],
            "date",
            "2024-07-01",
            "quarter",
        ),
        (["2024-3", "2024.3"], "Quarter", "2024-07-01", "quarter"),
        (["2024-W03", "2024W3", "Week 3, 2024", "KW 3 2024", "2024-W03-2"], "date", "2024-01-15", "week"),
        (["2024-03", "202403"], "year_week", "2024-01-15", "week"),
        (
            ["2024-03", "202403", "03/2024", "Mar-24", "March 2024", "2024年3月", "2024M03"],
            "date",
            "2024-03-01",
            "month",
        ),
        (["2024", 2024.0], "date", "2024-01-01", "year"),
    ],
)
def test_a_period_is_never_taken_for_another_kind(cells, column, first_day, precision):
    reader = DateReader(Reading("reviews.csv", ReadOptions()), column=column)
    for cell in cells:
        reader.add(cell)
    assert {(str(day), kind) for day, kind in reader.settle().values()} == {(first_day, precision)}


def test_what_a_spreadsheet_swapped_is_swapped_back_but_one_typed_date_swaps_nothing():
    assert str(read(datetime.datetime(2025, 1, 3), datetime.datetime(2025, 8, 3), "15/03/2025")[1]) == "2025-03-08"
    assert str(read(datetime.datetime(2025, 3, 1), datetime.datetime(2025, 3, 8), "15/03/2025")[1]) == "2025-03-08"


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
        *(
            ([cell], "cannot be read")
            for cell in ("2025-02-30", "25-Jan", "H1 2024", "FY24 Q3", "Q3 24/25", "1.74E+12")
        ),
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
