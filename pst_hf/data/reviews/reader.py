"""Read files and DataFrames, with terms or without, into the reviews that an analysis counts."""

import datetime
import logging
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain, islice
from pathlib import Path
from typing import Any

from pst_hf.data.files.cells import cell_text, is_missing_cell
from pst_hf.data.files.columns import (
    ROWS_EXAMINED,
    Fields,
    column_names,
    find_column,
    listed,
    name_key,
    require_column,
)
from pst_hf.data.files.detect import input_name, is_path, open_table
from pst_hf.data.files.options import DEFAULT_OPTIONS, ReadOptions
from pst_hf.data.files.table import Entry, Reading, RowError, Table, counted, shown
from pst_hf.data.files.text_columns import flattened
from pst_hf.data.labels.cells import as_list, holds_only_spans, span_marks
from pst_hf.data.labels.marks import Example, build_record, read_labels
from pst_hf.data.reviews import term_table
from pst_hf.data.reviews.dates import DateReader, Period, at_one_precision, date_range, written
from pst_hf.data.reviews.ratings import Division, Rating, divisions_in_time, given_scale, on_one_scale, parse_rating
from pst_hf.data.reviews.raw import WITHOUT_TEXT, Row, placed_rows
from pst_hf.data.reviews.repeats import Copy, without_repeats
from pst_hf.data.reviews.review import ALL, BLANK, Review, ReviewOptions, Reviews
from pst_hf.data.reviews.text import NOTES, doubts, has_words, own_words
from pst_hf.errors import PSTError
from pst_hf.text.language import languages_of
from pst_hf.text.spans import Term, without_surrogates

logger = logging.getLogger(__name__)

# Columns that may tell where a rating comes from, and so what its scale is.
_ORIGIN = re.compile(r"site|source|origin|platform|portal|channel|provider|shop|store|market|scale|survey|quelle")
_NO_OPTIONS = ReviewOptions()


@dataclass(slots=True)
class _Row:
    """A row's review, and what is known of it before all rows have been seen."""

    review: Review
    source: str
    id: str
    rating: Rating | None
    cell: str  # The rating as it was written.
    ignored_text: set[str]
    period: Period | None = None


def read_reviews(
    data: Any, options: ReviewOptions = _NO_OPTIONS, read_options: ReadOptions = DEFAULT_OPTIONS
) -> Reviews:
    """Read the reviews of a file, a DataFrame, a data set or a list of records, or of a list of several of these."""
    is_several = isinstance(data, list | tuple) and len(data) > 0 and not isinstance(data[0], Mapping)
    inputs, reader = list(data) if is_several else [data], _Reader(options)
    for each in inputs:
        reading = Reading(input_name(each), read_options)
        with open_table(each, reading) as table:
            reader.read(table, reading)
        prefix = f"{Path(reading.name).name}: " * (len(inputs) > 1)
        reader.result.notes += [prefix + sentence for sentence in reading.sentences(but=WITHOUT_TEXT)]
    result = reader.finish()
    result.paths = [Path(each) for each in inputs if is_path(each)]
    found = f"{', '.join(result.sources)}: {counted(len(result.reviews), 'review')} in {counted(result.rows, 'row')}."
    logger.log(logging.WARNING if reader.has_warnings else logging.INFO, "\n  ".join([found, *result.notes]))
    return result


class _Reader:
    """Gathers the rows of one input after another, and then decides over all of them together."""

    def __init__(self, options: ReviewOptions) -> None:
        self.result = Reviews([])
        self.has_warnings = False
        self._options = options
        self._scale, self._words = given_scale(options.rating_scale)
        self._rows: list[_Row] = []
        self._where_values: dict[str, Counter[str]] = defaultdict(Counter)
        self._unwanted = 0

    def read(self, table: Table, reading: Reading) -> None:
        options, result = self._options, self.result
        rows, terms_column = _texts_and_terms(table, options, reading)
        if not (head := list(islice(rows, ROWS_EXAMINED))):
            raise reading.error("; ".join(["there are no rows", *reading.notes()]))
        names = column_names({"text": ""} | flattened(row.fields) for _, row in head)
        by = list(dict.fromkeys(require_column(names, name, reading) for name in options.by))
        named = (options.rating, options.date, options.id)
        rating, date, id_ = (require_column(names, name, reading) if name else "" for name in named)
        wanted: dict[str, set[str]] = defaultdict(set)
        for name, values in options.where.items():
            wanted[require_column(names, name, reading)] |= {_value_key(_value(value)) for value in values}
        if not result.sources:
            result.by, result.rating, result.date = by, rating or None, date or None
        result.sources.append(reading.name)
        result.has_terms &= terms_column is not None
        source = reading.name + f" ({len(result.sources)})" * (result.sources.count(reading.name) > 1)
        dates, dated = DateReader(reading, options.date_order, date), []
        for where, (text, fields) in chain(head, rows):
            result.rows += 1
            with reading.at(where):
                terms = _terms(text, fields, terms_column, reading) if terms_column else []
                cells = {"text": text} | flattened(fields) | {"": None}
                # A date that `--where` leaves out may be the one that tells the day from the month.
                day = dates.add(cells.get(date))
                if not self._is_wanted(cells, wanted):
                    continue
                text, ignored = own_words(without_surrogates(text))
                terms = [term for term in terms if text[term["start"] : term["end"]].strip()]
                group = tuple(_value(cells.get(column)) for column in by)
                review = Review(result.rows - 1, text, terms, group=group, fields=fields)
                stars = parse_rating(cell := cells.get(rating), self._words, is_lenient=bool(self._scale))
                key = "" if is_missing_cell(cells.get(id_)) else cell_text(cells[id_])
                dated.append((_Row(review, source, key, stars, cell_text(cell), ignored), day))
        if worded := {row.cell: row.rating for row, _ in dated if row.rating and re.search(r"[^-\d.]", row.cell)}:
            reading.remarks.append(f"ratings such as {shown(min(worded))} were read as {worded[min(worded)].value:g}")
        periods = dates.settle()
        for row, day in dated:
            row.period = periods.get(day)
            row.review.date = row.period and row.period.first_day
            self._rows.append(row)
        self.has_warnings |= bool(reading.invalid or reading.warning_lines())

    def finish(self) -> Reviews:
        result, notes = self.result, self.result.notes
        rows = self._written(self._in_range(self._matching()))
        copies = [Copy(r.review, r.id, (r.period, r.rating, tuple(map(_value_key, r.review.group)))) for r in rows]
        by_number = {row.review.row: row for row in rows}
        result.reviews = without_repeats(copies, notes)
        rows = [by_number[review.row] for review in result.reviews]
        ignored = Counter(kind for row in rows for kind in row.ignored_text)
        notes += [note.format(counted(ignored[kind], "review")) for kind, note in NOTES.items() if ignored[kind]]
        notes += doubts(texts := [review.text for review in result.reviews])
        self._name_groups()
        if self._options.date:
            self._set_dates(rows)
        if self._options.rating:
            self._set_ratings(rows)
        for review, language in zip(result.reviews, languages_of(texts), strict=True):
            review.language = language
        if len(result.languages) > 1:
            notes.append(f"The reviews are in several languages: {result.describe_languages()}.")
        return result

    def _is_wanted(self, cells: Fields, wanted: Mapping[str, set[str]]) -> bool:
        is_wanted = True
        for column, values in wanted.items():
            self._where_values[column][value := _value(cells.get(column))] += 1
            is_wanted &= _value_key(value) in values
        self._unwanted += not is_wanted
        return is_wanted

    def _matching(self) -> list[_Row]:
        if self._unwanted and not self._rows:
            found = (f"{name!r} has {listed(list(values))}" for name, values in self._where_values.items())
            raise PSTError(f"no review matches --where. The column {', and '.join(found)}.")
        if self._unwanted:
            asked = (f"{name} is {' or '.join(map(_value, each))}" for name, each in self._options.where.items())
            self._note(self._unwanted, "row", "Left out {}, to keep those where " + " and ".join(asked) + ".")
        return self._rows

    def _in_range(self, rows: list[_Row]) -> list[_Row]:
        options = self._options
        if not (options.since or options.until):
            return rows
        first, last = date_range(options.since, options.until, options.date_order)
        kept = [row for row in rows if row.review.date and first <= row.review.date <= last]
        ends = [f"from {written(first)}"] * bool(options.since) + [f"up to {written(last)}"] * bool(options.until)
        if not kept:
            raise PSTError(f"no review has a date {' '.join(ends)}.")
        self._note(len(rows) - len(kept), "row", f"Left out {{}}, to keep those dated {' '.join(ends)}.")
        return kept

    def _written(self, rows: list[_Row]) -> list[_Row]:
        """Leave out the rows without words. Counted as reviews, they would thin out every share."""
        if not (kept := [row for row in rows if has_words(row.review.text)]):
            raise PSTError(f"no row of {', '.join(self.result.sources)} holds a written review.")
        self._note(len(rows) - len(kept), "row", "Left out {} with no written review, such as stars alone or 'N/A'.")
        return kept

    def _name_groups(self) -> None:
        """Give the values that differ only in case, spacing or Unicode form their commonest spelling."""
        spellings: dict[tuple[int, str], Counter[str]] = defaultdict(Counter)
        for group in sorted(review.group for review in self.result.reviews):
            for column, value in enumerate(group):
                spellings[column, _value_key(value)][value] += 1
        usual = {key: counts.most_common(1)[0][0] for key, counts in spellings.items()}
        for review in self.result.reviews:
            review.group = tuple(usual[column, _value_key(value)] for column, value in enumerate(review.group))
        if joined := [list(counts) for counts in spellings.values() if len(counts) > 1]:
            self._note(len(joined), "group", f"Joined the spellings of {{}}, such as {listed(joined[0][:3])}.")

    def _set_dates(self, rows: Sequence[_Row]) -> None:
        days: dict[int, datetime.date] = {}
        if periods := {place: row.period for place, row in enumerate(rows) if row.period}:
            days, self.result.precision = at_one_precision(periods, self.result.notes)
        for place, row in enumerate(rows):
            row.review.date = days.get(place)
        self._note(len(rows) - len(days), "review", "Left {} without a date out of the trends.")

    def _set_ratings(self, rows: Sequence[_Row]) -> None:
        result, values = self.result, dict[int, float]()
        if ratings := {place: row.rating for place, row in enumerate(rows) if row.rating}:
            divisions = [*_divisions(rows), *divisions_in_time(ratings, [row.review.date for row in rows])]
            values, result.scale = on_one_scale(ratings, divisions, self._scale, result.notes)
        if self._scale and not values:
            raise PSTError(f"no value of {result.rating!r} is on the scale {listed(self._options.rating_scale)}.")
        for place, value in values.items():
            rows[place].review.rating = value
        unread = sum(not (row.rating or is_missing_cell(row.cell)) for row in rows)
        self._note(unread, "answer", f"Ignored {{}} in {shown(result.rating)} that the scale does not have.")
        self._note(len(rows) - len(values), "review", "Left {} without a rating out of the averages.")

    def _note(self, number: int, noun: str, sentence: str) -> None:
        if number:
            self.result.notes.append(sentence.replace("{}", counted(number, noun), 1))


def _texts_and_terms(
    table: Table, options: ReviewOptions, reading: Reading
) -> tuple[Iterator[tuple[str, Row]], str | None]:
    """Give the rows, and the name of their column of terms if they have one."""
    head = list(islice(table.entries, ROWS_EXAMINED))
    entries: Iterator[Entry] = chain(head, table.entries)
    names = column_names(row for _, row in head)
    terms_column = find_column(names, "terms")
    if term_table.is_term_table([row for _, row in head]):
        reading.options = replace(reading.options, text_column=reading.options.text_name or table.text_column)
        entries, terms_column = term_table.as_reviews(list(entries), options.by, reading), "terms"
    elif not (terms_column and holds_only_spans([row for _, row in head], terms_column)):
        terms_column = None
    elif not reading.options.text_name:
        reading.options = replace(reading.options, text_column=find_column(names, "text"))
    return placed_rows(replace(table, entries=entries), reading), terms_column


def _terms(text: str, fields: Fields, column: str, reading: Reading) -> list[Term]:
    """Take the terms out of a row's fields, and check them against its text."""
    if column not in fields:
        raise RowError(f"the row has no {column!r}")
    marks = [(mark, item) for item in as_list(fields.pop(column)) for mark in span_marks(item)]
    example = Example("", text, [mark for mark, _ in marks])
    terms = build_record(example, read_labels(mark.label for mark in example.marks), reading)["terms"]
    scores = {mark.start: item.get("polarity_score") for mark, item in marks if isinstance(item, dict)}
    for term in terms:
        if isinstance(score := scores.get(term["start"]), float) and 0 <= score <= 1:
            term["polarity_score"] = score
    return terms


def _divisions(rows: Sequence[_Row]) -> Iterator[Division]:
    """Divide the reviews by input, by group, and by each column that names where they come from."""
    yield [f"in {row.source}" for row in rows]
    yield from zip(*([f"of {shown(value)}" for value in row.review.group] for row in rows), strict=True)
    for name in sorted(column_names(row.review.fields for row in rows), key=str):
        if _ORIGIN.search(name_key(name)):
            yield [f"of {shown(cell_text(row.review.fields.get(name)))}" for row in rows]


def _value(cell: Any) -> str:
    value = without_surrogates(cell_text(cell)) or BLANK
    return f'"{value}"' if value == ALL else value  # or it would pass for the total


def _value_key(value: str) -> str:
    """Reduce a value to what its spellings share. Punctuation counts, since "A+" is not "A-"."""
    return unicodedata.normalize("NFKC", value).casefold()
