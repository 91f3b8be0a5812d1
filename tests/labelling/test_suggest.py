import json
import shutil
from collections import Counter
from xml.etree import ElementTree

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pst_hf import Discriminator, Extractor, PSTConfig
from pst_hf.cli.main import main
from pst_hf.data import sample
from pst_hf.data.labels.labelled import read_labelled
from pst_hf.data.pool import sentence_key
from pst_hf.labelling.doubt import Candidate, assess, choose
from pst_hf.labelling.suggest import label_studio_setup, serialize
from pst_hf.models.loading import load_tokenizer, load_trained
from pst_hf.run.data import load_run_data
from pst_hf.utils.files import read_json, read_json_lines, write_json, write_json_lines
from tests.tiny import record


def candidate(text, **doubts):
    return Candidate(text, [], [], doubts)


def spans(records):
    return [(row["text"], [(term["start"], term["end"], term["label"]) for term in row["terms"]]) for row in records]


def suggest(capsys, model, file, *flags):
    assert main(["suggest", str(model), str(file), "--num_threads", "1", *map(str, flags)]) == 0
    out, said = capsys.readouterr()
    return [json.loads(line) for line in out.splitlines()], said


def test_doubtful_sentences_come_first_but_not_twice_about_one_word():
    candidates = [
        candidate("sure", screen=0.01),
        candidate("hinge", hinge=0.5),
        candidate("hinge again", hinge=0.49),
        candidate("bezel", bezel=0.3),
    ]
    assert [each.text for each in choose(candidates, 3)] == ["hinge", "bezel", "hinge again"]


@given(st.lists(st.dictionaries(st.sampled_from("abcd"), st.floats(0, 1)), max_size=12))
def test_the_queue_chooses_as_a_full_search_would(doubts):
    left = [Candidate(str(number), [], [], each) for number, each in enumerate(doubts)]
    chosen, covered = choose(left, 20), Counter()
    assert len(chosen) == len(left)
    for each in chosen:
        assert each.doubt(covered) == pytest.approx(max(other.doubt(covered) for other in left))
        left.remove(each)
        covered.update(each.doubts.keys())


def test_doubt_points_at_the_models_mistakes(tiny_tagger):
    test = read_json_lines(sample.TEST_FILE)
    candidates = assess([row["text"] for row in test], Extractor.from_pretrained(tiny_tagger), None)
    found = spans({"text": each.text, "terms": each.terms} for each in candidates)
    wrong = {ours[0] for ours, gold in zip(found, spans(test), strict=True) if ours != gold}
    assert sum(each.text in wrong for each in choose(candidates, 20)) / 20 > 1.3 * len(wrong) / len(test)


def test_a_dispute_raises_the_doubt(finished_run):
    texts = [row["text"] for row in read_json_lines(sample.TEST_FILE)]
    extractor = Extractor.from_pretrained(finished_run)
    model = load_trained(finished_run / "discriminator")
    model.classifier.bias.data -= 10  # so short a run accepts everything
    judge = Discriminator(model, load_tokenizer(str(finished_run)))
    pairs = list(zip(assess(texts, extractor, None), assess(texts, extractor, judge), strict=True))
    assert {bool(alone.terms) for alone, _ in pairs} == {True, False}
    for alone, judged in pairs:
        assert judged.disputed == alone.terms
        assert (judged.doubt() > alone.doubt()) == bool(alone.terms)


def test_labelled_sentences_are_not_suggested(finished_run, tmp_path, capsys):
    labelled = [read_json_lines(finished_run / f"data/{s}.jsonl")[0]["text"] for s in ("train", "validation", "test")]
    new = ["The hinge creaks at night.", "My webcam shows only green."]
    (tmp_path / "reviews.txt").write_text("\n".join([*map(str.upper, labelled), " ".join(new), new[0]]))
    rows, said = suggest(capsys, finished_run, tmp_path / "reviews.txt")
    assert sorted(row["text"] for row in rows) == sorted(new)
    assert "The discriminator disputes" in said

    write_json(tmp_path / "earlier.json", [{"data": {"text": new[0]}, "predictions": []}])
    rows, _ = suggest(capsys, finished_run, tmp_path / "reviews.txt", "--exclude_file", tmp_path / "earlier.json")
    assert [row["text"] for row in rows] == new[1:]


def test_only_held_out_sentences_are_offered_for_validation(finished_run, tmp_path, capsys):
    model, flags = shutil.copytree(finished_run, tmp_path / "model"), ["--max_unlabeled_samples", 3]
    assert "--validation_file" in suggest(capsys, model, sample.UNLABELED_FILE, *flags)[1]
    results = read_json(model / "results.json")
    write_json(model / "results.json", results | {"plan": results["plan"] | {"folds": 3}})
    assert "--validation_file" not in suggest(capsys, model, sample.UNLABELED_FILE, *flags)[1]


def test_a_model_without_its_run_says_what_it_lacks(tiny_tagger, capsys):
    rows, said = suggest(capsys, tiny_tagger, sample.UNLABELED_FILE, "--num_sentences", 5)
    assert len(rows) == 5
    assert "--exclude_file" in said
    assert "by the model's doubt." in said


@pytest.mark.parametrize(
    ("tool", "name"), [("records", "n.jsonl"), ("label-studio", "n.json"), ("doccano", "n.jsonl")]
)
def test_the_export_trains_as_it_is_on_the_same_validation_set(finished_run, tmp_path, capsys, tool, name):
    flags = ["--num_sentences", 20, "--max_unlabeled_samples", 60]
    expected, _ = suggest(capsys, finished_run, sample.UNLABELED_FILE, *flags)
    suggest(capsys, finished_run, sample.UNLABELED_FILE, *flags, "--format", tool, "--output", tmp_path / name)
    export = shutil.copy(tmp_path / name, tmp_path / f"export-{name}")
    if tool == "label-studio":  # Submitting a task copies its prediction.
        tasks = json.loads(export.read_text())
        write_json(export, [task | {"annotations": [{"result": task["predictions"][0]["result"]}]} for task in tasks])
    elif tool == "doccano":
        write_json_lines(export, [{"id": n, **row, "Comments": []} for n, row in enumerate(read_json_lines(export))])
    assert any(row["terms"] for row in expected)
    assert spans(read_labelled(export).records) == spans(expected)

    validation = finished_run / "data" / "validation.jsonl"
    data = load_run_data(PSTConfig(train_file=[sample.TRAIN_FILE, export], validation_file=validation, seed=7), {})
    assert data.validation == read_json_lines(validation)
    assert len(data.train) == len(read_json_lines(finished_run / "data" / "train.jsonl")) + 20
    assert {sentence_key(row["text"]) for row in data.train}.isdisjoint(
        sentence_key(r["text"]) for r in data.validation
    )


def test_offsets_after_an_emoji_are_in_each_tools_own_units(tmp_path):
    row = record("😀 The screen glows.", "screen")
    chosen = [Candidate(row["text"], row["terms"], [], {})]
    assert json.loads(serialize(chosen, "label-studio"))[0]["predictions"][0]["result"][0]["value"]["start"] == 6
    assert json.loads(serialize(chosen, "doccano"))["label"] == [[7, 13, "ASPECT"]]
    (tmp_path / "export.jsonl").write_text(serialize(chosen, "doccano"), encoding="utf-8")
    assert read_labelled(tmp_path / "export.jsonl").records == [row]


def test_the_labelling_interface_holds_any_label():
    labels = ['R&D "lab"', "<part>"]
    assert [each.get("value") for each in ElementTree.fromstring(label_studio_setup(labels)).iter("Label")] == labels


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--output", "corrected.jsonl"], "may hold corrections"),
        (["--output", "next.jsonl", "--format", "label-studio"], "ends in .json,"),
        (["--output", "next.ods"], "ends in .xlsx, .csv, .jsonl"),
        (["--format", "xlsx"], "Add --output next.xlsx"),
        (["--num_sentences", "0"], "at least 1"),
        (["--exclude_file", "missing.json"], "missing.json: no such file"),
        (["--exclude_file", "corrected.jsonl"], "no sentence that is not labelled already"),
    ],
)
def test_mistakes_are_named(finished_run, tmp_path, monkeypatch, capsys, flags, cause):
    monkeypatch.chdir(tmp_path)
    write_json_lines(tmp_path / "corrected.jsonl", [record("The hinge creaks at night.", "hinge")])
    assert main(["suggest", str(finished_run), "corrected.jsonl", *flags]) == 2
    assert cause in capsys.readouterr().err
