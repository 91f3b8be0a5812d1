"""A config with every default resolved: what a run will do, stored with it so that it can be repeated."""

import hashlib
import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from itertools import pairwise
from typing import Any, Self

from pst_hf.choices import choose_encoder, choose_method, choose_question
from pst_hf.config import PSTConfig
from pst_hf.errors import PSTError

# The built-in sample is a demonstration, and should be over in minutes.
SAMPLE_ROUNDS = 2
SAMPLE_EFFORT = 0.3
DISTILLATION_ROUNDS = 1
# A BiLSTM starts from nothing, so it needs larger steps than a pretrained encoder. Its head needs no larger ones.
BILSTM_LEARNING_RATE = 2e-3

# A stage on n rows trains for this number divided by the square root of n, in epochs: a small set needs many passes,
# and a large one few. docs/method.md has the measurements behind these.
EPOCH_SCALES = {
    "post_training": 200,
    "baseline": 280,
    "pretrain": 100,
    "finetune": 280,
    "discriminator": 180,
    "teacher": 100,
    "student": 70,
}
# Fine-tuning for long, or fast, would undo the pretraining. So it gets the gold terms' share of those steps, down to
# this floor, at this share of the default learning rate.
LEAST_FINETUNE_SHARE = 0.25
FINETUNE_RATE_SHARE = 0.5
# A student has had the labelled sentences among the pool's, and needs fewer still.
STUDENT_FINETUNE_SHARE = 0.125
# The discriminator's later rounds, when they continue, get this share of the steps of its first.
CONTINUED_SHARE = 0.25
# Before post-training, a new language-model head is fitted alone, for this share of its steps.
NEW_HEAD_SHARE = 0.3
# A student sees the labelled sentences as often as it takes for them to weigh this much against the pool.
GOLD_WEIGHT = 0.2
# Below the full effort, teachers label only that share of the pool, counting it as at least this many sentences.
FULL_LESSON = 10_000
TRAINER_DEFAULTS = {"warmup_steps": 0.1, "lr_scheduler_type": "linear"}
# Trainer settings that leave the weights as they are.
_BOOKKEEPING = ("save_", "logging_", "log_", "disable_tqdm", "run_name", "ddp_timeout", "project")


@dataclass(frozen=True)
class StagePlan:
    """How one kind of stage trains."""

    learning_rate: float
    head_learning_rate: float
    total_batch_size: int
    epoch_scale: float
    num_train_epochs: float | None = None
    max_steps: int | None = None

    def steps(self, rows: int) -> int:
        epochs = self.num_train_epochs or max(1, self.epoch_scale / math.sqrt(rows))
        return self.max_steps or math.ceil(epochs * rows / min(rows, self.total_batch_size))


@dataclass(frozen=True)
class Plan:
    encoder: str
    architecture: str
    reading_question: str | None
    post_train: bool
    method: str
    num_rounds: int
    select: str
    curriculum_order: str
    subset_sizes: str
    subset_increment: int | None
    tagger_retraining: str
    negative_rules: list[str]
    discriminator_question: str
    discriminator_retraining: str
    discriminator_negatives: str
    join_probability: float
    seed: int
    bf16: bool | None
    stages: dict[str, StagePlan]
    trainer_settings: dict[str, Any]
    # A stored plan may lack the fields from here on.
    teachers: list[str] = field(default_factory=list)
    effort: float = 1.0
    train_on_validation: bool = False

    @property
    def teacher_stages(self) -> list[str]:
        return [f"teacher-{number + 1}" for number in range(len(self.teachers))]

    @property
    def progressive(self) -> bool:
        """Whether each round takes the next subset of a curriculum, rather than the whole pool again."""
        return self.method in ("pst", "pst_dis")

    @property
    def uses_discriminator(self) -> bool:
        return self.method in ("st_dis", "pst_dis")

    def round_sizes(self, pool_size: int) -> list[int]:
        """How many sentences each round is offered."""
        if self.method == "distill" and self.effort < 1:
            pool_size = min(pool_size, math.ceil(self.effort * max(pool_size, FULL_LESSON)))
        if not self.progressive:
            return [pool_size] * self.num_rounds
        increment = 0 if self.subset_sizes == "equal" else self.subset_increment
        return subset_sizes(pool_size, self.num_rounds, increment)[:: -1 if self.subset_sizes == "shrinking" else 1]

    def gold_repeats(self, gold: int, pool: int) -> int:
        return max(1, round(GOLD_WEIGHT * pool / gold))

    def last_finetune_steps(self, rows: int) -> int:
        return self._finetune_steps(LEAST_FINETUNE_SHARE, rows)

    def student_finetune_steps(self, rows: int) -> int:
        return self._finetune_steps(STUDENT_FINETUNE_SHARE, rows)

    def new_head_steps(self, rows: int) -> int:
        return math.ceil(NEW_HEAD_SHARE * self.stages["post_training"].steps(rows))

    def finetune_steps(self, gold_terms: int, kept_terms: int, rows: int) -> int:
        """The more terms the pretraining has seen, the fewer."""
        share = gold_terms / (gold_terms + kept_terms) if kept_terms else 1
        return self._finetune_steps(max(LEAST_FINETUNE_SHARE, share), rows)

    def _finetune_steps(self, share: float, rows: int) -> int:
        """A number that the user gave stands."""
        stage = self.stages["finetune"]
        return math.ceil((1 if stage.num_train_epochs or stage.max_steps else share) * stage.steps(rows))

    def discriminator_steps(self, number: int, gold_rows: int, rows: int) -> int:
        """For its training after round `number`, or 0 for its first. `rows` counts the gold ones too."""
        stage = self.stages["discriminator"]
        if number == 0 or self.discriminator_retraining == "restart":
            return stage.steps(rows)
        return (
            math.ceil(CONTINUED_SHARE * stage.steps(gold_rows)) if self.discriminator_retraining == "continue" else 0
        )

    def seed_for(self, purpose: str) -> int:
        """A stage's randomness depends on nothing that ran before it."""
        return int.from_bytes(hashlib.sha256(f"{self.seed}:{purpose}".encode()).digest()[:4]) >> 1

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_dict(cls, stored: dict[str, Any]) -> Self:
        return cls(**{**stored, "stages": {name: StagePlan(**stage) for name, stage in stored["stages"].items()}})


def subset_sizes(pool_size: int, num_rounds: int, increment: float | None = None) -> list[int]:
    """Sizes that add up to the pool's and grow by `increment`. By default they are in the ratio 1 : 2 : ... : T."""
    if increment is None:
        increment = 2 * pool_size / (num_rounds * (num_rounds + 1))
    ends = (n * pool_size / num_rounds - increment * n * (num_rounds - n) / 2 for n in range(num_rounds + 1))
    return [end - start for start, end in pairwise(map(round, ends))]


def resolve_plan(
    config: PSTConfig,
    *,
    hidden_size: int,
    typed: bool,
    has_pool: bool,
    is_sample: bool,
    encoder: str | None = None,
    teachers: Sequence[tuple[str, int]] = (),
    own_validation: bool = False,
) -> Plan:
    """`teachers` are names with hidden sizes. `own_validation` tells that the user set those sentences apart."""
    method = choose_method(config, has_pool)
    if config.post_train and not has_pool:
        raise PSTError("post_train needs raw reviews. Give --unlabeled_file.")
    distills, is_bilstm = method == "distill", config.architecture == "bilstm"
    rounds = config.num_rounds or (DISTILLATION_ROUNDS if distills else SAMPLE_ROUNDS if is_sample else 4)
    effort = config.effort or 1  # not 1.0, which would change the keys of cached stages
    # The stages that learn the labelled sentences from the start. A student has seen them before its fine-tuning.
    by_epochs = ("baseline", "teacher" if distills else "finetune")

    def stage(kind: str, default_rate: float) -> StagePlan:
        own = config.stages.get(kind, {})
        rate = own.get("learning_rate", config.learning_rate or default_rate)
        settings = {
            "learning_rate": rate,
            "head_learning_rate": config.head_learning_rate or (1 if is_bilstm else 10) * rate,
            "total_batch_size": config.total_batch_size,
            "epoch_scale": EPOCH_SCALES[kind] * (SAMPLE_EFFORT if is_sample else 1) * effort,
            "num_train_epochs": config.num_train_epochs if kind in by_epochs else None,
        }
        return StagePlan(**{**settings, **own})

    usual_rate = BILSTM_LEARNING_RATE if is_bilstm else default_learning_rate(hidden_size)
    kinds = ["post_training", "baseline", "finetune", *(["student"] if distills else ["pretrain", "discriminator"])]
    stages = {kind: stage(kind, usual_rate * (FINETUNE_RATE_SHARE if kind == "finetune" else 1)) for kind in kinds}
    for number, (_, width) in enumerate(teachers, start=1):
        stages[f"teacher-{number}"] = stage("teacher", default_learning_rate(width) * (2 if is_wide(width) else 1))
    every_label = distills and not own_validation
    return Plan(
        encoder=encoder or choose_encoder(config, is_sample, "en"),
        architecture=config.architecture,
        reading_question=config.reading_question if config.architecture == "reading_comprehension" else None,
        post_train=config.post_train,
        method=method,
        num_rounds=0 if method == "supervised" else rounds,
        select=config.select,
        curriculum_order=config.curriculum_order,
        subset_sizes=config.subset_sizes,
        subset_increment=config.subset_increment,
        tagger_retraining=config.tagger_retraining,
        negative_rules=sorted(set(config.negative_rules)),
        discriminator_question=choose_question(config, typed),
        discriminator_retraining=config.discriminator_retraining,
        discriminator_negatives=config.discriminator_negatives,
        join_probability=config.join_probability,
        seed=config.seed,
        bf16=config.bf16,
        stages=stages,
        trainer_settings=TRAINER_DEFAULTS | without_bookkeeping(config.trainer_settings),
        teachers=[name for name, _ in teachers],
        effort=float(effort),
        train_on_validation=every_label if config.train_on_validation is None else config.train_on_validation,
    )


def is_wide(hidden_size: int) -> bool:
    """Such a teacher keeps its lowest layers as they are, which saves time and lets the rest take larger steps."""
    return hidden_size > 384


def default_learning_rate(hidden_size: int) -> float:
    """Narrow encoders need, and bear, larger steps."""
    return 2e-4 if hidden_size <= 384 else 5e-5 if hidden_size <= 768 else 2e-5


def without_bookkeeping(trainer_settings: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in trainer_settings.items() if not name.startswith(_BOOKKEEPING)}
