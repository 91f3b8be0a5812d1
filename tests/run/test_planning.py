"""What `auto` stands for, which encoders it takes, and what a time budget makes of it."""

from dataclasses import replace
from functools import cache

import pytest
import torch
from huggingface_hub.utils import httpx

from pst_hf import PSTConfig, PSTError
from pst_hf.methods import METHODS
from pst_hf.methods.auto import DEFAULT_ENCODER, MULTILINGUAL_ENCODER
from pst_hf.methods.planning import plan_run
from pst_hf.run.data import load_run_data
from pst_hf.run.encoders import Encoder
from pst_hf.run.forecast import TRAINING_COST, Forecast
from tests.tiny import distilling, quick_run, sample_data, typed_results

CPU = torch.device("cpu")
DEFAULT_TEACHER = "FacebookAI/roberta-base"


def dry_run(plan, data, load):
    return Forecast(PSTConfig(), data, load).dry_run(plan, METHODS[plan.method](plan).run)


@pytest.fixture(scope="module")
def data():
    return sample_data()


@pytest.fixture(scope="module")
def encoder(tiny_encoder, data):
    return replace(Encoder.load(str(tiny_encoder), CPU, data.pool), seconds_per_token=1e-3, bf16_cost=1)


@pytest.fixture
def plan(data, encoder, monkeypatch):
    monkeypatch.setattr(Encoder, "f1_as_shipped", lambda *_: 0.0)

    def load_teacher(name):
        return replace(encoder, name=name, hidden_size=768, seconds_per_token=4e-3)

    def loader(load_teacher):
        own = ("builtin", "builtin-multilingual", DEFAULT_ENCODER, MULTILINGUAL_ENCODER, "mine", "a BiLSTM")
        return lambda name: replace(encoder, name=name) if name in own else load_teacher(name)

    def plan(data=data, custom=(), load=load_teacher, **settings):
        return plan_run(PSTConfig(bf16=False, **settings), data, loader(load), custom)

    plan.seconds = lambda made: dry_run(made, data, loader(load_teacher)).total_seconds
    return plan


@pytest.mark.parametrize(
    ("settings", "language", "expected"),
    [
        ({}, "en", ("distill", "builtin", ["builtin-teacher"])),
        ({"starter": False}, "en", ("distill", DEFAULT_ENCODER, [DEFAULT_TEACHER])),
        ({}, "en-US", ("distill", "builtin", ["builtin-teacher"])),
        ({}, "zh", ("distill", "builtin-multilingual", ["FacebookAI/xlm-roberta-base"])),
        ({"model_name_or_path": MULTILINGUAL_ENCODER}, "zh", ("distill", MULTILINGUAL_ENCODER, [])),
        ({"model_name_or_path": "mine"}, "en", ("distill", "mine", [])),
        ({"teacher_model_name_or_path": ["a", "b"]}, None, ("distill", "builtin-multilingual", ["a", "b"])),
        ({"method": "pst_dis"}, "zh", ("pst_dis", DEFAULT_ENCODER, [])),
    ],
)
def test_the_encoders_follow_the_language_and_the_user(plan, data, settings, language, expected):
    made = plan(replace(data, language=language), **settings)
    assert (made.method, made.encoder, made.teachers) == expected


def test_another_language_has_no_teacher_without_labels(plan, data):
    made = plan(replace(data, language="de", train=[], validation=[]))
    assert (made.encoder, made.starter, made.teachers) == ("builtin-multilingual", False, [])


@pytest.mark.parametrize(
    ("settings", "language", "pool_size", "expected"),
    [
        ({}, "es", 2000, 70_000),
        ({}, "es", 1999, None),
        ({}, "en", 2000, None),
        ({"vocabulary_size": 300_000}, "es", 2000, None),
        ({"model_name_or_path": MULTILINGUAL_ENCODER}, "es", 2000, None),
        ({"method": "distill"}, "es", 2000, None),
    ],
)
def test_only_autos_own_multilingual_encoder_is_trimmed_unasked(plan, data, settings, language, pool_size, expected):
    made = plan(replace(data, language=language, pool=["Raw."] * pool_size), **settings)
    assert made.vocabulary_size == expected


@pytest.mark.parametrize(
    "given",
    [
        {"curriculum_order": "random"},
        {"architecture": "bilstm"},
        {"discriminator_retraining": "restart"},
        {"stages": {"discriminator": {"max_steps": 3}}},
        {"custom": ["difficulty"]},
    ],
)
def test_what_only_the_papers_method_reads_is_never_ignored(plan, given, caplog):
    made = plan(**given)
    assert (made.method, made.teachers, made.train_on_validation) == ("pst_dis", [], False)
    assert "so the method is pst_dis" in caplog.text
    with pytest.raises(PSTError, match=r"is for --method .*pst_dis, and cannot go with distill"):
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
    assert [METHODS["distill"](plan(effort=0.5)).round_sizes(size) for size in (500, 8000, 50_000)] == [
        [500],
        [5000],
        [25_000],
    ]


def test_the_users_epochs_do_not_undo_what_a_student_was_taught(plan):
    usual, long = plan(), plan(num_train_epochs=20)
    assert [long.stages[name].steps(320) for name in ("baseline", "teacher-1")] == [400, 400]
    assert long.stages["finetune"] == usual.stages["finetune"]


def test_only_the_default_teacher_may_be_missing(plan, caplog):
    def offline(name):
        raise PSTError(f"cannot load the model {name}")

    assert plan(load=offline).teachers == []
    assert "without the default teacher" in caplog.text
    with pytest.raises(PSTError, match="cannot load the model theirs"):
        plan(load=offline, teacher_model_name_or_path="theirs")


@pytest.mark.parametrize("error", [httpx.ReadError(""), RuntimeError("Xet failed")])
def test_a_download_that_breaks_off_counts_as_missing(plan, data, caplog, monkeypatch, error):
    def break_off(*_, **__):
        raise error

    monkeypatch.setattr("pst_hf.models.loading.AutoConfig.from_pretrained", break_off)
    assert plan(load=lambda name: Encoder.load(name, CPU, data.pool), starter=False).teachers == []
    assert "without the default teacher" in caplog.text


@pytest.mark.parametrize("method", ["distill", "pst", "st_dis"])
def test_the_forecast_counts_the_stages_that_really_train(tiny_encoder, tiny_teacher, tmp_path, trainings, method):
    """With one second for a token and no other cost, the forecast is a count of tokens, checked against the run."""
    own = distilling(tiny_teacher) if method == "distill" else {"num_rounds": 1 + (method == "pst")}
    quick_run(tiny_encoder, tmp_path, **own | {"stages": {}, "effort": 0.1, "method": method})
    data = load_run_data(PSTConfig(max_unlabeled_samples=120), {})
    load = cache(lambda name: replace(Encoder.load(name, CPU, data.pool), seconds_per_token=1))
    forecast = dry_run(typed_results(tmp_path).plan, data, load)
    expected = forecast.steps
    assert list(expected) == list(trainings)
    assert sum(expected.values()) == pytest.approx(sum(each["steps"] for each in trainings.values()), rel=0.25)
    trained_tokens = sum(each["tokens"] for each in trainings.values())
    assert 0.75 < forecast.total_seconds / (TRAINING_COST * trained_tokens) < 2, "predictions are the rest"


def test_the_forecast_uses_the_measured_speed_of_bf16_only_for_a_run_in_it(plan, data, encoder):
    def seconds(bf16, bf16_cost):
        made = replace(plan(), bf16=bf16)
        return dry_run(made, data, lambda _: replace(encoder, bf16_cost=bf16_cost)).total_seconds

    assert seconds(False, 0.5) == seconds(False, 1) == seconds(True, 1)
    assert 0.5 < seconds(True, 0.5) / seconds(True, 1) < 0.7, "scoring stays in float32"


@pytest.mark.parametrize("method", ["auto", "pst_dis", "supervised"])
def test_a_budget_takes_the_greatest_effort_that_fits(plan, method):
    minutes = 1.01 * plan.seconds(plan(method=method, effort=0.65)) / 60
    assert plan(method=method, time_budget=minutes).effort == 0.65
    assert plan(method=method, time_budget=0.97 * minutes).effort == 0.5


def test_a_short_budget_drops_our_teacher_but_not_the_users(plan, caplog):
    minutes = 0.2 * plan.seconds(plan()) / 60
    assert plan(time_budget=minutes).teachers == []
    assert plan(time_budget=minutes, teacher_model_name_or_path="a").teachers == ["a"]
    assert METHODS["distill"](plan(time_budget=0.001)).round_sizes(10_000) == [500]
    assert "No plan fits the time_budget" in caplog.text
