"""Reading the output of `extract` into the reviews that mention each term."""

import heapq
import logging
import unicodedata
import zlib
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain, islice
from pathlib import Path
from typing import Any, NamedTuple

from pst_hf.data.columns import ROWS_EXAMINED, Fields, as_text, column_names, find_column, listed, require_column
from pst_hf.data.formats.detect import read_table
from pst_hf.data.labels import read_labels
from pst_hf.data.layouts.cells import as_list, optional_text, span_marks
from pst_hf.data.marks import Example, build_record
from pst_hf.data.options import ReadOptions
from pst_hf.data.ratings import RatingReader
from pst_hf.data.source import rereadable, source_name
from pst_hf.data.table import Reading, RowError, counted
from pst_hf.insights.topics import term_key
from pst_hf.plain_text import plain_text, without_markup
from pst_hf.spans import Record, Term, without_surrogates

logger = logging.getLogger(__name__)

QUOTES = 3
BLANK = "(blank)"
ALL_SEGMENTS = "(all)"

# One value for each column of `--by`.
Segment = tuple[str, ...]


class Quote(NamedTuple):
    text: str
    start: int
    end: int


@dataclass
class Mentions:
    """The row numbers of the reviews with a term, and the quotes of lowest hash: a sample that can be merged."""

    reviews: list[int] = field(default_factory=list)
    quotes: dict[int, Quote] = field(default_factory=dict)

    def add(self, reviews: Iterable[int], quotes: dict[int, Quote]) -> None:
        self.reviews += reviews
        self.quotes = dict(heapq.nsmallest(QUOTES, (quotes | self.quotes).items()))


@dataclass
class Reviews:
    """All that a summary needs of the reviews: each one's segment and rating, and the mentions of each term.

    Terms go by their `term_key`, and the values in a segment by their `_value_key`.
    """

    by: list[str]
    rating: str | None
    segments: list[Segment] = field(default_factory=list)
    ratings: list[float | None] = field(default_factory=list)
    spellings: dict[str, Counter[str]] = field(default_factory=lambda: defaultdict(Counter))
    value_spellings: dict[tuple[str, str], Counter[str]] = field(default_factory=lambda: defaultdict(Counter))
    mentions: dict[tuple[str, Segment], Mentions] = field(default_factory=lambda: defaultdict(Mentions))

    def add(self, record: Record, values: Sequence[str], rating: float | None) -> None:
        segment = tuple(map(_value_key, values))
        for column, key, value in zip(self.by, segment, values, strict=True):
            self.value_spellings[column, key][value] += 1
        text = without_surrogates(record["text"])
        rank, seen = zlib.crc32(text.encode()), set()
        for quote in _quotes(text, record["terms"]):
            written = quote.text[quote.start : quote.end]
            spelling = " ".join((plain_text(written).text or written).split())
            if (key := term_key(spelling)) not in seen:
                seen.add(key)
                self.spellings[key][spelling] += 1
                self.mentions[key, segment].add([len(self.segments)], {rank: quote})
        self.segments.append(segment)
        self.ratings.append(rating)

    def segment_name(self, segment: Segment) -> Segment:
        """Spell each value of a segment as most of its reviews do."""
        return tuple(self.value_spellings[each].most_common(1)[0][0] for each in zip(self.by, segment, strict=True))


def read_reviews(
    path: str | Path, options: ReadOptions, *, by: Sequence[str] = (), rating: str | None = None, min_score: float = 0
) -> Reviews:
    reading = Reading(source_name(path), options)
    with rereadable(path) as local:
        entries = read_table(local, reading).entries
        if not (head := list(islice(entries, ROWS_EXAMINED))):
            raise reading.error("there are no rows")
        columns = column_names(row for _, row in head)
        named = options.text_name
        text_column, terms_column = find_column(columns, named or "text"), find_column(columns, "terms")
        if not text_column or not terms_column:
            cause = f"expected the columns {named or 'text'!r} and 'terms', not {listed(columns)}"
            raise reading.error(f"{cause}. Give the output of `pst-hf extract`")
        by = list(dict.fromkeys(require_column(columns, name, reading) for name in by))
        reviews = Reviews(by, rating and require_column(columns, rating, reading))
        read_rating = RatingReader(reading)
        for where, row in chain(head, entries):
            with reading.at(where):
                stars = read_rating(row.get(reviews.rating)) if reviews.rating else None
                record = _record(row, text_column, terms_column, min_score, reading)
                reading.count("reviews without a rating", bool(reviews.rating) and stars is None)
                reviews.add(record, [_value(row.get(column)) for column in by], stars)
    if merged := [list(spellings) for spellings in reviews.value_spellings.values() if len(spellings) > 1]:
        reading.count(f"values of --by whose spellings were joined, such as {listed(merged[0][:3])}", len(merged))
    logger.info(reading.describe(counted(len(reviews.segments), "review")))
    return reviews


def _quotes(text: str, terms: Sequence[Term]) -> Iterator[Quote]:
    """Place each term in the text without its markup. A term that lies inside a tag keeps the text as it is."""
    readable = without_markup(text)
    for term in terms:
        start, end = readable.cleaned_span(term["start"], term["end"])
        is_visible = readable.text[start:end].strip()
        yield Quote(readable.text, start, end) if is_visible else Quote(text, term["start"], term["end"])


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


def _value(cell: Any) -> str:
    # A workbook or pandas turns 5 into 5.0.
    is_whole = isinstance(cell, float) and cell.is_integer()
    value = without_surrogates(optional_text(int(cell) if is_whole else cell) or BLANK)
    return f'"{value}"' if value == ALL_SEGMENTS else value  # or it would pass for the total


def _value_key(value: str) -> str:
    """Reduce a value to what its spellings share. Punctuation counts, since "A+" is not "A-"."""
    return " ".join(unicodedata.normalize("NFKC", value).casefold().split())
