"""What every method declares, and the stages that all of them run before and after their rounds."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

import numpy as np

from pst_hf.config import COMMON_STAGES
from pst_hf.data.files.table import counted
from pst_hf.data.starter import read_corpus
from pst_hf.inference.extractor import Extractor
from pst_hf.run.encoders import BuiltinTagger, Encoder, Trained
from pst_hf.run.objectives import Objectives
from pst_hf.run.plan import Plan
from pst_hf.run.run import Run
from pst_hf.text.spans import ASPECT, POLARITIES, Record, Term, word_spans
from pst_hf.text.tags import softmax, word_of_each_token

# Long or fast fine-tuning would undo what a tagger has learnt from the pool.
SHORT_FINETUNE_SHARE = 0.25
FINETUNE_RATE_SHARE = 0.5
# Before post-training, a new language-model head is fitted alone, for this share of the steps.
NEW_HEAD_SHARE = 0.3
# How likely a word is to be positive in a review with the fewest stars, and in one with the most.
PRIOR_AT_FEWEST_STARS, PRIOR_AT_MOST_STARS = 0.15, 0.85


class StageDefaults(NamedTuple):
    """The defaults of one kind of stage. `StagePlan` explains `epoch_scale`."""

    epoch_scale: float
    learning_rate: float
    follows_epochs: bool = False  # whether the setting `num_train_epochs` applies
    share_if_prepared: float = 1.0  # of the steps, for a built-in model or one that knows the starter corpus


class Method:
    """A way to train an extractor. A subclass names its settings, and writes its stages in `run_rounds`.

    The forecast calls `run` too, with an engine that trains nothing. So all work on models goes through `run.engine`.
    """

    name: ClassVar[str]
    title: ClassVar[str]  # for the card and the report
    # The fields of `MethodSettings`, the trainer's functions and the `stages.KIND` that it reads. It refuses others.
    reads: ClassVar[tuple[str, ...]] = ()
    default_rounds: ClassVar[int] = 1
    has_teachers: ClassVar[bool] = False
    has_discriminator: ClassVar[bool] = False
    progressive: ClassVar[bool] = False  # each round adds a new part of the pool
    adapts_to_language: ClassVar[bool] = False  # the default encoder follows the language
    trains_on_validation: ClassVar[bool] = False  # by default, in a last fine-tuning
    needs_validation: ClassVar[bool] = False  # and so needs labels
    finetunes_for_epochs: ClassVar[bool] = True  # `num_train_epochs` applies to fine-tuning too

    def __init__(self, plan: Plan) -> None:
        self.plan = plan

    @classmethod
    def unread(cls, settings: Iterable[str]) -> list[str]:
        read = {*cls.reads, *(f"stages.{kind}" for kind in COMMON_STAGES)}
        return [name for name in settings if name not in read]

    def stage_defaults(self, encoder: Encoder, teachers: Sequence[Encoder]) -> dict[str, StageDefaults]:
        return {
            "post_training": StageDefaults(200, encoder.learning_rate),
            "starter": StageDefaults(200, encoder.learning_rate),
            "polarity": StageDefaults(50, encoder.learning_rate),
            "baseline": StageDefaults(280, encoder.learning_rate, follows_epochs=True, share_if_prepared=0.3),
            "finetune": StageDefaults(280, FINETUNE_RATE_SHARE * encoder.learning_rate, self.finetunes_for_epochs),
        }

    def round_sizes(self, pool_size: int) -> list[int]:
        """Return how many sentences each round is offered."""
        return [pool_size] * self.plan.num_rounds

    def run_rounds(self, run: Run, baseline: Trained) -> None:
        """Train taggers from the pool, and pass each to `run.end_round`."""

    def run(self, run: Run) -> None:
        plan, data = self.plan, run.data
        if plan.post_train:
            run.encoder = post_train(run, run.encoder)
        run.prepared = prepare(run, "starter", run.encoder)
        if plan.sentiment:
            _learn_polarity(run)
        if plan.folds:
            run.out_of_fold = _predict_out_of_fold(run)
        baseline = run.train_tagger("baseline", "baseline", data.train, run.start)
        run.end_round(baseline, offered=[], pseudo_labelled=0)
        self.run_rounds(run, baseline)
        if plan.train_on_validation:
            records, chosen = [*data.train, *_learnable_validation(run)], run.chosen.tagger
            run.refitted = run.train_tagger("finetune-all", "finetune", records, chosen, SHORT_FINETUNE_SHARE)
        if plan.vocabulary_size:
            labelled = [record["text"] for record in (*data.train, *data.validation)]
            texts = [*labelled, *data.pool, plan.reading_question or ""]
            run.trimmed = run.engine.trim(run.delivered, texts, plan.vocabulary_size)

    def notes(self, run: Run) -> Iterator[str]:
        """Say what the user should know of the plan before it starts."""
        plan, data = self.plan, run.data
        if data.validation:
            yield f"Training on {counted(len(data.train), 'sentence')}, validating on {len(data.validation):,}."
        if plan.post_train and not run.encoder.has_language_head:
            yield f"{run.encoder.name} has no language-model head, so a new one is fitted to it first."
        if plan.folds:
            yield f"The labelled sentences are too few to hold any out, so {plan.folds} folds score the baseline."
        if plan.train_on_validation:
            unknown = len(data.validation) - len(_learnable_validation(run))
            but = f", except {unknown:,} with labels that no training sentence has" if unknown else ""
            yield f"The last fine-tuning will include the {len(data.validation):,} validation sentences{but}."
        if size := plan.vocabulary_size:
            yield f"The delivered model keeps {size:,} pieces of its vocabulary, or more if these texts need them."


class Supervised(Method):
    name, title = "supervised", "supervised fine-tuning"
    reads = ("architecture",)
    default_rounds = 0


def post_train(run: Run, encoder: Encoder, name: str = "post-training") -> Encoder:
    """Train an encoder to fill in masked words of the pool, and return it as an encoder to start from."""
    engine, masked_words = run.engine, partial(run.objectives.masked_words, run.data.pool)
    if not encoder.has_language_head:
        usual = run.plan.stages["post_training"].steps(engine.count_rows(masked_words(), encoder))
        head, steps = name.replace("post-training", "language-head"), math.ceil(NEW_HEAD_SHARE * usual)
        encoder = engine.fit(head, "post_training", encoder, masked_words(head_only=True), steps=steps).as_encoder()
    return engine.fit(name, "post_training", encoder, masked_words()).as_encoder()


def prepare(run: Run, kind: str, encoder: Encoder, joins: bool = True, frozen: int | None = None) -> Trained | None:
    """Return a tagger that finds terms already, if the plan has one: a built-in model, or the starter corpus's.

    That stage ignores the run's seed, so runs with one `stage_cache_dir` share it.
    """
    if encoder.is_builtin:
        return BuiltinTagger(Path(), encoder.key, encoder)
    if not run.plan.starter:
        return None
    objective = Objectives(run.plan, [ASPECT], POLARITIES, joins=joins).tags(read_corpus())
    engine = replace(run.engine, plan=replace(run.plan, seed=0))
    return engine.fit(kind, kind, encoder, objective, frozen_layers=frozen)


def _predict_out_of_fold(run: Run) -> list[list[Term]]:
    """Return for each training sentence the terms found by a baseline that was trained without it."""
    records, folds = run.data.train, run.plan.folds
    found: list[list[Term]] = [[] for _ in records]
    for fold in range(folds):
        rest = [record for index, record in enumerate(records) if index % folds != fold]
        tagger = run.train_tagger(f"fold-{fold + 1}", "baseline", rest, run.start)
        found[fold::folds] = run.engine.terms(f"validation-fold-{fold + 1}", tagger, records[fold::folds])
    return found


def _learnable_validation(run: Run) -> list[Record]:
    labels = set(run.data.labels)
    return [record for record in run.data.validation if {term["label"] for term in record["terms"]} <= labels]


def _learn_polarity(run: Run) -> None:
    """Set `run.positive_probability`, which every later stage learns wherever it has no better label."""
    labelled = [*run.data.train, *run.data.validation]
    if run.plan.learns_polarity_from_pool:
        run.positive_probability = _from_classifier_and_stars(run)
    if run.prepared:
        # Training on terms without a polarity would make the start's polarities drift, so it learns its own.
        texts = [each["text"] for each in labelled if any(t.get("polarity") not in POLARITIES for t in each["terms"])]
        texts += [] if run.objectives.trusts_teachers else run.data.pool
        run.positive_probability = _from_tagger(run, run.prepared, texts) | run.positive_probability
    elif run.plan.learns_polarity_from_pool:
        run.prepared = run.engine.fit("polarity", "polarity", run.encoder, run.objectives.polarity_alone())
        texts = [each["text"] for each in labelled] + (run.data.pool if run.plan.num_rounds else [])
        run.positive_probability = _from_tagger(run, run.prepared, texts)


def _from_classifier_and_stars(run: Run) -> dict[str, list[float]]:
    """Combine, by multiplying odds, what the sentiment teacher and the ratings say of each word of the pool."""
    pool, stars = run.data.pool, run.data.stars
    if run.plan.sentiment_teacher:
        found = dict(zip(pool, run.engine.classify_clauses(run.plan.sentiment_teacher, pool), strict=True))
    else:
        found = {text: [0.5] * len(word_spans(text)) for text in pool if text in stars}
    for text, share in stars.items():
        prior = PRIOR_AT_FEWEST_STARS + share * (PRIOR_AT_MOST_STARS - PRIOR_AT_FEWEST_STARS)
        found[text] = [round(prior * p / (prior * p + (1 - prior) * (1 - p)), 4) for p in found[text]]
    return found


def _from_tagger(run: Run, tagger: Trained, texts: list[str]) -> dict[str, list[float]]:
    return dict(zip(texts, run.engine.column("word-polarity", tagger, texts, _judge_words), strict=True))


def _judge_words(batch: Mapping[str, Any], extractor: Extractor) -> dict[str, list[list[float]]]:
    """Add to rows with `text`, for each word, the tagger's probability of positive against negative."""
    sides = np.array([[name.endswith(side) for side in ("negative", "positive")] for name in extractor.tag_names])
    has_side, column = sides.any(axis=1), []
    for text, found in zip(batch["text"], extractor.predict(batch["text"]), strict=True):
        logits = found.logits[:, has_side] if len(found.logits) else np.zeros((1, sides.sum()))
        by_token = softmax(logits.astype(float)) @ sides[has_side, 1]
        column.append(by_token[word_of_each_token(found.offsets, word_spans(text))].round(4).tolist())
    return {"positive_probability": column}
