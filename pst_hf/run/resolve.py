"""Resolving a new run's plan, once: from the method to the encoders, to every default, to the time budget."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import fields
from functools import partial

from pst_hf.config import PSTConfig
from pst_hf.data.files.table import counted
from pst_hf.errors import PSTError
from pst_hf.inference.clause_sentiment import ClauseSentiment
from pst_hf.inference.discriminator import default_question
from pst_hf.methods import METHODS, Method
from pst_hf.methods.base import StageDefaults
from pst_hf.run.choices import (
    MULTILINGUAL_ENCODER,
    choose_encoder,
    choose_method,
    choose_sentiment_teacher,
    choose_starter,
    choose_student_layers,
    choose_teachers,
    choose_vocabulary_size,
)
from pst_hf.run.data import RunData
from pst_hf.run.encoders import Encoder
from pst_hf.run.forecast import Forecast, duration
from pst_hf.run.plan import BILSTM, Plan, StagePlan, without_bookkeeping
from pst_hf.training.arguments import TRAINER_DEFAULTS, choose_bf16, launchers_precision
from pst_hf.utils import distributed

logger = logging.getLogger(__name__)

# The built-in sample is a demonstration, and should be over in minutes.
SAMPLE_ROUNDS = 2
SAMPLE_EFFORT = 0.3
SAMPLE_STARTER_EFFORT = 0.6
# What a time budget chooses among. More steps than the first gain nothing.
EFFORTS = (2.0, 1.5, 1.25, 1.0, 0.8, 0.65, 0.5, 0.4, 0.3, 0.25, 0.2, 0.15, 0.1, 0.05)
# With less, the time is better spent on the small encoder alone.
LEAST_EFFORT_WITH_DEFAULT_TEACHER = 0.5
MIN_ROUND_SENTENCES = 30
LONG_TEXT_PROBABILITY = 0.3
# With fewer labelled sentences, holding some out costs more than it tells.
LEAST_LABELS_TO_HOLD_OUT = 100
FOLDS = 3


def plan_run(
    config: PSTConfig, data: RunData, load: Callable[[str], Encoder], custom_functions: Sequence[str] = ()
) -> Plan:
    """Return the plan of a new run. `load` gives an encoder by its name."""
    # After the starter corpus, the sample's few raw reviews have nothing left to teach.
    is_asked = custom_functions or config.num_rounds or config.student_layers or config.starter is not None
    is_showcase = data.is_sample and config.leaves_recipe_open and not is_asked
    method = choose_method(config, bool(data.pool) and not is_showcase, custom_functions)
    starter = choose_starter(config, data, method)
    encoder = load(
        BILSTM if config.architecture == "bilstm" else choose_encoder(config, data.is_sample, data.language)
    )
    try:
        teachers = [load(name) for name in choose_teachers(config, data, method, encoder.name)]
    except PSTError as error:
        if config.teacher_model_name_or_path:
            raise
        logger.warning(f"Going on without the default teacher, for a lower score: {error}")
        teachers = []
    if "teacher" in config.stages and not teachers:
        logger.warning("There is no teacher, so stages.teacher has no effect. See --teacher_model_name_or_path.")
    resolve = partial(
        _resolve, config, data, method, encoder, starter, _usable_sentiment_teacher(config, data, starter)
    )
    plan = resolve(teachers, config.effort or 1, min(1, config.effort or 1))
    _check_pool_size(method(plan), len(data.pool))
    if config.time_budget is None:
        return plan

    options, forecast = [(effort, teachers) for effort in EFFORTS], Forecast(data, load, config.use_cpu)
    if teachers and not config.teacher_model_name_or_path:
        options = [each for each in options if each[0] >= LEAST_EFFORT_WITH_DEFAULT_TEACHER]
        options += [(effort, []) for effort in EFFORTS]
    # The whole starter corpus costs nothing once the machine has learnt it.
    for effort, chosen, starter_effort in [(*each, share) for each in options for share in (1, min(1, each[0]))]:
        plan = resolve(chosen, effort, starter_effort)
        if (seconds := forecast.seconds(method(plan))) <= 60 * config.time_budget:
            break
    else:
        logger.warning(f"No plan fits the time_budget. Going on with the shortest, of about {duration(seconds)}.")
    logger.info(f"The time_budget sets --effort {effort:g}{'' if chosen == teachers else ', without a teacher'}.")
    return plan


def _usable_sentiment_teacher(config: PSTConfig, data: RunData, starter: bool) -> str | None:
    name = choose_sentiment_teacher(config, data, starter)
    try:
        if name:
            ClauseSentiment(name, distributed.device(use_cpu=True))
    except PSTError as error:
        if config.sentiment_model_name_or_path or not (data.terms_with_polarity or data.stars):
            raise
        logger.warning(f"Going on without the default sentiment teacher, for a lower score: {error}")
        return None
    return name


def _resolve(
    config: PSTConfig,
    data: RunData,
    method: type[Method],
    encoder: Encoder,
    starter: bool,
    sentiment_teacher: str | None,
    teachers: Sequence[Encoder],
    effort: float,
    starter_effort: float,
) -> Plan:
    def stage(name: str, defaults: StageDefaults) -> StagePlan:
        own = config.stages.get(name.partition("-")[0], {})  # teacher-2 is a teacher
        rate = own.get("learning_rate", config.learning_rate or defaults.learning_rate)
        share = (SAMPLE_EFFORT if data.is_sample else 1) * effort * (defaults.share_after_starter if starter else 1)
        if name.startswith("starter"):
            share = starter_effort * (SAMPLE_STARTER_EFFORT if data.is_sample else 1)
        settings = {
            "learning_rate": rate,
            "head_learning_rate": config.head_learning_rate or (1 if encoder.name == BILSTM else 10) * rate,
            "total_batch_size": config.total_batch_size,
            "epoch_scale": defaults.epoch_scale * share,
            "num_train_epochs": config.num_train_epochs if defaults.follows_epochs else None,
        }
        return StagePlan(**{**settings, **own})

    rounds = min(method.default_rounds, SAMPLE_ROUNDS) if data.is_sample else method.default_rounds
    labelled = len(data.train) + len(data.validation)
    may_fold = starter and method.works_without_validation and not data.own_validation
    folds = min(FOLDS, labelled) if may_fold and labelled < LEAST_LABELS_TO_HOLD_OUT else 0
    every_label = method.trains_on_validation and not data.own_validation
    if config.train_on_validation is not None:
        every_label = config.train_on_validation
    owned = {name for each in METHODS.values() for name in each.own_settings} - {each.name for each in fields(Plan)}
    own_settings = {name: value for name, value in config.to_dict().items() if name in owned} | {
        "negative_rules": sorted(set(config.negative_rules)),
        "discriminator_question": config.discriminator_question or default_question(data.is_typed),
    }
    student_layers = choose_student_layers(config, encoder)
    long_texts = LONG_TEXT_PROBABILITY if config.join_probability else 0.0
    bf16, trainer_settings = launchers_precision(config)
    kinds, from_pool = method.stage_defaults(encoder, teachers), bool(sentiment_teacher or data.stars)
    unused = (*(["polarity"] if starter or not from_pool else []), *([] if starter else ["starter"]))
    return Plan(
        encoder=encoder.name,
        architecture=config.architecture,
        reading_question=config.reading_question if config.architecture == "reading_comprehension" else None,
        post_train=config.post_train,
        method=method.name,
        num_rounds=rounds and (config.num_rounds or rounds),
        select="last" if student_layers else config.select,  # the baseline has all the layers
        join_probability=config.join_probability,
        long_text_probability=long_texts if config.long_text_probability is None else config.long_text_probability,
        seed=config.seed,
        bf16=choose_bf16(bf16, trainer_settings, distributed.device(config.use_cpu)),
        stages={name: stage(name, defaults) for name, defaults in kinds.items() if not name.startswith(unused)},
        trainer_settings=TRAINER_DEFAULTS | without_bookkeeping(trainer_settings),
        teachers=[teacher.name for teacher in teachers],
        # That encoder is so weak a tagger that its opinions only dilute a teacher's.
        defers_to_teachers=bool(teachers) and encoder.name == MULTILINGUAL_ENCODER,
        student_layers=student_layers,
        vocabulary_size=choose_vocabulary_size(config, data, encoder),
        effort=float(effort),
        train_on_validation=every_label and bool(data.validation) and not folds,
        starter=starter,
        folds=folds,
        sentiment=data.sentiment,
        sentiment_teacher=sentiment_teacher,
        learns_polarity_from_pool=from_pool,
        method_settings=own_settings,
    )


def _check_pool_size(method: Method, pool_size: int) -> None:
    plan = method.plan
    smallest = min(method.round_sizes(pool_size), default=MIN_ROUND_SENTENCES)
    too_small, advice = f"the pool of {counted(pool_size, 'sentence')} is too small", "Give more raw reviews."
    if method.progressive and plan.num_rounds > 1:
        too_small += f" for {plan.num_rounds} rounds"
        flags = "--num_rounds or --subset_increment" if plan.method_settings["subset_increment"] else "--num_rounds"
        advice = f"Give more raw reviews, or lower {flags}."
    elif smallest < pool_size:
        too_small, advice = f"at this effort it has only {counted(smallest, 'sentence')}", "Raise --effort."
    if smallest < 1:
        raise PSTError(f"{too_small}: one would be empty. {advice}")
    if smallest < MIN_ROUND_SENTENCES:
        logger.warning(f"Expect little from self-training: {too_small}. {advice}")
