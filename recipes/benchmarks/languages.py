"""Candidates for the default recipe in other languages: a teacher, and a smaller vocabulary. The same command resumes.

    python recipes/benchmarks/languages.py lap14 [NAME ...] --seed 0 --data DATA --work_dir WORK --results_dir RESULTS

The sentences are drawn as in teachers.py. CLUENER is our only data in another language, so the English sets stand in
for those in the Latin script: they are learnt by the multilingual encoder, without the starter corpus.
"""

from functools import partial
from typing import Any

from draw import DATA_SETS, POOL, Draw
from scoring import Texts, Words, run_missing, score, start_on_one_thread, trial_parser
from teachers import Trial, baseline, default_teachers, roberta

from pst_hf.methods.auto import MULTILINGUAL_ENCODER, MULTILINGUAL_TEACHER
from pst_hf.text.tags import TagScheme


def trimmed(size: int, pool: int = POOL) -> Trial:
    def trial(draw: Draw, texts: Texts) -> Words:
        known = [*(record["text"] for record in draw.labelled), *draw.pool[:pool]]
        return draw.read(draw.run.engine.trim(draw.minilm(draw.train), known, size), texts)

    return trial


def baseline_with(**joining: Any) -> Trial:
    return lambda draw, texts: draw.read(draw.minilm(draw.train, **joining), texts)


def student_of(teachers: Trial, draw: Draw, texts: Texts) -> Words:
    student = draw.student(draw.minilm(draw.train), draw.train, draw.pool, teachers(draw, draw.pool))
    return draw.read(draw.finetuned(student), texts)


TRIALS: dict[str, Trial] = {
    "baseline": baseline,
    "baseline_without_long_texts": baseline_with(long_text_probability=0.0),
    "baseline_without_joining": baseline_with(long_text_probability=0.0, join_probability=0.0),
    **{f"trimmed_to_{size}": trimmed(size) for size in (35_000, 70_000)},
    "trimmed_to_70000_without_a_pool": trimmed(70_000, pool=0),
    "xlm_roberta": roberta,
    "both": default_teachers,
    "student_of_itself": partial(student_of, baseline),
    "student_of_xlm_roberta": partial(student_of, roberta),
    "student_of_both": partial(student_of, default_teachers),
}


def main() -> None:
    args = trial_parser(__doc__, DATA_SETS).parse_args()
    start_on_one_thread()
    encoders = {"model_name_or_path": MULTILINGUAL_ENCODER, "teacher_model_name_or_path": [MULTILINGUAL_TEACHER]}
    draw = Draw(args.data_set, args.data, args.work_dir, args.seed, **encoders)
    run_missing(
        args.results_dir / "languages" / f"{args.data_set}-{args.seed}.json",
        args.names or TRIALS,
        lambda name: score(TRIALS[name](draw, draw.texts), draw.scored, TagScheme.for_labels(draw.run.data.labels)),
        bool(draw.run.plan.bf16),
    )


if __name__ == "__main__":
    main()
