"""A method that the package has never heard of, whose stages start from whatever they like."""

import pytest
from transformers import AutoConfig

from pst_hf import Extractor, PSTError, stages
from pst_hf.methods import METHODS, Method
from pst_hf.methods.base import post_train
from pst_hf.text.spans import bare_record
from tests.tiny import build_encoder, offered, quick_run, steps


class Toy(Method):
    """A post-trained teacher labels, a discriminator of the teacher's size filters, and a cut baseline learns."""

    name, title = "toy", "a toy method"
    reads = ("student_layers", "teacher_model_name_or_path")

    def run_rounds(self, run, baseline):
        engine, gold = run.engine, run.data.train
        adapted = post_train(run, run.teachers[0], "teachers-post-training")
        teacher = run.train_tagger("teacher", "baseline", gold, adapted)
        answers = run.objectives.answers(engine.candidates(gold), "{term}?", all_negatives=False)
        run.discriminator = engine.fit("judge", "finetune", teacher.as_encoder(), answers)
        labelled = engine.label("labels", teacher, run.data.pool)
        rows = engine.filter("filter", labelled, run.discriminator, stages.all_terms_accepted, None)
        kept = [bare_record(row["text"], row["terms"]) for row in rows if row["kept"]]
        tags = run.objectives.tags(kept)
        student = engine.fit("student", "finetune", baseline, tags, kept_layers=self.plan.student_layers)
        run.end_round(student, rows, len(kept))


def test_a_new_method_is_run_forecast_and_put_in_the_card(tiny_teacher, tmp_path, monkeypatch, trainings, caplog):
    monkeypatch.setitem(METHODS, "toy", Toy)
    encoder, folder = build_encoder(tmp_path / "deep", num_hidden_layers=2), tmp_path / "model"
    settings = {"method": "toy", "teacher_model_name_or_path": tiny_teacher, "student_layers": 1}
    settings["stages"] = steps(post_training=2, baseline=30, finetune=5)
    quick_run(encoder, folder, **settings)

    assert f"Stages that train: {', '.join(trainings)}." in caplog.text
    assert trainings["teacher"]["before"] == trainings["teachers-post-training"]["after"]
    assert trainings["judge"]["before"] == trainings["teacher"]["after"]
    student, judge = (AutoConfig.from_pretrained(path) for path in (folder, folder / "discriminator"))
    assert (student.num_hidden_layers, student.hidden_size, judge.hidden_size) == (1, 32, 48)
    assert any(row["acceptance"] for row in offered(folder, 1))
    assert Extractor.from_pretrained(folder).tag_names == ["O", "B-ASPECT", "I-ASPECT"]
    card = (folder / "README.md").read_text("utf-8")
    assert all(fact in card for fact in ("by a toy method", "| post_training |", "| finetune |"))
    with pytest.raises(PSTError, match=r"curriculum_order is for --method pst, pst_dis, and cannot go with toy"):
        quick_run(encoder, folder, **settings, curriculum_order="random")
