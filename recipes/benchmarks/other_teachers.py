"""RoBERTa as a teacher in other ways. None can use its starter model, which is a tagger without a language head."""

from dataclasses import replace

import numpy as np
from draw import Draw
from pst_hf.methods.run import Run
from scoring import SCHEME, Texts, Words

from pst_hf.config import READING_QUESTION
from pst_hf.methods.base import post_train
from pst_hf.methods.distill import Distill, train_teacher
from pst_hf.text.spans import word_spans

# One pass over the pool, which already takes longer than the rest of a teacher's work.
POST_TRAINING_EPOCHS = 1


def without_starter(draw: Draw, texts: Texts) -> Words:
    run = _from_scratch(draw)
    return draw.read(train_teacher(run, "teacher-1", run.teachers[0]).tagger, texts)


def post_trained(draw: Draw, texts: Texts) -> Words:
    run = _from_scratch(draw)
    return draw.read(train_teacher(run, "teacher-1", post_train(run, run.teachers[0])).tagger, texts)


def reading_comprehension(draw: Draw, texts: Texts) -> Words:
    """Give the words of each term that it finds the term's score."""
    run = _from_scratch(draw)
    run = replace(run, plan=replace(run.plan, reading_question=READING_QUESTION))
    found = []
    for row in run.engine.label("answers", train_teacher(run, "teacher-1", run.teachers[0]).tagger, texts):
        words = word_spans(row["text"])
        tags, certainty = np.eye(3)[SCHEME.encode(row["terms"], words)], np.ones((len(words), 1))
        for term in row["terms"]:
            certainty[[term["start"] <= start < term["end"] for start, _ in words]] = term["score"]
        found.append(certainty * tags + (1 - certainty) * np.eye(3)[SCHEME.outside])
    return found


def _from_scratch(draw: Draw) -> Run:
    run = draw.run
    stages, usual = run.plan.stages, Distill.stage_defaults(run.encoder, run.teachers)["teacher-1"]
    rate = run.teachers[0].learning_rate
    briefly = replace(stages["post_training"], num_train_epochs=POST_TRAINING_EPOCHS)
    stages = stages | {
        "teacher-1": replace(stages["teacher-1"], epoch_scale=usual.epoch_scale),
        "post_training": replace(briefly, learning_rate=rate, head_learning_rate=rate),
    }
    plan = replace(run.plan, starter=False, stages=stages)
    return replace(run, plan=plan, data=replace(run.data, validation=[], pool=draw.pool))
