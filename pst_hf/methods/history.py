"""What a run has produced so far. Methods write it, and the results and the delivered folder are made from it."""

from dataclasses import dataclass, field
from typing import Any

from pst_hf.engine.encoders import Trained
from pst_hf.engine.mapping import Row


@dataclass(frozen=True)
class Round:
    """A tagger and the sentences that it was offered, each with `text`, `terms`, `acceptance` and `kept`."""

    number: int  # 0 for the baseline
    tagger: Trained
    offered: list[Row]
    validation: dict[str, Any]
    seconds: float


@dataclass
class History:
    select: str
    rounds: list[Round] = field(default_factory=list)
    # The chosen round's tagger after a last fine-tuning that includes the validation sentences.
    refitted: Trained | None = None
    discriminator: Trained | None = None
    # A curriculum's score for each sentence of the pool.
    ease: list[float] | None = None
    # The method's own entries in results.json.
    results: dict[str, Any] = field(default_factory=dict)

    @property
    def best(self) -> Round:
        """The round with the best validation score. The later one wins a tie, having learnt from more."""
        return max(reversed(self.rounds), key=lambda each: each.validation["f1"])

    @property
    def chosen(self) -> Round:
        return self.best if self.select == "best" else self.rounds[-1]

    @property
    def delivered(self) -> Trained:
        return self.refitted or self.chosen.tagger

    def scored_on(self, split: str) -> Trained:
        """Return the tagger whose score on this split is the final one, which is never one that trained on it."""
        return self.delivered if split == "test" else self.chosen.tagger
