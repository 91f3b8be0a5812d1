"""Recognise how a table holds its labels, and which of them are people's rather than a model's."""

from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

from pst_hf.data.files.columns import (
    ROWS_EXAMINED,
    TERM_LIST,
    Fields,
    column_names,
    find_column,
    holds_sentences,
    is_text_name,
    listed,
    looks_like_name,
    require_column,
)
from pst_hf.data.files.table import SEE_FORMATS, Entry, Reading
from pst_hf.data.labels import model_terms
from pst_hf.data.labels.cells import (
    END_KEYS,
    NOT_TERMS,
    START_KEYS,
    has_term,
    holds_only_spans,
    holds_spans,
    items_of,
)
from pst_hf.data.labels.layouts import argilla, label_studio, offsets, prodigy, term_lists, token_lists
from pst_hf.data.labels.layouts.term_columns import TermColumns, find_term_column, find_term_columns
from pst_hf.data.labels.marks import Example

_DOCCANO_COLUMNS = ("label", "labels", "entities", "annotations")


class Layout(NamedTuple):
    name: str
    examples: Iterable[Example]
    # The columns of labels that it reads, or leaves for a reason that the user has been told.
    columns: Collection[str | None]


def find_layout(entries: Sequence[Entry], reading: Reading) -> Layout:
    rows = [row for _, row in entries]
    wanted = reading.options.terms_column
    are_records = holds_only_spans(rows, "terms")
    records = Layout("records", offsets.read(entries, reading, "terms"), ["terms"])
    if are_records and (wanted == "terms" or (not wanted and model_terms.were_written_last(rows))):
        return records
    if not wanted and (unchecked := model_terms.find_columns(rows)):
        people = [Entry(where, {k: v for k, v in row.items() if k not in unchecked}) for where, row in entries]
        own = records._replace(examples=offsets.read(_without_null(people, "terms"), reading, "terms"))
        if layout := own if are_records and "terms" not in unchecked else _find(people, reading, beside_a_model=True):
            model_terms.warn(entries, unchecked, reading)
            return layout._replace(columns=[*layout.columns, *unchecked, TERM_LIST])
    if layout := records if are_records and not wanted else _find(entries, reading):
        return layout
    columns = column_names(rows)
    if not (any(map(is_text_name, columns)) or all(map(looks_like_name, columns))):
        raise reading.error(f"found no labels in a known format. {SEE_FORMATS}")
    cause = f"found no terms among the columns {listed(columns)}"
    raise reading.error(f"{cause}. If one holds them, name it with --terms_column. {SEE_FORMATS}")


def fixed_layout(entries: Sequence[Entry], reading: Reading) -> Layout:
    """Read the `text` and `terms` that a format without column names gives, with offsets or without."""
    rows = [row for _, row in entries]
    if holds_only_spans(rows, "terms"):
        return Layout("", offsets.read(entries, reading, "terms"), column_names(rows))
    return Layout("", term_lists.read(entries, reading, [TermColumns("terms", "", "", "", "")]), column_names(rows))


def _find(entries: Sequence[Entry], reading: Reading, beside_a_model: bool = False) -> Layout | None:
    rows = [row for _, row in entries]
    columns = column_names(rows)
    wanted = reading.options.terms_column
    if any(map(label_studio.is_task, rows)):
        return Layout("Label Studio", label_studio.read_tasks(entries, reading), columns)
    if any(map(argilla.is_record, rows)):
        return Layout("Argilla", argilla.read(entries, reading), columns)
    column = require_column(columns, wanted, reading) if wanted else None
    if any(map(prodigy.is_task, rows)):
        return Layout("Prodigy", prodigy.read(entries, reading), [column or "spans"])
    if any(map(offsets.is_cluener, rows)):
        return Layout("CLUENER", offsets.read_cluener(entries, reading), ["label"])
    span_column = _find_span_column(rows, [column] if column else columns, reading)
    if any(map(label_studio.is_min_row, rows)):
        examples = label_studio.read_min(entries, reading, column or span_column)
        return Layout("Label Studio JSON-MIN", examples, [column or span_column])
    token_column = token_lists.find_tokens(rows, reading)
    if span_column:
        if token_column and not _has_text(rows):
            return Layout(
                "tokens and spans", token_lists.read_spans(entries, reading, token_column, span_column), [span_column]
            )
        labelled = _without_null(entries, span_column) if beside_a_model else entries
        name = "doccano" if span_column in _DOCCANO_COLUMNS else "spans"
        return Layout(name, offsets.read(labelled, reading, span_column), [span_column])
    tag_column = column or find_column(columns, *token_lists.TAG_COLUMNS)
    if tag_column and token_column:
        return Layout(
            "tokens and tags", token_lists.read_tags(entries, reading, token_column, tag_column), [tag_column]
        )
    column = column or find_term_column(columns) or _find_objects_with_terms(rows)
    if column and (not beside_a_model or term_lists.quotes_its_row(rows, column)):
        if ordinal_column := find_column(columns, "ordinal"):
            read = [column, find_column(columns, "label")]
            return Layout("SetFit", term_lists.read_setfit(entries, reading, column, ordinal_column), read)
        return _listed_terms(entries, reading, column)
    if column := next((name for name in _DOCCANO_COLUMNS if holds_only_spans(rows, name)), None):
        return Layout("doccano", offsets.read(entries, reading, column), [column])
    if not beside_a_model and find_column(columns, *START_KEYS) and find_column(columns, *END_KEYS):
        return _listed_terms(entries, reading, "")
    return None


def _has_text(rows: Sequence[Fields]) -> bool:
    strings = ((name, cell) for row in rows[:ROWS_EXAMINED] for name, cell in row.items() if isinstance(cell, str))
    return any(is_text_name(name) or holds_sentences([cell]) for name, cell in strings)


def _listed_terms(entries: Sequence[Entry], reading: Reading, column: str) -> Layout:
    groups = term_lists.with_checked_labels(entries, reading, find_term_columns([row for _, row in entries], column))
    return Layout(
        "listed terms", term_lists.read(entries, reading, groups), [name for group in groups for name in group]
    )


def _without_null(entries: Sequence[Entry], column: str) -> list[Entry]:
    """Make `null` mean that nobody has labelled the row, as it does beside a model's suggestions."""
    return [Entry(where, {k: v for k, v in row.items() if k != column or v is not None}) for where, row in entries]


def _find_span_column(rows: Sequence[Fields], columns: Sequence[str], reading: Reading) -> str | None:
    found = [column for column in columns if column not in NOT_TERMS and holds_spans(rows, column)]
    if len(found) > 1:
        raise reading.error(f"the columns {listed(found)} all hold spans. Choose one with --terms_column")
    return found[0] if found else None


def _find_objects_with_terms(rows: Sequence[Fields]) -> str | None:
    """Find the one column, whatever its name, whose objects or quads name words of their text."""
    columns = [column for column in column_names(rows) if column not in NOT_TERMS]
    nested = [
        c
        for c in columns
        if any(has_term(i) or isinstance(i, list | tuple) for row in rows for i in items_of(row.get(c)))
    ]
    found = [column for column in nested if term_lists.quotes_its_row(rows, column)]
    return found[0] if len(found) == 1 else None
