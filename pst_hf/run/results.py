"""`results.json` as typed objects. docs/runs.md describes each field. One at its default is left out of the file."""

from pathlib import Path
from typing import Any, Self

import msgspec

from pst_hf.errors import PSTError
from pst_hf.metrics.scores import Scores
from pst_hf.models.folder import RESULTS, RunFolder
from pst_hf.run.migrations import upgrade_results
from pst_hf.run.plan import Plan


class _Stored(msgspec.Struct, omit_defaults=True):
    pass


class Size(_Stored):
    sentences: int
    terms: int | None = None


class DataFacts(_Stored):
    train: Size
    pool: Size
    labels: list[str]
    language: str | None
    is_sample: bool
    own_validation: bool
    # For each held-out split, how many of its texts a model has learnt.
    learnt: dict[str, int]
    validation: Size | None = None
    test: Size | None = None
    starter: Size | None = None
    polarities: list[str] = []
    terms_with_polarity: int | None = None
    rated: int | None = None


class SplitScores(_Stored):
    validation: Scores | None = None
    test: Scores | None = None

    def __getitem__(self, split: str) -> Scores:
        return {"validation": self.validation, "test": self.test}[split]  # type: ignore[return-value]


class Final(SplitScores, kw_only=True):
    round: int
    pseudo_labelled: int
    before_training_on_validation: SplitScores | None = None


class RoundResult(_Stored):
    round: int
    offered: int
    kept: int
    kept_terms: int
    validation: Scores | None
    seconds: float
    # Precision, recall and F1 of the sentences `offered` and of those `kept`, if the pool has hidden labels.
    pseudo_labels: dict[str, dict[str, float]] = {}


class TeacherResult(_Stored):
    encoder: str
    validation: Scores | None
    taught: bool


class Gain(_Stored):
    split: str
    f1: float
    low: float
    high: float


class PipelineScores(_Stored):
    split: str
    precision: float
    recall: float
    f1: float
    arguments: dict[str, Any] = {}
    sentiment: dict[str, Any] = {}
    joined: dict[str, Any] = {}


class DiscriminatorAccuracy(_Stored):
    split: str
    accuracy: float
    terms_accepted: float
    negatives_rejected: float
    rejected_by_rule: dict[str, float]


class DiscriminatorCheck(_Stored):
    stage: str
    accuracy: float
    passed: bool


class Environment(_Stored):
    device: str
    bf16: bool
    fp16: bool
    python: str
    versions: dict[str, str]


class Results(_Stored):
    format_version: int
    config: dict[str, Any]
    plan: Plan
    data: DataFacts
    baseline: SplitScores
    rounds: list[RoundResult]
    final: Final
    # The keys of `plan.stages` that some stage trained with.
    trained: list[str]
    seconds: float
    cpu_seconds: float
    environment: Environment
    teachers: list[TeacherResult] = []
    gain: Gain | None = None
    pipeline: PipelineScores | None = None
    discriminator: DiscriminatorAccuracy | None = None
    discriminator_checks: list[DiscriminatorCheck] = []

    @classmethod
    def read(cls, folder: RunFolder) -> Self:
        """Read the results that any release has written."""
        try:
            return msgspec.convert(upgrade_results(folder.stored_results()), cls)
        except (msgspec.ValidationError, KeyError, TypeError) as error:
            raise PSTError(f"{folder.path / RESULTS} is damaged: {error}.") from error

    @property
    def split(self) -> str | None:
        """The split that the headline scores are on. A run without any labelled sentence has none."""
        return "test" if self.final.test else "validation" if self.final.validation else None

    @property
    def refitted(self) -> bool:
        """Whether a last fine-tuning included the validation sentences."""
        return self.final.before_training_on_validation is not None

    @property
    def filter_failed(self) -> bool:
        """Whether the discriminator never passed its check, and so filtered nothing."""
        return bool(self.discriminator_checks) and not any(check.passed for check in self.discriminator_checks)


def trained_texts(model: str, visited: frozenset[Path] = frozenset()) -> list[str]:
    """Return the labelled texts that a run's model, or one that it started from, has learnt. Only folders tell."""
    folder = RunFolder(model)
    if not folder.finished or not (folder.path / RESULTS).is_file() or folder.path.resolve() in visited:
        return []
    results = Results.read(folder)
    own = folder.texts("train") + (folder.texts("validation") if results.refitted else [])
    return own + trained_texts(results.plan.encoder, visited | {folder.path.resolve()})
