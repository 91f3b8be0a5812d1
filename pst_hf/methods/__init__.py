"""The methods, one file each. `PSTConfig` imports them for their settings, so none may import torch."""

from pst_hf.methods.base import Method
from pst_hf.methods.distill import Distill, DistillSettings
from pst_hf.methods.self_training import PST, ST, PSTDis, SelfTrainingSettings, STDis, Supervised

__all__ = ["METHODS", "DistillSettings", "Method", "SelfTrainingSettings"]

METHODS: dict[str, type[Method]] = {method.name: method for method in (Distill, Supervised, ST, STDis, PST, PSTDis)}
