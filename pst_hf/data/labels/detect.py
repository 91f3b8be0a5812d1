"""Recognise how a table holds its labels, and which of them are people's rather than a model's."""

import re
from collections.abc import Collection, Iterable, Sequence
from typing import Any, NamedTuple

from pst_hf.data.files.cells import looks_like_name
from pst_hf.data.files.columns import column_names, find_column, holds_sentences, is_text_name, require_column
from pst_hf.data.files.own_tables import CSV_COLUMNS, TERM_LIST
from pst_hf.data.files.table import ROWS_EXAMINED, SEE_FORMATS, Entry, Fields, Reading, listed
from pst_hf.data.labels import marks
from pst_hf.data.labels.layouts import offsets, term_lists, tools
from pst_hf.data.labels.layouts.term_lists import TermColumns
from pst_hf.data.labels.marks import NOT_TERMS, Example, holds_only_spans, holds_spans, is_span, items_of

_DOCCANO_COLUMNS = ("label", "labels", "entities", "annotations")
_MODEL_NAME = re.compile(r"predict|preds?(?![a-z])|suggest|model", re.IGNORECASE)


class Layout(NamedTuple):
    name: str
    examples: Iterable[Example]
    # The columns of labels that it reads, or leaves for a reason that the user has been told.
    columns: Collection[str | None]


def find_layout(entries: Sequence[Entry], reading: Reading) -> Layout:
    rows = [row for _, row in entries]
    if not reading.options.terms_column and (of_a_model := _find_model_columns(rows)):
        people = [Entry(where, {k: v for k, v in row.items() if k not in of_a_model}) for where, row in entries]
        if layout := _find(people, reading, beside_a_model=True):
            for column in of_a_model:
                what = f"Rows whose {column!r} holds a model's or imported terms beside people's"
                for where, row in entries:
                    if spans := items_of(row.get(column)):
                        reading.warn(what, marks.quoted_item(spans[0]), where, "Only people's were read.")
            return layout._replace(columns=[*layout.columns, *of_a_model, TERM_LIST])
    if layout := _find(entries, reading, beside_a_model=False):
        return layout
    columns = column_names(rows)
    if not (any(map(is_text_name, columns)) or all(map(looks_like_name, columns))):
        raise reading.error(f"found no labels in a known format. {SEE_FORMATS}")
    cause = f"found no terms among the columns {listed(columns)}"
    raise reading.error(f"{cause}. If one holds them, name it with --terms_column. {SEE_FORMATS}")


def _find(entries: Sequence[Entry], reading: Reading, beside_a_model: bool) -> Layout | None:
    """Try the layouts in turn, from the most to the least particular."""
    rows, wanted = [row for _, row in entries], reading.options.terms_column
    columns, exporters = column_names(rows), set(map(tools.tool_of, rows))

    def spans(name: str, column: str) -> Layout:
        return Layout(name, offsets.read_spans(entries, reading, column, skips_null=beside_a_model), [column])

    def terms(name: str, groups: list[TermColumns]) -> Layout:
        groups = term_lists.with_checked_labels(entries, reading, groups)
        return Layout(name, term_lists.read(entries, reading, groups), [name for group in groups for name in group])

    if wanted in (None, "terms") and holds_only_spans(rows, "terms"):
        return spans("records", "terms")
    if tools.LABEL_STUDIO in exporters:
        return Layout(tools.LABEL_STUDIO, tools.read_label_studio(entries, reading), columns)
    if tools.ARGILLA in exporters:
        return Layout(tools.ARGILLA, tools.read_argilla(entries, reading), columns)
    named = require_column(columns, wanted, reading) if wanted else ""
    if tools.PRODIGY in exporters:
        return Layout(tools.PRODIGY, tools.read_prodigy(entries, reading, named or "spans"), [named or "spans"])
    if any(offsets.is_cluener(row.get("label")) and any(row["label"].values()) for row in rows):
        return spans("CLUENER", "label")
    found = [name for name in ([named] if named else columns) if name not in NOT_TERMS and holds_spans(rows, name)]
    if len(found) > 1:
        raise reading.error(f"the columns {listed(found)} all hold spans. Choose one with --terms_column")
    column, tokens = found[0] if found else named, offsets.find_tokens(rows, reading)
    if tools.JSON_MIN in exporters:
        return Layout(tools.JSON_MIN, tools.read_json_min(entries, reading, column), [column])
    if found and tokens and not _has_text(rows):
        return Layout("tokens and spans", offsets.read_token_spans(entries, reading, tokens, column), [column])
    if found:
        return spans("doccano" if column in _DOCCANO_COLUMNS else "spans", column)
    if tokens and (tags := named or find_column(columns, *offsets.TAG_COLUMNS)):
        return Layout("tokens and tags", offsets.read_tags(entries, reading, tokens, tags), [tags])
    column = named or term_lists.find_term_column(columns) or _find_objects_with_terms(rows)
    if column and (not beside_a_model or term_lists.quotes_its_row(rows, column)):
        if ordinal := find_column(columns, "ordinal"):
            return terms("SetFit", [TermColumns(column, find_column(columns, "label") or "", ordinal=ordinal)])
        return terms("listed terms", term_lists.find_term_columns(columns, column))
    if empty := [name for name in _DOCCANO_COLUMNS if holds_only_spans(rows, name)]:
        return spans("doccano", empty[0])
    if not beside_a_model and find_column(columns, *marks.START_KEYS) and find_column(columns, *marks.END_KEYS):
        return terms("listed terms", term_lists.find_term_columns(columns, ""))
    return None


def _has_text(rows: Sequence[Fields]) -> bool:
    strings = ((name, cell) for row in rows[:ROWS_EXAMINED] for name, cell in row.items() if isinstance(cell, str))
    return any(is_text_name(name) or holds_sentences([cell]) for name, cell in strings)


def _find_objects_with_terms(rows: Sequence[Fields]) -> str:
    """Find the one column, whatever its name, whose objects or quads name words of their text."""
    items = ((name, item) for row in rows for name, cell in row.items() for item in items_of(cell))
    nested = {name for name, item in items if marks.has_term(item) or isinstance(item, list | tuple)}
    found = [column for column in nested.difference(NOT_TERMS) if term_lists.quotes_its_row(rows, column)]
    return found[0] if len(found) == 1 else ""


def _find_model_columns(rows: Sequence[Fields]) -> list[str]:
    """List the columns of predicted spans: those with scores or a model's name, and a `terms` that was imported."""
    are_records = holds_only_spans(rows, "terms")
    endings = {tuple(row)[-3:] for row in rows if "terms" in row}
    if are_records and all(ending[-2:] == ("text", "terms") or ending == CSV_COLUMNS for ending in endings):
        return []  # `extract` wrote these rows last, so any other labels are from its input.
    # doccano adds `Comments`. In a tool's own column, an accepted suggestion may keep its score.
    is_export = any(tools.tool_of(row) or isinstance(row.get("Comments"), list) for row in rows)
    found = [
        column
        for column in column_names(rows)
        if holds_spans(rows, column) and (_MODEL_NAME.search(column) or (not is_export and _has_scores(rows, column)))
    ]
    if "terms" not in found and are_records:
        has_labels = is_export or holds_only_spans(rows, "label") or holds_only_spans(rows, "labels")
        # Terms without scores may be people's own, so they give way only if people have marked a span elsewhere.
        rivals = {name for name in column_names(rows) if not _MODEL_NAME.search(name)} - {"terms", *NOT_TERMS, *found}
        has_rival = any(_contains_span(row.get(column)) for row in rows for column in rivals)
        if not holds_spans(rows, "terms") or (has_labels and (has_rival or _has_scores(rows, "terms"))):
            found.append("terms")
    return found


def _has_scores(rows: Sequence[Fields], column: str) -> bool:
    spans = (item for row in rows for item in items_of(row.get(column)) if is_span(item))
    return all(isinstance(span, dict) and span.get("score") is not None for span in spans)


def _contains_span(cell: Any) -> bool:
    """Look at any depth, since Argilla nests the spans in each person's response."""
    inner = items_of(cell) or (cell.values() if isinstance(cell, dict) else ())
    return is_span(cell) or any(map(_contains_span, inner))
