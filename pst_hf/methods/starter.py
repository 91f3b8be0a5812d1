"""Taggers that have learnt the starter corpus. They depend on no user's data, so a machine trains each only once."""

from dataclasses import asdict, replace
from pathlib import Path
from typing import TYPE_CHECKING

from huggingface_hub import constants

from pst_hf.data.starter import read_corpus
from pst_hf.run.plan import Plan
from pst_hf.text.spans import ASPECT, POLARITIES
from pst_hf.utils import distributed
from pst_hf.utils.files import PARTIAL_SUFFIX, digest

if TYPE_CHECKING:
    from pst_hf.methods.run import Run
    from pst_hf.run.encoders import Encoder, Trained


def learn_starter(run: "Run", kind: str, encoder: "Encoder", frozen_layers: int | None = None) -> "Trained":
    """Return the encoder trained on the corpus as `plan.stages[kind]` says, whatever the run's seed and labels."""
    from pst_hf.run.objectives import Objectives
    from pst_hf.run.store import StageStore

    plan, store = run.plan, run.engine.store
    if distributed.process_count() == 1:  # several processes may have only the run's folder in common
        store = StageStore(_cache(plan, kind, encoder), shared=True)
    join, long_text = _joining(plan, kind)
    objective = Objectives([ASPECT], join, None, long_text, POLARITIES).tags(read_corpus())
    engine = replace(run.engine, plan=replace(plan, seed=0), store=store)
    return engine.fit(kind, encoder, objective, plan.stages[kind], frozen_layers=frozen_layers)


def is_cached(plan: Plan, kind: str, encoder: "Encoder") -> bool:
    """Tell whether `learn_starter` would return at once."""
    folders = _cache(plan, kind, encoder).glob(f"{kind}-*/")
    return distributed.process_count() == 1 and any(each.suffix != PARTIAL_SUFFIX for each in folders)


def _joining(plan: Plan, kind: str) -> tuple[float, float]:
    """Return how often sentences are joined. A teacher only ever reads single ones."""
    return (plan.join_probability, plan.long_text_probability) if kind == "starter" else (0.0, 0.0)


def _cache(plan: Plan, kind: str, encoder: "Encoder") -> Path:
    training = [asdict(plan.stages[kind]), _joining(plan, kind), plan.trainer_settings, plan.bf16]
    return Path(constants.HF_ASSETS_CACHE) / "pst-hf" / "starter" / digest([read_corpus(), encoder.key, training])
