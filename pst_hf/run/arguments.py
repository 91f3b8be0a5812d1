"""Building each stage's `TrainingArguments`, and choosing the precision."""

import os
from contextlib import suppress
from dataclasses import fields
from pathlib import Path
from typing import Any

import torch
from transformers import TrainingArguments

from pst_hf.config import PSTConfig, coerce
from pst_hf.data.files.table import counted
from pst_hf.errors import PSTError, unknown_name
from pst_hf.models.fast_paths import has_bf16
from pst_hf.run.plan import Plan, StagePlan, without_bookkeeping
from pst_hf.utils import distributed

CHECKPOINT_STEPS = 200
TRAINER_DEFAULTS: dict[str, Any] = {"warmup_steps": 0.1, "lr_scheduler_type": "linear"}

# Trainer settings that a run decides for itself, by the start of their names, with what to do instead.
_RESERVED = {
    ("per_device_", "gradient_accumulation", "auto_find_batch"): "set total_batch_size or micro_batch_tokens",
    ("max_steps",): "set it for a stage, under `stages`",
    ("eval_", "do_", "load_best", "metric_for", "greater_is"): "every round is scored; see `select`",
    ("resume_from", "ignore_data_skip", "save_only", "save_total", "save_on_each"): "runs resume by themselves",
    ("hub_",): "see push_to_hub, and log in with `hf auth login`",
    ("dataloader_", "train_sampling", "remove_unused"): "sentences are packed instead",
    ("deepspeed", "fsdp", "parallelism", "ddp_find_unused", "ddp_broadcast"): "training is divided by DDP",
}


def check_trainer_settings(config: PSTConfig) -> None:
    ours = [setting.name for setting in fields(config)]
    theirs = [setting.name for setting in fields(TrainingArguments)]
    for name in config.trainer_settings:
        if name in ours:
            raise PSTError(f"set {name} directly, not under trainer_settings.")
        if name not in theirs:
            raise unknown_name("setting", name, ours + theirs)
        if name == "ddp_timeout":  # it is needed before the Trainer can check it
            coerce(name, config.trainer_settings[name], float)
        for prefixes, advice in _RESERVED.items():
            if name.startswith(prefixes):
                raise PSTError(f"{name} cannot be passed to the Trainer: {advice}.")


def resolve_precision(config: PSTConfig) -> tuple[bool, dict[str, Any]]:
    """Return the plan's `bf16` and Trainer settings. The user decides, then the launcher, then the device."""
    bf16, settings = config.bf16, TRAINER_DEFAULTS | without_bookkeeping(config.trainer_settings)
    launched = os.environ.get("ACCELERATE_MIXED_PRECISION") if bf16 is None and "fp16" not in settings else None
    if launched == "fp16":
        settings["fp16"] = True
    if bf16 is None:
        suits = is_built_for_bf16(distributed.device(config.use_cpu)) and not settings.get("fp16")
        bf16 = launched == "bf16" or suits
    return bf16, settings


def is_built_for_bf16(device: torch.device) -> bool:
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return device.type == "cpu" and has_bf16()


def describe_device(device: torch.device) -> str:
    if device.type == "cpu":
        name = f"CPU, {counted(torch.get_num_threads(), 'thread')}"
    else:
        name = torch.cuda.get_device_name(device) if device.type == "cuda" else device.type.upper()
    return name if distributed.process_count() == 1 else f"{distributed.process_count()} processes, each on {name}"


def training_arguments(config: PSTConfig, plan: Plan, name: str, folder: Path, stage: StagePlan) -> TrainingArguments:
    """Build a stage's arguments. That resets accelerate's state, so the last stage's trainer must be done with."""
    device = distributed.device(config.use_cpu)
    passed_through = {key: _number(value) for key, value in (config.trainer_settings | plan.trainer_settings).items()}
    settings = {
        "save_steps": CHECKPOINT_STEPS,
        "logging_steps": 10,
        "run_name": name,
        **passed_through,
        "output_dir": str(folder),
        "learning_rate": stage.learning_rate,
        "max_steps": stage.max_steps or -1,
        "seed": plan.seed_for(name),
        "use_cpu": device.type == "cpu",
        "bf16": plan.bf16,
        "report_to": [tracker for tracker in config.report_to if tracker not in ("none", "tensorboard")],
        # The newest may be half-written.
        "save_total_limit": 2,
        # Otherwise DDP regroups its gradients after the first step, and a resumed run adds them in another order.
        "ddp_find_unused_parameters": True,
        "ddp_broadcast_buffers": False,
    }
    try:
        arguments = TrainingArguments(**settings)
    except (TypeError, ValueError) as error:
        raise PSTError(f"the Trainer refuses these settings: {error}") from error
    if not arguments.bf16 and not arguments.fp16:
        arguments.mixed_precision = "no"  # or the launcher's choice would win over the plan's
    distributed.device(config.use_cpu)  # accelerate has chosen the threads again
    return arguments


def _number(value: Any) -> Any:
    """Convert a string that is a number, since YAML reads `1e-8` as a string."""
    if isinstance(value, str):
        with suppress(ValueError):
            return float(value)
    return value
