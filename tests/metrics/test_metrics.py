import json

import evaluate
import pytest

from pst_hf import SpanF1
from pst_hf.cli.main import main
from pst_hf.data import sample
from pst_hf.metrics.scores import gain_interval
from pst_hf.utils.files import read_json, write_json_lines
from tests.tiny import record

TEXT = "The battery life and the screen beat my old laptop for the price"
GOLD = record(TEXT, "battery life", "screen", "price")
PREDICTED = record(TEXT, "battery", "screen", "old", "laptop")


def test_only_exact_spans_count_and_each_error_has_a_kind():
    metric = SpanF1()
    assert isinstance(metric, evaluate.Metric)
    scores = metric.compute(predictions=[PREDICTED["terms"], []], references=[GOLD["terms"], []])
    assert (scores["precision"], scores["recall"], scores["f1"]) == pytest.approx((1 / 4, 1 / 3, 2 / 7))
    assert scores["errors"] == {"missed": 1, "spurious": 2, "boundary": 1, "label": 0}


def test_a_wrong_type_is_wrong_for_both_labels():
    gold = record(TEXT, "screen")["terms"]
    scores = SpanF1().compute(predictions=[[{**gold[0], "label": "PART"}]], references=[gold])
    assert scores["errors"]["label"] == 1
    assert {label: (each["f1"], each["support"]) for label, each in scores["by_label"].items()} == {
        "ASPECT": (0, 1),
        "PART": (0, 0),
    }


def test_the_tag_score_forgives_a_gold_span_that_ends_inside_a_word():
    text = "No dress code here"
    predicted, gold = record(text, "dress code")["terms"], record(text, "dress cod")["terms"]
    scores = SpanF1().compute(predictions=[predicted], references=[gold], texts=[text])
    assert (scores["f1"], scores["tag_f1"]) == (0, 1)


def test_the_interval_of_a_gain_is_paired():
    gold = [GOLD["terms"]] * 40
    half = [GOLD["terms"], []] * 20
    assert gain_interval(half, half, gold) == (0, 0)
    low, high = gain_interval(half, gold, gold)
    assert 0.15 < low < 1 / 3 < high < 0.55


@pytest.fixture
def files(tmp_path):
    write_json_lines(tmp_path / "gold.jsonl", [GOLD, record("Fine.")])
    write_json_lines(tmp_path / "theirs.jsonl", [PREDICTED, record("Fine.")])
    return str(tmp_path / "theirs.jsonl"), str(tmp_path / "gold.jsonl")


def test_evaluate_scores_another_tools_predictions(files, capsys):
    assert main(["evaluate", "--predictions", *files]) == 0
    assert json.loads(capsys.readouterr().out)["f1"] == pytest.approx(2 / 7)


@pytest.mark.parametrize(
    ("rows", "cause"),
    [([record("Fine."), PREDICTED], "record 1: the text is 'Fine.'"), ([PREDICTED], "it has 1 records")],
)
def test_evaluate_refuses_predictions_for_other_texts(files, tmp_path, capsys, rows, cause):
    write_json_lines(tmp_path / "theirs.jsonl", rows)
    assert main(["evaluate", "--predictions", *files]) == 2
    assert cause in capsys.readouterr().err


def test_evaluate_never_replaces_its_input(files, capsys):
    assert main(["evaluate", "--predictions", *files, "--output", files[1]]) == 2
    assert "would replace the input" in capsys.readouterr().err


def test_evaluate_gives_the_score_that_the_run_reported(finished_run, tmp_path):
    assert main(["evaluate", str(finished_run), str(sample.TEST_FILE), "--output", str(tmp_path / "scores.json")]) == 0
    assert read_json(tmp_path / "scores.json") == read_json(finished_run / "results.json")["final"]["test"]
