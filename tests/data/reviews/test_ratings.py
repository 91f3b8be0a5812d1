import datetime

import pytest

from pst_hf.data.files.table import RowError
from pst_hf.data.reviews import ReviewOptions, read_reviews
from pst_hf.data.reviews.ratings import infer_scale, parse_rating
from pst_hf.errors import PSTError

FIVE, TEN = [5, 4, 5, 1, 5, 3] * 4, [10, 8, 9, 2, 7, 10] * 4


@pytest.mark.parametrize(
    "cell",
    [
        4,
        "4,0",
        "4E+00",
        "4/5",
        "Rated 4 out of 5 stars",
        "4,0 von 5 Sternen",
        "4 - Good",
        "FOUR",
        "★★★★☆",
        "5つ星のうち4.0",
        "5 üzerinden 4",
    ],
)
def test_ratings_as_sites_write_them(cell):
    assert parse_rating(cell).value == 4


@pytest.mark.parametrize(
    ("cell", "cause"),
    [
        *((cell, "not a number") for cell in ("1,000", "3-4", "good")),
        *((cell, "is a date") for cell in ("5-Jan", "Apr-05", "04. Mai", "1/5/2025", datetime.datetime(2025, 1, 5))),
        ("13/3", "higher than its scale"),
    ],
)
def test_a_rating_that_cannot_be_known_is_refused(cell, cause):
    with pytest.raises(RowError, match=cause):
        parse_rating(cell)


@pytest.mark.parametrize(
    ("values", "scale"),
    [
        *(([*FIVE, code], (1, 5)) for code in (0, -1, -99, 9, 55, 99, 999, 45662)),
        ([*FIVE, 8, 9], (1, 5)),
        ([*FIVE, 6, 7, 9], (1, 7)),
        ([*TEN, 0, 99], (0, 10)),
        ([*FIVE, 10], (1, 10)),
        ([0, 1, 2, 3, 4], (0, 4)),
        ([0, 1, 1], (0, 1)),
        ([-2, 0, 1, 2], (-2, 2)),
        ([1, 2, 3, 9, 9] * 5, (1, 10)),
        ([20, 60, 99], (1, 100)),
    ],
)
def test_the_scale_leaves_out_codes_for_no_answer(values, scale):
    assert infer_scale(values) == scale


def rows(ratings, **fields):
    return [{"text": f"Visit {n} to {fields}", "n": rating, **fields} for n, rating in enumerate(ratings)]


def ratings(data, **options):
    found = read_reviews(data, ReviewOptions(rating="n", **options))
    return [review.rating for review in sorted(found.reviews, key=lambda review: review.row)]


@pytest.mark.parametrize(
    ("data", "options"),
    [
        ([rows(FIVE, a=1), rows(TEN, a=2)], {}),
        (rows(FIVE, site="A") + rows(TEN, site="B"), {}),
        (rows(FIVE, shop="A") + rows(TEN, shop="B"), {"by": ["shop"]}),
        (rows(FIVE, day="2024-05-02") + rows(TEN, day="2025-05-02"), {"date": "day"}),
        (rows(FIVE, day="2025-05-02") + rows(TEN, day="2024-05-02"), {"date": "day"}),
        (rows([f"{n}/5" for n in FIVE] + [f"{n}/10" for n in TEN]), {}),
    ],
)
def test_two_scales_become_one(data, options):
    assert ratings(data, **options) == pytest.approx(FIVE + [1 + (n - 1) * 4 / 9 for n in TEN])


def test_a_group_with_only_low_ratings_gets_a_question():
    low = [1, 2, 3, 4, 5, 2] * 4
    data = rows(low, shop="A") + rows(TEN, shop="B")
    with pytest.raises(PSTError, match="All 24 of 'A' are at most 5"):
        ratings(data, by=["shop"])
    assert ratings(data, by=["shop"], rating_scale=[1, 10]) == low + TEN
    assert ratings(data, by=["shop"], rating_scale=[1, 5]) == low + [None] * 24


def test_a_small_site_out_of_ten_is_found_among_many_out_of_five():
    data = [row for shop in "ABCDEFGH" for row in rows(FIVE[:12], shop=shop)] + rows([10, 10, 7, 10], shop="I")
    assert max(ratings(data, by=["shop"])) == 5


def test_a_few_low_ratings_are_no_second_scale():
    assert ratings(rows([5, 5, 4], shop="A") + rows(TEN, shop="B"), by=["shop"]) == [5, 5, 4, *TEN]


def test_a_given_scale_decides_what_is_a_rating():
    assert ratings(rows([0, 5, 6, "later"]), rating_scale=["0", "5"]) == [0, 5, None, None]
