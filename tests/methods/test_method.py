"""The algorithm as a whole, on a real tiny encoder."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
import torch
import yaml
from datasets import Dataset

from pst_hf import Discriminator, ProgressiveSelfTrainer, PSTConfig
from pst_hf.data import sample
from pst_hf.models.loading import load_with_new_head, weights_digest
from pst_hf.publish.wording import summary
from pst_hf.run.plan import StagePlan
from pst_hf.text.spans import make_term
from pst_hf.utils.distributed import usable_cores
from pst_hf.utils.files import read_json, read_json_lines
from tests.tiny import TAGS, dataset, offered, outcome, quick_run, quick_settings, steps, typed_results

BRIEF = steps(baseline=60, pretrain=3, finetune=1, discriminator=1)
RECIPE = Path(__file__).parents[2] / "recipes" / "pst.py"


def test_each_round_pretrains_the_last_tagger_on_all_that_was_kept_then_fine_tunes_it(
    tiny_encoder, finished_run, tmp_path, trainings
):
    results = quick_run(tiny_encoder, tmp_path)
    assert list(trainings) == [
        "baseline",
        *("discriminator-0", "pretrain-1", "finetune-1"),
        *("discriminator-1", "pretrain-2", "finetune-2"),
    ]
    pretrained = weights_digest(load_with_new_head(str(tiny_encoder), TAGS, seed=0).base_model)
    assert trainings["baseline"]["before"] == trainings["discriminator-0"]["before"] == pretrained
    assert trainings["pretrain-1"]["before"] == trainings["baseline"]["after"]
    assert trainings["pretrain-2"]["before"] == trainings["finetune-1"]["after"]
    kept = [each["kept"] for each in results["rounds"]]
    for number in (1, 2):
        assert trainings[f"pretrain-{number}"]["rows"] == sum(kept[:number])
        assert trainings[f"finetune-{number}"]["before"] == trainings[f"pretrain-{number}"]["after"]
        assert trainings[f"finetune-{number}"]["rows"] == trainings["baseline"]["rows"]
    assert trainings["discriminator-1"]["before"] == trainings["discriminator-0"]["after"]
    assert outcome(tmp_path) == outcome(finished_run), "the same seed gives the same result"


def test_the_pool_is_offered_once_from_easy_to_hard(finished_run):
    ease = {row["text"]: row["ease"] for row in read_json_lines(finished_run / "data" / "pool.jsonl")}
    first, second = ([row["text"] for row in offered(finished_run, number)] for number in (1, 2))
    assert (len(first), len(second)) == (40, 80)
    assert first + second == sorted(ease, key=ease.get, reverse=True)


def test_the_discriminator_is_asked_about_every_term(finished_run):
    rows = offered(finished_run, 2)
    assert any(row["terms"] for row in rows)
    for row in rows:
        assert len(row["acceptance"]) == len(row["terms"])
        assert row["kept"] == (min(row["acceptance"], default=1) >= 0.5)


def test_a_rejected_term_keeps_its_sentence_out_of_pretraining(tiny_encoder, tmp_path, trainings, monkeypatch, cache):
    """A tiny discriminator gives every term the same answer, so this one is told what to say."""

    def rejects_late_terms(self, texts, terms):
        return [[float(term["start"] < 10) for term in each] for each in terms]

    monkeypatch.setattr(Discriminator, "__call__", rejects_late_terms)
    results = quick_run(tiny_encoder, tmp_path, num_rounds=1, stages=BRIEF, stage_cache_dir=cache)
    rows = offered(tmp_path, 1)
    early = [all(term["start"] < 10 for term in row["terms"]) for row in rows]
    assert [row["kept"] for row in rows] == early
    assert {row["kept"] for row in rows if row["terms"]} == {True, False}
    assert trainings["pretrain-1"]["rows"] == results["rounds"][0]["kept"] == sum(early)


@pytest.mark.parametrize(
    ("method", "offers", "filters"),
    [("supervised", [], False), ("st", [120], False), ("st_dis", [120], True), ("pst", [40, 80], False)],
)
def test_the_papers_other_methods(tiny_encoder, tmp_path, cache, method, offers, filters):
    brief = (
        steps(baseline=60)
        | (steps(pretrain=2, finetune=2) if offers else {})
        | (steps(discriminator=2) if filters else {})
    )
    results = quick_run(tiny_encoder, tmp_path, method=method, stages=brief, stage_cache_dir=cache)
    assert [each["offered"] for each in results["rounds"]][: len(offers)] == offers
    assert bool(results["rounds"]) == bool(offers)
    assert (tmp_path / "discriminator").exists() == filters
    assert filters or all(each["kept"] == each["offered"] for each in results["rounds"])


def test_plain_self_training_stops_when_it_does_not_help_and_says_so(tiny_encoder, tmp_path, cache):
    untrained = {"baseline": {"max_steps": 60}, "pretrain": {"max_steps": 1}, "finetune": {"max_steps": 1}}
    settings = quick_settings(tiny_encoder, tmp_path, method="st", select="best", stages=untrained, num_rounds=4)
    trainer = ProgressiveSelfTrainer(PSTConfig(**settings, stage_cache_dir=cache))
    results = trainer.train()
    assert (len(results["rounds"]), results["final"]["round"]) == (1, 0)
    assert results["final"]["test"] == results["baseline"]["test"]
    assert "Self-training did not help" in trainer.summary()


@pytest.mark.parametrize(("accuracy", "is_warned"), [(0.52, True), (0.8, False)])
def test_a_discriminator_that_learnt_nothing_is_pointed_out(finished_run, accuracy, is_warned):
    results = typed_results(finished_run)
    results.discriminator.accuracy = accuracy
    assert ("do without it: --method pst." in summary(results, finished_run)) == is_warned


def test_a_researchers_own_functions_and_data_sets(tiny_encoder, tmp_path, trainings):
    def first_letter(sentence, term):
        return [make_term(sentence.text, term["start"], term["start"] + 1)]

    trainer = ProgressiveSelfTrainer(
        PSTConfig(
            **quick_settings(
                tiny_encoder,
                tmp_path,
                stages=BRIEF | steps(finetune=20),
                num_rounds=2,
                discriminator_retraining="restart",
            )
        ),
        train_dataset=dataset(read_json_lines(sample.TRAIN_FILE)),
        unlabeled_dataset=Dataset.from_dict({"review": sample.UNLABELED_FILE.read_text("utf-8").splitlines()}),
        difficulty=len,
        negative_rules={"letter": first_letter},
        keep=lambda row: bool(row["terms"]),
    )
    results = trainer.train()
    rows = offered(tmp_path, 1) + offered(tmp_path, 2)
    assert len(rows[0]["text"]) > 2 * len(rows[-1]["text"])
    assert [row["kept"] for row in rows] == [bool(row["terms"]) for row in rows]
    assert "letter" in results["discriminator"]["rejected_by_rule"]
    first, second = trainings["discriminator-0"], trainings["discriminator-1"]
    assert second["before"] == first["before"]
    assert second["rows"] - first["rows"] == 2 * results["rounds"][0]["kept_terms"] > 0


def test_a_tagger_as_the_encoder_gets_a_new_head(tiny_tagger, tmp_path, caplog):
    from transformers import AutoModelForTokenClassification

    old, new = (
        AutoModelForTokenClassification.from_pretrained(tiny_tagger),
        load_with_new_head(str(tiny_tagger), TAGS, 1),
    )
    assert weights_digest(new.base_model) == weights_digest(old.base_model)
    assert not torch.equal(new.classifier.weight, old.classifier.weight)
    quick_run(tiny_tagger, tmp_path, method="supervised", stages={"baseline": {"max_steps": 1}})
    assert "Its head is replaced" in caplog.text


def test_steps_grow_with_the_square_root_of_the_data():
    stage = StagePlan(learning_rate=1, head_learning_rate=1, total_batch_size=16, epoch_scale=160)
    assert [stage.steps(rows) for rows in (100, 10_000)] == [100, 1000]
    assert StagePlan(1, 1, 16, 160, num_train_epochs=2).steps(100) == 13


def test_the_launch_command_explains_itself_and_needs_no_nltk_data(tiny_encoder, tmp_path):
    settings = quick_settings(tiny_encoder, "out/mine", language="xx", stages=BRIEF)
    del settings["num_threads"]
    (tmp_path / "run.yaml").write_text(yaml.safe_dump(settings))
    command = [sys.executable, "-m", "accelerate.commands.launch", RECIPE, "--config", "run.yaml", "--seed", "1"]
    environment = {name: value for name, value in os.environ.items() if name not in ("NLTK_DATA", "OMP_NUM_THREADS")}
    done = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, encoding="utf-8")
    assert done.returncode == 0, done.stderr
    for fact in (
        "320 sentences",
        "Stages that train: baseline, discriminator-0",
        "Plan: pst_dis",
        "no part-of-speech tagger",
        "finetune-2",
    ):
        assert fact in done.stderr
    assert "Warning" not in done.stderr
    assert "No model can find" not in done.stderr
    for fact in ("offered", "validation F1", "pipeline(", sample.NEW_SENTENCES[0]):
        assert fact in done.stdout
    results = read_json(tmp_path / "out" / "mine" / "results.json")
    assert results["config"]["seed"] == 1
    assert results["environment"]["device"].startswith(f"CPU, {usable_cores()} thread")
