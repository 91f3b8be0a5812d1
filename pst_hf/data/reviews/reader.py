"""Read files and DataFrames, with terms or without, into the reviews that an analysis counts."""

import logging
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from pst_hf.data.files.cells import cell_text, is_missing_cell, name_key, parse_list
from pst_hf.data.files.columns import column_names, find_column, find_text_column, require_column
from pst_hf.data.files.detect import open_table
from pst_hf.data.files.source import input_name, is_path
from pst_hf.data.files.table import Entry, Fields, Reading, ReadOptions, RowError, Table, counted, listed, peek, shown
from pst_hf.data.labels.counting import in_characters
from pst_hf.data.labels.marks import Example, as_list, build_record, holds_only_spans, read_labels, span_marks
from pst_hf.data.reviews import dates, ratings
from pst_hf.data.reviews.raw import WITHOUT_TEXT, Row, placed_rows
from pst_hf.data.reviews.repeats import without_repeats
from pst_hf.data.reviews.review import ALL, BLANK, Review, ReviewOptions, ReviewRow, Reviews, value_key
from pst_hf.data.reviews.text import NOTES, doubts, has_words, own_words
from pst_hf.errors import PSTError
from pst_hf.text.language import languages_of
from pst_hf.text.spans import Term, without_surrogates

logger = logging.getLogger(__name__)

# Columns that may tell where a rating comes from, and so what its scale is.
_ORIGIN = re.compile(r"site|source|origin|platform|portal|channel|provider|shop|store|market|scale|survey|quelle")
# Those of `Extractor.extract`, whose table has a row for each term.
_TERM_COLUMNS = ("term", "start", "end", "label", "score", "polarity", "polarity_score")


def read_reviews(data: Any, options: ReviewOptions | None = None, read_options: ReadOptions | None = None) -> Reviews:
    """Read the reviews of a file, a DataFrame, a data set or a list of records, or of a list of several of these."""
    is_several = isinstance(data, list | tuple) and len(data) > 0 and not isinstance(data[0], Mapping)
    inputs, reader = list(data) if is_several else [data], _Reader(options or ReviewOptions())
    for each in inputs:
        reading = Reading(input_name(each), read_options or ReadOptions())
        with open_table(each, reading) as table:
            reader.read(table, reading)
        prefix = f"{Path(reading.name).name}: " * (len(inputs) > 1)
        del reading.counts[WITHOUT_TEXT]  # A note of our own counts these rows.
        reader.result.notes += [f"{prefix}{note[0].upper()}{note[1:].removesuffix('.')}." for note in reading.notes()]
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
        self._scale, self._words = ratings.given_scale(options.rating_scale)
        self._rows: list[ReviewRow] = []
        self._unwanted: list[dict[str, str]] = []  # The values of the rows that `--where` leaves out.

    def read(self, table: Table, reading: Reading) -> None:
        options, result = self._options, self.result
        rows, terms_column = _texts_and_terms(table, options.by, reading)
        head, rows = peek(rows)
        if not head:
            raise reading.error("; ".join(["there are no rows", *reading.notes()]))
        names = column_names({"text": ""} | _flattened(row.fields) for row in head)
        by = list(dict.fromkeys(require_column(names, name, reading) for name in options.by))
        named = (options.rating, options.date, options.id)
        rating, date, id_ = (require_column(names, name, reading) if name else "" for name in named)
        wanted: dict[str, set[str]] = defaultdict(set)
        for name, values in options.where.items():
            wanted[require_column(names, name, reading)] |= {value_key(_value(value)) for value in values}
        if not result.sources:
            result.by, result.rating, result.date = by, rating or None, date or None
        result.sources.append(reading.name)
        result.has_terms &= bool(terms_column)
        source = reading.name + f" ({len(result.sources)})" * (result.sources.count(reading.name) > 1)
        calendar, dated = dates.DateReader(reading, options.date_order, date), []
        for where, (text, fields) in rows:
            result.rows += 1
            with reading.at(where):
                terms = _terms(where, text, fields, terms_column, reading) if terms_column else []
                cells = {"text": text} | _flattened(fields) | {"": None}
                # A date that `--where` leaves out may be the one that tells the day from the month.
                day = calendar.add(cells.get(date))
                if any(value_key(_value(cells.get(name))) not in keys for name, keys in wanted.items()):
                    self._unwanted.append({name: _value(cells.get(name)) for name in wanted})
                    continue
                text, ignored = own_words(without_surrogates(text))
                terms = [term for term in terms if text[term["start"] : term["end"]].strip()]
                group = tuple(_value(cells.get(column)) for column in by)
                review = Review(result.rows - 1, text, terms, group=group, fields=fields)
                stars = ratings.parse_rating(cell := cells.get(rating), self._words, is_lenient=bool(self._scale))
                key = "" if is_missing_cell(cells.get(id_)) else cell_text(cells[id_])
                dated.append((ReviewRow(review, source, key, stars, cell_text(cell), ignored), day))
        if worded := {r.rating_cell: r.rating for r, _ in dated if r.rating and re.search(r"[^-\d.]", r.rating_cell)}:
            reading.remarks.append(f"ratings such as {shown(min(worded))} were read as {worded[min(worded)].value:g}")
        periods = calendar.settle()
        for row, day in dated:
            row.period = periods.get(day)
            row.review.date = row.period and row.period.first_day
            self._rows.append(row)
        self.has_warnings |= bool(reading.invalid or reading.warning_lines())

    def finish(self) -> Reviews:
        result, notes = self.result, self.result.notes
        self._filter()
        self._rows = without_repeats(self._rows, notes)
        result.reviews = [row.review for row in self._rows]
        for kind, note in NOTES.items():
            self._note(sum(kind in row.ignored_text for row in self._rows), "review", note)
        notes += doubts(texts := [review.text for review in result.reviews])
        self._name_groups()
        if self._options.date:
            self._set_dates(self._rows)
        if self._options.rating:
            self._set_ratings(self._rows)
        for review, language in zip(result.reviews, languages_of(texts), strict=True):
            review.language = language
        if len(result.languages) > 1:
            notes.append(f"The reviews are in several languages: {result.describe_languages()}.")
        return result

    def _filter(self) -> None:
        """Leave out what the filters exclude, and the rows without words, which would lower every share."""
        options = self._options
        if self._unwanted and not self._rows:
            values = {name: Counter(row.get(name) for row in self._unwanted) for name in self._unwanted[0]}
            found = (f"{name!r} has {listed(list(each))}" for name, each in values.items())
            raise PSTError(f"no review matches --where. The column {', and '.join(found)}.")
        asked = " and ".join(f"{name} is {' or '.join(map(_value, each))}" for name, each in options.where.items())
        self._note(len(self._unwanted), "row", f"Left out {{}}, to keep those where {asked}.")
        if options.since or options.until:
            first, last = dates.date_range(options.since, options.until, options.date_order)
            ends = [f"from {dates.written(first)}"] * bool(options.since)
            span = " ".join(ends + [f"up to {dates.written(last)}"] * bool(options.until))
            note, refusal = f"Left out {{}}, to keep those dated {span}.", f"no review has a date {span}."
            self._keep(lambda review: review.date and first <= review.date <= last, note, refusal)
        note = "Left out {} with no written review, such as stars alone or 'N/A'."
        refusal = f"no row of {', '.join(self.result.sources)} holds a written review."
        self._keep(lambda review: has_words(review.text), note, refusal)

    def _keep(self, is_kept: Callable[[Review], object], note: str, refusal: str) -> None:
        if not (kept := [row for row in self._rows if is_kept(row.review)]):
            raise PSTError(refusal)
        self._note(len(self._rows) - len(kept), "row", note)
        self._rows = kept

    def _name_groups(self) -> None:
        """Give the values that differ only in case, spacing or Unicode form their commonest spelling."""
        spellings: dict[tuple[int, str], Counter[str]] = defaultdict(Counter)
        for group in sorted(review.group for review in self.result.reviews):
            for column, value in enumerate(group):
                spellings[column, value_key(value)][value] += 1
        usual = {key: counts.most_common(1)[0][0] for key, counts in spellings.items()}
        for review in self.result.reviews:
            review.group = tuple(usual[column, value_key(value)] for column, value in enumerate(review.group))
        if joined := [list(counts) for counts in spellings.values() if len(counts) > 1]:
            self._note(len(joined), "group", f"Joined the spellings of {{}}, such as {listed(joined[0][:3])}.")

    def _set_dates(self, rows: Sequence[ReviewRow]) -> None:
        if periods := [row.period for row in rows if row.period]:
            days, self.result.precision = dates.at_one_precision(periods, self.result.notes)
            for row in rows:
                row.review.date = row.period and days.get(row.period)
        self._note(sum(not row.review.date for row in rows), "review", "Left {} without a date out of the trends.")

    def _set_ratings(self, rows: Sequence[ReviewRow]) -> None:
        result, values = self.result, dict[int, float]()
        if stated := {place: row.rating for place, row in enumerate(rows) if row.rating}:
            divisions = [*_divisions(rows), *ratings.divisions_in_time(stated, [row.review.date for row in rows])]
            values, result.scale = ratings.on_one_scale(stated, divisions, self._scale, result.notes)
        if self._scale and not values:
            raise PSTError(f"no value of {result.rating!r} is on the scale {listed(self._options.rating_scale)}.")
        for place, value in values.items():
            rows[place].review.rating = value
        unread = sum(not (row.rating or is_missing_cell(row.rating_cell)) for row in rows)
        self._note(unread, "answer", f"Ignored {{}} in {shown(result.rating)} that the scale does not have.")
        self._note(len(rows) - len(values), "review", "Left {} without a rating out of the averages.")

    def _note(self, number: int, noun: str, sentence: str) -> None:
        if number:
            self.result.notes.append(sentence.replace("{}", counted(number, noun), 1))


def _texts_and_terms(table: Table, by: Sequence[str], reading: Reading) -> tuple[Iterator[tuple[str, Row]], str]:
    """Return the rows, and the name of their column of terms if they have one."""
    head, entries = peek(table.entries)
    terms_column = find_column(column_names(head), "terms") or ""
    if _is_term_table(head):
        reading.options = replace(reading.options, text_column=reading.options.text_name or table.text_column)
        text_column = find_text_column(head, reading, besides=_TERM_COLUMNS)
        reading.options = replace(reading.options, text_column=text_column)
        entries, terms_column = _as_reviews(list(entries), text_column, by, reading), "terms"
    elif not (terms_column and holds_only_spans(head, terms_column)):
        terms_column = ""
    elif not reading.options.text_name:
        reading.options = replace(reading.options, text_column=find_column(column_names(head), "text"))
    return placed_rows(replace(table, entries=entries), reading), terms_column


def _flattened(row: Fields) -> Fields:
    """Replace each object in a row by its fields, as `parent.field`. A CSV file of ours holds objects as JSON."""
    flat: Fields = {}
    for name, cell in row.items():
        if isinstance(cell, str) and cell.startswith('{"'):
            with suppress(RowError):
                cell = parse_list(f"[{cell}]")[0]
        flat |= _flattened({f"{name}.{k}": cell[k] for k in cell}) if isinstance(cell, dict) else {str(name): cell}
    return flat


def _terms(where: str, text: str, fields: Fields, column: str, reading: Reading) -> list[Term]:
    """Take the terms out of a row's fields, and check them against its text."""
    if column not in fields:
        raise RowError(f"the row has no {column!r}")
    marks = [(mark, item) for item in as_list(fields.pop(column)) for mark in span_marks(item)]
    example = in_characters(Example(where, text, [mark for mark, _ in marks]), reading)
    terms = build_record(example, read_labels(mark.label for mark in example.marks), reading)["terms"]
    scores = {mark.start: item.get("polarity_score") for mark, item in marks if isinstance(item, dict)}
    for term in terms:
        if isinstance(score := scores.get(term["start"]), float) and 0 <= score <= 1:
            term["polarity_score"] = score
    return terms


def _divisions(rows: Sequence[ReviewRow]) -> Iterator[ratings.Division]:
    """Divide the reviews by input, by group, and by each column that names where they come from."""
    yield [f"in {row.source}" for row in rows]
    yield from zip(*([f"of {shown(value)}" for value in row.review.group] for row in rows), strict=True)
    for name in sorted(column_names(row.review.fields for row in rows), key=str):
        if _ORIGIN.search(name_key(name)):
            yield [f"of {shown(cell_text(row.review.fields.get(name)))}" for row in rows]


def _value(cell: Any) -> str:
    value = without_surrogates(cell_text(cell)) or BLANK
    return f'"{value}"' if value == ALL else value  # or it would pass for the total


def _is_term_table(rows: Sequence[Fields]) -> bool:
    """Tell the table of `Extractor.extract` from reviews of a course, whose `term` starts and ends on dates."""
    names = set(column_names(rows))
    has_offsets = all(re.fullmatch(r"\d{0,7}(?:\.0)?", cell_text(row.get("start"))) for row in rows)
    return "terms" not in names and names >= set(_TERM_COLUMNS[:3]) and has_offsets


def _as_reviews(entries: Sequence[Entry], text_column: str, by: Sequence[str], reading: Reading) -> Iterator[Entry]:
    """Return a row with `terms` for each review, though the table was sorted, renumbered or merged with another."""
    terms = [{name: row.pop(name, None) for name in _TERM_COLUMNS} for _, row in entries]
    rows = [row for _, row in entries]
    of_terms = [name for name in rows[0] if name != text_column and _describes_terms(name, rows, terms, text_column)]
    for name in by:
        if find_column([*of_terms, *_TERM_COLUMNS], name):
            raise reading.error(f"the column {shown(name)} varies within a review, so it cannot group the reviews")
    reviews: dict[Hashable, Entry] = {}
    times: Counter[Hashable] = Counter()
    for (where, row), term in zip(entries, terms, strict=True):
        fields = {name: cell for name, cell in row.items() if name not in of_terms}
        identity = repr(fields)
        # A span that comes again belongs to another review with the same text.
        times[identity, term["start"]] += 1
        review = reviews.setdefault((identity, times[identity, term["start"]]), Entry(where, fields | {"terms": []}))
        if cell_text(term["start"]):
            review.fields["terms"].append(term)
    return iter(reviews.values())


def _describes_terms(column: str, rows: Sequence[Fields], terms: Sequence[Fields], text_column: str) -> bool:
    """Tell whether a column's values divide the terms of a text. Reviews with one text have the same terms."""
    starts: dict[str, dict[str, set[int]]] = defaultdict(lambda: defaultdict(set))
    for row, term in zip(rows, terms, strict=True):
        if cell_text(term["start"]):
            starts[str(row.get(text_column))][repr(row.get(column))].add(term["start"])
    return any(not set.intersection(*by_value.values()) for by_value in starts.values())
