"""The settings that change one piece of the method."""

from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pst_hf import ProgressiveSelfTrainer, PSTConfig, PSTError
from pst_hf.data import sample
from pst_hf.models.loading import load_trained, weights_digest
from pst_hf.run.data import load_run_data
from pst_hf.stages import subset_sizes
from pst_hf.utils.files import read_json_lines
from tests.tiny import offered, planned, quick_run, quick_settings, steps


@pytest.mark.parametrize(
    ("settings", "sizes"),
    [
        ({}, [1000, 2000, 3000, 4000]),
        ({"subset_sizes": "equal"}, [2500] * 4),
        ({"subset_sizes": "shrinking"}, [4000, 3000, 2000, 1000]),
        ({"subset_increment": 750}, [1375, 2125, 2875, 3625]),
        ({"subset_increment": 1250, "subset_sizes": "shrinking"}, [4375, 3125, 1875, 625]),
        ({"num_rounds": 3}, [1667, 3333, 5000]),
        ({"method": "st", "num_rounds": 2}, [10_000] * 2),
    ],
)
def test_the_sizes_of_the_rounds(settings, sizes):
    assert planned(PSTConfig(**{"method": "pst_dis"} | settings)).round_sizes(10_000) == sizes


@given(st.integers(0, 10**6), st.integers(1, 12), st.integers(0, 2000))
def test_subsets_add_up_to_the_pool_and_grow_by_the_increment(pool, rounds, increment):
    sizes = subset_sizes(pool, rounds, increment)
    assert sum(sizes) == pool
    assert all(abs(after - before - increment) <= 2 for before, after in pairwise(sizes))


@pytest.mark.parametrize("order", ["hard_first", "random"])
def test_other_orders_and_sizes(tiny_encoder, tmp_path, cache, order):
    settings = {"curriculum_order": order, "subset_sizes": "shrinking", "method": "pst", "stage_cache_dir": cache}
    brief = steps(baseline=60, pretrain=1, finetune=1)
    quick_run(tiny_encoder, tmp_path, **settings, stages=brief, tagger_retraining="pretrain_only")
    ease = {row["text"]: row["ease"] for row in read_json_lines(tmp_path / "data" / "pool.jsonl")}
    first, second = ([ease[row["text"]] for row in offered(tmp_path, number)] for number in (1, 2))
    assert (len(first), len(second), sorted(first + second)) == (80, 40, sorted(ease.values()))
    assert (max(first) <= min(second)) == (order == "hard_first")
    assert min(first) < max(second)
    assert "easiest first" not in (tmp_path / "report.html").read_text("utf-8")
    assert "It learnt only from" in (tmp_path / "README.md").read_text("utf-8")


@pytest.mark.parametrize("settings", [{"method": "pst", "tagger_start": "new"}, {"method": "st"}])
def test_a_new_tagger_starts_from_the_encoder_and_is_fine_tuned_faster(tiny_encoder, tmp_path, trainings, settings):
    quick_run(tiny_encoder, tmp_path, **settings, num_rounds=1, stages=steps(baseline=2, pretrain=1, finetune=1))
    assert trainings["pretrain-1"]["before"] == trainings["baseline"]["before"]
    new, last = (planned(PSTConfig(**each)).plan.stages["finetune"] for each in (settings, {"method": "pst"}))
    assert new.learning_rate == pytest.approx(2.5 * last.learning_rate)


def test_joint_training_takes_the_kept_and_the_labelled_sentences_at_once(tiny_encoder, tmp_path, trainings):
    quick_run(tiny_encoder, tmp_path, method="pst", num_rounds=1, stages=steps(baseline=2), tagger_retraining="joint")
    assert list(trainings) == ["baseline", "joint-1"]
    assert trainings["joint-1"]["before"] == trainings["baseline"]["after"]
    assert trainings["joint-1"]["rows"] == 120 + trainings["baseline"]["rows"]


@pytest.mark.parametrize("method", ["pst", "st"])
def test_pretrain_only_leaves_out_only_the_last_fine_tuning(tiny_encoder, tmp_path, trainings, method):
    settings = {"stages": steps(baseline=2, pretrain=2, finetune=2), "select": "best", "max_unlabeled_samples": 30}
    results = quick_run(tiny_encoder, tmp_path, method=method, tagger_retraining="pretrain_only", **settings)
    assert list(trainings) == ["baseline", "pretrain-1", "finetune-1", "pretrain-2"]
    assert (results["final"]["round"], weights_digest(load_trained(tmp_path).base_model)) == (
        2,
        trainings["pretrain-2"]["after"],
    )


def test_a_fraction_of_the_labels_is_the_start_of_the_whole():
    whole, quarter = (load_run_data(PSTConfig(method="supervised", train_fraction=f), {}) for f in (1, 0.25))
    assert quarter.train == whole.train[: len(whole.train) // 4]
    assert quarter.validation == whole.validation


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"subset_increment": 200}, "one would be empty.*--subset_increment"),
        ({"subset_increment": 5, "subset_sizes": "equal"}, "equal subsets have no subset_increment"),
        ({"train_fraction": 20}, "train_fraction must be at most 1"),
        ({"architecture": "bilstm"}, "takes no model_name_or_path"),
        ({"word_vectors_file": "vectors.txt"}, "is for --architecture bilstm"),
        ({"train_file": sample.TRAIN_FILE, "post_train": True}, "post_train needs raw reviews"),
        ({"train_file": sample.TRAIN_FILE, "labelled_pool_file": sample.TRAIN_FILE}, "no pool is left"),
        (
            {
                "train_file": sample.TRAIN_FILE,
                "labelled_pool_file": sample.TEST_FILE,
                "unlabeled_file": sample.UNLABELED_FILE,
            },
            "not both",
        ),
    ],
)
def test_settings_that_cannot_go_together(tiny_encoder, tmp_path, settings, cause):
    with pytest.raises(PSTError, match=cause):
        quick_run(tiny_encoder, tmp_path, **settings)


@pytest.mark.parametrize(
    ("method", "setting", "readers"),
    [
        ("supervised", {"negative_rules": ["E1"]}, "st_dis, pst_dis"),
        ("supervised", {"num_rounds": 2}, "distill, st, st_dis, pst, pst_dis"),
        ("supervised", {"stages": {"pretrain": {"max_steps": 1}}}, "st, st_dis, pst, pst_dis"),
        ("st", {"curriculum_order": "random"}, "pst, pst_dis"),
        ("st_dis", {"subset_sizes": "equal"}, "pst, pst_dis"),
        ("pst", {"discriminator_retraining": "restart"}, "st_dis, pst_dis"),
    ],
)
def test_a_method_refuses_a_setting_that_it_does_not_read(method, setting, readers):
    with pytest.raises(PSTError, match=f"is for --method {readers}, and cannot go with {method}"):
        planned(PSTConfig(method=method, **setting))


def test_a_labelled_pool_scores_the_pseudo_labels_before_and_after_the_filter(tiny_encoder, tmp_path):
    files = {"train_file": sample.TRAIN_FILE, "labelled_pool_file": sample.TRAIN_FILE, "max_train_samples": 150}
    settings = quick_settings(tiny_encoder, tmp_path, **files, method="pst", num_rounds=1)
    settings["stages"] |= steps(pretrain=1, finetune=1)
    trainer = ProgressiveSelfTrainer(PSTConfig(**settings), keep=lambda row: len(row["terms"]) == 1)
    scores = trainer.train()["rounds"][0]["pseudo_labels"]

    def spans(rows):
        return {(row["text"], term["start"], term["end"]) for row in rows for term in row["terms"]}

    gold, rows = read_json_lines(sample.TRAIN_FILE), offered(tmp_path, 1)
    used = read_json_lines(tmp_path / "data" / "train.jsonl") + read_json_lines(tmp_path / "data" / "validation.jsonl")
    assert {row["text"] for row in rows}.isdisjoint(row["text"] for row in used)
    for name, chosen in {"offered": rows, "kept": [row for row in rows if row["kept"]]}.items():
        found, hidden = spans(chosen), spans(row for row in gold if row["text"] in {each["text"] for each in chosen})
        assert found != hidden, "the rounds must not be given the labels"
        assert scores[name]["precision"] == len(found & hidden) / len(found) > 0
        assert scores[name]["recall"] == len(found & hidden) / len(hidden)
    assert scores["offered"] != scores["kept"]
    assert "kept: precision" in trainer.summary()
    assert "hidden labels" in (tmp_path / "report.html").read_text("utf-8")
