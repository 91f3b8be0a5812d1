"""A method that the package has never heard of, whose stages start from whatever they like."""

from dataclasses import dataclass, replace

import pytest
from transformers import AutoConfig

from pst_hf import Extractor, ProgressiveSelfTrainer, PSTConfig, PSTError
from pst_hf.methods import METHODS, Method
from pst_hf.methods.base import post_train
from pst_hf.methods.filtering import filter_labels
from pst_hf.settings import setting
from pst_hf.text.spans import bare_record
from tests.tiny import build_encoder, offered, quick_settings


@dataclass(kw_only=True)
class ToyConfig(PSTConfig):
    toy_layers: int = setting(2, "method", "The student's depth.")


class Toy(Method):
    """A post-trained teacher labels, a discriminator of the teacher's size filters, and a cut baseline learns."""

    name, title = "toy", "a toy method"
    own_settings = ("toy_layers", "teacher_model_name_or_path")

    def round_stages(self, sizes):
        teacher = {"encoder": self.plan.teachers[0]}
        yield replace(self.training("teachers-post-training", "post_training", "pool", sizes.pool), **teacher)
        yield replace(self.training("teacher", "baseline", "labelled", sizes.rows), **teacher)
        yield replace(self.training("judge", "finetune", "questions", sizes.terms), **teacher)
        yield self.training("student", "finetune", "pool", sizes.pool)

    def run_rounds(self, run, baseline):
        settings, gold = self.plan.stages["finetune"], run.data.train
        adapted = post_train(run, run.teachers[0], "teachers-post-training")
        teacher = run.train_tagger("teacher", "baseline", gold, adapted)
        terms = [{"text": each["text"], "term": term, "negatives": []} for each in gold for term in each["terms"]]
        verdicts = run.objectives.verdicts("{term}?", False, terms)
        judge = run.history.discriminator = run.engine.fit("judge", teacher.as_encoder(), verdicts, settings)
        rows = filter_labels(run, 1, run.engine.label("labels", teacher, run.data.pool), judge)
        tags = run.objectives.tags([bare_record(row["text"], row["terms"]) for row in rows if row["kept"]])
        layers = self.plan.method_settings["toy_layers"]
        run.end_round(run.engine.fit("student", baseline, tags, settings, kept_layers=layers), rows)


def test_a_new_method_needs_no_change_to_the_package(tiny_teacher, tmp_path, monkeypatch, trainings, caplog):
    monkeypatch.setitem(METHODS, "toy", Toy)
    encoder, folder = build_encoder(tmp_path / "deep", num_hidden_layers=3), tmp_path / "model"
    steps = {"post_training": {"max_steps": 2}, "baseline": {"max_steps": 30}, "finetune": {"max_steps": 5}}
    settings = quick_settings(encoder, folder, method="toy", teacher_model_name_or_path=tiny_teacher, stages=steps)
    results = ProgressiveSelfTrainer(ToyConfig(**settings, toy_layers=1)).train()

    assert "Stages that train: baseline, teachers-post-training, teacher, judge, student." in caplog.text
    assert trainings["teacher"]["before"] == trainings["teachers-post-training"]["after"]
    assert trainings["judge"]["before"] == trainings["teacher"]["after"]
    student, judge = (AutoConfig.from_pretrained(path) for path in (folder, folder / "discriminator"))
    assert (student.num_hidden_layers, student.hidden_size, judge.hidden_size) == (1, 32, 48)
    assert any(row["acceptance"] for row in offered(folder, 1))
    assert Extractor.from_pretrained(folder).tag_names == ["O", "B-ASPECT", "I-ASPECT"]
    assert results["plan"]["toy_layers"] == 1
    card = (folder / "README.md").read_text("utf-8")
    assert all(fact in card for fact in ("by a toy method", "| post_training |", "| finetune |"))

    with pytest.raises(PSTError, match="toy_layers was 1 and is 2"):
        ProgressiveSelfTrainer(ToyConfig(**settings)).train()
    with pytest.raises(PSTError, match="toy_layers is for --method toy"):
        ProgressiveSelfTrainer(ToyConfig(**settings | {"method": "distill"}, toy_layers=1)).train()
