"""The default method: teachers label the pool together, and the small encoder learns their probabilities."""

import logging
import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from pst_hf import stages
from pst_hf.data.files.table import counted
from pst_hf.methods.base import Method, StageDefaults, prepare
from pst_hf.run.encoders import Encoder, Trained
from pst_hf.run.results import TeacherResult
from pst_hf.run.run import Run
from pst_hf.stages.curriculum import certainty

logger = logging.getLogger(__name__)

# The labelled sentences are repeated until they number this share of the pool.
GOLD_WEIGHT = 0.2
# A built-in model sees them at most so often, since it would learn a few by heart and forget what it knew.
MAX_GOLD_REPEATS = 3
# Teachers change next to nothing in the sentences that a good tagger is sure of. A small pool is labelled whole.
DOUBTFUL_SHARE, LEAST_DOUBTFUL = 0.5, 1000
# A student without its upper layers has more to learn, and trains for this many times the steps.
SHALLOW_STUDENT_SHARE = 3
# Below the full effort, teachers label only that share of the pool, counting it as at least this many sentences.
FULL_POOL = 10_000
# A teacher this far behind the best on validation has failed to learn, or does not know the language.
MAX_F1_BEHIND = 0.1
# A wider teacher has its lowest third frozen, which saves time and lets the rest learn at twice the rate.
WIDEST_UNFROZEN = 384


class Teacher(NamedTuple):
    name: str
    tagger: Trained
    result: TeacherResult

    @property
    def f1(self) -> float:
        return self.result.validation["f1"] if self.result.validation else 0.0


class Distill(Method):
    name, title = "distill", "self-training on soft labels"
    reads = ("num_rounds", "teacher_model_name_or_path", "student_layers", "stages.teacher", "stages.student")
    has_teachers = adapts_to_language = trains_on_validation = True
    finetunes_for_epochs = False

    def run_rounds(self, run: Run, baseline: Trained) -> None:
        others = [_train_teacher(run, f"teacher-{n}", encoder) for n, encoder in enumerate(run.teachers, start=1)]
        run.teacher_results = [teacher.result for teacher in others]
        latest, name, layers = baseline, "baseline", self.plan.student_layers
        # The same sentences in every round: the teachers label them once, and their weights are then deleted.
        texts = self._worth_labelling(run, baseline, run.data.pool[: self.round_sizes(len(run.data.pool))[0]])
        for number in range(1, self.plan.num_rounds + 1):
            own = Teacher(name, latest, TeacherResult(run.encoder.name, run.rounds[-1].validation, taught=False))
            defers = self.plan.defers_to_teachers and any(each.f1 >= own.f1 for each in others)
            teachers = _good_enough(others if defers else [own, *others])
            soft = run.engine.soft_labels(teachers, texts, run.objectives.scheme)

            repeats = round(GOLD_WEIGHT * len(texts) / max(1, len(run.data.train)))
            gold = run.data.train * max(1, min(MAX_GOLD_REPEATS, repeats) if run.encoder.is_builtin else repeats)
            objective = run.objectives.soft_tags(gold, soft, [each.key for each in teachers.values()])
            share, name = SHALLOW_STUDENT_SHARE if layers else 1, f"student-{number}"
            latest = run.engine.fit(name, "student", latest, objective, share=share, kept_layers=layers)

            offered = [{"text": row["text"], "terms": row["terms"], "acceptance": [], "kept": True} for row in soft]
            if not run.end_round(latest, offered, len(offered)):
                break

    def _worth_labelling(self, run: Run, tagger: Trained, texts: list[str]) -> list[str]:
        count = max(LEAST_DOUBTFUL, round(DOUBTFUL_SHARE * len(texts)))
        if not self.plan.skips_sure_sentences or count >= len(texts):
            return texts
        ease = run.engine.column("certainty", tagger, texts, partial(stages.score_difficulty, difficulty=certainty))
        _, doubtful = stages.cut_curriculum(ease, [len(texts) - count, count])
        return [texts[index] for index in sorted(doubtful)]

    def stage_defaults(self, encoder: Encoder, teachers: Sequence[Encoder]) -> dict[str, StageDefaults]:
        student = StageDefaults(50 if encoder.is_builtin else 70, encoder.learning_rate)
        defaults = super().stage_defaults(encoder, teachers) | {"student": student}
        for number, teacher in enumerate(teachers, start=1):
            rate = teacher.learning_rate * (2 if teacher.hidden_size > WIDEST_UNFROZEN else 1)
            defaults[f"starter-teacher-{number}"] = StageDefaults(100, rate)
            defaults[f"teacher-{number}"] = StageDefaults(100, rate, follows_epochs=True, share_if_prepared=0.6)
        return defaults

    def round_sizes(self, pool_size: int) -> list[int]:
        return super().round_sizes(min(pool_size, math.ceil(self.plan.effort * max(pool_size, FULL_POOL))))

    def notes(self, run: Run) -> Iterator[str]:
        if not self.plan.teachers:
            yield "There is no teacher, so the encoder labels the raw reviews itself."
        if layers := self.plan.student_layers:
            yield f"The student keeps {counted(layers, 'layer')}, and is delivered whatever it scores."
        if (labelled := self.round_sizes(len(run.data.pool))[0]) < len(run.data.pool):
            yield f"At this effort, only {labelled:,} of the pool's {len(run.data.pool):,} sentences are read."
        yield from super().notes(run)


def _train_teacher(run: Run, name: str, encoder: Encoder) -> Teacher:
    """Train a teacher on the labelled sentences. They are never joined, since it will only read single ones."""
    unjoined = replace(run.objectives, joins=False)
    frozen = encoder.layers // 3 if encoder.hidden_size > WIDEST_UNFROZEN else None
    start = prepare(run, f"starter-{name}", encoder, joins=False, frozen=frozen) or encoder
    if run.data.train:
        tagger = run.engine.fit(name, name, start, unjoined.tags(run.data.train), frozen_layers=frozen)
    else:
        tagger = run.train_tagger(name, name, [], start)
    if scores := run.score(tagger, "validation", name):
        logger.info(f"{name}, {encoder.name}: validation F1 {100 * scores['f1']:.1f}")
    return Teacher(name, tagger, TeacherResult(encoder.name, scores, taught=False))


def _good_enough(teachers: list[Teacher]) -> dict[str, Trained]:
    """Leave out the teachers that are far behind the best on validation, and mark the others as having taught."""
    best, chosen = max(teacher.f1 for teacher in teachers), {}
    for teacher in teachers:
        if (behind := best - teacher.f1) > MAX_F1_BEHIND:
            logger.info(f"{teacher.name} is {100 * behind:.0f} points behind the best, so it does not teach.")
        else:
            teacher.result.taught, chosen[teacher.name] = True, teacher.tagger
    return chosen
