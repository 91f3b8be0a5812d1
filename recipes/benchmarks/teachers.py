"""Candidates for better teachers than the default recipe's, and for their students. The same command resumes.

    python recipes/benchmarks/teachers.py lap14 [NAME ...] --seed 0 --data DATA --work_dir WORK --results_dir RESULTS

Each seed draws the 300 and 150 sentences of a default run, whose plan and starter models every trial uses. Trials are
scored on 1,000 other training sentences, and students learn from a pool of at most 2,000. No test set is read.
"""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
from draw import Draw
from mistakes import judge
from other_teachers import post_trained, reading_comprehension, without_starter
from pool_choices import alike
from scoring import Texts, Words, mean, run_missing, score, start_on_one_thread, trial_parser

from pst_hf.run.encoders import Trained
from pst_hf.text.spans import Record

ROUNDS, HARDEST_SHARE, ROUND_RATE = 2, 0.3, 1e-4
BEST_TEACHERS = "folds_and_roberta_on_all_reweighed_0.25"

Trial = Callable[[Draw, Texts], Words]
Training = Callable[[Draw], Trained]


def baseline(draw: Draw, texts: Texts) -> Words:
    return draw.read(draw.minilm(draw.train), texts)


def roberta(draw: Draw, texts: Texts) -> Words:
    return draw.read(draw.roberta(draw.train), texts)


def beside_the_baseline(teacher: Trial, draw: Draw, texts: Texts) -> Words:
    return mean(baseline(draw, texts), teacher(draw, texts))


def default_teachers(draw: Draw, texts: Texts) -> Words:
    return beside_the_baseline(roberta, draw, texts)


def folds(draw: Draw, texts: Texts) -> Words:
    return mean(*(draw.read(tagger, texts) for tagger, _ in draw.folds))


def roberta_on_all(draw: Draw, texts: Texts) -> Words:
    return draw.read(draw.roberta(draw.labelled), texts)


def baseline_and_roberta_on_all(draw: Draw, texts: Texts) -> Words:
    return beside_the_baseline(roberta_on_all, draw, texts)


def folds_and_roberta_on_all(draw: Draw, texts: Texts) -> Words:
    return mean(folds(draw, texts), roberta_on_all(draw, texts))


def reweighed(teachers: Trial, share: float, draw: Draw, texts: Texts) -> Words:
    """Give the discriminator's verdicts this share of the say."""
    taught = teachers(draw, texts)
    return mean(taught, judge(draw.run.engine, draw.discriminator, texts, taught), weights=[1 - share, share])


def default_student(draw: Draw) -> Trained:
    return draw.student(draw.minilm(draw.train), draw.train, draw.pool, default_teachers(draw, draw.pool))


def student_of_alike_sentences(draw: Draw) -> Trained:
    """Learn as many sentences as the default's student, but those of all the raw reviews most like the labelled."""
    raw = draw.all_raw_sentences()
    texts = [raw[index] for index in alike(raw, [], draw.train)[: len(draw.pool)]]
    return draw.finetuned(draw.student(draw.minilm(draw.train), draw.train, texts, default_teachers(draw, texts)))


def student_on_all(teachers: str, draw: Draw) -> Trained:
    """Teachers that have learnt the validation sentences leave nothing to hold out, so their student learns all."""
    return draw.student(draw.minilm(draw.train), draw.labelled, draw.pool, TRIALS[teachers](draw, draw.pool))


def student_in_rounds(draw: Draw, records: Sequence[Record], taught: Words) -> Trained:
    """In each round, learn the sentences with the terms on which the student is furthest from its teachers."""
    student = draw.minilm(draw.train)
    steps = draw.run.plan.stages["student"].steps(len(draw.pool) + len(records)) // ROUNDS
    for _ in range(ROUNDS):
        pairs = zip(draw.read(student, draw.pool), taught, strict=True)
        order = np.argsort([-np.abs(own - theirs).sum(axis=1).max(initial=0) for own, theirs in pairs], kind="stable")
        hardest = order[: round(HARDEST_SHARE * len(order))]
        texts, words = [draw.pool[index] for index in hardest], [taught[index] for index in hardest]
        rates = {"learning_rate": ROUND_RATE, "head_learning_rate": 10 * ROUND_RATE}
        student = draw.student(student, records, texts, words, max_steps=steps, **rates)
    return student


def better_on_validation(draw: Draw) -> Trained:
    candidates = [draw.finetuned(default_student(draw)), draw.minilm(draw.train)]
    held_out = draw.run.data.validation
    texts = [record["text"] for record in held_out]
    return max(candidates, key=lambda tagger: score(draw.read(tagger, texts), held_out)["f1"])


def finished(training: Training) -> Trial:
    return lambda draw, texts: draw.read(draw.finished(training(draw)), texts)


def unfinished(training: Training) -> Trial:
    return lambda draw, texts: draw.read(training(draw), texts)


ENSEMBLES = [baseline, default_teachers, folds, roberta_on_all, baseline_and_roberta_on_all, folds_and_roberta_on_all]
TRIALS: dict[str, Trial] = {each.__name__: each for each in ENSEMBLES}
TRIALS |= {
    f"{teachers.__name__}_reweighed_{share:g}": partial(reweighed, teachers, share)
    for teachers in (folds, folds_and_roberta_on_all)
    for share in (0.25, 0.4, 1)
}
TRIALS |= {
    f"baseline_and_roberta_{teacher.__name__}": partial(beside_the_baseline, teacher)
    for teacher in (without_starter, post_trained, reading_comprehension)
}
TRIALS |= {
    "baseline_finished": finished(lambda draw: draw.minilm(draw.train)),
    "student_of_default_teachers": finished(lambda draw: draw.finetuned(default_student(draw))),
    "better_on_validation": finished(better_on_validation),
    "student_without_short_finetuning": finished(default_student),
    "student_of_alike_sentences": finished(student_of_alike_sentences),
    "rounds_with_default_teachers": finished(
        lambda draw: student_in_rounds(draw, draw.train, default_teachers(draw, draw.pool))
    ),
    "unfinished_rounds_with_best_teachers": unfinished(
        lambda draw: student_in_rounds(draw, draw.labelled, TRIALS[BEST_TEACHERS](draw, draw.pool))
    ),
}
for name in ("baseline_and_roberta_on_all", BEST_TEACHERS):
    TRIALS[f"unfinished_student_of_{name}"] = unfinished(partial(student_on_all, name))
    TRIALS[f"student_of_{name}"] = finished(partial(student_on_all, name))


def main() -> None:
    args = trial_parser(__doc__, ["lap14", "res14", "hotel"]).parse_args()
    start_on_one_thread()
    draw = Draw(args.data_set, args.data, args.work_dir, args.seed)
    run_missing(
        args.results_dir / "teachers" / f"{args.data_set}-{args.seed}.json",
        args.names or TRIALS,
        lambda name: score(TRIALS[name](draw, draw.texts), draw.scored),
        bool(draw.run.plan.bf16),
    )


if __name__ == "__main__":
    main()
