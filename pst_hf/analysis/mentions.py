"""`extract`'s output, read as the reviews that mention each term."""

import heapq
import logging
import math
import re
import zlib
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import chain, islice
from pathlib import Path
from typing import Any, NamedTuple

from pst_hf.analysis.topics import term_key
from pst_hf.data.columns import ROWS_EXAMINED, Fields, as_text, column_names, find_column, listed, require_column
from pst_hf.data.formats.detect import read_table
from pst_hf.data.labels import read_labels
from pst_hf.data.layouts.cells import as_list, is_no_term, optional_text, span_marks
from pst_hf.data.marks import Example, build_record
from pst_hf.data.options import ReadOptions
from pst_hf.data.source import rereadable, source_name
from pst_hf.data.table import Reading, RowError, counted, shown
from pst_hf.spans import Record, without_surrogates

logger = logging.getLogger(__name__)

QUOTES = 3
BLANK = "(blank)"
ALL_SEGMENTS = "(all)"

# Three digits after a comma may be thousands, so they are refused.
_RATING = re.compile(r"(?P<number>[^,\s]+?|-?\d+,\d\d?)\s*(?:stars?)?", re.IGNORECASE)


class Quote(NamedTuple):
    text: str
    start: int
    end: int


@dataclass
class Mentions:
    """`reviews` are row numbers. `quotes` are the few with the lowest hashes: a random sample that can be merged."""

    reviews: list[int] = field(default_factory=list)
    quotes: dict[int, Quote] = field(default_factory=dict)

    def add(self, reviews: Iterable[int], quotes: dict[int, Quote]) -> None:
        self.reviews += reviews
        self.quotes = dict(heapq.nsmallest(QUOTES, (quotes | self.quotes).items()))


@dataclass
class Reviews:
    """A segment is a value of the column `by`. Terms go by their `term_key`."""

    by: str | None
    rating: str | None
    segments: list[str] = field(default_factory=list)
    ratings: list[float | None] = field(default_factory=list)
    spellings: dict[str, Counter[str]] = field(default_factory=lambda: defaultdict(Counter))
    mentions: dict[tuple[str, str], Mentions] = field(default_factory=lambda: defaultdict(Mentions))

    def add(self, record: Record, segment: str, rating: float | None) -> None:
        text = without_surrogates(record["text"])
        rank, seen = zlib.crc32(text.encode()), set()
        for term in record["terms"]:
            spelling = text[term["start"] : term["end"]]
            if (key := term_key(spelling)) not in seen:
                seen.add(key)
                self.spellings[key][" ".join(spelling.split())] += 1
                self.mentions[key, segment].add([len(self.segments)], {rank: Quote(text, term["start"], term["end"])})
        self.segments.append(segment)
        self.ratings.append(rating)


def read_reviews(
    path: str | Path, options: ReadOptions, *, by: str | None = None, rating: str | None = None, min_score: float = 0
) -> Reviews:
    reading = Reading(source_name(path), options)
    with rereadable(path) as local:
        entries = read_table(local, reading).entries
        if not (head := list(islice(entries, ROWS_EXAMINED))):
            raise reading.error("there are no rows")
        columns = column_names(row for _, row in head)
        text_column, terms_column = find_column(columns, options.text_column or "text"), find_column(columns, "terms")
        if not text_column or not terms_column:
            cause = f"expected the columns 'text' and 'terms', not {listed(columns)}"
            raise reading.error(f"{cause}. Give the output of `pst-hf extract`")
        by, rating = (name and require_column(columns, name, reading) for name in (by, rating))
        reviews = Reviews(by, rating)
        for where, row in chain(head, entries):
            with reading.at(where):
                stars = _rating(row.get(reviews.rating)) if reviews.rating else None
                record = _record(row, text_column, terms_column, min_score, reading)
                reading.count("reviews without a rating", bool(reviews.rating) and stars is None)
                reviews.add(record, _segment(row.get(reviews.by)) if reviews.by else "", stars)
    logger.info(reading.describe(counted(len(reviews.segments), "review")))
    return reviews


def _record(row: Fields, text_column: str, terms_column: str, min_score: float, reading: Reading) -> Record:
    if terms_column not in row:
        raise RowError(f"the row has no {terms_column!r}")
    marks = [mark for item in as_list(row[terms_column]) for mark in span_marks(item)]
    kept = [mark for mark in marks if mark.score is None or mark.score >= min_score]
    example = Example("", as_text(row.get(text_column)), kept)
    record = build_record(example, read_labels(mark.label for mark in kept), reading)
    reading.count("terms below --min_score left out", len(marks) - len(kept))
    reading.count("terms without a score kept", sum(mark.score is None for mark in kept) if min_score else 0)
    return record


def _segment(value: Any) -> str:
    # A workbook or pandas turns 5 into 5.0.
    is_whole = isinstance(value, float) and value.is_integer()
    return without_surrogates(optional_text(int(value) if is_whole else value) or BLANK)


def _rating(value: Any) -> float | None:
    if is_no_term(value):
        return None
    match = _RATING.fullmatch(str(value).strip())
    try:
        number = float(match["number"].replace(",", ".")) if match else math.nan
    except ValueError:
        number = math.nan
    if not math.isfinite(number):
        raise RowError(f"the rating {shown(value)} is not a number")
    return number
