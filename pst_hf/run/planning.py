"""The plan of a new run: the defaults, fitted to the data, the encoders that can be had, and the time."""

import logging
from collections.abc import Callable
from dataclasses import replace
from itertools import chain

import torch

from pst_hf.choices import (
    DEFAULT_ENCODER,
    MULTILINGUAL_ENCODER,
    choose_encoder,
    choose_method,
    choose_teachers,
    is_english,
    papers_settings,
)
from pst_hf.config import PSTConfig
from pst_hf.data.run_data import RunData, check_pool_size
from pst_hf.errors import PSTError
from pst_hf.plan import Plan, resolve_plan
from pst_hf.run.encoder import Encoder
from pst_hf.run.estimate import predicted_seconds
from pst_hf.run.narration import duration
from pst_hf.run.pieces import Pieces

logger = logging.getLogger(__name__)

# What a time budget chooses among. More steps than the first gain nothing.
EFFORTS = (2.0, 1.5, 1.25, 1.0, 0.8, 0.65, 0.5, 0.4, 0.3, 0.25, 0.2, 0.15, 0.1, 0.05)
# With less, the time is better spent on the small encoder alone.
LEAST_EFFORT_WITH_OUR_TEACHER = 0.5


def plan_run(
    config: PSTConfig,
    data: RunData,
    pieces: Pieces,
    encoder: Encoder,
    load: Callable[[str], Encoder],
    device: torch.device,
) -> Plan:
    """`load` gives a teacher by its name."""
    name = choose_encoder(config, data.is_sample, data.language)
    if not is_english(data.language) and not config.model_name_or_path and not data.is_sample:
        if name == MULTILINGUAL_ENCODER:
            doubt = "" if config.language else " If it is English after all, give --language en."
            level = logging.WARNING if doubt else logging.INFO
            logger.log(level, f"The text is taken not to be English, so the encoder is a multilingual one.{doubt}")
        elif name == DEFAULT_ENCODER:
            logger.warning("The default encoder knows only English. Name another with --model_name_or_path.")
    method = choose_method(config, bool(data.pool), pieces.given)
    if config.method == "auto" and method == "pst_dis":
        cause = next(chain(papers_settings(config), pieces.given))
        logger.info(f"{cause} is for the paper's methods, so the method is pst_dis.")
    are_named = bool(config.teacher_model_name_or_path)
    teachers = _available(choose_teachers(config, method, name), load, are_named)
    if "teacher" in config.stages and not teachers:
        logger.warning("There is no teacher, so stages.teacher has no effect. See --teacher_model_name_or_path.")

    def resolved(effort: float | None, teachers: list[Encoder]) -> Plan:
        return resolve_plan(
            replace(config, method=method, effort=effort, time_budget=None),  # type: ignore[arg-type]
            hidden_size=encoder.hidden_size,
            typed=data.is_typed,
            has_pool=bool(data.pool),
            is_sample=data.is_sample,
            encoder=name,
            teachers=[(teacher.source, teacher.hidden_size) for teacher in teachers],
            own_validation=data.own_validation,
        )

    plan = resolved(config.effort, teachers)
    check_pool_size(data, plan)
    if config.time_budget is None:
        return plan
    options = [(effort, teachers) for effort in EFFORTS]
    if teachers and not are_named:
        options = [each for each in options if each[0] >= LEAST_EFFORT_WITH_OUR_TEACHER]
        options += [(effort, []) for effort in EFFORTS]
    for effort, chosen in options:
        plan = resolved(effort, chosen)
        if (seconds := predicted_seconds(plan, data, encoder, chosen, device)) <= 60 * config.time_budget:
            break
    else:
        logger.warning(f"No plan fits the time_budget. Going on with the shortest, of about {duration(seconds)}.")
    logger.info(f"The time_budget sets --effort {effort:g}{', without a teacher' * (chosen != teachers)}.")
    return plan


def _available(names: list[str], load: Callable[[str], Encoder], are_named: bool) -> list[Encoder]:
    try:
        return [load(name) for name in names]
    except PSTError as error:
        if are_named:
            raise
        logger.warning(f"Going on without the default teacher, for a lower score: {error}")
        return []
