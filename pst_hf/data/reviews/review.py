"""The reviews that an analysis counts, and the options that choose them."""

import datetime
import unicodedata
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

from pst_hf.data.files.table import counted
from pst_hf.data.reviews.dates import DATE_ORDERS, Period, Precision, date_range
from pst_hf.data.reviews.ratings import Rating, Scale, given_scale
from pst_hf.errors import PSTError
from pst_hf.text.language import language_code, language_name
from pst_hf.text.spans import Term

ALL, BLANK = "(all)", "(blank)"
LANGUAGES_NAMED = 5


@dataclass(frozen=True)
class ReviewOptions:
    """The columns of the reviews' groups, ratings, dates and ids, and the filters. Each is a flag of `analyze`."""

    by: Sequence[str] = ()
    rating: str | None = None
    rating_scale: Sequence[str | float] = ()
    date: str | None = None
    date_order: str | None = None
    since: str | datetime.date | None = None
    until: str | datetime.date | None = None
    id: str | None = None
    where: Mapping[str, Sequence[Any]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if self.date_order and self.date_order not in DATE_ORDERS:
            raise PSTError(f"date_order must be one of {', '.join(DATE_ORDERS)}, not {self.date_order!r}.")
        for name in ("date_order", "since", "until"):
            if getattr(self, name) and not self.date:
                raise PSTError(f"{name} needs --date, the column of the reviews' dates.")
        if self.rating_scale and not self.rating:
            raise PSTError("rating_scale needs --rating, the column of the reviews' ratings.")
        given_scale(self.rating_scale)
        date_range(self.since, self.until, self.date_order)


@dataclass(slots=True)
class Review:
    """One review. `row` counts from 0 through all the inputs, and `fields` holds its other columns.

    Parts of `text` that are no opinion are overwritten with spaces, so offsets also fit the input's text.
    `date` is the first day of its period, and `group` has a value for each column of `by`.
    """

    row: int
    text: str
    terms: list[Term] = field(default_factory=list)
    date: datetime.date | None = None
    rating: float | None = None
    group: tuple[str, ...] = ()
    language: str | None = None
    fields: dict[str, Any] = field(default_factory=dict)


@dataclass(slots=True)
class ReviewRow:
    """A row's review, and what is known of it before all rows have been seen."""

    review: Review
    source: str
    id: str
    rating: Rating | None
    rating_cell: str
    ignored_text: set[str]
    period: Period | None = None

    @property
    def values(self) -> tuple[Any, ...]:
        """What two rows of one review have in common besides their text."""
        return self.period, self.rating, tuple(map(value_key, self.review.group))


def value_key(value: str) -> str:
    """Reduce a group's value to what its spellings share. Punctuation counts, since "A+" is not "A-"."""
    return unicodedata.normalize("NFKC", value).casefold()


@dataclass
class Reviews:
    """The reviews that count, in an order that their content alone decides.

    `notes` are sentences about all that was left out, merged or doubted. `by`, `rating` and `date` name the columns.
    All ratings are on `scale`, and all dates have the same `precision`.
    """

    reviews: list[Review]
    notes: list[str] = field(default_factory=list)
    sources: list[str] = field(default_factory=list)
    paths: list[Path] = field(default_factory=list)
    rows: int = 0
    has_terms: bool = True
    by: list[str] = field(default_factory=list)
    rating: str | None = None
    date: str | None = None
    scale: Scale | None = None
    precision: Precision | None = None

    @property
    def languages(self) -> Counter[str]:
        """The number of reviews in each language, by its ISO 639-1 code."""
        return Counter(sorted(review.language for review in self.reviews if review.language))

    def describe_languages(self) -> str:
        """Count the reviews by language in words: "60 in English, 40 in German"."""
        counts = self.languages.most_common()
        parts = [f"{count:,} in {language_name(code)}" for code, count in counts[:LANGUAGES_NAMED]]
        others = sum(count for _, count in counts[LANGUAGES_NAMED:])
        return ", ".join(parts + [f"{others:,} in other languages"] * bool(others))

    def in_languages(self, codes: Collection[str]) -> Self:
        """Leave out the reviews that a model of these languages cannot read. They would seem to mention nothing."""
        known = {None, *map(language_code, codes)}
        kept = [review for review in self.reviews if review.language in known]
        if len(kept) == len(self.reviews):
            return self
        names = " and ".join(map(language_name, codes))
        if not kept:
            raise PSTError(f"the model reads {names}, but the reviews are {self.describe_languages()}.")
        note = f"Left out {counted(len(self.reviews) - len(kept), 'review')} in a language other than {names}"
        return replace(self, reviews=kept, notes=[*self.notes, f"{note}, which the model cannot read."])
