"""What a run will do, as plain data with every default resolved. It is stored, so that the run can be repeated."""

import hashlib
import math
from dataclasses import dataclass, field
from typing import Any

from pst_hf.config import MethodSettings
from pst_hf.models import builtin

# What a plan calls the encoder of `--architecture bilstm`, which no name loads.
BILSTM = "a BiLSTM"
# Trainer settings that leave the weights as they are.
_BOOKKEEPING = ("save_", "logging_", "log_", "disable_tqdm", "run_name", "ddp_timeout", "project")


@dataclass(frozen=True)
class StagePlan:
    """How one kind of stage trains.

    On n rows it trains for `epoch_scale` / √n epochs: a small set needs many passes, and a large one few.
    """

    learning_rate: float
    head_learning_rate: float
    total_batch_size: int
    epoch_scale: float
    num_train_epochs: float | None = None
    max_steps: int | None = None

    def steps(self, rows: int) -> int:
        epochs = self.num_train_epochs or max(1, self.epoch_scale / math.sqrt(rows))
        return self.max_steps or math.ceil(epochs * rows / min(rows, self.total_batch_size))

    def share_of_steps(self, share: float, rows: int) -> int:
        """Return a share of the usual steps, unless the user has said how long this kind of stage trains."""
        return math.ceil((1 if self.num_train_epochs or self.max_steps else share) * self.steps(rows))


@dataclass(kw_only=True)
class Plan(MethodSettings):
    """A field's default is what a release that lacked the field did, so that its stored plans keep their meaning."""

    encoder: str
    reading_question: str | None = None
    post_train: bool = False
    method: str
    num_rounds: int = 0
    select: str = "best"
    join_probability: float
    long_text_probability: float = 0.0
    seed: int
    bf16: bool
    stages: dict[str, StagePlan]
    trainer_settings: dict[str, Any]
    teachers: list[str] = field(default_factory=list)
    # Whether the baseline stays out of the soft labels when a teacher scores at least as well on validation.
    defers_to_teachers: bool = False
    # Whether teachers label only the part of the pool that the tagger doubts most.
    skips_sure_sentences: bool = False
    # The delivered model's number of pieces, if that is less than the encoder's.
    vocabulary_size: int | None = None
    effort: float = 1.0
    train_on_validation: bool = False
    # Whether the models that are not built in learn the starter corpus first.
    starter: bool = False
    # If not 0, no sentence is held out, and the baseline is cross-validated in this many folds.
    folds: int = 0
    sentiment: bool = False
    sentiment_teacher: str | None = None
    learns_polarity_from_pool: bool = False

    @property
    def is_prepared(self) -> bool:
        """Whether taggers know terms and polarities from their start, as a built-in model or by the starter corpus."""
        return self.starter or builtin.is_builtin(self.encoder)

    @property
    def are_teachers_prepared(self) -> bool:
        """Whether that holds for every model that labels the pool."""
        return self.starter or all(map(builtin.is_builtin, [self.encoder, *self.teachers]))

    def seed_for(self, purpose: str) -> int:
        """Derive a seed from the run's, so that a stage's randomness depends on nothing that ran before it."""
        return int.from_bytes(hashlib.sha256(f"{self.seed}:{purpose}".encode()).digest()[:4]) >> 1


def without_bookkeeping(trainer_settings: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in trainer_settings.items() if not name.startswith(_BOOKKEEPING)}
