"""Recognise how a table holds its labels."""

from collections.abc import Iterable, Sequence

from pst_hf.data.columns import Fields, column_names, find_column, listed, require_column
from pst_hf.data.layouts import cluener, label_studio, offsets, prodigy, setfit, term_lists, token_tags
from pst_hf.data.layouts.cells import is_span, items_of
from pst_hf.data.marks import Example
from pst_hf.data.table import Entry, Reading

_DOCCANO_COLUMNS = ("label", "labels", "entities", "annotations")


def read_examples(entries: Sequence[Entry], reading: Reading) -> tuple[str, Iterable[Example]]:
    """The name of the layout, and its examples."""
    rows = [row for _, row in entries]
    columns = column_names(rows)
    wanted = reading.options.terms_column
    # Records come first, because `extract` passes on the fields by which other layouts are known.
    if wanted in (None, "terms") and _holds_only_spans(rows, "terms"):
        return "records", offsets.read(entries, reading, "terms")
    if any(map(label_studio.is_task, rows)):
        return "Label Studio", label_studio.read_tasks(entries, reading)
    column = require_column(columns, wanted, reading) if wanted else None
    if any(map(prodigy.is_task, rows)):
        return "Prodigy", prodigy.read(entries, reading)
    if any(map(cluener.is_row, rows)):
        return "CLUENER", cluener.read(entries, reading)
    span_column = _find_span_column(rows, [column] if column else columns, reading)
    if any(map(label_studio.is_min_row, rows)):
        return "Label Studio JSON-MIN", label_studio.read_min(entries, reading, column or span_column)
    if span_column:
        name = "doccano" if span_column in _DOCCANO_COLUMNS else "spans"
        return name, offsets.read(entries, reading, span_column)
    tag_column = column or find_column(columns, *token_tags.TAG_COLUMNS)
    if tag_column and (token_column := token_tags.find_tokens(rows, reading)):
        return "tokens and tags", token_tags.read(entries, reading, token_column, tag_column)
    if column := column or find_column(columns, *term_lists.COLUMNS):
        if ordinal_column := find_column(columns, "ordinal"):
            return "SetFit", setfit.read(entries, reading, column, ordinal_column)
        return "listed terms", term_lists.read(entries, reading, column)
    if column := next((name for name in _DOCCANO_COLUMNS if _holds_only_spans(rows, name)), None):
        return "doccano", offsets.read(entries, reading, column)
    raise reading.error(f"found no terms among the columns {listed(columns)}. Name theirs with --terms_column")


def _holds_only_spans(rows: Sequence[Fields], column: str) -> bool:
    cells = [row[column] for row in rows if row.get(column) is not None]
    if any(is_span(item) for cell in cells for item in items_of(cell)):
        return True
    return bool(cells) and all(cell in ([], "[]") for cell in cells)


def _find_span_column(rows: Sequence[Fields], columns: Sequence[str], reading: Reading) -> str | None:
    # spaCy and Prodigy list their tokens and sentences with offsets too.
    candidates = [column for column in columns if column not in ("tokens", "sents")]
    found = [c for c in candidates if any(is_span(item) for row in rows for item in items_of(row.get(c)))]
    if len(found) > 1:
        raise reading.error(f"the columns {listed(found)} all hold spans. Choose one with --terms_column")
    return found[0] if found else None
