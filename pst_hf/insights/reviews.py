"""Reading the output of `extract` into reviews, each with its group, rating and date, and the mentions in them."""

import datetime
import logging
import sys
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from pst_hf.data.files.columns import Fields
from pst_hf.data.files.options import ReadOptions
from pst_hf.data.files.table import Reading
from pst_hf.data.reviews import ReviewOptions, Reviews
from pst_hf.data.reviews import read_reviews as read_counted
from pst_hf.errors import PSTError
from pst_hf.insights.settings import Settings
from pst_hf.insights.topics import is_function_word, term_key
from pst_hf.text.cleaning import plain_text
from pst_hf.text.spans import POLARITIES, Term

logger = logging.getLogger(__name__)

BLANK = "(blank)"
ALL_SEGMENTS = "(all)"

# One value for each column of `--by`.
Segment = tuple[str, ...]


@dataclass(slots=True)
class Review:
    """One review. `row` counts from 0 through all the inputs, and `fields` holds its columns but text and terms."""

    row: int
    text: str
    fields: Fields
    segment: Segment = ()
    rating: float | None = None
    day: datetime.date | None = None


@dataclass(slots=True)
class Mention:
    """A span of the review at place `review`: a term, with its `term_key`, or a clause that has neither."""

    review: int
    start: int
    end: int
    term: str = ""
    key: str = ""
    polarity: str | None = None
    confidence: float = 1
    topic: str = ""
    theme: str = ""


@dataclass
class Corpus:
    """The reviews of all inputs. `by` and `rating` are the columns' names, and `notes` are for the page's reader."""

    sources: list[str] = field(default_factory=list)
    by: list[str] = field(default_factory=list)
    rating: str | None = None
    has_days: bool = False
    reviews: list[Review] = field(default_factory=list)
    mentions: list[Mention] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def spellings(self) -> dict[str, Counter[str]]:
        """Count the reviews with each spelling of each term, by the term's key. A review's first spelling counts."""
        first = {(mention.review, mention.key): mention.term for mention in reversed(self.mentions) if mention.key}
        spellings: dict[str, Counter[str]] = defaultdict(Counter)
        for (_, key), term in first.items():
            spellings[key][term] += 1
        return dict(spellings)


def _read(inputs: Sequence[Any], options: ReadOptions, settings: Settings) -> Reviews:
    names = ("by", "rating", "date", "date_order", "id", "where")
    return read_counted(inputs, ReviewOptions(**{name: getattr(settings, name) for name in names}), options)


def read_reviews(inputs: Sequence[Any], options: ReadOptions, settings: Settings) -> Corpus:
    read, reading = _read(inputs, options, settings), Reading("", options)
    if not read.has_terms:
        raise PSTError("expected the columns 'text' and 'terms'. Give the output of `pst-hf extract`.")
    corpus = Corpus(read.sources, read.by, read.rating, read.precision == "day", notes=read.notes)
    for place, each in enumerate(sorted(read.reviews, key=lambda review: review.row)):
        corpus.reviews.append(Review(each.row, each.text, each.fields, each.group, each.rating, each.date))
        terms = [term for term in each.terms if term.get("score", 1) >= settings.min_score]
        reading.count("terms below --min_score left out", len(each.terms) - len(terms))
        corpus.mentions += _mentions(place, each.text, terms, reading)
    logger.info("; ".join(reading.notes()))
    return corpus


def check_raw_reviews(paths: Sequence[Path], options: ReadOptions, settings: Settings) -> None:
    _read(paths, options, settings)


def _mentions(review: int, text: str, terms: Sequence[Term], reading: Reading) -> Iterator[Mention]:
    for term in terms:
        start, end = term["start"], term["end"]
        spelling = sys.intern(" ".join((plain_text(text[start:end]).text.strip() or text[start:end]).split()))
        if is_function_word(spelling):
            reading.count("terms that are only a word such as 'of' or 'the' left out")
            continue
        polarity = sys.intern(term["polarity"]) if term.get("polarity") in POLARITIES else None
        yield Mention(review, start, end, spelling, term_key(spelling), polarity, term.get("polarity_score", 1))
