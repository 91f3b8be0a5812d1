"""A delivered model with fewer layers than the encoder."""

from dataclasses import replace

import pytest
import torch
from transformers import AlbertConfig, AutoModel, pipeline

from pst_hf import PSTConfig, PSTError
from pst_hf.models.loading import load_tokenizer, save_model
from pst_hf.publish.card import reproduction
from pst_hf.run.encoders import Encoder
from pst_hf.run.forecast import Forecast
from tests.tiny import build_encoder, distilling, planned, quick_run, sample_data, typed_results


@pytest.fixture(scope="module")
def deep_encoder(tmp_path_factory):
    return build_encoder(tmp_path_factory.mktemp("deep"), num_hidden_layers=3)


def test_the_student_is_delivered_though_the_baseline_is_better(deep_encoder, tmp_path):
    # A large step ruins the student.
    stages = {"baseline": {"max_steps": 100}, "student": {"max_steps": 2, "learning_rate": 1}}
    settings = distilling(stages=stages | {"finetune": {"max_steps": 1}}, student_layers=1, select="best")
    results = quick_run(deep_encoder, tmp_path, **settings)
    assert results["rounds"][0]["validation"]["f1"] < results["baseline"]["validation"]["f1"]
    assert len(pipeline("token-classification", model=str(tmp_path)).model.bert.encoder.layer) == 1
    card = (tmp_path / "README.md").read_text("utf-8")
    assert "cut to a depth of 1" in card
    assert "the student has only 1 of the encoder's layers. It scores -" in card
    assert "--student_layers 1" in reproduction(typed_results(tmp_path)).command


def test_the_default_recipe_still_teaches():
    whole, cut = (planned(PSTConfig(student_layers=layers), layers=12).plan for layers in (None, 3))
    assert (cut.method, cut.encoder, cut.teachers) == ("distill", "builtin", ["builtin-teacher"])
    assert cut.stages == whole.stages


def test_asking_for_all_the_layers_changes_nothing():
    assert planned(PSTConfig(student_layers=6), layers=6).plan == planned(PSTConfig(), layers=6).plan


def test_a_shallow_student_takes_more_and_cheaper_steps(deep_encoder):
    methods = {layers: planned(PSTConfig(student_layers=layers), layers=3) for layers in (1, 2, 3)}
    encoder = replace(Encoder.load(str(deep_encoder), torch.device("cpu"), ["Fine."]), seconds_per_token=1)
    forecast = Forecast(PSTConfig(), sample_data(), lambda name: replace(encoder, name=name))
    one, two, whole = (forecast.dry_run(each.plan, each.run) for each in methods.values())
    assert one.steps["student-1"] == two.steps["student-1"] == pytest.approx(3 * whole.steps["student-1"], abs=3)
    cheaper = [name for name in one.steps if one.seconds[name] < two.seconds[name]]
    assert cheaper == ["student-1", "finetune-all"]


@pytest.mark.parametrize(
    ("settings", "pool_size", "message"),
    [
        ({"student_layers": 7}, 100, "at most 6"),
        ({"student_layers": 0}, 100, "must be above 0"),
        ({"student_layers": 3}, 0, "student_layers needs raw reviews"),
        ({"student_layers": 3, "method": "pst"}, 100, "student_layers is for --method distill"),
    ],
)
def test_a_depth_that_cannot_be_had_is_refused(settings, pool_size, message):
    with pytest.raises(PSTError, match=message):
        planned(PSTConfig(**settings), layers=6, pool_size=pool_size)


def test_an_encoder_without_separate_layers_is_refused(deep_encoder, tmp_path):
    tokenizer = load_tokenizer(str(deep_encoder))
    sizes = {"hidden_size": 8, "num_attention_heads": 2, "num_hidden_layers": 4, "intermediate_size": 8}
    save_model(AutoModel.from_config(AlbertConfig(vocab_size=len(tokenizer), **sizes)), tokenizer, tmp_path / "albert")
    with pytest.raises(PSTError, match="no separate layers to drop"):
        quick_run(tmp_path / "albert", tmp_path / "model", **distilling(student_layers=2))
