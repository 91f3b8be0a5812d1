"""`Trainer` subclasses for the tagger and the discriminator."""

from pst_hf.training.discriminator import DiscriminatorTrainer
from pst_hf.training.tagger import TaggerTrainer

__all__ = ["DiscriminatorTrainer", "TaggerTrainer"]
