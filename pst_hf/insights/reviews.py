"""Reading the output of `extract` into reviews, each with its group, rating and date, and the mentions in them."""

import datetime
import logging
import sys
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain, islice
from pathlib import Path
from typing import Any, NamedTuple

from pst_hf.data.files.columns import ROWS_EXAMINED, Fields, as_text, column_names, find_column, listed, require_column
from pst_hf.data.files.detect import read_table
from pst_hf.data.files.options import ReadOptions
from pst_hf.data.files.table import Entry, Reading, RowError, counted, shown
from pst_hf.data.inputs import input_name
from pst_hf.data.labels.cells import as_list, optional_text, span_marks
from pst_hf.data.labels.marks import Example, build_record
from pst_hf.data.labels.meanings import read_labels
from pst_hf.data.reviews.dates import DateReader, Readings
from pst_hf.data.reviews.ratings import RatingReader
from pst_hf.data.reviews.raw import table_rows
from pst_hf.errors import PSTError
from pst_hf.insights.settings import Settings
from pst_hf.insights.sources import opened
from pst_hf.insights.topics import is_function_word, term_key
from pst_hf.text.cleaning import plain_text
from pst_hf.text.spans import POLARITIES, Term, without_surrogates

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


class Columns(NamedTuple):
    """The columns that the settings name, as one input spells them."""

    by: list[str]
    rating: str | None
    date: str | None
    id: str | None
    where: dict[str, set[str]]


def _find_columns(names: Sequence[str], settings: Settings, reading: Reading) -> Columns:
    by = list(dict.fromkeys(require_column(names, name, reading) for name in settings.by))
    rating, date, id_ = (
        require_column(names, name, reading) if name else None
        for name in (settings.rating, settings.date, settings.id)
    )
    where: dict[str, set[str]] = defaultdict(set)
    for name, values in settings.where.items():
        where[require_column(names, name, reading)] |= {_value_key(_value(value)) for value in values}
    return Columns(by, rating, date, id_, dict(where))


def read_reviews(inputs: Sequence[Any], options: ReadOptions, settings: Settings) -> Corpus:
    collector = _Collector(settings)
    for data in inputs:
        reading = Reading(input_name(data), options)
        with opened(data, reading) as entries:
            collector.read(entries, reading)
    return collector.finish()


def check_raw_reviews(paths: Sequence[Path], options: ReadOptions, settings: Settings) -> None:
    """Read the groups, ratings and dates of reviews that have no terms yet, to raise now what a summary would."""
    collector = _Collector(settings)
    for path in paths:
        reading = Reading(str(path), options)
        rows = table_rows(read_table(path, reading), reading)
        entries = (Entry(f"review {n}", row.fields | {"text": "", "terms": []}) for n, row in enumerate(rows, 1))
        collector.read(entries, Reading(reading.name, ReadOptions(skip_invalid=options.skip_invalid)), is_quiet=True)
    collector.matching()


class _Collector:
    """Gathers the reviews of one input after another, and leaves out those that repeat an id or are not wanted."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._corpus = Corpus()
        self._rows = 0
        self._value_spellings: dict[tuple[int, str], Counter[str]] = defaultdict(Counter)
        self._where_values: dict[str, Counter[str]] = defaultdict(Counter)
        self._text_of_id: dict[str, str] = {}
        self._earlier_texts: set[str] = set()
        self._repeated_ids = self._repeated_texts = 0
        self._read_rating: RatingReader | None = None

    def read(self, entries: Iterator[Entry], reading: Reading, is_quiet: bool = False) -> None:
        if not (head := list(islice(entries, ROWS_EXAMINED))):
            raise reading.error("there are no rows")
        names, corpus, named = column_names(row for _, row in head), self._corpus, reading.options.text_name
        text_column, terms_column = find_column(names, named or "text"), find_column(names, "terms")
        if not text_column or not terms_column:
            cause = f"expected the columns {named or 'text'!r} and 'terms', not {listed(names)}"
            raise reading.error(f"{cause}. Give the output of `pst-hf extract`")
        columns = _find_columns(names, self._settings, reading)
        if not corpus.sources:
            corpus.by, corpus.rating = columns.by, columns.rating
        corpus.sources.append(reading.name)
        self._read_rating = read_rating = RatingReader(reading, after=self._read_rating)
        read_date, first = DateReader(reading, self._settings.date_order), len(corpus.reviews)
        days: list[Readings | None] = []
        for where, row in chain(head, entries):
            self._rows += 1
            with reading.at(where):
                # A date that `--where` leaves out may be the one that tells the day from the month.
                day = read_date(row.get(columns.date)) if columns.date else None
                if not self._is_wanted(row, columns, reading):
                    continue
                rating = read_rating(row.get(columns.rating)) if columns.rating else None
                text = without_surrogates(as_text(row.get(text_column)))
                terms = _terms(row, text_column, terms_column, self._settings.min_score, reading)
                if self._is_repeat(row, text, columns, reading, where):
                    continue
                reading.count("reviews without a rating", bool(columns.rating) and rating is None)
                reading.count("reviews without a date", bool(columns.date) and day is None)
                corpus.mentions += _mentions(len(corpus.reviews), text, terms, reading)
                fields = {sys.intern(str(k)): v for k, v in row.items() if k not in (text_column, terms_column)}
                corpus.reviews.append(Review(self._rows - 1, text, fields, self._segment(row, columns), rating))
                days.append(day)
        order = read_date.order()
        for review, day in zip(corpus.reviews[first:], days, strict=True):
            review.day = day[order] if day else None
        corpus.has_days |= read_date.has_days
        self._earlier_texts.update(review.text for review in corpus.reviews[first:] if review.text.strip())
        if not is_quiet:
            self._report(reading, len(days))

    def matching(self) -> Corpus:
        """Return the reviews as they were read, unless `--where` has left none."""
        if not self._corpus.reviews and self._where_values:
            found = (f"{name!r} has {listed(list(values))}" for name, values in self._where_values.items())
            raise PSTError(f"no review matches --where. The column {', and '.join(found)}.")
        return self._corpus

    def finish(self) -> Corpus:
        corpus = self.matching()
        usual = {key: spellings.most_common(1)[0][0] for key, spellings in self._value_spellings.items()}
        segments = {review.segment for review in corpus.reviews}
        names = {segment: tuple(usual[each] for each in enumerate(segment)) for segment in segments}
        for review in corpus.reviews:
            review.segment = names[review.segment]
        if self._repeated_ids:
            corpus.notes.append(f"{counted(self._repeated_ids, 'repeated review')} counted only once.")
        if self._repeated_texts:
            repeats = f"{counted(self._repeated_texts, 'review')} had the same text as one in an earlier file"
            corpus.notes.append(f"{repeats}, and counted again.")
            logger.warning(f"{repeats}, and counted again. To count each once, name its id's column with --id.")
        return corpus

    def _is_wanted(self, row: Fields, columns: Columns, reading: Reading) -> bool:
        is_wanted = True
        for column, wanted in columns.where.items():
            self._where_values[column][value := _value(row.get(column))] += 1
            is_wanted &= _value_key(value) in wanted
        reading.count("reviews that --where leaves out", not is_wanted)
        return is_wanted

    def _is_repeat(self, row: Fields, text: str, columns: Columns, reading: Reading, where: str) -> bool:
        if not columns.id:
            self._repeated_texts += text in self._earlier_texts
            return False
        if (id_ := _value(row.get(columns.id))) == BLANK:
            reading.count("reviews without an id kept")
            return False
        if id_ not in self._text_of_id:
            self._text_of_id[id_] = text
            return False
        if self._text_of_id[id_].split() != text.split():
            advice = "The first was kept. If each file numbers its own reviews, leave --id out."
            reading.warn("Reviews with the id of an earlier one but another text", shown(id_), where, advice)
        reading.count("reviews with the id of an earlier one left out")
        self._repeated_ids += 1
        return True

    def _segment(self, row: Fields, columns: Columns) -> Segment:
        values = [_value(row.get(column)) for column in columns.by]
        segment = tuple(map(_value_key, values))
        for key, value in zip(enumerate(segment), values, strict=True):
            self._value_spellings[key][value] += 1
        return segment

    def _report(self, reading: Reading, reviews: int) -> None:
        if merged := [list(spellings) for spellings in self._value_spellings.values() if len(spellings) > 1]:
            reading.count(f"values of --by whose spellings were joined, such as {listed(merged[0][:3])}", len(merged))
        if reading.invalid:
            self._corpus.notes.append(f"{counted(reading.invalid, 'row')} could not be read.")
        level = logging.WARNING if reading.invalid or reading.warning_lines() else logging.INFO
        logger.log(level, reading.describe(counted(reviews, "review")))


def _terms(row: Fields, text_column: str, terms_column: str, min_score: float, reading: Reading) -> list[Term]:
    if terms_column not in row:
        raise RowError(f"the row has no {terms_column!r}")
    items = as_list(row[terms_column])
    marks = [(mark, item) for item in items for mark in span_marks(item)]
    kept = [mark for mark, _ in marks if mark.score is None or mark.score >= min_score]
    example = Example("", as_text(row.get(text_column)), kept)
    terms = build_record(example, read_labels(mark.label for mark in kept), reading)["terms"]
    sureness = {mark.start: item.get("polarity_score") for mark, item in marks if isinstance(item, dict)}
    for term in terms:
        if isinstance(score := sureness.get(term["start"]), float) and 0 <= score <= 1:
            term["polarity_score"] = score
    reading.count("terms below --min_score left out", len(marks) - len(kept))
    reading.count("terms without a score kept", sum(mark.score is None for mark in kept) if min_score else 0)
    return terms


def _mentions(review: int, text: str, terms: Sequence[Term], reading: Reading) -> Iterator[Mention]:
    for term in terms:
        start, end = term["start"], term["end"]
        spelling = sys.intern(" ".join((plain_text(text[start:end]).text.strip() or text[start:end]).split()))
        if is_function_word(spelling):
            reading.count("terms that are only a word such as 'of' or 'the' left out")
            continue
        polarity = sys.intern(term["polarity"]) if term.get("polarity") in POLARITIES else None
        yield Mention(review, start, end, spelling, term_key(spelling), polarity, term.get("polarity_score", 1))


def _value(cell: Any) -> str:
    # A workbook or pandas turns 5 into 5.0.
    is_whole = isinstance(cell, float) and cell.is_integer()
    value = without_surrogates(optional_text(int(cell) if is_whole else cell) or BLANK)
    return f'"{value}"' if value == ALL_SEGMENTS else value  # or it would pass for the total


def _value_key(value: str) -> str:
    """Reduce a value to what its spellings share. Punctuation counts, since "A+" is not "A-"."""
    return " ".join(unicodedata.normalize("NFKC", value).casefold().split())
