"""The training methods, and the planning that chooses among them."""

from pst_hf.methods.base import Method, Supervised
from pst_hf.methods.distill import Distill
from pst_hf.methods.self_training import PST, ST, PSTDis, STDis

METHODS: dict[str, type[Method]] = {method.name: method for method in (Distill, Supervised, ST, STDis, PST, PSTDis)}
