"""Read labelled data into records, and audit them for what would spoil training or a score."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain
from typing import Any

from pst_hf.data.files.cells import is_missing_cell, name_key
from pst_hf.data.files.columns import column_names, is_text_name, with_named_text
from pst_hf.data.files.detect import open_table
from pst_hf.data.files.own_tables import POLARITY_LIST, TERM_LIST, is_checklist
from pst_hf.data.files.source import Data, input_name
from pst_hf.data.files.table import (
    DEFAULT_OPTIONS,
    SEE_FORMATS,
    Entry,
    Fields,
    Reading,
    ReadOptions,
    counted,
    listed,
    shown,
)
from pst_hf.data.files.tokens import TOKEN_COLUMNS
from pst_hf.data.labels import marks
from pst_hf.data.labels.counting import in_characters, recount
from pst_hf.data.labels.detect import Layout, find_layout
from pst_hf.data.labels.layouts import checklist, tools
from pst_hf.data.labels.layouts.offsets import TAG_COLUMNS
from pst_hf.data.labels.layouts.term_lists import TERM_COLUMNS, quotes_its_row, stem
from pst_hf.data.labels.marks import Meaning, build_record, cuts_a_word, fold, items_of, read_labels
from pst_hf.text.cleaning import without_markup
from pst_hf.text.spans import ASPECT, Record, Term

KEPT_EVERY_COPY = "Every copy was kept; delete those that are wrong."

_LABEL_NAMES = {
    *map(stem, TERM_COLUMNS + TAG_COLUMNS),
    *("label", "tag", "entity", "entities", "entitytype", "category", "categories", "aspectcategory"),
    *("polarity", "polarities", "sentiment", "sentiments", "aspectpolarity", "aspectsentiment"),
}
# `suggest` lists in `disputed` the terms that it doubts.
_NO_LABELS = {*marks.NOT_TERMS, *TOKEN_COLUMNS, TERM_LIST, POLARITY_LIST, "disputed"}
_CONTEXT = 12


@dataclass(frozen=True)
class Labelled:
    placed: list[tuple[Record, str]]  # Each record with its place in the input.
    reading: Reading

    @cached_property
    def records(self) -> list[Record]:
        return [record for record, _ in self.placed]

    @property
    def is_checklist(self) -> bool:
        return self.reading.format.endswith("checklist")

    def describe(self) -> str:
        labels = Counter(term["label"] for record in self.records for term in record["terms"])
        found = f"{counted(len(self.records), 'sentence')}, {counted(labels.total(), 'term')}"
        if set(labels) - {ASPECT}:
            found += f" ({', '.join(f'{label} {count:,}' for label, count in labels.most_common())})"
        return self.reading.describe(found)


def read_labelled(data: Data, options: ReadOptions = DEFAULT_OPTIONS, name: str | None = None) -> Labelled:
    """Read labelled data in any format and layout. Messages call it by `name`, if one is given."""
    reading = Reading(name or input_name(data), options)
    with open_table(data, reading) as table:
        entries = _with_class_names(list(table.entries), table.arrow_schema)
    if not entries:
        raise reading.error("; ".join(["there are no rows", *reading.notes()]))
    if table.format == "plain text":
        raise reading.error(f"this is plain text without labels, or has them in an unknown format. {SEE_FORMATS}")
    if table.has_fixed_columns:
        reading.options = replace(reading.options, text_column=None, terms_column="terms")
        layout = find_layout(entries, reading)._replace(name="")
    elif is_checklist(list(entries[0].fields)):  # It names its own columns, whatever the flags say of other files.
        layout = Layout("checklist", *checklist.read(entries, reading))
    else:
        # In Label Studio's tasks, --text_column names a field of `data`.
        if not any(tools.tool_of(row) == tools.LABEL_STUDIO for _, row in entries):
            entries = list(with_named_text(iter(entries), reading))
        layout = find_layout(entries, reading)
    reading.format = ", ".join(filter(None, [table.format, layout.name]))
    examples = list(recount(list(layout.examples), reading))
    meanings = read_labels({mark.label for example in examples for mark in example.marks})
    _check_wanted_labels(meanings, reading)
    placed = []
    for example in examples:
        with reading.at(example.where):
            placed.append((build_record(in_characters(example, reading), meanings, reading), example.where))
    _check_records(placed, reading)
    _check_columns(entries, layout.columns, reading)
    return Labelled(placed, reading)


def disagreements(parts: Sequence[Labelled]) -> str | None:
    """Word a warning about the texts whose labels differ between inputs. Each input has reported its own."""
    placed = [[(record, f"{part.reading.name}, {where}") for record, where in part.placed] for part in parts]
    reported = {found for each in placed for found in _find_disagreements(each)}
    reading = Reading("")
    for text, places in _find_disagreements(chain(*placed)):
        if (text, places) not in reported:
            reading.warn("Texts whose labels disagree between files", shown(text), places, KEPT_EVERY_COPY)
    return next(iter(reading.warning_lines()), None)


def _with_class_names(entries: list[Entry], schema: Any) -> list[Entry]:
    """Replace the numbers in a data set's `ClassLabel` columns by their names."""
    if not schema or b"ClassLabel" not in (schema.metadata or {}).get(b"huggingface", b""):
        return entries
    from datasets import Features

    def named(value: Any, feature: Any) -> Any:
        if isinstance(value, list):
            return [named(item, getattr(feature, "feature", None)) for item in value]
        names = getattr(feature, "names", ())
        return names[value] if isinstance(value, int) and 0 <= value < len(names) else value

    features = Features.from_arrow_schema(schema)
    return [Entry(where, {name: named(cell, features[name]) for name, cell in row.items()}) for where, row in entries]


def _check_wanted_labels(meanings: dict[str, Meaning], reading: Reading) -> None:
    wanted = reading.options.labels or ()
    present = {name_key(name) for label, meaning in meanings.items() for name in (label, meaning.label)}
    if missing := [label for label in wanted if name_key(label) not in present]:
        cause = f"no term has the label {listed(missing)}"
        if meanings and len(missing) == len(wanted):
            raise reading.error(f"{cause}; the labels are {listed(sorted(meanings))}")
        reading.remarks.append(cause)


def _check_records(placed: Sequence[tuple[Record, str]], reading: Reading) -> None:
    """Warn of terms that cut words, of a model's terms among people's, and of texts that come with other labels."""
    has_peoples_terms = any("score" not in term for record, _ in placed for term in record["terms"])
    for record, where in placed:
        text = record["text"]
        reading.count("empty texts", not text.strip())
        for term in record["terms"]:
            if cuts_a_word(text, term["start"]) or cuts_a_word(text, term["end"]):
                quote = f"{shown(term['text'])} in {shown(_with_whole_words(text, term))}"
                reading.warn("Terms that begin or end inside a word", quote, where, "They were kept as they are.")
            if has_peoples_terms and "score" in term:
                advice = "They count as labels, so check that a person has seen them."
                reading.warn("Terms with a model's score, among terms without", shown(term["text"]), where, advice)
    for text, places in _find_disagreements(placed):
        reading.warn("Texts that come twice or more, with labels that disagree", shown(text), places, KEPT_EVERY_COPY)


def _find_disagreements(placed: Iterable[tuple[Record, str]]) -> Iterator[tuple[str, str]]:
    """Yield each text that comes with two different sets of terms, and the places of the first two."""
    labellings: dict[str, dict[tuple[Any, ...], str]] = defaultdict(dict)
    for record, where in placed:
        seen = labellings[" ".join(record["text"].casefold().split())]
        labels = tuple((fold(term["text"]), term["label"], term.get("polarity")) for term in record["terms"])
        if labels not in seen and len(seen) == 1:
            yield record["text"], f"{next(iter(seen.values()))} and {where}"
        seen.setdefault(labels, where)


def _with_whole_words(text: str, term: Term) -> str:
    before = re.split(r"\s", text[max(0, term["start"] - _CONTEXT) : term["start"]])[-1]
    return before + term["text"] + re.split(r"\s", text[term["end"] : term["end"] + _CONTEXT])[0]


def _check_columns(entries: Sequence[Entry], read: Collection[str | None], reading: Reading) -> None:
    """Name the columns that look like labels and were not read, unless the user has chosen among them."""
    if reading.options.terms_column:
        return
    rows = [row for _, row in entries]
    columns = column_names(rows)
    if TERM_LIST in columns and TERM_LIST not in read and "terms" in read:
        _check_term_list(entries, reading)
    for column in columns:
        if column in read or column in _NO_LABELS or is_text_name(column):
            continue
        filled = [(where, row[column]) for where, row in entries if not is_missing_cell(row.get(column))]
        filled = [(where, cell) for where, cell in filled if cell not in ([], "[]")]
        if _may_hold_terms(rows, column):
            what = f"Rows whose {column!r} looks like labels and was not read"
            for where, cell in filled:
                example = marks.quoted_item(next(iter(items_of(cell)), cell))
                reading.warn(what, example, where, "If it holds the terms, name it with --terms_column.")
        elif filled and stem(column) in _LABEL_NAMES:
            # No flag reads a text's class or a product's category, so there is nothing for the user to check.
            reading.remarks.append(f"the column {shown(column)} was not read")


def _may_hold_terms(rows: Sequence[Fields], column: str) -> bool:
    """Tell whether --terms_column could read a column: it holds spans, words of the text, or the tags of tokens."""
    has_tags = stem(column) in _LABEL_NAMES and any(
        items_of(row.get(column)) and not row.keys().isdisjoint(TOKEN_COLUMNS) for row in rows
    )
    return has_tags or marks.holds_spans(rows, column) or quotes_its_row(rows, column)


def _check_term_list(entries: Sequence[Entry], reading: Reading) -> None:
    """Warn where the readable list in a CSV file of ours no longer agrees with the offsets beside it."""
    for where, row in entries:
        spans = [item for item in items_of(row.get("terms")) if isinstance(item, dict)]
        terms = "; ".join(str(marks.first_of(span, marks.TERM_KEYS)) for span in spans)
        if name_key(edited := row.get(TERM_LIST) or "") != name_key(without_markup(terms).text):
            what = f"Rows whose {TERM_LIST!r} was edited and disagrees with 'terms'"
            advice = f"The edits were not read; --terms_column {TERM_LIST} reads them."
            reading.warn(what, f"{shown(edited)} for {shown(terms)}", where, advice)
