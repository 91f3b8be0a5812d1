"""Prodigy's `db-out`: accepted answers only, and the last of them where a text has several."""

from collections.abc import Sequence

from pst_hf.data.columns import Fields, as_text, find_text_column
from pst_hf.data.layouts.cells import as_list, span_marks
from pst_hf.data.marks import Example
from pst_hf.data.table import Entry, Reading


def is_task(row: Fields) -> bool:
    return "_input_hash" in row or row.get("answer") in ("accept", "reject", "ignore")


def read(entries: Sequence[Entry], reading: Reading) -> list[Example]:
    text_column = find_text_column([row for _, row in entries], reading)
    latest: dict[str, Example] = {}
    for where, row in entries:
        if row.get("answer") != "accept":
            reading.count("tasks that were not accepted skipped")
            continue
        with reading.at(where):
            text = as_text(row.get(text_column))
            spans = as_list(row.get(reading.options.terms_column or "spans"))
            accepted = [s for s in spans if not isinstance(s, dict) or s.get("answer") in (None, "accept")]
            marks = [mark for span in accepted for mark in span_marks(span)]
            reading.count("rejected spans skipped", len(spans) - len(accepted))
            reading.count("earlier answers for the same text skipped", text in latest)
            latest[text] = Example(where, text, marks)
    return list(latest.values())
