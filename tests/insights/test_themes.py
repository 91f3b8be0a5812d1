from itertools import pairwise

import pytest
from huggingface_hub import snapshot_download
from hypothesis import given
from hypothesis import strategies as st

from pst_hf import PSTError, summarize
from pst_hf.insights.clauses import review_clauses
from pst_hf.insights.sorting import ENGLISH_EMBEDDINGS
from pst_hf.utils.files import read_json
from tests.insights.reviews import review
from tests.tiny import record

SAID = {
    "The {} was rude to us.": ["staff", "waiter", "server", "waitress"],
    "The {} tasted bland.": ["food", "chicken", "sauce", "pasta", "cheese"],
    "The {} was too high.": ["price", "bill", "cost"],
}
PLAIN = [record(sentence.format(term), term) for sentence, terms in SAID.items() for term in terms for _ in range(3)]


@pytest.fixture(scope="module")
def minilm():
    try:
        return snapshot_download(ENGLISH_EMBEDDINGS, allow_patterns=["*.json", "vocab.txt", "model.safetensors"])
    except OSError as error:
        pytest.skip(f"needs {ENGLISH_EMBEDDINGS} from the Hub: {error}")


def themes_of(summary):
    return dict(zip(summary.mentions.term, summary.mentions.theme, strict=True))


def test_terms_go_under_the_name_that_means_them_and_so_do_clauses(minilm):
    rows = [*PLAIN, record("We came by car. Way overpriced."), record("The parking was full.", "parking")]
    summary = summarize(rows, themes=["service", "food", "price"], embedding_model=minilm)
    found = themes_of(summary)
    assert [{found[term] for term in terms} for terms in SAID.values()] == [{"service"}, {"food"}, {"price"}]
    assert found["parking"] == "other"
    clauses = summary.mentions.query("term == ''")
    assert list(zip(clauses.quote, clauses.theme, strict=True)) == [("Way overpriced.", "price")]


def test_found_themes_keep_people_dishes_and_money_apart(minilm):
    found = themes_of(summarize(PLAIN, themes="auto", embedding_model=minilm))
    people, dishes, money = ({found[term] for term in terms} for terms in SAID.values())
    assert not people & dishes and not people & money and not dishes & money
    assert found["waiter"] == found["waitress"]


def test_a_term_does_not_join_a_shorter_one_with_another_meaning(minilm):
    terms = ["service", "service animal", "battery", "battery life", "Touch", "Touch Bar", "Touch ID", "of"]
    rows = [record(f"A word on {term} here.", term) for term in terms]
    topics = summarize(rows, themes="auto", embedding_model=minilm).mentions.query("term != ''").topic
    assert list(topics) == ["service", "service animal", "battery", "battery", "Touch", "Touch Bar", "Touch ID"]


def test_a_main_subject_that_no_name_covers_stays_under_other(minilm):
    rows = PLAIN + [row for row in PLAIN if "tasted" in row["text"]] * 3
    found = themes_of(summarize(rows, themes=["service", "price"], embedding_model=minilm))
    assert [{found[term] for term in terms} for terms in SAID.values()] == [{"service"}, {"other"}, {"price"}]


def test_a_clause_gets_its_polarity_from_what_the_terms_taught(minilm, tiny_judge):
    known = [review((term, side)) for term in ("food", "price") for side in ("negative", "positive")] * 25
    rows = [*PLAIN, *known, record("The food tasted awful."), record("The food tasted great.")]
    summary = summarize(rows, themes=["food", "price"], embedding_model=minilm, sentiment_model=tiny_judge)
    assert list(summary.mentions.query("term == ''").polarity) == ["negative", "positive"]


def test_the_saved_themes_come_back_as_edited(tiny_encoder, tmp_path, caplog):
    options, page, file = {"embedding_model": tiny_encoder}, tmp_path / "week.html", tmp_path / "week.themes.txt"
    first = summarize(PLAIN, themes="auto", **options)
    assert file in first.save(page)
    for saved in (file, tmp_path / "week.json"):
        assert themes_of(summarize(PLAIN[::-1], themes=saved, **options)) == themes_of(first)

    file.write_text(edited := "people: waiter, staff\nkitchen: server, food\n", encoding="utf-8-sig")
    second = summarize(PLAIN, themes=file, **options)
    assert [themes_of(second)[term] for term in ("waiter", "server")] == ["people", "kitchen"]
    second.save(page)
    assert {each["name"] for each in read_json(tmp_path / "week.json")["themes"]} - {"other"} == {"people", "kitchen"}
    assert file not in first.save(page)
    assert (file.read_text(encoding="utf-8-sig"), "has been edited, so it was kept" in caplog.text) == (edited, True)


def test_groups_overrule_themes(tiny_encoder, tmp_path):
    (tmp_path / "groups.txt").write_text("money: bill, pasta\n")
    summary = summarize(PLAIN, themes=["food", "price"], groups=tmp_path / "groups.txt", embedding_model=tiny_encoder)
    assert [themes_of(summary)[term] for term in ("bill", "pasta", "food")] == ["money", "money", "food"]


@pytest.mark.parametrize("rows", [[record("Fine.")], [record("The fan.", "fan")], [record("")]])
@pytest.mark.parametrize("themes", ["auto", ["noise"]])
def test_next_to_nothing_still_gives_a_page(tiny_encoder, tmp_path, rows, themes):
    summarize(rows, themes=themes, embedding_model=tiny_encoder).save(tmp_path / "page.html")
    assert "1 review" in (tmp_path / "page.html").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("themes", "cause"), [("themse.txt", "themse.txt"), (["auto", "food"], "either auto"), ("other", "a name besides")]
)
def test_mistaken_themes_are_named(themes, cause):
    with pytest.raises(PSTError, match=cause):
        summarize(PLAIN, themes=themes)


@given(
    st.lists(st.sampled_from(["good", "but", "A", " ", ". ", ", ", "\n", "<br>", "&amp;", "好。", "😀"])).map("".join)
)
def test_clauses_are_apart_and_in_order(text):
    spans = review_clauses(text)
    assert all(0 <= start < end <= len(text) and text[start:end].strip() == text[start:end] for start, end in spans)
    assert all(before[1] <= after[0] for before, after in pairwise(spans))
    assert sum(text[start:end].count("good") for start, end in spans) == text.count("good")
