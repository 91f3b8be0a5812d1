"""The steps that distillation adds to those of the paper's method."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from pst_hf.metrics.metric import score_records
from pst_hf.run.encoder import Encoder
from pst_hf.run.mapping import Row, map_rows
from pst_hf.run.models import Models
from pst_hf.run.stage_store import Stage
from pst_hf.run.steps import Round, Run
from pst_hf.soft_labels import likeliest_terms
from pst_hf.spans import tag_names
from pst_hf.stages.pseudo_labels import soft_label

logger = logging.getLogger(__name__)

# A teacher this far behind the best on validation has failed to learn, or does not know the language.
MAX_F1_BEHIND = 0.1


@dataclass(frozen=True)
class Teacher:
    name: str
    models: Models
    tagger: Stage
    validation: dict[str, Any]


@dataclass(frozen=True)
class Lesson:
    """The pool as labelled by some teachers. `key` identifies it without its probabilities."""

    key: list[Any]
    offered: list[Row]
    probabilities: list[np.ndarray]


@dataclass(frozen=True)
class Classroom:
    run: Run
    encoders: Sequence[Encoder]

    def train_teachers(self) -> list[Teacher]:
        """Each on the labelled sentences alone."""
        run, teachers = self.run, []
        for name, encoder in zip(run.plan.teacher_stages, self.encoders, strict=True):
            models = replace(run.models, encoder=encoder, post_trained=None)
            tagger = models.train_teacher(name, run.data.train)
            texts = [record["text"] for record in run.data.validation]
            found = [row["terms"] for row in run.label(f"validation-{name}", texts, tagger, models)]
            teachers.append(Teacher(name, models, tagger, score_records(found, run.data.validation)))
            run.teachers[name] = {"encoder": encoder.source, "validation": teachers[-1].validation, "taught": False}
            logger.info(f"{name}, {encoder.source}: validation F1 {100 * teachers[-1].validation['f1']:.1f}")
        return teachers

    def as_teacher(self, ended: Round) -> Teacher:
        name = f"finetune-{ended.number}" if ended.number else "baseline"
        return Teacher(name, self.run.models, ended.tagger, ended.validation)

    def label_pool(self, teachers: Sequence[Teacher]) -> Lesson:
        """With the mean of the teachers' probabilities for each word."""
        run, best = self.run, max(teacher.validation["f1"] for teacher in teachers)
        texts, tags = run.data.pool[: run.plan.round_sizes(len(run.data.pool))[0]], tag_names(run.data.labels)
        keys, each_teachers = [], []
        for teacher in teachers:
            if (behind := best - teacher.validation["f1"]) > MAX_F1_BEHIND:
                logger.info(f"{teacher.name} is {100 * behind:.0f} points behind the best, so it does not teach.")
                continue
            keys.append(teacher.tagger.key)
            each_teachers.append([np.reshape(words, (-1, len(tags))) for words in self._probabilities(teacher, texts)])
            if teacher.name in run.teachers:
                run.teachers[teacher.name]["taught"] = True
        means = [np.mean(words, axis=0) for words in zip(*each_teachers, strict=True)]
        offered = [
            {"text": text, "terms": likeliest_terms(text, words, tags), "acceptance": [], "kept": True}
            for text, words in zip(texts, means, strict=True)
        ]
        return Lesson([keys, texts], offered, means)

    def train_student(self, number: int, lesson: Lesson) -> Stage:
        """The latest round's tagger goes on, with the lesson and the labelled sentences at once."""
        run = self.run
        gold = run.data.train * run.plan.gold_repeats(len(run.data.train), len(lesson.offered))
        taught = [
            {"text": row["text"], "probabilities": words}
            for row, words in zip(lesson.offered, lesson.probabilities, strict=True)
        ]
        return run.models.train_student(
            f"student-{number}", [*gold, *taught], [gold, lesson.key], run.rounds[-1].tagger
        )

    def fine_tune(self, number: int, student: Stage) -> Stage:
        """Briefly, on the labelled sentences alone."""
        run, steps = self.run, self.run.plan.student_finetune_steps
        return run.models.train_tagger("finetune", f"finetune-{number}", run.data.train, student, steps)

    def _probabilities(self, teacher: Teacher, texts: list[str]) -> list[list[list[float]]]:
        name = f"probabilities-{teacher.name}"

        def label() -> list[Any]:
            function = partial(soft_label, extractor=teacher.models.extractor(teacher.tagger))
            rows = map_rows(function, [{"text": text} for text in texts], "probabilities", name)
            return [row["probabilities"] for row in rows]

        return self.run.store.rows(name, [teacher.tagger.key, texts], label)
