"""Default runs start from the built-in models, for which a tiny tagger stands in."""

import pytest
import torch

from pst_hf import Extractor, PSTConfig, PSTError
from pst_hf.data import sample
from pst_hf.methods.auto import MULTILINGUAL_TEACHER
from pst_hf.models import builtin
from pst_hf.models.loading import load_trained, weights_digest
from pst_hf.publish.wording import cautions
from pst_hf.run.encoders import Encoder
from pst_hf.stages.curriculum import certainty
from pst_hf.training.tagger import SentimentTrainer
from pst_hf.utils.files import read_json, read_json_lines
from tests.tiny import Unloaded, distilling, offered, planned, quick_run, record, sample_data, steps, typed_results

FILES = {"model_name_or_path": None, "unlabeled_file": sample.UNLABELED_FILE, "max_unlabeled_samples": 40}


def test_without_labels_only_the_student_trains(tiny_builtin, tiny_tagger, tmp_path, trainings):
    results = quick_run("", tmp_path, **FILES, stages=steps(student=2), learning_rate=1e-4)
    assert (results["plan"]["encoder"], results["plan"]["teachers"]) == ("builtin", ["builtin-teacher"])
    assert list(trainings) == ["student-1"]
    assert trainings["student-1"]["before"] == weights_digest(load_trained(tiny_tagger).base_model)
    extractor = Extractor.from_pretrained(tmp_path)
    assert [(term["text"], term["polarity"]) for term in extractor(["The screen is great."])[0]] == [
        ("screen", "positive")
    ]
    assert not extractor.finds_clauses, "nothing has kept those outputs true"
    assert "built-in models" in cautions(typed_results(tmp_path))[0]


def test_with_labels_both_models_keep_their_heads(tiny_builtin, tiny_tagger, tmp_path, trainings):
    brief = {"stages": steps(baseline=1, teacher=1, student=1, finetune=1), "learning_rate": 1e-4}
    results = quick_run("", tmp_path, **FILES, train_file=sample.TRAIN_FILE, **brief)
    assert list(trainings) == ["baseline", "teacher-1", "student-1", "finetune-all"]
    start = weights_digest(load_trained(tiny_tagger).base_model)
    assert trainings["baseline"]["before"] == trainings["teacher-1"]["before"] == start
    assert min(each["validation"]["f1"] for each in (results["baseline"], *results["teachers"])) > 0.5
    assert read_json(tmp_path / "config.json")["polarities"] == ["negative", "neutral", "positive"]


def test_the_teacher_labels_only_what_the_baseline_doubts_most(tiny_builtin, tmp_path, monkeypatch):
    monkeypatch.setattr("pst_hf.methods.distill.LEAST_DOUBTFUL", 10)
    quick_run("", tmp_path, **FILES, stages=steps(student=1))
    pool = [row["text"] for row in read_json_lines(tmp_path / "data" / "pool.jsonl")]
    start = Extractor.from_model(*builtin.load("builtin"))
    by_doubt = sorted(zip((certainty(each.logits) for each in start.predict(pool)), pool, strict=True))
    assert {row["text"] for row in offered(tmp_path, 1)} == {text for _, text in by_doubt[:20]}


def test_a_second_round_does_not_need_the_teachers_deleted_weights(tiny_builtin, tmp_path, monkeypatch):
    monkeypatch.setattr("pst_hf.methods.distill.LEAST_DOUBTFUL", 10)
    quick_run("", tmp_path, **FILES, stages=steps(student=5), num_rounds=2)
    assert [row["text"] for row in offered(tmp_path, 1)] == [row["text"] for row in offered(tmp_path, 2)]


def test_a_teacher_that_has_seen_no_polarity_does_not_teach_it(tiny_builtin, tiny_teacher, tmp_path, monkeypatch):
    seen, record_labels = {}, SentimentTrainer.record_labels

    def watched(self, record, offsets):
        if "probabilities" in record:
            seen[record["text"]] = (self.trusts_teachers, bool(record["positive_probability"]))
        return record_labels(self, record, offsets)

    monkeypatch.setattr(SentimentTrainer, "record_labels", watched)
    brief = distilling(tiny_teacher, stages=steps(baseline=1, teacher=1, student=1), train_on_validation=False)
    results = quick_run("", tmp_path, **FILES, train_file=sample.TRAIN_FILE, **brief)
    assert results["data"]["terms_with_polarity"] == 0
    assert set(seen.values()) == {(False, True)}, "the built-in model's opinion is learnt instead"


@pytest.mark.parametrize(
    ("f1", "sentences", "settings", "rate"),
    [
        (0.8, 50, {}, 5e-5),
        (0.3, 50, {}, 2e-4),
        (0.76, 300, {}, 8e-5),
        (0.8, 3000, {}, 2e-4),
        (0.8, 50, {"learning_rate": 1e-3}, 1e-3),
    ],
)
def test_a_built_in_model_trains_gently_on_few_labels_that_follow_its_rule(monkeypatch, f1, sentences, settings, rate):
    monkeypatch.setattr(Unloaded, "f1_as_shipped", lambda *_: f1)
    stages = planned(PSTConfig(**settings), train=sample_data().train[:1] * sentences).plan.stages
    assert [stages[name].learning_rate for name in ("baseline", "student")] == pytest.approx([rate, rate])
    assert stages["teacher-1"].learning_rate == settings.get("learning_rate", 2e-4)


def test_a_built_in_model_is_scored_before_it_trains(tiny_builtin):
    encoder, records = Encoder.load("builtin", torch.device("cpu"), ["Fine."]), sample_data().train
    assert encoder.f1_as_shipped(records) > 0.5
    renamed = [each | {"terms": [term | {"label": "PART"} for term in each["terms"]]} for each in records]
    assert encoder.f1_as_shipped(renamed) == encoder.f1_as_shipped(records)
    assert encoder.f1_as_shipped([record("The screen is great.", "great")]) == 0


def test_few_validation_sentences_among_many_labels_are_not_worth_another_fine_tuning():
    many = sample_data().train * 10
    assert planned(PSTConfig()).plan.train_on_validation
    assert not planned(PSTConfig(), train=many).plan.train_on_validation
    assert planned(PSTConfig(train_on_validation=True), train=many).plan.train_on_validation


def test_xlm_r_teaches_the_multilingual_model_only_where_validation_can_judge_it():
    assert planned(PSTConfig(), language="de").plan.teachers == [MULTILINGUAL_TEACHER]
    assert planned(PSTConfig(), language="de", train=sample_data().train[:40], validation=[]).plan.teachers == []


def test_a_built_in_models_discriminator_starts_from_the_encoder_beneath_it(tiny_builtin, tmp_path, trainings):
    brief = steps(baseline=1, pretrain=1, finetune=1, discriminator=1)
    quick_run("builtin", tmp_path, method="pst_dis", num_rounds=1, max_unlabeled_samples=30, stages=brief)
    assert trainings["baseline"]["before"] != trainings["discriminator-0"]["before"]


@pytest.mark.parametrize(
    ("settings", "from_builtin", "learns_starter"),
    [
        ({}, True, False),
        ({"teacher_model_name_or_path": "a"}, True, False),
        ({"teacher_model_name_or_path": "a", "starter": True}, True, True),
        ({"method": "pst", "starter": True}, True, False),
        ({"starter": False}, False, False),
        ({"method": "distill"}, False, False),
        ({"post_train": True}, False, False),
        ({"model_name_or_path": "a"}, False, False),
        ({"model_name_or_path": "a", "starter": True}, False, True),
    ],
)
def test_only_a_model_that_is_not_built_in_learns_the_starter_corpus(settings, from_builtin, learns_starter):
    plan = planned(PSTConfig(**settings)).plan
    assert (plan.encoder == "builtin", plan.starter) == (from_builtin, learns_starter)


def test_a_built_in_model_cannot_be_post_trained():
    with pytest.raises(PSTError, match="post_train cannot start from a built-in model"):
        planned(PSTConfig(model_name_or_path="builtin", post_train=True))
