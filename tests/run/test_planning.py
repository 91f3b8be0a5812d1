"""What `auto` stands for, which encoders it takes, and what a time budget makes of it."""

import shutil
from dataclasses import replace
from pathlib import Path

import httpx2
import pytest
import torch

from pst_hf import PSTConfig, PSTError
from pst_hf.choices import DEFAULT_ENCODER, DEFAULT_TEACHER, MULTILINGUAL_ENCODER
from pst_hf.data.run_data import load_run_data
from pst_hf.files import read_json, write_json
from pst_hf.run.encoder import Encoder
from pst_hf.run.estimate import predicted_seconds
from pst_hf.run.pieces import Pieces
from pst_hf.run.planning import plan_run
from tests.tiny import quick_run

CPU = torch.device("cpu")


@pytest.fixture(scope="module")
def data():
    return replace(load_run_data(PSTConfig(), {}), is_sample=False)


@pytest.fixture(scope="module")
def encoder(tiny_encoder, data):
    return replace(Encoder.load(str(tiny_encoder), CPU, data), seconds_per_token=1e-3)


@pytest.fixture
def plan(data, encoder):
    def load(name):
        return replace(encoder, source=name, hidden_size=768, seconds_per_token=4e-3)

    def plan(data=data, pieces=None, load=load, **settings):
        return plan_run(PSTConfig(bf16=False, **settings), data, pieces or Pieces(), encoder, load, CPU)

    plan.seconds = lambda made: predicted_seconds(made, data, encoder, list(map(load, made.teachers)), CPU)
    return plan


@pytest.mark.parametrize(
    ("settings", "language", "expected"),
    [
        ({}, "en", ("distill", DEFAULT_ENCODER, [DEFAULT_TEACHER])),
        ({}, "en-US", ("distill", DEFAULT_ENCODER, [DEFAULT_TEACHER])),
        ({}, "zh", ("distill", MULTILINGUAL_ENCODER, [])),
        ({"model_name_or_path": "mine"}, "en", ("distill", "mine", [])),
        ({"teacher_model_name_or_path": ["a", "b"]}, None, ("distill", MULTILINGUAL_ENCODER, ["a", "b"])),
        ({"method": "pst_dis"}, "zh", ("pst_dis", DEFAULT_ENCODER, [])),
    ],
)
def test_the_encoders_follow_the_language_and_the_user(plan, data, settings, language, expected):
    made = plan(replace(data, language=language), **settings)
    assert (made.method, made.encoder, made.teachers) == expected


@pytest.mark.parametrize(
    "given",
    [
        {"curriculum_order": "random"},
        {"architecture": "bilstm"},
        {"discriminator_retraining": "restart"},
        {"stages": {"discriminator": {"max_steps": 3}}},
        {"pieces": Pieces(difficulty=len)},
    ],
)
def test_what_only_the_papers_method_reads_is_never_ignored(plan, given, caplog):
    made = plan(**given)
    assert (made.method, made.teachers, made.train_on_validation) == ("pst_dis", [], False)
    assert "so the method is pst_dis" in caplog.text
    with pytest.raises(PSTError, match="is for the paper's methods, and cannot go with distill"):
        plan(**given, method="distill")


@pytest.mark.parametrize(
    ("settings", "has_pool", "cause"),
    [
        ({"method": "pst"}, True, "teacher_model_name_or_path is for --method distill"),
        ({"subset_sizes": "equal"}, True, "subset_sizes .* cannot go with teacher_model_name_or_path"),
        ({}, False, "teacher_model_name_or_path needs raw reviews"),
        ({"time_budget": 5, "effort": 1}, True, "time_budget chooses the effort"),
    ],
)
def test_settings_that_contradict_each_other_are_refused(plan, data, settings, has_pool, cause):
    with pytest.raises(PSTError, match=cause):
        plan(replace(data, pool=data.pool * has_pool), teacher_model_name_or_path="a", **settings)


def test_less_effort_labels_less_of_a_large_pool_and_all_of_a_small_one(plan):
    assert [plan(effort=0.5).round_sizes(size) for size in (500, 8000, 50_000)] == [[500], [5000], [25_000]]


def test_the_users_epochs_do_not_undo_what_a_student_was_taught(plan):
    usual, long = plan(), plan(num_train_epochs=20)
    assert [long.stages[name].steps(320) for name in ("baseline", "teacher-1")] == [400, 400]
    assert long.stages["finetune"] == usual.stages["finetune"]


def test_only_the_default_teacher_may_be_missing(plan, caplog):
    def offline(name):
        raise PSTError(f"cannot load the model {name}")

    assert plan(load=offline).teachers == []
    assert "without the default teacher" in caplog.text
    with pytest.raises(PSTError, match="cannot load the model mine"):
        plan(load=offline, teacher_model_name_or_path="mine")


@pytest.mark.parametrize("error", [httpx2.ReadError(""), RuntimeError("Xet failed")])
def test_a_download_that_breaks_off_counts_as_missing(plan, data, caplog, monkeypatch, error):
    def break_off(*_, **__):
        raise error

    monkeypatch.setattr("pst_hf.models.loading.AutoConfig.from_pretrained", break_off)
    assert plan(load=lambda name: Encoder.load(name, CPU, data)).teachers == []
    assert "without the default teacher" in caplog.text


def test_the_papers_method_finds_the_stages_that_the_first_release_cached(plan):
    """Their keys are hashes of JSON, where 280 is not 280.0."""
    assert repr(plan(method="pst_dis").stages["baseline"].epoch_scale) == "280"


@pytest.mark.parametrize("method", ["auto", "pst_dis", "supervised"])
def test_a_budget_is_mostly_used_and_never_exceeded(plan, method):
    usual = plan.seconds(plan(method=method))
    for share in (0.3, 0.7, 1.4):
        assert 0.7 < plan.seconds(plan(method=method, time_budget=share * usual / 60)) / (share * usual) <= 1


def test_a_short_budget_drops_our_teacher_but_not_the_users(plan, caplog):
    minutes = 0.2 * plan.seconds(plan()) / 60
    assert plan(time_budget=minutes).teachers == []
    assert plan(time_budget=minutes, teacher_model_name_or_path="a").teachers == ["a"]
    assert plan(time_budget=0.001).round_sizes(10_000) == [500]
    assert "No plan fits the time_budget" in caplog.text


def test_a_folder_from_when_auto_was_pst_dis_goes_on_as_that(tiny_encoder, encoder, tmp_path, monkeypatch, trainings):
    """The first release wrote this `run.json`, for the settings below."""
    monkeypatch.chdir(tmp_path)
    shutil.copytree(tiny_encoder, "encoder")
    stored = read_json(Path(__file__).with_name("run_of_0.1.json"))
    settings = {"stages": {}, "num_train_epochs": 0.1, "num_rounds": 1, "max_unlabeled_samples": 20}
    # Its hashes of the data stand. Random weights may vary with the machine.
    stored["inputs"]["encoder"] = encoder.digest
    Path("old").mkdir()
    write_json(Path("old/run.json"), stored)
    results = quick_run("encoder", "old", **settings, language="xx")
    assert (results["plan"]["method"], "discriminator-0" in trainings) == ("pst_dis", True)
    trainings.clear()
    assert quick_run("encoder", "old", **settings, language="xx", method="pst_dis") == results
    assert not trainings
