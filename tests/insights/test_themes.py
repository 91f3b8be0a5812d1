import shutil
import sqlite3
from contextlib import closing

import numpy as np
import pytest
import torch
from huggingface_hub import snapshot_download
from transformers import AutoModel, AutoTokenizer

from pst_hf import PSTError, summarize
from pst_hf.insights.cache import Cache
from pst_hf.insights.embedding import ENGLISH_EMBEDDINGS, Embedder
from pst_hf.insights.vectors import unit
from pst_hf.utils.files import read_json, write_json
from tests.insights.reviews import review
from tests.tiny import record

SAID = {
    "The {} was rude to us.": ["staff", "waiter", "server", "waitress"],
    "The {} tasted bland.": ["food", "chicken", "sauce", "pasta", "cheese"],
    "The {} was too high.": ["price", "bill", "cost"],
}
PLAIN = [record(sentence.format(term), term) for sentence, terms in SAID.items() for term in terms]
PLAIN = [row | {"id": number} for number, row in enumerate(PLAIN * 3)]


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
    rows = PLAIN + [row | {"id": 100 + n} for n, row in enumerate([r for r in PLAIN if "tasted" in r["text"]] * 3)]
    found = themes_of(summarize(rows, themes=["service", "price"], embedding_model=minilm))
    assert [{found[term] for term in terms} for terms in SAID.values()] == [{"service"}, {"other"}, {"price"}]


def test_a_theme_given_by_examples_takes_only_what_fits(minilm):
    rows = [*PLAIN, record("The toilets were filthy.", "toilets"), record("So dirty everywhere."), record("Too loud.")]
    found = summarize(rows, themes=["food", "cleanliness: dirty, filthy"], embedding_model=minilm).mentions
    assert set(found.query("theme == 'cleanliness'").quote) == {"The toilets were filthy.", "So dirty everywhere."}


def test_a_model_with_its_own_pooling_and_prompt_is_run_as_it_says(tiny_encoder, tmp_path):
    folder = shutil.copytree(tiny_encoder, tmp_path / "model")
    (folder / "pool").mkdir()
    write_json(folder / "modules.json", [{"path": "pool", "type": "sentence_transformers.models.Pooling"}])
    write_json(folder / "pool" / "config.json", {"pooling_mode_cls_token": True, "pooling_mode_mean_tokens": False})
    write_json(folder / "config_sentence_transformers.json", {"prompts": {"p": "the "}, "default_prompt_name": "p"})
    Embedder(str(folder), torch.device("cpu"), 1, Cache(tmp_path))(["screen is bright"])
    inputs = AutoTokenizer.from_pretrained(folder)("the screen is bright", return_tensors="pt")
    expected = unit(AutoModel.from_pretrained(folder)(**inputs).last_hidden_state[0, 0].detach().numpy())
    with closing(sqlite3.connect(tmp_path / "cache.sqlite")) as cache:
        (stored,) = cache.execute("SELECT value FROM outputs ORDER BY rowid DESC").fetchone()
    assert np.frombuffer(stored, np.float16) == pytest.approx(expected, abs=1e-3)


def test_a_model_whose_cosines_are_all_high_is_brought_to_the_usual_range(tiny_encoder):
    vectors = Embedder(str(tiny_encoder), torch.device("cpu"), 1, Cache(None))(
        ["screen", "the fan is loud", "good price"]
    )
    assert (vectors @ vectors.T)[np.triu_indices(3, 1)].max() < 0.6


def test_a_sentiment_model_of_ones_own_judges_the_clauses_without_a_term(minilm, tiny_judge):
    rows = [review(("price", "negative")), record("Way overpriced.")]
    summary = summarize(rows, themes=["price"], embedding_model=minilm, sentiment_model=tiny_judge)
    assert list(summary.mentions.polarity) == ["negative"]  # The random judge is sure of nothing.


def test_deeply_nested_themes_are_refused(tmp_path):
    (tmp_path / "themes.json").write_text('{"themes": ' + "[" * 100_000)
    with pytest.raises(PSTError, match="expected a summary's JSON"):
        summarize(PLAIN, themes=tmp_path / "themes.json")


@pytest.mark.filterwarnings("error::RuntimeWarning", "error::UserWarning")
def test_cases_of_row_order_and_opposite_topics(shared):
    cases = shared / "cases" / "findings"
    one, other = (summarize(cases / f"row_order_{each}.jsonl", themes="auto") for each in "ab")
    assert one.themes.equals(other.themes)
    assert one.problems.drop(columns="rows").equals(other.problems.drop(columns="rows"))
    assert len(summarize(cases / "two_opposite_topics.csv", themes="auto", rating="stars").themes) >= 1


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


@pytest.mark.parametrize("rows", [[record("Fine.")], [record("The fan.", "fan")]])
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
