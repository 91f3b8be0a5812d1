"""Planning a new run, once: the method picks the models, and their size sets the learning rates."""

import logging
from collections.abc import Callable, Iterator, Sequence
from dataclasses import fields, replace
from typing import Any

from pst_hf.config import MethodSettings, PSTConfig
from pst_hf.data.files.table import counted
from pst_hf.errors import PSTError
from pst_hf.inference.clause_sentiment import ClauseSentiment
from pst_hf.inference.decoding import whole_words
from pst_hf.inference.discriminator import default_question
from pst_hf.inference.windows import WindowTokenizer
from pst_hf.methods import auto
from pst_hf.methods.base import Method, StageDefaults
from pst_hf.models import builtin
from pst_hf.run.arguments import describe_device, is_built_for_bf16, resolve_precision
from pst_hf.run.data import RunData
from pst_hf.run.encoders import Encoder
from pst_hf.run.forecast import Forecast
from pst_hf.run.plan import Plan, StagePlan
from pst_hf.run.run import Run
from pst_hf.text.spans import Record
from pst_hf.utils import distributed

logger = logging.getLogger(__name__)

# The built-in sample is a demonstration, and should be over in minutes.
SAMPLE_ROUNDS = 2
SAMPLE_EFFORT = 0.3
# The efforts that a time budget chooses among. A higher one gains nothing.
EFFORTS = (2.0, 1.5, 1.25, 1.0, 0.8, 0.65, 0.5, 0.4, 0.3, 0.25, 0.2, 0.15, 0.1, 0.05)
# Below this effort, the time is better spent on the small encoder alone.
LEAST_EFFORT_WITH_DEFAULT_TEACHER = 0.5
MIN_ROUND_SENTENCES = 30
LONG_TEXT_PROBABILITY = 0.3
FOLDS = 3
# Fewer validation sentences than this share of the labels add less than another fine-tuning loses.
LEAST_SHARE_TO_LEARN = 0.1
# The kinds of stage that train the tagger that is delivered.
TAGGER_STAGES = ("baseline", "student", "pretrain", "finetune")


def plan_run(config: PSTConfig, data: RunData, load: Callable[[str], Encoder], custom: Sequence[str] = ()) -> Plan:
    """Return the plan of a new run. `load` gives an encoder by its name, and `custom` names the user's functions."""
    method = auto.choose_method(config, bool(data.pool), custom)
    head_start = auto.needs_head_start(config, data, method)
    encoder = load(auto.choose_encoder(config, data, method, head_start))
    try:
        teachers = [load(name) for name in auto.choose_teachers(config, data, method, encoder.name)]
    except PSTError as error:
        if config.teacher_model_name_or_path:
            raise
        logger.warning(f"Going on without the default teacher, for a lower score: {error}")
        teachers = []
    if "teacher" in config.stages and not teachers:
        logger.warning("There is no teacher, so stages.teacher has no effect. See --teacher_model_name_or_path.")
    outline = _outline(config, data, method, encoder, head_start or encoder.is_builtin)
    rate_share = auto.choose_rate_share(config, data, encoder)

    def complete(teachers: Sequence[Encoder], effort: float) -> Plan:
        models = {"baseline": encoder} | {f"teacher-{n}": teacher for n, teacher in enumerate(teachers, start=1)}
        prepared = {name for name, model in models.items() if head_start or model.is_builtin}
        plan = replace(outline, stages={}, teachers=[teacher.name for teacher in teachers], effort=float(effort))
        plan.starter = head_start and not all(model.is_builtin for model in models.values())
        # The multilingual encoder is a weak tagger, whose labels would only dilute a better teacher's.
        plan.defers_to_teachers = bool(teachers) and encoder.name in auto.MULTILINGUAL
        plan.skips_sure_sentences = bool(teachers) and encoder.name == builtin.ENGLISH and not plan.student_layers
        is_used = {"starter": plan.starter, "polarity": plan.learns_polarity_from_pool and "baseline" not in prepared}
        for name, defaults in method(outline).stage_defaults(encoder, teachers).items():
            kind = name.partition("-")[0]  # teacher-2 is a teacher
            share = (SAMPLE_EFFORT if data.is_sample else 1) * effort
            share *= defaults.share_if_prepared if name in prepared else 1
            if is_used.get(kind, True):
                share = min(1, effort) if kind == "starter" else share
                plan.stages[name] = _stage(config, kind, defaults, share, rate_share if kind in TAGGER_STAGES else 1)
        return plan

    plan = complete(teachers, config.effort or 1)
    _check_pool_size(method(plan), len(data.pool))
    if config.time_budget is None:
        return plan

    options, forecast = [(effort, teachers) for effort in EFFORTS], Forecast(config, data, load)
    if teachers and not config.teacher_model_name_or_path:
        options = [each for each in options if each[0] >= LEAST_EFFORT_WITH_DEFAULT_TEACHER]
        options += [(effort, []) for effort in EFFORTS]
    for effort, chosen in options:
        plan = complete(chosen, effort)
        if (seconds := forecast.dry_run(plan, method(plan).run).total_seconds) <= 60 * config.time_budget:
            break
    else:
        logger.warning(f"No plan fits the time_budget. Going on with the shortest, of about {_duration(seconds)}.")
    logger.info(f"The time_budget sets --effort {effort:g}{'' if chosen == teachers else ', without a teacher'}.")
    return plan


def _usable_sentiment_teacher(config: PSTConfig, data: RunData, is_prepared: bool) -> str | None:
    name = auto.choose_sentiment_teacher(config, data, is_prepared)
    try:
        if name:
            ClauseSentiment(name, distributed.device(use_cpu=True))
    except PSTError as error:
        if config.sentiment_model_name_or_path or not (data.terms_with_polarity or data.stars):
            raise
        logger.warning(f"Going on without the default sentiment teacher, for a lower score: {error}")
        return None
    return name


def _outline(config: PSTConfig, data: RunData, method: type[Method], encoder: Encoder, is_prepared: bool) -> Plan:
    """Return the part of a plan that depends on neither the teachers nor the effort."""
    sentiment = auto.choose_sentiment(config, data, is_prepared)
    sentiment_teacher = _usable_sentiment_teacher(config, data, is_prepared) if sentiment else None
    rounds = min(method.default_rounds, SAMPLE_ROUNDS) if data.is_sample else method.default_rounds
    may_fold = is_prepared and not method.needs_validation and not data.own_validation
    folds = min(FOLDS, data.labelled) if may_fold and data.labelled < auto.LEAST_LABELS_TO_HOLD_OUT else 0
    is_worth_learning = len(data.validation) >= LEAST_SHARE_TO_LEARN * data.labelled
    every_label = method.trains_on_validation and not data.own_validation and is_worth_learning
    if config.train_on_validation is not None:
        every_label = config.train_on_validation
    own_settings: dict[str, Any] = {each.name: getattr(config, each.name) for each in fields(MethodSettings)} | {
        "num_rounds": config.num_rounds or rounds,
        "student_layers": auto.choose_student_layers(config, encoder),
        "negative_rules": sorted(set(config.negative_rules)),
        "discriminator_question": config.discriminator_question or default_question(data.is_typed),
    }
    # Only the last round has the fewer layers, or lacks the fine-tuning, that these settings ask for.
    needs_last = own_settings["student_layers"] or config.tagger_retraining == "pretrain_only"
    long_texts = LONG_TEXT_PROBABILITY if config.join_probability else 0.0
    bf16, trainer_settings = resolve_precision(config)
    return Plan(
        **own_settings,
        encoder=encoder.name,
        reading_question=config.reading_question if config.architecture == "reading_comprehension" else None,
        post_train=config.post_train,
        method=method.name,
        select="last" if needs_last else config.select,
        join_probability=config.join_probability,
        long_text_probability=long_texts if config.long_text_probability is None else config.long_text_probability,
        seed=config.seed,
        bf16=bf16,
        stages={},
        trainer_settings=trainer_settings,
        vocabulary_size=auto.choose_vocabulary_size(config, data, encoder),
        train_on_validation=every_label and bool(data.validation) and not folds,
        folds=folds,
        sentiment=sentiment,
        sentiment_teacher=sentiment_teacher,
        learns_polarity_from_pool=bool(sentiment_teacher or data.stars),
    )


def _stage(config: PSTConfig, kind: str, defaults: StageDefaults, share: float, rate_share: float) -> StagePlan:
    """Scale a stage's default steps and rate. The user's settings win, and those for this `kind` above all."""
    own = config.stages.get(kind, {})
    rate = own.get("learning_rate", config.learning_rate or defaults.learning_rate * rate_share)
    head_rate = config.head_learning_rate or (1 if config.architecture == "bilstm" else 10) * rate
    epochs = config.num_train_epochs if defaults.follows_epochs else None
    return replace(StagePlan(rate, head_rate, config.total_batch_size, defaults.epoch_scale * share, epochs), **own)


def _check_pool_size(method: Method, pool_size: int) -> None:
    plan = method.plan
    smallest = min(method.round_sizes(pool_size), default=MIN_ROUND_SENTENCES)
    too_small, advice = f"the pool of {counted(pool_size, 'sentence')} is too small", "Give more raw reviews."
    if method.progressive and plan.num_rounds > 1:
        too_small += f" for {plan.num_rounds} rounds"
        flags = "--num_rounds or --subset_increment" if plan.subset_increment else "--num_rounds"
        advice = f"Give more raw reviews, or lower {flags}."
    elif smallest < pool_size:
        too_small, advice = f"at this effort it has only {counted(smallest, 'sentence')}", "Raise --effort."
    if smallest < 1:
        raise PSTError(f"{too_small}: one would be empty. {advice}")
    if smallest < MIN_ROUND_SENTENCES:
        logger.warning(f"Expect little from self-training: {too_small}. {advice}")


def announce(method: Method, run: Run, forecast: Forecast) -> None:
    """Say what the run will train, where, and for how long."""
    plan, device, dry = run.plan, run.engine.device, forecast.dry_run(run.plan, method.run)
    records = [*run.data.train, *run.data.validation, *run.data.test]
    if lost := list(unrepresentable_terms(run.encoder.window_tokenizer(None), records)):
        logger.info(
            f"No model can find {len(lost):,} of the {sum(len(record['terms']) for record in records):,} labelled "
            f"terms exactly, because they begin or end inside a word: {', '.join(lost[:3])}."
        )
    may_stop = "up to " if not method.progressive and plan.num_rounds > 1 else ""
    rounds = f", {may_stop}{counted(plan.num_rounds, 'round')}" if plan.num_rounds else ""
    taught = f", taught by {' and '.join(plan.teachers)}," if plan.teachers else ""
    logger.info(
        f"Plan: {plan.method}{rounds}, with {plan.encoder} ({run.encoder.parameters / 1e6:,.1f}M parameters)"
        f"{taught} on {describe_device(device)}{', in bf16' * plan.bf16}. "
        f"In all, about {_duration(dry.total_seconds)}."
    )
    if plan.bf16 and not is_built_for_bf16(device):
        logger.warning("This device is not built for the run's bf16, so training may be much slower than forecast.")
    logger.info(f"Stages that train: {', '.join(dry.trained) or 'none'}.")
    for note in method.notes(run):
        logger.info(note)


def _duration(seconds: float) -> str:
    minutes = max(1, round(seconds / 60))
    return counted(minutes, "minute") if minutes < 120 else f"{minutes / 60:.1f} hours"


def unrepresentable_terms(tokenizer: WindowTokenizer, records: list[Record]) -> Iterator[str]:
    """Quote the labelled terms that no prediction can equal, each with the words that it lies in."""
    for record, tokens in zip(records, tokenizer.tokenize([record["text"] for record in records]), strict=True):
        words, _ = whole_words(record["text"], tokens.offsets)
        for term in record["terms"]:
            touched = [word for word in words if word[0] < term["end"] and term["start"] < word[1]]
            if not touched:
                yield repr(term["text"])
            elif (span := (touched[0][0], touched[-1][1])) != (term["start"], term["end"]):
                yield f"{term['text']!r} in {record['text'][span[0] : span[1]]!r}"
