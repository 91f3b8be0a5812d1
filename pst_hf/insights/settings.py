"""What the user asks of a summary."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from pst_hf.data.reviews.dates import DATE_ORDERS
from pst_hf.errors import PSTError
from pst_hf.insights.statistics.periods import PERIODS

AUTO = "auto"


@dataclass(frozen=True)
class Settings:
    """The arguments of `summarize`, checked. `themes` holds names, or `auto` alone, or one file's path."""

    by: Sequence[str] = ()
    rating: str | None = None
    date: str | None = None
    period: str | None = None
    date_order: str | None = None
    id: str | None = None
    where: Mapping[str, Sequence[Any]] = field(default_factory=dict)
    themes: Sequence[str] = ()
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
        for name, choices in (("period", PERIODS), ("date_order", DATE_ORDERS)):
            if (value := getattr(self, name)) and value not in choices:
                raise PSTError(f"{name} must be one of {', '.join(choices)}, not {value!r}.")
            if value and not self.date:
                raise PSTError(f"{name} needs --date, the column of the reviews' dates.")
        for name in ("embedding_model", "sentiment_model"):
            if getattr(self, name) and not self.themes:
                raise PSTError(f"{name} serves to find themes, so it needs --themes.")
        if AUTO in self.themes and len(self.themes) > 1:
            raise PSTError("themes takes either auto or your names. To add your own to those found, use --groups.")

    @property
    def themes_file(self) -> Path | None:
        """The file of themes, if `themes` names one. A mistyped file's name must not become a theme."""
        if len(self.themes) != 1 or self.themes[0] == AUTO:
            return None
        path = Path(self.themes[0])
        is_file = path.suffix.lower() in (".txt", ".json", ".yaml", ".yml", ".csv", ".tsv", ".xlsx")
        return path if is_file or os.path.isfile(path) else None  # noqa: PTH113 - Path.is_file raises on a long name

    @property
    def input_files(self) -> list[Path]:
        return [path for path in (self.groups, self.themes_file) if path]
