"""Read SetFit's `text, span, label, ordinal`: one row for each term, and which occurrence of it is meant."""

from collections.abc import Sequence

from pst_hf.data.files.columns import Fields, column_names, find_column, find_text_column
from pst_hf.data.files.table import Entry, Reading, RowError, shown
from pst_hf.data.labels.cells import as_offset, is_no_term, merge_by_text, optional_text
from pst_hf.data.labels.marks import Example, Mark


def read(entries: Sequence[Entry], reading: Reading, span_column: str, ordinal_column: str) -> list[Example]:
    rows = [row for _, row in entries]
    label_column = find_column(column_names(rows), "label") or ""

    def marks_of(text: str, row: Fields) -> list[Mark]:
        if is_no_term(row.get(span_column)):
            return []
        term, ordinal = str(row[span_column]), as_offset(row.get(ordinal_column))
        # As SetFit counts: from zero, and inside words too.
        start = -1
        for _ in range(ordinal + 1):
            if (start := text.find(term, start + 1)) < 0:
                break
        if start < 0:
            raise RowError(f"the text has no occurrence {ordinal} (counting from 0) of {shown(term)}")
        return [Mark(start, start + len(term), copy=term, polarity=optional_text(row.get(label_column)))]

    return merge_by_text(entries, find_text_column(rows, reading, besides=span_column), marks_of, reading)
