"""A `Trainer` subclass for each kind of model that a run trains."""

from pst_hf.training.discriminator import DiscriminatorTrainer
from pst_hf.training.masked_lm import MaskedLMTrainer
from pst_hf.training.tagger import ReadingComprehensionTrainer, StudentTrainer, TaggerTrainer

__all__ = ["DiscriminatorTrainer", "MaskedLMTrainer", "ReadingComprehensionTrainer", "StudentTrainer", "TaggerTrainer"]
