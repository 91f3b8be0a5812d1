"""Our own method, on real tiny encoders."""

import shlex
import shutil

import numpy as np
import pytest
import torch
from datasets import Dataset
from transformers import AutoConfig, AutoModelForTokenClassification

from pst_hf import (
    Discriminator,
    Extractor,
    PSTError,
    StudentTrainer,
    TaggerTrainer,
    stages,
)
from pst_hf.cli.main import main
from pst_hf.data import sample
from pst_hf.inference.decoding import likeliest_terms
from pst_hf.metrics.scores import span_scores
from pst_hf.models.layers import freeze_lowest, keep_lowest
from pst_hf.models.loading import load_tokenizer, load_with_new_head, weights_digest
from pst_hf.publish.card import reproduction
from pst_hf.text.spans import make_term
from pst_hf.training.base import PackedTrainer
from pst_hf.utils.files import read_json, read_json_lines, write_json_lines
from tests.tiny import SCHEME, TAGS, arguments, build_encoder, distilling, offered, outcome, quick_run, typed_results


@pytest.fixture(scope="module")
def settings(tiny_teacher):
    return distilling(tiny_teacher, num_rounds=2)


@pytest.fixture(scope="module")
def distilled(tiny_encoder, settings, tmp_path_factory):
    folder = tmp_path_factory.mktemp("distilled")
    quick_run(tiny_encoder, folder / "model", **settings, stage_cache_dir=folder / "stages")
    return folder / "model"


def stage(run, name):
    (folder,) = (path for path in (run.parent / "stages").glob(f"{name}-????????????????") if path.is_dir())
    return folder


def f1(model, file):
    records = read_json_lines(file)
    found = Extractor.from_pretrained(model)([record["text"] for record in records])
    return span_scores(found, [record["terms"] for record in records])["f1"]


def test_what_each_stage_starts_from_and_trains_on(tiny_encoder, tiny_teacher, tmp_path, trainings):
    brief = {name: {"max_steps": 2} for name in distilling()["stages"]}
    results = quick_run(tiny_encoder, tmp_path, **distilling(tiny_teacher, post_train=True, stages=brief))
    assert list(trainings)[2:] == ["baseline", "teacher-1", "student-1", "finetune-all"]
    assert trainings["teacher-1"]["before"] == weights_digest(
        load_with_new_head(str(tiny_teacher), TAGS, 0).base_model
    )
    assert trainings["baseline"]["before"] == trainings["post-training"]["after"]
    assert trainings["student-1"]["before"] == trainings["baseline"]["after"]
    assert trainings["finetune-all"]["before"] == trainings["student-1"]["after"]
    train, validation = (results["data"][split]["sentences"] for split in ("train", "validation"))
    assert [each["rows"] for each in trainings.values()][3:] == [train, train + 120, train + validation]
    delivered = AutoModelForTokenClassification.from_pretrained(tmp_path)
    assert weights_digest(delivered.base_model) == trainings["finetune-all"]["after"]


def test_the_pool_gets_the_mean_of_the_teachers_probabilities(distilled):
    texts = [row["text"] for row in read_json_lines(distilled / "data" / "pool.jsonl")]
    first, second = (
        stages.soft_label({"text": texts}, Extractor.from_pretrained(stage(distilled, name)))["probabilities"]
        for name in ("baseline", "teacher-1")
    )

    def terms(probabilities):
        pairs = zip(texts, probabilities, strict=True)
        return [likeliest_terms(text, np.array(rows), SCHEME) for text, rows in pairs]

    labelled = [row["terms"] for row in offered(distilled, 1)]
    assert labelled == terms(np.mean(both, axis=0) for both in zip(first, second, strict=True))
    assert labelled not in (terms(first), terms(second))


def test_no_validation_score_is_that_of_a_model_that_trained_on_it(distilled):
    final, data = read_json(distilled / "results.json")["final"], distilled / "data"
    before = stage(distilled, f"student-{final['round']}")
    assert (
        final["validation"]["f1"] == f1(before, data / "validation.jsonl") != f1(distilled, data / "validation.jsonl")
    )
    assert final["test"]["f1"] == f1(distilled, data / "test.jsonl")
    assert final["before_training_on_validation"]["test"]["f1"] == f1(before, data / "test.jsonl")
    card = (distilled / "README.md").read_text("utf-8")
    assert "| validation | before the last fine-tuning |" in card
    assert "| validation | **this model** |" not in card
    assert "| test | **this model** |" in card


@pytest.mark.parametrize(("split", "is_warned"), [("validation", True), ("test", False)])
def test_evaluate_warns_of_sentences_that_the_model_trained_on(distilled, capsys, split, is_warned):
    assert main(["evaluate", str(distilled), str(distilled / "data" / f"{split}.jsonl")]) == 0
    assert ("flatters its score" in capsys.readouterr().err) == is_warned


def test_whoever_looks_for_a_discriminator_is_told_how_to_get_one(distilled):
    with pytest.raises(PSTError, match="--method pst_dis trains one"):
        Discriminator.from_pretrained(distilled / "discriminator")


def test_the_card_names_no_folder_and_the_report_scores_the_teacher(distilled, tiny_teacher):
    card, report = ((distilled / name).read_text("utf-8") for name in ("README.md", "report.html"))
    assert "--teacher_model_name_or_path TEACHER_MODEL_NAME_OR_PATH" in card
    assert tiny_teacher.name not in card
    assert tiny_teacher.name in report.partition('id="teachers"')[2]


def test_validation_sentences_that_the_user_gave_are_not_trained_on_unasked(tiny_encoder, tmp_path, trainings):
    odd = {"text": "The staff smiled.", "terms": [make_term("The staff smiled.", 4, 9, "STAFF")]}
    write_json_lines(tmp_path / "validation.jsonl", [*read_json_lines(sample.TEST_FILE), odd])
    files = {"train_file": sample.TRAIN_FILE, "unlabeled_file": sample.UNLABELED_FILE}
    files |= {"validation_file": tmp_path / "validation.jsonl", "stage_cache_dir": tmp_path / "stages"}
    files["stages"] = {name: {"max_steps": 3} for name in ("baseline", "student", "finetune")}
    quick_run(tiny_encoder, tmp_path / "a", **distilling(**files))
    assert list(trainings) == ["baseline", "student-1"]
    results = quick_run(tiny_encoder, tmp_path / "b", **distilling(**files, train_on_validation=True))
    assert trainings["finetune-all"]["rows"] == trainings["baseline"]["rows"] + 100, "all but the odd one"
    assert "F1 over exact spans, before the last fine-tuning" in (tmp_path / "b" / "README.md").read_text("utf-8")
    assert results["final"]["validation"] == read_json(tmp_path / "a" / "results.json")["final"]["validation"]


def test_a_teacher_that_learnt_nothing_does_not_teach(tiny_encoder, tiny_teacher, distilled, tmp_path, caplog):
    settings = distilling(tiny_teacher, stage_cache_dir=shutil.copytree(distilled.parent / "stages", tmp_path / "s"))
    settings["stages"]["teacher"] = {"max_steps": 1}
    results = quick_run(tiny_encoder, tmp_path / "model", **settings)
    assert [each["taught"] for each in results["teachers"]] == [False]
    assert "so it does not teach" in caplog.text
    rows = offered(tmp_path / "model", 1)
    alone = Extractor.from_pretrained(stage(distilled, "baseline"))([row["text"] for row in rows])
    assert span_scores([row["terms"] for row in rows], alone)["f1"] == 1


@pytest.mark.parametrize(
    ("untrained", "expected"), [("baseline", ["teacher-1"]), ("teacher", ["baseline", "teacher-1"])]
)
def test_the_multilingual_encoder_teaches_only_if_it_beats_its_teacher(
    tiny_encoder, tiny_teacher, distilled, tmp_path, monkeypatch, untrained, expected
):
    monkeypatch.setattr("pst_hf.methods.auto.MULTILINGUAL", [str(tiny_encoder)])
    monkeypatch.setattr("pst_hf.methods.distill.MAX_F1_BEHIND", 1)
    cache = shutil.copytree(distilled.parent / "stages", tmp_path / "s", ignore=shutil.ignore_patterns("probab*"))
    settings = distilling(tiny_teacher, stage_cache_dir=cache, train_on_validation=False)
    settings["stages"] |= {name: {"max_steps": 1} for name in (untrained, "student")}
    quick_run(tiny_encoder, tmp_path / "model", **settings)
    asked = [name for name in ("baseline", "teacher-1") if any(cache.glob(f"probabilities-{name}-*"))]
    assert asked == expected


def test_an_interrupted_run_ends_as_the_unbroken_one(tiny_encoder, settings, distilled, tmp_path, monkeypatch):
    stops, step = [("teacher-1", 35), ("student-1", 25), ("finetune-all", 11)], PackedTrainer.training_step

    def interrupted(self, *arguments):
        if stops and (self.args.run_name, self.state.global_step) == stops[0]:
            del stops[0]
            raise KeyboardInterrupt
        return step(self, *arguments)

    monkeypatch.setattr(PackedTrainer, "training_step", interrupted)
    while stops:
        with pytest.raises(KeyboardInterrupt):
            quick_run(tiny_encoder, tmp_path, **settings)
    quick_run(tiny_encoder, tmp_path, **settings)
    assert outcome(tmp_path) == outcome(distilled)


def test_a_changed_teacher_stops_an_unfinished_run_and_a_finished_one_needs_none(tiny_encoder, tiny_teacher, tmp_path):
    teacher = shutil.copytree(tiny_teacher, tmp_path / "teacher")
    brief = distilling(teacher, stages={}, effort=0.01, max_train_samples=16, max_unlabeled_samples=16)
    results = quick_run(tiny_encoder, tmp_path / "model", **brief)
    shutil.rmtree(teacher)
    assert quick_run(tiny_encoder, tmp_path / "model", **brief) == results
    shutil.copytree(tiny_encoder, teacher)
    (tmp_path / "model" / "config.json").unlink()
    with pytest.raises(PSTError, match="the teachers' weights"):
        quick_run(tiny_encoder, tmp_path / "model", **brief)


def test_a_budgets_plan_is_kept_and_its_card_repeats_it(tiny_encoder, tmp_path, monkeypatch):
    def budgeted(seconds_per_token):
        monkeypatch.setattr("pst_hf.run.encoders._seconds_per_token", lambda *_: seconds_per_token)
        return quick_run(tiny_encoder, tmp_path / "model", stages={}, trainer_settings={}, time_budget=0.5)

    results = budgeted(3e-4)
    assert 0.05 < results["plan"]["effort"] < 1
    assert budgeted(1e-9) == results, "a faster machine finds the run finished"
    command = (
        reproduction(typed_results(tmp_path / "model"))
        .command.replace("\\\n", "")
        .replace("MODEL_NAME_OR_PATH", str(tiny_encoder))
    )
    assert "time_budget" not in command
    flags = ["--output_dir", str(tmp_path / "again"), "--num_threads", "1", "--export_onnx", "false"]
    assert main([*shlex.split(command)[1:], *flags]) == 0
    assert outcome(tmp_path / "again") == outcome(tmp_path / "model")


def test_typed_terms_in_a_pool_whose_labels_are_known(tiny_encoder, tiny_teacher, tmp_path):
    records = read_json_lines(sample.TRAIN_FILE)
    for term in (term for record in records for term in record["terms"]):
        term["label"] = "LONG" if " " in term["text"] else "SHORT"
    write_json_lines(file := tmp_path / "typed.jsonl", records)
    settings = distilling(tiny_teacher, train_file=file, labelled_pool_file=file, max_train_samples=200)
    (first,) = quick_run(tiny_encoder, tmp_path / "model", **settings)["rounds"]
    assert first["pseudo_labels"]["kept"]["f1"] > 0.3
    assert {term["label"] for row in offered(tmp_path / "model", 1) for term in row["terms"]} == {"LONG", "SHORT"}


def trained(trainer_class, rows, encoder, folder, steps):
    model, tokenizer = load_with_new_head(str(encoder), TAGS, seed=0), load_tokenizer(str(encoder))
    args = arguments(folder, max_steps=steps, disable_tqdm=True, optim="sgd", learning_rate=0.3)
    trainer_class(model=model, args=args, train_dataset=rows, processing_class=tokenizer).train()
    return model, tokenizer


def test_on_gold_terms_a_student_takes_the_taggers_steps(tiny_encoder, tmp_path):
    rows = read_json_lines(sample.TRAIN_FILE)[:16]
    ours, plain = (trained(kind, rows, tiny_encoder, tmp_path, 2)[0] for kind in (StudentTrainer, TaggerTrainer))
    torch.testing.assert_close(ours.state_dict(), plain.state_dict())


def test_a_student_learns_its_teachers_doubt(tiny_encoder, tmp_path):
    lesson = {"text": ["the screen"], "probabilities": [[[1.0, 0.0, 0.0], [0.3, 0.7, 0.0]]]}
    student = Extractor.from_model(*trained(StudentTrainer, Dataset.from_dict(lesson), tiny_encoder, tmp_path, 120))
    learnt = stages.soft_label(lesson, student)["probabilities"]
    np.testing.assert_allclose(learnt, lesson["probabilities"], atol=0.08)


@pytest.mark.parametrize("model_type", ["bert", "distilbert", "roberta", "mpnet", "modernbert"])
def test_the_lowest_layers_can_be_frozen_and_the_highest_dropped(model_type):
    sizes = {"hidden_size": 8, "num_attention_heads": 2, "num_hidden_layers": 6, "intermediate_size": 8}
    model = AutoModelForTokenClassification.from_config(AutoConfig.for_model(model_type, **sizes))
    freeze_lowest(model, 2)
    frozen = [name for name, each in model.named_parameters() if not each.requires_grad]
    assert {part for name in frozen for part in name.split(".") if part.isdigit()} == {"0", "1"}
    assert not model.get_input_embeddings().weight.requires_grad
    keep_lowest(model, 3)
    assert len(model(torch.tensor([[5, 6]]), output_hidden_states=True).hidden_states) == 1 + 3


def test_a_wide_teacher_learns_while_its_lowest_third_stays_as_it_was(tiny_encoder, tmp_path):
    wide = build_encoder(tmp_path / "wide", hidden_size=392, num_hidden_layers=3)
    brief = {name: {"max_steps": 2} for name in distilling()["stages"]}
    few = {"max_unlabeled_samples": 10, "stage_cache_dir": tmp_path / "stages", "learning_rate": None}
    results = quick_run(tiny_encoder, tmp_path / "model", **distilling(wide, stages=brief, **few))
    assert results["plan"]["stages"]["teacher-1"]["learning_rate"] == 2 * 5e-5
    before = load_with_new_head(str(wide), TAGS, 0).bert.state_dict()
    after = AutoModelForTokenClassification.from_pretrained(stage(tmp_path / "model", "teacher-1")).bert.state_dict()
    changed = {".".join(name.split(".")[:3]) for name in before if not torch.equal(before[name], after[name])}
    assert changed == {"encoder.layer.1", "encoder.layer.2"}
