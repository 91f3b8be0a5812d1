import numpy as np
import pandas as pd
import pytest

from pst_hf import PSTError
from pst_hf import analyze as analyze_reviews
from pst_hf.data.reviews import read_reviews
from pst_hf.insights import problems
from pst_hf.insights.page.evidence import pick_quotes
from pst_hf.insights.phrases import best_name
from pst_hf.insights.remarks import Clause, Corpus, Meaning, Point
from pst_hf.insights.vectors import unit
from pst_hf.utils.files import read_json


def by_kind(points, reviews):
    """Index a table of points by the kind of review that each holds, which must be only one."""
    kinds = [set(reviews.kind.iloc[rows]) or {None} for rows in points.rows]
    assert all(len(each) == 1 for each in kinds)
    return points.set_index(pd.Index([each.pop() for each in kinds]))


def test_each_fault_is_one_problem_in_its_own_words_and_grumbling_is_none(summary, reviews):
    found = by_kind(summary.problems, reviews)
    assert list(found.index) == ["code", "crash", "photo"]
    for kind, problem in found.iterrows():
        assert problem.rows == list(reviews.index[reviews.kind == kind])
        assert f"{problem['name']}." in set(reviews.review[reviews.kind == kind])
    assert list(by_kind(summary.requests, reviews).index) == ["request"]
    assert list(by_kind(summary.strengths, reviews).index) == ["praise"]


def test_the_new_problem_is_to_be_fixed_first_and_the_one_that_is_over_not_at_all(saved, reviews):
    stored = read_json(saved.with_suffix(".json"))
    told = [[each[key] for key in ("status", "since", "until", "rank")] for each in stored["problems"]]
    assert told == [
        ["over", "2025-03-01", "2025-05-31", None],
        ["steady", None, None, 2],
        ["new", "2025-12-01", None, 1],
    ]
    is_photo = reviews.kind == "photo"
    assert stored["problems"][2]["stars"] == round(1 - reviews.stars[~is_photo].mean(), 2)
    assert stored["reviews"] == len(reviews)
    assert "have appeared since December 2025" in stored["findings"][0]["text"]


def test_the_table_of_counts_has_each_month_and_group(summary, reviews):
    name = by_kind(summary.problems, reviews)["name"]["code"]
    counts = summary.counts[summary.counts["name"] == name].set_index(["period", "group"])
    april = reviews.query("phone == 'iPhone' and '2025-04' < date < '2025-05'")
    assert list(counts.loc["2025-04", "iPhone"][["reviews", "of"]]) == [sum(april.kind == "code"), len(april)]
    assert counts.reviews["2025-09", "(all)"] == 0


@pytest.fixture(scope="module")
def november(analyze, reviews, tmp_path_factory):
    summary = analyze(reviews.query("date < '2025-12'"))
    summary.save(path := tmp_path_factory.mktemp("november") / "november.html")
    return summary, path.with_suffix(".json")


@pytest.mark.parametrize("since", ["2025-01", "2025-12"])
def test_next_month_keeps_the_names_and_past_counts_and_says_what_is_new(analyze, reviews, november, since):
    before, stored = november
    after = analyze(reviews.query("date >= @since"), previous=stored)
    assert set(before.problems.name) < set(after.problems.name)
    assert set(before.themes.name) - {"other"} == set(after.themes.name) - {"other"}
    (changed,) = after.problems.dropna(subset="change").itertuples()
    assert (changed.change, changed.added_reviews, changed.added_of) == ("new", 20, 60)
    assert not after.findings.text.str.contains("verification.* risen").any()
    if since == "2025-01":
        keys = ["kind", "name", "period", "group"]
        past = before.counts.query("period != '(all)' and reviews > 0").set_index(keys).reviews
        assert after.counts.set_index(keys).reviews[past.index].equals(past)


def test_the_same_reviews_again_change_nothing(analyze, reviews, november):
    before, stored = november
    after = analyze(reviews.query("date < '2025-12'"), previous=stored)
    assert after.problems.rows.equals(before.problems.rows)
    assert "Nothing changed" in after._repr_html_()
    with pytest.raises(PSTError, match="needs --date too"):
        analyze(reviews, previous=stored, date=None)


def test_a_small_cluster_is_found_among_more_clauses_than_are_linked_at_once(monkeypatch):
    monkeypatch.setattr(problems, "MAX_LINKED", 100)
    rng = np.random.default_rng(0)
    centres = unit(rng.normal(size=(3, 64)))
    vectors = unit(np.repeat(centres, [500, 300, 6], axis=0) + rng.normal(size=(806, 64)) / 16).astype(np.float32)
    found = problems._find_centres(vectors, np.ones(806), np.ones(806, bool), 4)
    assert len(found) == 3
    assert (found @ centres.T).max(axis=0).min() > 0.9


def test_complaints_gather_by_what_went_wrong_and_not_by_their_setting_and_a_story_is_none():
    said = {
        "rude": ["The driver was rude.", "Such a nasty receptionist.", "The porter shouted at my wife."],
        "dirty": ["The driver's van was dirty.", "The reception was filthy.", "There were stains all over the room."],
        "story": ["Awful. I went to the reception.", "Awful. I went back to reception.", "Bad. We went to reception."],
    }
    reviews = pd.DataFrame([(kind, text) for kind, own in said.items() for text in own], columns=["kind", "text"])
    found = by_kind(analyze_reviews(reviews, text_column="text").problems, reviews)
    assert sorted(found.index) == ["dirty", "rude"]
    assert found.reviews.min() >= 2


def name_of(said, plain=None):
    """Name clauses that are all as typical, given their scores."""
    clauses = [
        Clause(0, 0, 0, words, "negative", score, meaning=Meaning(np.ones(1), plainness=float(words == plain)))
        for words, score in said.items()
    ]
    return best_name(clauses, np.ones(1), read_reviews(pd.DataFrame({"text": list(said)})), ())


def test_misread_praise_does_not_name_a_problem():
    said = {"The cover is generous": 0.8, "They cut my cover without a word": 0.95, "Far too little is covered": 0.97}
    assert name_of(said, plain="The cover is generous") in list(said)[1:]


@pytest.mark.parametrize(
    ("clause", "name"),
    [
        ("- and £160 for a name change!", "£160 for a name change"),
        ("a name change costs 160 €.", "A name change costs 160 €"),
        ("food was on the floor.)", "Food was on the floor"),
        ("Cons - the hub does nothing", "The hub does nothing"),
        ("no leg room (again)", "No leg room (again)"),
    ],
)
def test_a_name_keeps_its_currency_and_loses_stray_punctuation(clause, name):
    assert name_of({clause: 1}) == name


def test_a_problem_is_not_quoted_from_its_fringe_where_a_month_has_nothing_else():
    texts = ["The price is too high.", "It costs far too much.", "They took the first payment early."]
    corpus, point = Corpus(read_reviews(pd.DataFrame({"text": texts})), texts), Point("problem", "", np.ones(1))
    for place, (text, fit) in enumerate(zip(texts, [0.95, 0.9, 0.7], strict=True)):
        point.add(Clause(place, 0, len(text), text, "negative", meaning=Meaning(np.array([fit]))))
    quotes = pick_quotes(corpus, point.clauses, np.array([False, True, True]), 3)
    assert [quote.text for quote, _ in quotes] == [texts[1]]
