"""Which rows count as reviews, and with what text, date and group."""

import datetime
import random

import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pst_hf.data.files.table import ReadOptions
from pst_hf.data.reviews import ReviewOptions, read_reviews
from pst_hf.errors import PSTError
from pst_hf.inference.term_table import term_table
from pst_hf.text.spans import make_term

LONG = "We waited for an hour at the desk and nobody came to help us."
OTHERS = [{"text": f"The {noun} was fine."} for noun in ("room", "bed", "bar", "pool")]


def read(data, **options):
    found = read_reviews(data, ReviewOptions(**options))
    found.reviews.sort(key=lambda review: review.row)
    return found


def texts(data, **options):
    return [" ".join(review.text.split()) for review in read(data, **options).reviews]


@pytest.mark.parametrize(
    "text",
    [
        "",
        None,
        "👍",
        "5",
        "-",
        "N/A",
        "No comment.",
        "no further comments",
        "Five Stars",
        "[deleted]",
        "#NAME?",
        "RAS",
    ],
)
def test_a_row_without_an_opinion_is_no_review(text):
    found = read([{"text": text}, *OTHERS])
    assert [review.row for review in found.reviews] == [1, 2, 3, 4]
    assert found.notes == ["Left out 1 row with no written review, such as stars alone or 'N/A'."]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("No Negative\nNo value for money", "No value for money"),
        ("Nothing works", "Nothing works"),
        ("(Translated by Google) Good soup\n\n(Original)\nBuena sopa", "Good soup"),
        ("Buena sopa\n\n(Translated by Google)\nGood soup", "Good soup"),
        ("(Von Google übersetzt) Gute Suppe (Original) Buena sopa", "Gute Suppe"),
        ("I found it (on Google Maps) easily", "I found it (on Google Maps) easily"),
        ("Cold soup\nResponse from the owner: We are sorry", "Cold soup"),
        ("No response from the owner at all", "No response from the owner at all"),
        ("Slow refund\nDate of experience: March 3, 2025", "Slow refund"),
        ("✅ Trip Verified | Late again", "Late again"),
    ],
)
def test_only_the_reviewers_words_are_read_and_they_keep_their_offsets(text, expected):
    (review,) = read([{"text": text}]).reviews
    assert review.text.strip() == expected and review.text.index(expected) == text.index(expected)


def test_terms_go_with_the_text_that_is_ignored():
    text = "No Negative\nNice pool"
    (review,) = read([{"text": text, "terms": [make_term(text, 3, 11), make_term(text, 17, 21)]}]).reviews
    assert [term["text"] for term in review.terms] == ["pool"]


@pytest.mark.parametrize(
    ("rows", "count"),
    [
        ([{"text": "Great"}] * 3, 3),
        ([{"text": "Great", "date": "2025-03-14"}] * 3, 3),
        ([{"text": "Great", "author": name} for name in ("Al", "Bo", "Bo")], 2),
        ([{"text": "Great", "review_id": n, "likes": likes} for n, likes in ((1, 0), (1, 3), (2, 0))], 2),
        ([{"text": LONG, "scraped_at": f"2025-03-14 10:0{n}", "Unnamed: 0": n} for n in range(3)], 1),
        ([{"text": LONG, "id": n} for n in range(3)], 3),
        ([{"text": LONG, "id": n, "author": name} for n, name in enumerate(["Al", "Al", "Bo"])], 2),
        ([{"text": LONG, "date": "2025-03-14", "tag": tag} for tag in ("staff", "wait")], 1),
        ([{"text": "The lift was broken.", "date": "2025-03-14"}] * 2, 1),
        ([{"text": text, "date": "2025-03-14"} for text in (LONG, "Great", "Great")] * 2, 3),
    ],
)
def test_repeats_count_once_and_different_people_stay_apart(rows, count):
    date = "date" if "date" in rows[0] else None
    assert len(read([*rows, *OTHERS], date=date).reviews) == count + len(OTHERS)


ROW = st.fixed_dictionaries(
    {
        "text": st.sampled_from(["Great", "Bad", "The lift was broken.", LONG, ""]),
        "date": st.sampled_from(["2025-03-14", "2025-04-02", None]),
        "stars": st.sampled_from([1, 5, 99, None]),
        "shop": st.sampled_from(["North", "north", "South"]),
    },
    optional={"id": st.integers(1, 4)},
)


@settings(max_examples=40, deadline=None)
@given(st.lists(ROW, max_size=12), st.sampled_from([None, "id"]), st.randoms())
def test_neither_doubling_nor_reordering_the_rows_changes_what_is_counted(rows, id_, rng):
    def counted(rows):
        found = read_reviews(rows, ReviewOptions(by=["shop"], rating="stars", date="date", id=id_))
        return [(review.text, review.date, review.rating, review.group) for review in found.reviews]

    rows += [row | {"id": 10 + n, "shop": "West", "stars": 4, "date": None} for n, row in enumerate(OTHERS)]
    assert counted(rows) == counted(rng.sample(rows * 2, 2 * len(rows)))


def test_an_id_joins_an_edited_review_but_not_the_reviews_of_files_that_number_their_own():
    edited = [{"id": 1, "text": text, "date": day} for text, day in (("Bad", "2025-03-14"), ("Good", "2025-04-02"))]
    assert texts(edited, id="id", date="date") == texts(edited[::-1], id="id", date="date") == ["Good"]
    files = [[{"id": n, "text": f"{word} {n}"} for n in range(3)] for word in ("Room", "Bed")]
    found = read(files, id="id")
    assert len(found.reviews) == 6 and "The ids were not used" in found.notes[0]


def test_groups_take_their_commonest_spelling_and_filters_say_what_they_left_out():
    shops, days = ["north", "North", "North ", None], ["2024-12-31", "2025-03-31", "2025-04-01", None]
    rows = [row | {"Shop": shop, "date": day} for row, shop, day in zip(OTHERS, shops, days, strict=True)]
    assert [review.group for review in read(rows, by=["shop"]).reviews] == [("North",)] * 3 + [("(blank)",)]
    found = read(rows, where={"shop": ["NORTH"]}, date="date", since="2025", until="2025-03")
    assert [review.row for review in found.reviews] == [1]
    assert found.notes == [
        "Left out 1 row, to keep those where shop is NORTH.",
        "Left out 2 rows, to keep those dated from 1 January 2025 up to 31 March 2025.",
    ]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"since": "2025"}, "since needs --date"),
        ({"date": "d", "since": "03/04/2025"}, "write --since as"),
        ({"date": "d", "since": "2025", "until": "2024"}, "is later than"),
        ({"date": "d", "since": "2026"}, "no review has a date from 1 January 2026"),
        ({"rating": "n", "rating_scale": [5, 1]}, "lowest and highest"),
        ({"rating": "n", "rating_scale": ["bad", "good"]}, "no value of 'n' is on the scale"),
        ({"where": {"n": [2]}}, "The column 'n' has '4'"),
        ({"by": ["brand"]}, "there is no column 'brand'"),
    ],
)
def test_mistakes_are_named(options, cause):
    with pytest.raises(PSTError, match=cause):
        read([{"text": "Fine", "d": "2025-03-14", "n": 4}], **options)


def test_dates_share_one_precision():
    def dated(*cells):
        return read([{"text": f"Visit {n}", "d": cell} for n, cell in enumerate(cells)], date="d")

    assert dated("2025-01-01", "2025-02-01", "2025-03-01").precision == "month"
    assert [str(review.date) for review in dated("2025-02", "2025-03-14").reviews] == ["2025-02-01", "2025-03-01"]
    strays = dated("2025", "2099-03-14", *(datetime.date(2025, 3, day) for day in range(1, 20)))
    assert (strays.precision, [review.date for review in strays.reviews[:2]]) == ("day", [None, None])


def test_short_texts_follow_the_languages_of_the_file_and_a_model_reads_only_its_own():
    english = ["The staff were friendly and the room was clean.", LONG, "Super", "Rude staff", "Fine restaurant"]
    german = ["Das Zimmer war wirklich schön.", "Das Essen war sehr lecker.", "Sehr gut"]
    found = read([{"text": text} for text in english + german])
    assert [review.language for review in found.reviews] == ["en"] * 5 + ["de"] * 3
    assert found.in_languages(["en"]).notes[-1].startswith("Left out 3 reviews in a language other than English")
    with pytest.raises(PSTError, match="5 in English, 3 in German"):
        found.in_languages(["fr"])


def test_nested_columns_are_reached_in_json_and_in_our_csv(write):
    nested = write('text,meta\nFine,"{""stars"": 4}"\n', "a.csv")
    for data in (nested, [{"text": "Fine", "meta": {"stars": 4}}], pl.DataFrame({"text": "Fine", "meta.stars": 4})):
        assert read(data, rating="meta.stars").reviews[0].rating == 4


def extracted(index=None):
    def find(texts):
        words = ("room", "pool")
        return [[make_term(t, t.index(w), t.index(w) + 4) | {"score": 1.0} for w in words if w in t] for t in texts]

    reviews = ["Nice room, cold pool", "Nice room, cold pool", "Tiny room", "Great", "Great", "Warm pool, big room"]
    return term_table(pd.DataFrame({"said": reviews, "shop": list("AABBBA")}, index), "said", find, False)


KINDS = pd.DataFrame({"term": ["room", "pool"], "kind": ["indoors", "outdoors"]})


@pytest.mark.parametrize(
    "change",
    [
        lambda table: table,
        lambda table: table.merge(KINDS, on="term", how="left"),
        lambda table: KINDS.merge(table, on="term", how="right"),
        lambda table: table.reset_index(drop=True).assign(n=lambda rows: [random.random() for _ in rows.index]),
        lambda table: table.sort_values("term", ignore_index=True),
        lambda table: pd.concat([table, table]),
        lambda _: extracted([1, None, None, None, 4, 4]),
        pl.from_pandas,
    ],
)
def test_a_table_of_terms_keeps_its_reviews(change):
    found = read_reviews(change(extracted()), ReviewOptions(by=["shop"]), ReadOptions(text_column="said"))
    assert sorted(len(review.terms) for review in found.reviews) == [0, 0, 1, 2, 2, 2]


def test_a_column_that_varies_within_a_review_cannot_group_reviews():
    with pytest.raises(PSTError, match="'kind' varies within a review"):
        read(extracted().merge(KINDS, on="term"), by=["kind"])
