"""What the user asks of a summary."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any, Self

from pst_hf.data.files.table import ReadOptions
from pst_hf.data.reviews import ReviewOptions
from pst_hf.errors import PSTError

AUTO = "auto"
PERIODS = ("week", "month", "quarter", "year")


@dataclass(frozen=True)
class Settings:
    """The flags of `summarize`, checked. `themes` holds names, or `auto` alone, or one file's path."""

    reviews: ReviewOptions = field(default_factory=ReviewOptions)
    reading: ReadOptions = field(default_factory=ReadOptions)
    period: str | None = None
    themes: Sequence[str] = ()
    previous: Path | None = None
    embedding_model: str | None = None
    sentiment_model: str | None = None
    groups: Path | None = None
    exclude: Sequence[str] = ()
    min_score: float = 0
    top: int = 20
    title: str | None = None
    use_cpu: bool = False
    num_threads: int | None = None

    def __post_init__(self) -> None:
        if not 0 <= self.min_score <= 1:
            raise PSTError(f"min_score must be from 0 to 1, not {self.min_score:g}.")
        for name in ("top", "num_threads"):
            if (number := getattr(self, name)) is not None and number < 1:
                raise PSTError(f"{name} must be at least 1, not {number}.")
        if self.period and self.period not in PERIODS:
            raise PSTError(f"period must be one of {', '.join(PERIODS)}, not {self.period!r}.")
        if self.period and not self.reviews.date:
            raise PSTError("period needs --date, the column of the reviews' dates.")
        for name in ("embedding_model", "sentiment_model"):
            if getattr(self, name) and not self.uses_models:
                raise PSTError(f"{name} serves to find themes, so it needs --themes.")
        if AUTO in self.themes and len(self.themes) > 1:
            raise PSTError("themes takes either auto or your names. To add your own to those found, use --groups.")

    @classmethod
    def from_keywords(cls, **flags: Any) -> Self:
        """Take the flags as Python passes them: a path for a string, and one value for a list of one."""
        flags = {name: value for name, value in flags.items() if value is not None}
        for name in flags.keys() & {"by", "rating_scale", "themes", "exclude"}:
            flags[name] = [str(each) for each in _several(flags[name])]
        for name in flags.keys() & {"previous", "groups"}:
            flags[name] = Path(flags[name]).expanduser()
        for name in flags.keys() & {"embedding_model", "sentiment_model"}:
            flags[name] = os.fspath(flags[name])
        flags["where"] = {str(column): _several(values) or [None] for column, values in flags.get("where", {}).items()}
        if isinstance(flags.get("text_column"), list):
            flags["text_column"] = tuple(flags["text_column"])
        reviews = {each.name: flags.pop(each.name) for each in fields(ReviewOptions) if each.name in flags}
        reading = {name: flags.pop(name) for name in ("text_column", "encoding", "skip_invalid") if name in flags}
        return cls(ReviewOptions(**reviews), ReadOptions(**reading), **flags)

    @property
    def uses_models(self) -> bool:
        """Whether problems and themes are found. Without them, terms are only gathered by their spelling."""
        return bool(self.themes or self.previous)

    @property
    def themes_file(self) -> Path | None:
        """The file of themes, if `themes` names one. A mistyped file's name must not become a theme."""
        if len(self.themes) != 1 or self.themes[0] == AUTO:
            return None
        path = Path(self.themes[0])
        is_file = path.suffix.lower() in (".txt", ".json", ".yaml", ".yml", ".csv", ".tsv", ".xlsx")
        return path if is_file or os.path.isfile(path) else None  # noqa: PTH113 - Path.is_file raises on a long name


@dataclass(frozen=True)
class ModelChoice:
    """The flags of `analyze` that say which model reads the reviews."""

    model: str | None = None
    adapt: bool = False
    time_budget: float | None = None
    overwrite_output_dir: bool = False
    backend: str = "auto"
    revision: str | None = None

    def __post_init__(self) -> None:
        if self.model and self.asks_for_training:
            raise PSTError("adapt, time_budget and overwrite_output_dir are for training, so they exclude --model.")
        if not self.model and (self.revision or self.backend.startswith("onnx")):
            raise PSTError("revision and the ONNX backends are for a finished model, so they need --model.")

    @property
    def asks_for_training(self) -> bool:
        return self.adapt or self.overwrite_output_dir or self.time_budget is not None


def _several(value: Any) -> list[Any]:
    if value is None:
        return []
    return list(value) if isinstance(value, Iterable) and not isinstance(value, str) else [value]
