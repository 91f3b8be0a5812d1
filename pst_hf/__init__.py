"""Aspect term extraction from a few hundred labelled sentences and raw reviews."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from pst_hf.config import PSTConfig as PSTConfig
    from pst_hf.errors import DataError as DataError
    from pst_hf.errors import PSTError as PSTError
    from pst_hf.evaluation import evaluate as evaluate
    from pst_hf.inference.discriminator import Discriminator as Discriminator
    from pst_hf.inference.extractor import Extractor as Extractor
    from pst_hf.insights.summary import analyze as analyze
    from pst_hf.insights.summary import summarize as summarize
    from pst_hf.labelling.suggest import suggest as suggest
    from pst_hf.metrics.metric import SpanF1 as SpanF1
    from pst_hf.trainer import ProgressiveSelfTrainer as ProgressiveSelfTrainer
    from pst_hf.training.discriminator import DiscriminatorTrainer as DiscriminatorTrainer
    from pst_hf.training.masked_lm import MaskedLMTrainer as MaskedLMTrainer
    from pst_hf.training.tagger import ReadingComprehensionTrainer as ReadingComprehensionTrainer
    from pst_hf.training.tagger import StudentTrainer as StudentTrainer
    from pst_hf.training.tagger import TaggerTrainer as TaggerTrainer

__version__ = "0.4.0"

# Imported on first use, so that `pst-hf --help` and `convert` do not wait for torch.
_MODULES = {
    "DataError": "errors",
    "Discriminator": "inference.discriminator",
    "DiscriminatorTrainer": "training.discriminator",
    "Extractor": "inference.extractor",
    "MaskedLMTrainer": "training.masked_lm",
    "PSTConfig": "config",
    "PSTError": "errors",
    "ProgressiveSelfTrainer": "trainer",
    "ReadingComprehensionTrainer": "training.tagger",
    "SpanF1": "metrics.metric",
    "StudentTrainer": "training.tagger",
    "TaggerTrainer": "training.tagger",
    "analyze": "insights.summary",
    "evaluate": "evaluation",
    "suggest": "labelling.suggest",
    "summarize": "insights.summary",
}
__all__ = list(_MODULES)


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'pst_hf' has no attribute {name!r}")
    return getattr(import_module(f"pst_hf.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
