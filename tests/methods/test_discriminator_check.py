"""A discriminator that has not learnt never filters."""

import pytest

from pst_hf import ProgressiveSelfTrainer, PSTConfig
from pst_hf.cli.main import main
from pst_hf.data import sample
from pst_hf.models.loading import load_trained, weights_digest
from pst_hf.run.engine import Engine
from pst_hf.run.results import DiscriminatorAccuracy
from pst_hf.utils.files import read_json
from tests.tiny import offered, planned, quick_run, quick_settings

STEPS = {"baseline": 60, "pretrain": 1, "finetune": 1, "discriminator": 4}
CHECKED = {"stages": {name: {"max_steps": count} for name, count in STEPS.items()}, "min_discriminator_accuracy": 0.6}


def test_one_that_fails_twice_filters_nothing_and_everyone_is_told(tiny_encoder, tmp_path, trainings, cache, capsys):
    trainer = ProgressiveSelfTrainer(
        PSTConfig(**quick_settings(tiny_encoder, tmp_path, **CHECKED, stage_cache_dir=cache))
    )
    results = trainer.train()
    assert [name for name in trainings if name.startswith("disc")] == ["discriminator-0", "discriminator-0-again"]
    assert [check["passed"] for check in results["discriminator_checks"]] == [False, False]
    rows = offered(tmp_path, 1) + offered(tmp_path, 2)
    assert any(row["terms"] for row in rows)
    assert all(row["kept"] and not row["acceptance"] for row in rows)
    for text in (trainer.summary(), *((tmp_path / name).read_text("utf-8") for name in ("README.md", "report.html"))):
        assert "failed to learn, in two trainings, so it filtered nothing" in text
    assert main(["suggest", str(tmp_path), str(sample.UNLABELED_FILE), "--max_unlabeled_samples", "5"]) == 0
    assert "by the model's doubt" in capsys.readouterr().err


def test_a_retraining_that_collapses_gives_way_to_the_last_good_one(tiny_encoder, tmp_path, trainings, monkeypatch):
    accuracies, measure = [0.5, 0.9, 0.7, 0.5], Engine.accuracy

    def told(engine, model, candidates, split):
        if split == "test":
            return measure(engine, model, candidates, split)
        return DiscriminatorAccuracy(split, accuracies.pop(0), 0, 0, {})

    monkeypatch.setattr(Engine, "accuracy", told)
    quick_run(
        tiny_encoder,
        tmp_path,
        **CHECKED | {"stages": CHECKED["stages"] | {"baseline": {"max_steps": 1}}},
        num_rounds=3,
    )
    good = trainings["discriminator-0-again"]["after"]
    assert trainings["discriminator-1"]["before"] == trainings["discriminator-2"]["before"] == good
    assert weights_digest(load_trained(tmp_path / "discriminator").base_model) == good
    checks = read_json(tmp_path / "results.json")["discriminator_checks"]
    assert [check["passed"] for check in checks] == [False, True, False, False]
    assert "failed, and a good one filtered instead: discriminator-0, " in (tmp_path / "README.md").read_text("utf-8")


@pytest.mark.parametrize(("width", "layers", "rate"), [(384, 6, 2e-4), (384, 12, 5e-5), (1024, 24, 2e-5)])
def test_a_deep_encoders_discriminator_learns_slowly(width, layers, rate):
    assert planned(PSTConfig(method="pst_dis"), width, layers).plan.stages["discriminator"].learning_rate == rate
