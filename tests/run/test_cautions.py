"""Scores that would mislead are said to."""

import pytest

from pst_hf import PSTConfig
from pst_hf.data import sample
from pst_hf.data.pool import count_learnt
from pst_hf.publish.wording import cautions, verdict
from pst_hf.run.data import load_run_data
from pst_hf.run.results import Gain
from tests.tiny import quick_run, typed_results

BRIEF = {"method": "supervised", "stages": {"baseline": {"max_steps": 1}, "finetune": {"max_steps": 1}}}
REVIEW = "I bought it in May. The battery life is far too short for me! Great. The keys rattle when I type fast."


def test_validation_sentences_that_an_earlier_run_learnt(tiny_encoder, tmp_path, caplog):
    first, files = tmp_path / "first", {"train_file": sample.TRAIN_FILE}
    assert quick_run(tiny_encoder, first, **BRIEF, **files, train_on_validation=True)["data"]["learnt"] == {}
    quick_run(first, tmp_path / "second", **BRIEF, **files, validation_file=first / "data" / "validation.jsonl")
    for text in (caplog.text, (tmp_path / "second" / "README.md").read_text("utf-8")):
        assert "48 of the 48 validation texts were learnt" in text


@pytest.mark.parametrize(
    ("held_out", "learnt", "count"),
    [
        ("the battery life is FAR too short for me", REVIEW, 1),
        (REVIEW, "The battery life is far too short for me. The keys rattle when I type fast.", 1),
        (REVIEW, "Great!", 0),
        ("Great!", REVIEW, 0),
        ("Great!", "great", 1),
        ("?!", "...", 0),
    ],
)
def test_a_text_is_learnt_if_most_of_it_stands_in_a_learnt_one(held_out, learnt, count):
    assert count_learnt([held_out], [learnt]) == count


def test_a_pool_without_terms_is_not_credited_with_a_gain(finished_run):
    results = typed_results(finished_run)
    results.gain = Gain("test", f1=0.05, low=0.02, high=0.08)
    assert verdict(results).startswith("Self-training helped")
    for each in results.rounds:
        each.kept_terms = 0
    assert verdict(results).startswith("Self-training had nothing to teach")


def test_a_model_that_finds_nothing_comes_with_advice(tiny_encoder, finished_run, tmp_path):
    results = quick_run(tiny_encoder, tmp_path, method="supervised", stages={"baseline": {"max_steps": 5}})
    assert results["final"]["test"]["recall"] == 0
    assert "finds none of the terms in the test sentences" in (tmp_path / "README.md").read_text("utf-8")
    assert not any("finds none" in each for each in cautions(typed_results(finished_run)))


def test_a_pool_in_another_language_is_warned_of(tmp_path, caplog):
    load_run_data(PSTConfig(), {})
    assert "not in the model's language" not in caplog.text
    lines = (f"Der Akku hält nur {hours} Stunden, und der Bildschirm ist viel zu dunkel.\n" for hours in range(20))
    (tmp_path / "raw.txt").write_text("".join(lines), "utf-8")
    load_run_data(PSTConfig(train_file=sample.TRAIN_FILE, unlabeled_file=tmp_path / "raw.txt"), {})
    assert "The raw reviews: texts that are not in the model's language, 'en'" in caplog.text
