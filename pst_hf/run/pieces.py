"""The parts of the method that a researcher may replace."""

from collections.abc import Mapping
from dataclasses import dataclass, fields

from datasets.fingerprint import Hasher

from pst_hf.stages.curriculum import Difficulty
from pst_hf.stages.negatives import NegativeRule
from pst_hf.stages.pseudo_labels import Filter


@dataclass(frozen=True)
class Pieces:
    """None stands for the paper's own."""

    difficulty: Difficulty | None = None
    negative_rules: Mapping[str, NegativeRule] | None = None
    keep: Filter | None = None

    @property
    def given(self) -> list[str]:
        return [piece.name for piece in fields(self) if getattr(self, piece.name) is not None]

    def digests(self) -> dict[str, str | None]:
        given = {piece.name: getattr(self, piece.name) for piece in fields(self)}
        return {name: None if value is None else Hasher.hash(value) for name, value in given.items()}
