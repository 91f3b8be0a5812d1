"""The default method: teachers label the pool together, and the small encoder learns their probabilities."""

import logging
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from pst_hf.data.files.table import counted
from pst_hf.data.starter import read_corpus
from pst_hf.inference.decoding import likeliest_terms
from pst_hf.methods.base import Method, PlannedStage, Sizes, StageDefaults
from pst_hf.methods.starter import learn_starter
from pst_hf.settings import setting
from pst_hf.text.tags import TagScheme

if TYPE_CHECKING:
    from pst_hf.methods.run import Run
    from pst_hf.run.encoders import Encoder, Trained

logger = logging.getLogger(__name__)

# A student sees the labelled sentences as often as it takes for them to weigh this much against the pool.
GOLD_WEIGHT = 0.2
# So it needs only this share of a usual fine-tuning afterwards.
STUDENT_FINETUNE_SHARE = 0.125
# A student that has lost its upper layers has more to learn, and trains for this many times the steps.
SHALLOW_STUDENT_SHARE = 3
# Below the full effort, teachers label only that share of the pool, counting it as at least this many sentences.
FULL_POOL = 10_000
# A teacher this far behind the best on validation has failed to learn, or does not know the language.
MAX_F1_BEHIND = 0.1
# A wide teacher keeps its lowest third as it is, which saves time and lets the rest learn at twice the rate.
WIDEST_UNFROZEN = 384
FROZEN_COST = 0.8


@dataclass(kw_only=True)
class DistillSettings:
    teacher_model_name_or_path: list[str] = setting(
        [], "method", "Encoders to train on your labels, to label the pool. RoBERTa or XLM-R if you name no encoder."
    )
    student_layers: int | None = setting(None, "method", "Deliver a faster model, with only this many layers.")


class Teacher(NamedTuple):
    """A tagger that may label the pool. `facts` has its `validation` scores, and whether it has `taught`."""

    name: str
    tagger: "Trained"
    facts: dict[str, Any]

    @property
    def f1(self) -> float:
        return self.facts["validation"]["f1"] if self.facts["validation"] else 0.0


class Distill(Method):
    name, title = "distill", "self-training on soft labels"
    own_settings = ("teacher_model_name_or_path", "student_layers")
    stage_kinds = (*Method.stage_kinds, "teacher", "student")
    default_teacher = "FacebookAI/roberta-base"
    adapts_to_language = trains_on_validation = works_without_validation = True

    @property
    def student_share(self) -> float:
        return SHALLOW_STUDENT_SHARE if self.plan.student_layers else 1

    def run_rounds(self, run: "Run", baseline: "Trained") -> None:
        others = [train_teacher(run, f"teacher-{n}", encoder) for n, encoder in enumerate(run.teachers, start=1)]
        if others:
            run.history.results["teachers"] = [teacher.facts for teacher in others]
        scheme, latest, name = TagScheme.for_labels(run.data.labels, run.data.polarities), baseline, "baseline"
        for number, size in enumerate(self.round_sizes(len(run.data.pool)), start=1):
            texts = run.data.pool[:size]
            own = Teacher(name, latest, {"validation": run.history.rounds[-1].validation})
            defers = self.plan.defers_to_teachers and any(each.f1 >= own.f1 for each in others)
            teachers = _good_enough(others if defers else [own, *others])
            each_teachers = [run.engine.probabilities(each.name, each.tagger, texts) for each in teachers]
            means = [np.mean(words, axis=0) for words in zip(*each_teachers, strict=True)]

            keys = [each.tagger.key for each in teachers]
            student = train_student(run, f"student-{number}", latest, texts, means, keys)
            name = f"finetune-{number}"
            latest = run.train_tagger(name, "finetune", run.data.train, student, STUDENT_FINETUNE_SHARE)

            offered = [
                {"text": text, "terms": likeliest_terms(text, words, scheme), "acceptance": [], "kept": True}
                for text, words in zip(texts, means, strict=True)
            ]
            if not run.end_round(latest, offered):
                break

    def round_stages(self, sizes: Sizes) -> Iterator[PlannedStage]:
        offered, cut = self.round_sizes(sizes.pool), partial(replace, layers=self.plan.student_layers)
        for number, encoder in enumerate(self.plan.teachers, start=1):
            name, frozen = f"teacher-{number}", partial(replace, encoder=encoder, cost=FROZEN_COST)
            if self.plan.starter:
                yield frozen(self.training(f"starter-{name}", f"starter-{name}", "starter", len(read_corpus())))
            if sizes.rows:
                yield frozen(self.training(name, name, "labelled", sizes.rows))
            yield PlannedStage(f"validation-{name}", "labelled", sizes.validation, encoder=encoder)
            yield PlannedStage(
                f"probabilities-{name}", "pool", offered[0], encoder=encoder, in_training_precision=True
            )
        for number, size in enumerate(offered, start=1):
            gold = sizes.rows * _gold_repeats(sizes.sentences, size)
            if not self.plan.defers_to_teachers:
                yield PlannedStage(f"probabilities-{number}", "pool", size, in_training_precision=True)
            yield cut(self.training(f"student-{number}", "student", "pool", size + gold, self.student_share))
            if sizes.rows:
                name = f"finetune-{number}"
                yield cut(self.training(name, "finetune", "labelled", sizes.rows, STUDENT_FINETUNE_SHARE))

    @classmethod
    def stage_defaults(cls, encoder: "Encoder", teachers: Sequence["Encoder"]) -> dict[str, StageDefaults]:
        defaults = super().stage_defaults(encoder, teachers) | {"student": StageDefaults(70, encoder.learning_rate)}
        for number, teacher in enumerate(teachers, start=1):
            rate = teacher.learning_rate * (2 if teacher.hidden_size > WIDEST_UNFROZEN else 1)
            defaults[f"starter-teacher-{number}"] = StageDefaults(100, rate)
            defaults[f"teacher-{number}"] = StageDefaults(100, rate, follows_epochs=True, share_after_starter=0.6)
        return defaults

    def round_sizes(self, pool_size: int) -> list[int]:
        return super().round_sizes(min(pool_size, math.ceil(self.plan.effort * max(pool_size, FULL_POOL))))

    def notes(self, sizes: Sizes) -> Iterator[str]:
        if not self.plan.teachers:
            yield "No teacher was named, so the encoder labels the raw reviews itself."
        if layers := self.plan.student_layers:
            yield f"The student keeps {counted(layers, 'layer')}, and is delivered whatever it scores."
        if (labelled := self.round_sizes(sizes.pool)[0]) < sizes.pool:
            yield f"At this effort, only {labelled:,} of the pool's {sizes.pool:,} sentences are labelled."
        yield from super().notes(sizes)


def _gold_repeats(gold: int, pool: int) -> int:
    return max(1, round(GOLD_WEIGHT * pool / gold)) if gold else 0


def train_student(
    run: "Run",
    name: str,
    start: "Trained",
    texts: Sequence[str],
    words: Sequence[np.ndarray],
    teachers: Sequence[str],
) -> "Trained":
    """Train on the labelled sentences and the probabilities of the texts' `words`, which `teachers` identifies."""
    gold, settings = run.data.train * _gold_repeats(len(run.data.train), len(texts)), run.plan.stages["student"]
    objective = run.objectives.soft_tags(gold, texts, words, teachers)
    steps = partial(settings.share_of_steps, Distill(run.plan).student_share)
    return run.engine.fit(name, start, objective, settings, steps, kept_layers=run.plan.student_layers)


def train_teacher(run: "Run", name: str, encoder: "Encoder") -> Teacher:
    """Train a teacher on the labelled sentences, never joined, since it will only read the pool's single ones."""
    objective = replace(run.objectives, join_probability=0.0, long_text_probability=0.0).tags(run.data.train)
    frozen = encoder.layers // 3 if encoder.hidden_size > WIDEST_UNFROZEN else None
    start = learn_starter(run, f"starter-{name}", encoder, frozen) if run.plan.starter else encoder
    if run.data.train:
        tagger = run.engine.fit(name, start, objective, run.plan.stages[name], frozen_layers=frozen)
    else:
        tagger = run.train_tagger(name, name, [], start)
    if scores := run.score(tagger, "validation", name) if run.data.validation else None:
        logger.info(f"{name}, {encoder.name}: validation F1 {100 * scores['f1']:.1f}")
    return Teacher(name, tagger, {"encoder": encoder.name, "validation": scores, "taught": False})


def _good_enough(teachers: list[Teacher]) -> list[Teacher]:
    """Leave out the teachers that are far behind the best on validation, and mark the others as having taught."""
    best, chosen = max(teacher.f1 for teacher in teachers), []
    for teacher in teachers:
        if (behind := best - teacher.f1) > MAX_F1_BEHIND:
            logger.info(f"{teacher.name} is {100 * behind:.0f} points behind the best, so it does not teach.")
        else:
            teacher.facts["taught"] = True
            chosen.append(teacher)
    return chosen
