"""Opening what earlier releases stored. No other module knows how their folders differ from today's.

Manifests and results are upgraded in memory. Only an unfinished run that goes on is changed on disk.
"""

import logging
import re
import shutil
from typing import Any

from pst_hf.models.folder import MODEL_CONFIG, STAGES, RunFolder
from pst_hf.utils.files import PARTIAL_SUFFIX

logger = logging.getLogger(__name__)

# In place of a key in a stage folder's name. The first stage of that name takes the folder over.
ANY_KEY = "migrated"
# Release 0.2.0 had neither of these settings, and behaved as if they were 0.
_OFF_IN_0_2 = {"long_text_probability": 0.0, "min_discriminator_accuracy": 0.0}
# Up to 0.3.0, each round's tagger started from the encoder.
_NEW_TAGGERS = {"tagger_start": "new"}
_PROGRESSIVE = ("pst", "pst_dis")
# Two releases split reviews a little differently. Pools that share fewer sentences come from different reviews.
_LEAST_SHARED_POOL = 0.7


def upgrade_plan(plan: dict[str, Any]) -> dict[str, Any]:
    """Fill in a stored plan. The other fields that it may lack default to the old behaviour in `Plan`."""
    before = _OFF_IN_0_2 | (_NEW_TAGGERS if plan["method"] in _PROGRESSIVE else {})
    return before | plan | {"bf16": bool(plan["bf16"])}  # 0.2.0 left the precision to each machine


def upgrade_results(results: dict[str, Any]) -> dict[str, Any]:
    config, plan, environment = dict(results["config"]), results["plan"], results["environment"]
    for name in _OFF_IN_0_2.keys() - config.keys():  # so that the card's command repeats the run
        config[name] = 0
    return results | {
        "config": _NEW_TAGGERS | config if plan["method"] in _PROGRESSIVE else config,
        "plan": upgrade_plan(plan | {"bf16": environment["bf16"]}),
        "data": {"own_validation": False, "learnt": {}} | results["data"],
        "environment": {"fp16": False} | environment,
        "trained": results["trained"] if "trained" in results else _trained_kinds(results),
    }


def _trained_kinds(results: dict[str, Any]) -> list[str]:
    """Work out which kinds of stage trained, which results up to 0.3.0 do not say."""
    plan, has_labels, has_rounds = results["plan"], results["data"]["train"]["sentences"], results["rounds"]
    retraining = plan.get("tagger_retraining", "pretrain_finetune")
    trained = {
        "post_training": plan.get("post_train"),
        "baseline": has_labels,
        "teacher": has_labels,
        "pretrain": has_rounds and retraining != "joint",
        "finetune": plan.get("train_on_validation")
        or (has_labels and has_rounds and retraining == "pretrain_finetune"),
        "discriminator": plan["method"].endswith("_dis"),
    }
    return [kind for kind in plan["stages"] if trained.get(kind.partition("-")[0], True)]


def accepts_new_pool(folder: RunFolder, pool: list[str]) -> bool:
    """Tell whether another release's folder may be opened with a pool that is not the one it was begun with."""
    if not folder.finished:  # It will train on the new one.
        return True
    stored = set(folder.texts("pool"))
    if len(stored.intersection(pool)) < _LEAST_SHARED_POOL * max(len(stored), len(pool)):
        return False
    logger.warning(
        f"An earlier release finished the run in {folder.path}, with a slightly different pool. Either that release "
        "split sentences differently, or the raw reviews have changed. --overwrite_output_dir trains on today's pool."
    )
    return True


def upgrade_unfinished(folder: RunFolder, identity: dict[str, Any]) -> None:
    """Make another release's unfinished run this release's, keeping the stages that still fit."""
    manifest = folder.manifest()
    plan, has_new_pool = manifest["plan"], manifest["inputs"]["pool"] != identity["inputs"]["pool"]
    # Since 0.3.0 the starter corpus has grown, students are not fine-tuned, and `pretrain_only` is between its rounds.
    is_past_student = plan["method"] == "distill" and any((folder.path / STAGES).glob("finetune-1-*"))
    is_pretrain_only = plan.get("tagger_retraining") == "pretrain_only"
    has_changed = has_new_pool or plan.get("starter") or is_past_student or is_pretrain_only
    for stage in sorted((folder.path / STAGES).glob("*-*/")):
        name, suffix = stage.name.rpartition("-")[0], PARTIAL_SUFFIX * stage.name.endswith(PARTIAL_SUFFIX)
        if has_changed and (stage / MODEL_CONFIG).exists() and not any(stage.glob("*.safetensors")):
            shutil.rmtree(stage)  # Its weights were pruned, and a changed stage may need them again.
        elif "stage_keys" not in manifest and _fits_from_0_2(name, plan, has_changed):
            stage.rename(stage.with_name(f"{name}-{ANY_KEY}{suffix}"))
    folder.update_manifest({name: identity[name] for name in ("release", "stage_keys", "inputs")})
    why = " The pool is not the one that it began with." if has_new_pool else ""
    logger.info(f"An earlier release began this run.{why} It keeps the stages that still fit, and trains the rest.")


def _fits_from_0_2(name: str, plan: dict[str, Any], has_changed: bool) -> bool:
    """Release 0.2.0 computed other keys. With the same plan and inputs, a stage's name identifies it as well."""
    if has_changed:  # These never read the pool.
        return not plan.get("post_train") and bool(re.fullmatch(r"baseline|teacher-\d+|discriminator-0", name))
    return not name.startswith(("test", "accuracy", "pipeline"))  # Several stages may have one of these names.
