"""What a method declares, and the stages that every method has before and after its rounds."""

import logging
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, ClassVar, Literal, NamedTuple

from pst_hf.data.files.table import counted
from pst_hf.data.starter import read_corpus
from pst_hf.methods.cross_validation import predict_out_of_fold
from pst_hf.methods.polarity import keep_starters_polarities, learn_from_the_pool
from pst_hf.methods.starter import learn_starter
from pst_hf.run.plan import Plan

if TYPE_CHECKING:
    from pst_hf.methods.run import Run
    from pst_hf.run.encoders import Encoder, Trained

logger = logging.getLogger(__name__)

# Fine-tuning for long, or fast, would undo what a tagger has learnt from the pool.
SHORT_FINETUNE_SHARE = 0.25
FINETUNE_RATE_SHARE = 0.5
# Before post-training, a new language-model head is fitted alone, for this share of the steps.
NEW_HEAD_SHARE = 0.3
# Post-training also trains that head and the whole table of embeddings.
POST_TRAINING_COST = 2.0
# DistilBERT against MiniLM-L12.
SENTIMENT_TEACHER_COST = 2.0
# The test set is read by the baseline, by the last two taggers, slowly by the stock pipeline, and joined.
TEST_COST = 8.0

Reads = Literal["labelled", "pool", "questions", "starter"]


class StageDefaults(NamedTuple):
    """A kind of stage's defaults. `follows_epochs` is whether the setting `num_train_epochs` applies to it."""

    epoch_scale: float
    learning_rate: float
    follows_epochs: bool = False
    # A tagger that knows the starter corpus needs only this share of the steps.
    share_after_starter: float = 1.0


class Sizes(NamedTuple):
    """How much data a run has. Training cuts its labelled `sentences` into `rows`, which hold `terms`."""

    sentences: int
    rows: int
    terms: int
    validation: int
    test: int
    pool: int


@dataclass(frozen=True)
class PlannedStage:
    """A stage that a method expects to run. It trains as `plan.stages[kind]` says, or without a kind only predicts."""

    name: str
    reads: Reads
    rows: int
    kind: str | None = None
    steps: int = 0
    encoder: str | None = None  # by default the run's own
    layers: int | None = None  # by default all of the encoder's
    cost: float = 1.0  # of a token, against an ordinary stage's
    in_training_precision: bool = False  # or else it predicts in float32


class Method:
    """A way to train an extractor. A subclass declares its settings and its stages, and runs its rounds."""

    name: ClassVar[str]
    # What the card and the report call it.
    title: ClassVar[str]
    # Its own fields of `PSTConfig`, and its arguments of `ProgressiveSelfTrainer`. Other methods refuse them.
    own_settings: ClassVar[tuple[str, ...]] = ()
    # The names that the setting `stages` may have.
    stage_kinds: ClassVar[tuple[str, ...]] = ("post_training", "starter", "polarity", "baseline", "finetune")
    default_rounds: ClassVar[int] = 1
    default_teacher: ClassVar[str | None] = None
    # Whether the default encoder follows the language, and whether the last stage trains on held-out sentences too.
    adapts_to_language: ClassVar[bool] = False
    trains_on_validation: ClassVar[bool] = False
    # Whether it can run with no labelled sentence held out, or none at all.
    works_without_validation: ClassVar[bool] = False
    # Whether each round adds a new part of the pool, and whether a discriminator filters it.
    progressive: ClassVar[bool] = False
    has_discriminator: ClassVar[bool] = False

    def __init__(self, plan: Plan) -> None:
        self.plan = plan

    @classmethod
    def stage_defaults(cls, encoder: "Encoder", teachers: Sequence["Encoder"]) -> dict[str, StageDefaults]:
        return {
            "post_training": StageDefaults(200, encoder.learning_rate),
            "starter": StageDefaults(200, encoder.learning_rate),
            "polarity": StageDefaults(50, encoder.learning_rate),
            "baseline": StageDefaults(280, encoder.learning_rate, follows_epochs=True, share_after_starter=0.3),
            "finetune": StageDefaults(280, FINETUNE_RATE_SHARE * encoder.learning_rate),
        }

    def round_sizes(self, pool_size: int) -> list[int]:
        """Return how many sentences each round is offered."""
        return [pool_size] * self.plan.num_rounds

    def round_stages(self, sizes: Sizes) -> Iterator[PlannedStage]:
        """List the stages that `run_rounds` will run, at most."""
        raise NotImplementedError

    def run_rounds(self, run: "Run", baseline: "Trained") -> None:
        """Train taggers from the pool, and pass each to `run.end_round`."""
        raise NotImplementedError

    def notes(self, sizes: Sizes) -> Iterator[str]:
        """Say what the user should know of the plan before it starts."""
        if sizes.validation:
            yield f"Training on {counted(sizes.sentences, 'sentence')}, validating on {sizes.validation:,}."
        if self.plan.starter:
            yield "The starter stages learn a model-written corpus, once on each machine. Later runs reuse them."
        if self.plan.folds:
            yield f"The labelled sentences are too few to hold any out, so {self.plan.folds} folds score the baseline."
        if self.plan.train_on_validation:
            yield f"The last fine-tuning will include the {sizes.validation:,} validation sentences."
        if size := self.plan.vocabulary_size:
            yield f"The delivered model keeps {size:,} pieces of its vocabulary, or more if these texts need them."

    def stages(self, sizes: Sizes) -> Iterator[PlannedStage]:
        """List the run's stages in order. The forecast, the announcement and the card are derived from this."""
        if self.plan.post_train:
            yield replace(self.training("post-training", "post_training", "pool", sizes.pool), cost=POST_TRAINING_COST)
        if self.plan.sentiment_teacher:
            yield PlannedStage("clauses", "pool", sizes.pool, cost=SENTIMENT_TEACHER_COST)
        if self.plan.starter:
            yield self.training("starter", "starter", "starter", len(read_corpus()))
        elif self.plan.learns_polarity_from_pool:
            yield self.training("polarity", "polarity", "pool", sizes.pool)
            yield PlannedStage("praise", "pool", sizes.rows + sizes.validation + sizes.pool)
        for fold in range(1, self.plan.folds + 1):
            yield self.training(f"fold-{fold}", "baseline", "labelled", sizes.rows * (1 - 1 / self.plan.folds))
        if sizes.rows:
            yield self.training("baseline", "baseline", "labelled", sizes.rows)
        if self.plan.num_rounds:
            yield from self.round_stages(sizes)
        if self.plan.train_on_validation:
            rows = round(sizes.rows * (1 + sizes.validation / sizes.sentences))
            last = self.training("finetune-all", "finetune", "labelled", rows, SHORT_FINETUNE_SHARE)
            yield replace(last, layers=self.plan.student_layers)
        yield PlannedStage("test", "labelled", sizes.test, layers=self.plan.student_layers, cost=TEST_COST)

    def training(self, name: str, kind: str, reads: Reads, rows: float, share: float = 1) -> PlannedStage:
        """Describe a stage that trains for a `share` of its kind's usual steps."""
        rows = max(1, round(rows))
        return PlannedStage(name, reads, rows, kind, self.plan.stages[kind].share_of_steps(share, rows))

    def run(self, run: "Run") -> None:
        if self.plan.post_train:
            run = replace(run, encoder=post_train(run, run.encoder))
        if self.plan.starter:
            run = replace(run, prepared=learn_starter(run, "starter", run.encoder))
        if self.plan.learns_polarity_from_pool:
            run = learn_from_the_pool(run)
        if self.plan.starter and self.plan.sentiment and run.prepared:
            run = keep_starters_polarities(run, run.prepared)
        if self.plan.folds:
            run.history.out_of_fold = predict_out_of_fold(run)
        baseline = run.train_tagger("baseline", "baseline", run.data.train, run.start)
        run.end_round(baseline, offered=[])
        if self.plan.num_rounds:
            self.run_rounds(run, baseline)
        if self.plan.train_on_validation:
            run.history.refitted = _train_on_validation(run)
        if self.plan.vocabulary_size:
            labelled = [record["text"] for record in (*run.data.train, *run.data.validation)]
            texts = [*labelled, *run.data.pool, self.plan.reading_question or ""]
            run.history.trimmed = run.engine.trim(run.history.delivered, texts, self.plan.vocabulary_size)


def post_train(run: "Run", encoder: "Encoder", name: str = "post-training") -> "Encoder":
    """Train an encoder to fill in masked words of the pool, and return it as an encoder to start from."""
    settings, texts = run.plan.stages["post_training"], run.data.pool
    fit = partial(run.engine.fit, settings=settings)
    if not encoder.has_language_head():
        logger.info(f"{encoder.name} has no language-model head, so a new one is fitted to it first.")
        head, objective = name.replace("post-training", "language-head"), run.objectives.masked_words(texts, True)
        fitted = fit(head, encoder, objective, steps=lambda rows: math.ceil(NEW_HEAD_SHARE * settings.steps(rows)))
        encoder = fitted.as_encoder()
    return fit(name, encoder, run.objectives.masked_words(texts)).as_encoder()


def _train_on_validation(run: "Run") -> "Trained":
    """Fine-tune the chosen tagger once more, on the training and validation sentences together."""
    data, labels = run.data, set(run.data.labels)
    known = [record for record in data.validation if {term["label"] for term in record["terms"]} <= labels]
    if unknown := len(data.validation) - len(known):
        logger.info(f"The last fine-tuning leaves out {unknown:,} sentences whose labels no training sentence has.")
    chosen = run.history.chosen.tagger
    return run.train_tagger("finetune-all", "finetune", [*data.train, *known], chosen, SHORT_FINETUNE_SHARE)
