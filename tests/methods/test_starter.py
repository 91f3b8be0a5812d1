"""Runs in which a named encoder learns the starter corpus, without labels and with few."""

import shutil
from pathlib import Path

import pytest
import torch
from huggingface_hub import ModelCard

from pst_hf import Extractor, PSTError
from pst_hf.cli.main import main
from pst_hf.data import sample
from pst_hf.models.layers import carry_head_over
from pst_hf.models.loading import load_with_new_head
from pst_hf.publish.wording import summary
from pst_hf.text.spans import ASPECT, POLARITIES
from pst_hf.text.tags import TagScheme
from pst_hf.training.tagger import SentimentTrainer
from pst_hf.utils.files import read_json, read_json_lines, write_json_lines
from tests.tiny import quick_run, typed_results

STEPS = {"starter": 200, "baseline": 20, "teacher": 10, "student": 10, "finetune": 5}


@pytest.fixture(scope="module")
def train(tiny_encoder, tiny_teacher, tmp_path_factory):
    cache = tmp_path_factory.mktemp("stages")

    def run(folder, **changes):
        settings = {
            "unlabeled_file": sample.UNLABELED_FILE,
            "teacher_model_name_or_path": [str(tiny_teacher)],
            "stages": {name: {"max_steps": count} for name, count in STEPS.items()},
            "trainer_settings": {},
            "stage_cache_dir": cache,
        }
        return quick_run(tiny_encoder, folder, **settings | changes)

    return run


@pytest.fixture(scope="module")
def unlabelled(train, tmp_path_factory):
    train(folder := tmp_path_factory.mktemp("unlabelled") / "model")
    return folder


def test_the_time_in_the_report_includes_the_starter_corpus(unlabelled):
    results = read_json(unlabelled / "results.json")
    receipts = list(Path(results["config"]["stage_cache_dir"]).glob("starter-*/stage.json"))
    assert len(receipts) == 2, "the student's and the teacher's"
    assert results["seconds"] > sum(read_json(each)["seconds"] for each in receipts)
    assert f"{results['seconds']:,.0f} seconds" in (unlabelled / "report.html").read_text("utf-8")


def test_raw_reviews_alone_give_terms_with_polarities_and_no_claim_of_a_score(unlabelled):
    results = read_json(unlabelled / "results.json")
    (terms,) = Extractor.from_pretrained(unlabelled)(["The service and the price are great."])
    assert [term["text"] for term in terms] == ["service", "price"]
    assert terms[0]["polarity"] in POLARITIES
    assert (results["final"]["round"], results["data"]["polarities"]) == (1, list(POLARITIES))
    card = ModelCard.load(unlabelled / "README.md")
    assert card.data.eval_results is None
    assert "--train_file" not in card.text
    for text in (
        card.text,
        (unlabelled / "report.html").read_text("utf-8"),
        summary(typed_results(unlabelled), unlabelled),
    ):
        assert "No person labelled anything" in text
        assert "Nothing was scored" in text
        assert "F1" not in text


def test_a_later_run_with_another_seed_reuses_the_starter_models_and_scores_a_test_file(
    unlabelled, train, tmp_path, trainings
):
    results = train(tmp_path, seed=7, test_file=sample.TEST_FILE, sentiment=False)
    assert list(trainings) == ["student-1"]
    assert results["final"]["test"]["f1"] > 0.2
    assert list(read_json(tmp_path / "config.json")["id2label"].values()) == ["O", "B-ASPECT", "I-ASPECT"]
    card = (tmp_path / "README.md").read_text("utf-8")
    assert "No person labelled anything" in card
    assert "Nothing was scored" not in card


def test_few_labels_are_all_learnt_with_their_own_types_and_scored_in_folds(unlabelled, train, tmp_path, trainings):
    records = read_json_lines(sample.TRAIN_FILE)[:45]
    typed = [record | {"terms": [term | {"label": "PART"} for term in record["terms"]]} for record in records]
    write_json_lines(tmp_path / "few.jsonl", typed)
    results = train(model := tmp_path / "model", train_file=tmp_path / "few.jsonl", starter=True)
    assert [trainings[name]["rows"] for name in ("fold-1", "fold-2", "fold-3", "baseline")] == [30, 30, 30, 45]
    assert results["final"]["validation"]["support"] == sum(len(record["terms"]) for record in records)
    assert list(results["final"]["validation"]["by_label"]) == ["PART"]
    assert 0.2 < results["final"]["validation"]["f1"] < 1
    assert "baseline, cross-validated in 3 folds" in (model / "README.md").read_text("utf-8")
    assert "In cross-validation, the baseline scores" in (model / "report.html").read_text("utf-8")
    assert "did not help" not in summary(typed_results(model), model)
    assert train(model, train_file=tmp_path / "few.jsonl", starter=True) == results


def test_labels_without_polarities_are_learnt_with_the_starters_opinion_of_them(train, tmp_path, monkeypatch):
    seen, record_labels = {}, SentimentTrainer.record_labels

    def watched(self, record, offsets):
        labels = record_labels(self, record, offsets)
        seen[record["text"]] = sum(sum(token[len(self.scheme.plain_names) :]) for token in labels)
        return labels

    monkeypatch.setattr(SentimentTrainer, "record_labels", watched)
    records = [record for record in read_json_lines(sample.TRAIN_FILE) if record["terms"]][:12]
    write_json_lines(tmp_path / "few.jsonl", records)
    train(tmp_path / "model", train_file=tmp_path / "few.jsonl", starter=True, sentiment=True)
    assert min(seen[record["text"]] for record in records) >= 1


def test_a_deleted_card_of_a_run_without_scores_is_written_again(unlabelled, train, tmp_path):
    shutil.copytree(unlabelled, model := tmp_path / "model")
    (model / "README.md").unlink()
    train(model)
    assert (model / "README.md").read_text("utf-8") == (unlabelled / "README.md").read_text("utf-8")


def test_another_language_is_told_what_it_gets(unlabelled, train, tmp_path):
    train(
        tmp_path,
        language="de",
        method="supervised",
        teacher_model_name_or_path=[],
        stages={"starter": {"max_steps": STEPS["starter"]}},
    )
    assert "The starter corpus is in English" in summary(typed_results(tmp_path), tmp_path)


@pytest.mark.parametrize("flags", [["--method", "pst_dis"], ["--starter", "false"], ["--post_train"]])
def test_what_needs_labels_says_so(flags, tmp_path, capsys):
    assert main(["train", "--unlabeled_file", str(sample.UNLABELED_FILE), "--output_dir", str(tmp_path), *flags]) == 2
    assert "label" in capsys.readouterr().err.splitlines()[-1]


def test_a_test_file_alone_is_refused(tiny_encoder, tmp_path):
    with pytest.raises(PSTError, match="no labelled data"):
        quick_run(tiny_encoder, tmp_path, test_file=sample.TEST_FILE)


def test_a_head_that_is_carried_over_to_types_keeps_its_boundaries_and_polarities(tiny_encoder):
    old, new = TagScheme.for_labels([ASPECT], POLARITIES), TagScheme.for_labels(["A", "B"], POLARITIES)
    model = load_with_new_head(str(tiny_encoder), old.names, seed=0).eval()
    model.config.polarities = list(POLARITIES)
    torch.nn.init.normal_(model.classifier.weight)
    ids = torch.arange(5, 25)[None]
    before = model(ids).logits[0].softmax(-1).detach().numpy()
    carry_head_over(model, new.names, POLARITIES)
    after = model(ids).logits[0].softmax(-1).detach().numpy()
    assert after[:, 0] == pytest.approx(before[:, 0], abs=1e-5)
    assert after @ new.to_polarity == pytest.approx(before @ old.to_polarity, abs=1e-5)
