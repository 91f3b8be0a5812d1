"""The parts of the paper's method that a researcher may replace with functions of their own."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from functools import cached_property

from datasets.fingerprint import Hasher

from pst_hf.stages.curriculum import Difficulty
from pst_hf.stages.negatives import NegativeRule
from pst_hf.stages.pseudo_labels import Filter


@dataclass(frozen=True)
class CustomFunctions:
    """A researcher's functions. None stands for the paper's own."""

    difficulty: Difficulty | None = None
    negative_rules: Mapping[str, NegativeRule] | None = None
    keep: Filter | None = None

    @cached_property
    def digests(self) -> dict[str, str | None]:
        given = {each.name: getattr(self, each.name) for each in fields(self)}
        return {name: None if function is None else Hasher.hash(function) for name, function in given.items()}
