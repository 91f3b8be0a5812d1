"""A shared cache is read where a stage would give the same weights, and only there."""

import pytest

from tests.tiny import quick_run

BRIEF = {"method": "supervised", "train_on_validation": True, "max_train_samples": 4, "stages": {}, "bf16": None}


@pytest.fixture
def retrained(tiny_encoder, tmp_path, trainings, monkeypatch):
    """The stages that a run trains after a first one has filled the cache."""
    monkeypatch.setattr("pst_hf.run.arguments.has_bf16", lambda: False)
    monkeypatch.setattr("pst_hf.methods.planning.SAMPLE_EFFORT", 0.02)
    quick_run(tiny_encoder, tmp_path / "first", **BRIEF, stage_cache_dir=tmp_path / "cache")

    def run(**changes):
        trainings.clear()
        settings = BRIEF | {"stage_cache_dir": tmp_path / "cache", "overwrite_output_dir": True} | changes
        quick_run(tiny_encoder, tmp_path / "next", **settings)
        return list(trainings)

    return run


def test_every_number_that_decides_the_weights_is_in_the_key_and_no_other(retrained, monkeypatch):
    assert retrained(effort=1, bf16=False) == [], "these spell out the defaults"
    monkeypatch.setattr("pst_hf.methods.base.SHORT_FINETUNE_SHARE", 2)
    assert retrained() == ["finetune-all"]
    monkeypatch.setattr("pst_hf.run.arguments.has_bf16", lambda: True)
    assert retrained() == ["baseline", "finetune-all"], "another machine would train in bf16"
