"""Polarity, on made-up sentences in which one adjective decides it."""

import csv
import json
import re
from itertools import islice, product

import pytest
import torch
from transformers import AutoModelForSequenceClassification

from pst_hf import Extractor, PSTConfig, PSTError
from pst_hf.cli.main import main
from pst_hf.data import sample
from pst_hf.data.labels.labelled import read_labelled
from pst_hf.inference.clause_sentiment import ClauseSentiment
from pst_hf.inference.export import export
from pst_hf.methods.auto import SENTIMENT_TEACHER, choose_sentiment_teacher
from pst_hf.methods.planning import plan_run
from pst_hf.models.loading import load_tokenizer, save_model
from pst_hf.run.data import load_run_data
from pst_hf.text.spans import make_term
from pst_hf.utils.files import read_json, write_json_lines
from tests.tiny import Unloaded, distilling, offered, quick_run, steps

TERMS = {"screen": "DISPLAY", "keyboard": "INPUT", "battery life": "POWER", "fan": "POWER", "trackpad": "INPUT"}
ADJECTIVES = {"positive": ["great", "good"], "negative": ["loud", "slow"], "neutral": ["new"]}


def made_up(count, seed, polarities=tuple(ADJECTIVES)):
    """Every term meets every adjective on every day, so that nothing else tells the polarity."""
    opinions = [(polarity, word) for polarity in polarities for word in ADJECTIVES[polarity]]
    records = []
    for number, (day, term, (polarity, word)) in enumerate(islice(product(range(10), TERMS, opinions), count)):
        text = f"The {term} is {word} on day {day} {seed}."
        found = [make_term(text, 4, 4 + len(term)) | {"polarity": polarity}]
        empty = {"text": f"It is day {seed}{number}.", "terms": []}
        records.append({"text": text, "terms": found} if number % 11 else empty)
    return records


def files(folder, change=lambda term: term):
    """Training sentences whose terms `change` may alter, test sentences, and raw reviews with stars."""
    train = [record | {"terms": list(map(change, record["terms"]))} for record in made_up(120, 1)]
    raw = [each for each in made_up(120, 3, ("positive", "negative")) if each["terms"]]
    stars = [{"text": each["text"], "stars": 5 if each["terms"][0]["polarity"] == "positive" else 1} for each in raw]
    for name, rows in {"train": train, "test": made_up(40, 2), "unlabeled": stars}.items():
        write_json_lines(folder / f"{name}.jsonl", rows)
    paths = {f"{name}_file": folder / f"{name}.jsonl" for name in ("train", "test", "unlabeled")}
    return paths | {"language": "en", "long_text_probability": 0, "join_probability": 0, "trainer_settings": {}}


def planned_data(config):
    data = load_run_data(config, {})
    return data.for_plan(plan_run(config, data, lambda name: Unloaded(name, name, "", None, 384, 6, 0, 0)))


def without_polarity(term):
    return {name: value for name, value in term.items() if name != "polarity"}


@pytest.fixture(scope="module")
def classifier(tiny_encoder, tmp_path_factory):
    torch.manual_seed(0)
    labels = {"id2label": {0: "POSITIVE", 1: "NEGATIVE"}, "label2id": {"POSITIVE": 0, "NEGATIVE": 1}}
    model = AutoModelForSequenceClassification.from_pretrained(tiny_encoder, **labels)
    tokenizer, optimizer = load_tokenizer(str(tiny_encoder)), torch.optim.Adam(model.parameters(), 5e-3)
    records = [each for each in made_up(100, 4, ("positive", "negative")) if each["terms"]]
    inputs = tokenizer([each["text"] for each in records], padding=True, return_tensors="pt")
    targets = torch.tensor([int(each["terms"][0]["polarity"] == "negative") for each in records])
    for _ in range(60):
        optimizer.zero_grad()
        model(**inputs, labels=targets).loss.backward()
        optimizer.step()
    save_model(model, tokenizer, folder := tmp_path_factory.mktemp("classifier"))
    return folder


@pytest.fixture(scope="module")
def model(tiny_encoder, tiny_teacher, classifier, tmp_path_factory):
    folder, stages = (
        tmp_path_factory.mktemp("sentiment"),
        steps(polarity=60, baseline=150, teacher=200, student=40, finetune=30),
    )
    settings = distilling(tiny_teacher, stages=stages, sentiment=True, sentiment_model_name_or_path=classifier)
    quick_run(tiny_encoder, folder / "model", **settings | files(folder))
    return folder / "model"


def test_each_clause_gets_the_classifiers_opinion_of_it(classifier):
    text = "The screen is great on day 1 4, but the fan is loud on day 2."
    (column,) = ClauseSentiment(str(classifier), torch.device("cpu"))({"text": [text]})["positive_probability"]
    assert [round(each) for each in column] == [1] * 9 + [0] * 9


def test_one_model_finds_terms_and_all_three_polarities_in_the_stock_pipeline_too(model, monkeypatch, capsys):
    results = read_json(model / "results.json")
    for scores in (results["final"]["test"], results["pipeline"]):
        assert min(scores["f1"], *(each["f1"] for each in scores["sentiment"]["by_polarity"].values())) > 0.9
    assert {term["polarity"] for row in offered(model, 1) for term in row["terms"]} == {"positive", "negative"}
    card = (model / "README.md").read_text("utf-8")
    assert all(fact in card for fact in ("| negative |", "| polarity |", "is model-labelled, by"))
    assert "gives no sentiment" not in card
    monkeypatch.chdir(model)
    exec(re.search(r"```python\n(.*?)```", card, re.DOTALL)[1], {})
    assert re.search(r"\('battery[ a-z]*', '(positive|negative|neutral)'\)", capsys.readouterr().out)


def test_polarity_reaches_onnx_csv_and_evaluate(model, tmp_path, capsys, caplog):
    export(model)
    ((term,),) = Extractor.from_pretrained(model, backend="onnx")(["The fan is loud on day 5."])
    assert (term["text"], term["label"], term["polarity"]) == ("fan", "ASPECT", "negative")
    assert term["polarity_score"] > 0.5
    (tmp_path / "raw.txt").write_text("The fan is loud on day 5.\nThe screen is good on day 6.\n")
    assert main(["extract", str(model), str(tmp_path / "raw.txt"), "--output", str(tmp_path / "out.csv")]) == 0
    with (tmp_path / "out.csv").open(encoding="utf-8-sig") as file:
        assert [row["polarity_list"] for row in csv.DictReader(file)] == ["negative", "positive"]
    back = read_labelled(tmp_path / "out.csv")
    assert [each["terms"][0]["polarity"] for each in back.records] == ["negative", "positive"]
    assert "polarity_list" not in back.describe()
    capsys.readouterr()
    assert main(["evaluate", str(model), str(model.parent / "test.jsonl")]) == 0
    expected = read_json(model / "results.json")["final"]["test"]["sentiment"]
    assert json.loads(capsys.readouterr().out)["sentiment"] == expected


@pytest.mark.parametrize("source", ["stars", "classifier"])
def test_raw_reviews_teach_polarity_where_the_labels_have_none(tiny_encoder, classifier, tmp_path, source):
    teaching = (
        {"unlabeled_rating_column": "Stars"} if source == "stars" else {"sentiment_model_name_or_path": classifier}
    )
    settings = {"method": "supervised", "sentiment": True, "stages": steps(polarity=80, baseline=60)}
    results = quick_run(tiny_encoder, tmp_path / "model", **settings | teaching | files(tmp_path, without_polarity))
    scores = results["final"]["test"]["sentiment"]["by_polarity"]
    assert min(scores["positive"]["recall"], scores["negative"]["recall"]) > 0.9
    assert results["data"]["polarities"] == ["negative", "positive"]
    assert "Wrong polarities" in (tmp_path / "model" / "report.html").read_text("utf-8"), "the neutral terms"
    if source == "stars":
        with pytest.raises(PSTError, match=r"What differs: .*the raw reviews' ratings"):
            quick_run(tiny_encoder, tmp_path / "model", **settings | files(tmp_path, without_polarity))


def test_typed_terms_of_which_some_have_a_polarity_in_the_papers_method_and_back_from_a_tool(tiny_encoder, tmp_path):
    def typed(term):
        return (without_polarity(term) if term["text"] == "fan" else term) | {"label": TERMS[term["text"]]}

    stages = steps(baseline=250, pretrain=1, finetune=1, discriminator=1)
    settings = {"method": "pst_dis", "num_rounds": 1, "select": "best", "sentiment": True, "stages": stages}
    results = quick_run(
        tiny_encoder, model := tmp_path / "model", **settings | files(tmp_path, typed) | {"test_file": None}
    )
    assert results["final"]["validation"]["sentiment"]["joint_f1"] > 0.8
    (tmp_path / "raw.txt").write_text("The screen is slow on day 77.\n")
    for tool, name in {"label-studio": "next.json", "doccano": "next.jsonl"}.items():
        flags = ["--format", tool, "--output", str(tmp_path / name)]
        assert main(["suggest", str(model), str(tmp_path / "raw.txt"), *flags]) == 0
        (tmp_path / name).write_text((tmp_path / name).read_text().replace('"predictions"', '"annotations"'))
        ((term,),) = [record["terms"] for record in read_labelled(tmp_path / name).records]
        assert (term["text"], term["label"], term["polarity"]) == ("screen", "DISPLAY", "negative")


def test_a_plain_encoder_leaves_polarities_out_and_the_user_is_told_of_it(tmp_path, caplog):
    data = planned_data(PSTConfig(**files(tmp_path), starter=False))
    assert (data.polarities, data.terms_with_polarity) == ([], 0)
    assert "--sentiment learns them too" in caplog.text


@pytest.mark.parametrize(
    ("change", "settings", "expected"),
    [
        (dict, {}, ["negative", "neutral", "positive"]),
        (without_polarity, {}, ["negative", "neutral", "positive"]),
        (lambda term: term | {"polarity": "positive"}, {}, ["negative", "positive"]),
        (without_polarity, {"model_name_or_path": "mine", "starter": True}, ["negative", "neutral", "positive"]),
        (dict, {"sentiment": False}, []),
    ],
)
def test_a_model_that_starts_with_polarities_keeps_them(tmp_path, change, settings, expected):
    assert planned_data(PSTConfig(**files(tmp_path, change) | settings)).polarities == expected


def test_a_checklists_polarities_are_learnt_from_any_start(tmp_path):
    rows = ["x,The fan is loud.,fan,negative", "x,The screen is great.,screen,positive", "x,It came today.,,"]
    (tmp_path / "next.csv").write_text("\n".join(["checked,sentence,term 1,polarity 1", *rows]))
    settings = {"train_file": tmp_path / "next.csv", "validation_file": sample.TEST_FILE, "model_name_or_path": "mine"}
    assert planned_data(PSTConfig(**settings)).terms_with_polarity == 2
    assert planned_data(PSTConfig(**settings, sentiment=False)).terms_with_polarity == 0


def test_a_checklist_without_a_polarity_to_learn_does_not_ask_for_sentiment(tmp_path):
    rows = ["x,The fan is so-so.,fan,mixed", "x,It came today.,,"]
    (tmp_path / "next.csv").write_text("\n".join(["checked,sentence,term 1,polarity 1", *rows]))
    settings = {"train_file": tmp_path / "next.csv", "validation_file": sample.TEST_FILE, "model_name_or_path": "mine"}
    assert planned_data(PSTConfig(**settings)).polarities == []


def test_the_default_teacher_is_for_english_and_another_language_needs_some_source(tmp_path):
    def teacher(change, **settings):
        config = PSTConfig(**files(tmp_path, change) | settings, sentiment=True)
        return choose_sentiment_teacher(config, load_run_data(config, {}))

    assert teacher(dict) == teacher(without_polarity, model_name_or_path="mine") == SENTIMENT_TEACHER
    assert teacher(dict, model_name_or_path="mine") is teacher(dict, language="xx") is None
    with pytest.raises(PSTError, match="nothing here teaches polarity"):
        teacher(without_polarity, language="xx")
