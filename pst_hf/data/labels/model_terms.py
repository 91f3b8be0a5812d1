"""Find the columns that hold a model's terms, which a labelling tool passes on beside people's corrections."""

import re
from collections.abc import Sequence
from typing import Any

from pst_hf.data.files.columns import Fields, column_names
from pst_hf.data.files.own_tables import CSV_COLUMNS
from pst_hf.data.files.table import Entry, Reading
from pst_hf.data.labels.cells import NOT_TERMS, holds_only_spans, holds_spans, is_span, items_of, quoted_item
from pst_hf.data.labels.layouts import argilla, label_studio, prodigy

_MODEL_NAME = re.compile(r"predict|preds?(?![a-z])|suggest|model", re.IGNORECASE)


def were_written_last(rows: Sequence[Fields]) -> bool:
    """Tell whether `extract` wrote these rows, by their last columns. Other labels are then from its input."""
    endings = {tuple(row)[-3:] for row in rows if "terms" in row}
    return all(ending[-2:] == ("text", "terms") or ending == CSV_COLUMNS for ending in endings)


def find_columns(rows: Sequence[Fields]) -> list[str]:
    """List the columns of predicted spans: those with scores or a model's name, and a `terms` that was imported."""
    is_export = any(map(_is_from_a_tool, rows))
    # In a tool's own column, an accepted suggestion may keep its score.
    found = [
        column
        for column in column_names(rows)
        if holds_spans(rows, column) and (_MODEL_NAME.search(column) or (not is_export and _has_scores(rows, column)))
    ]
    if "terms" not in found and holds_only_spans(rows, "terms"):
        has_doccano_labels = holds_only_spans(rows, "label") or holds_only_spans(rows, "labels")
        # Terms without scores may be people's own, so a field that is empty in every row does not replace them.
        is_replaced = (is_export or has_doccano_labels) and (_has_scores(rows, "terms") or _has_rival(rows, found))
        if is_replaced or not holds_spans(rows, "terms"):
            found.append("terms")
    return found


def warn(entries: Sequence[Entry], columns: Sequence[str], reading: Reading) -> None:
    for column in columns:
        what = f"Rows whose {column!r} holds a model's or imported terms beside people's"
        for where, row in entries:
            if spans := items_of(row.get(column)):
                reading.warn(what, quoted_item(spans[0]), where, "Only people's were read.")


def _is_from_a_tool(row: Fields) -> bool:
    is_doccano = isinstance(row.get("Comments"), list)
    return is_doccano or label_studio.is_min_row(row) or prodigy.is_task(row) or argilla.is_record(row)


def _has_scores(rows: Sequence[Fields], column: str) -> bool:
    spans = (item for row in rows for item in items_of(row.get(column)) if is_span(item))
    return all(isinstance(span, dict) and span.get("score") is not None for span in spans)


def _has_rival(rows: Sequence[Fields], of_a_model: Sequence[str]) -> bool:
    """Tell whether people have marked a span anywhere but in `terms`."""
    skipped = {"terms", *NOT_TERMS, *of_a_model}
    rivals = [column for column in column_names(rows) if column not in skipped and not _MODEL_NAME.search(column)]
    return any(_contains_span(row.get(column)) for row in rows for column in rivals)


def _contains_span(cell: Any) -> bool:
    """Look at any depth, since Argilla nests the spans in each person's response."""
    inner = items_of(cell) or (cell.values() if isinstance(cell, dict) else ())
    return is_span(cell) or any(map(_contains_span, inner))
