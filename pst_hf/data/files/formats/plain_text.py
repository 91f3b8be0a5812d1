"""Read plain text, one text to a line."""

from collections.abc import Iterator

from pst_hf.data.files.source import Source
from pst_hf.data.files.table import Entry, Table


def read(source: Source) -> Table:
    return Table("plain text", _entries(source), has_fixed_columns=True)


def _entries(source: Source) -> Iterator[Entry]:
    # Blank lines are rows, so that record N is line N; those at the end of the file are not.
    pending = []
    for number, line in source.lines():
        pending.append(Entry(f"line {number}", {"text": line.rstrip("\r\n")}))
        if not line.isspace():
            yield from pending
            pending.clear()
    source.reading.count("blank lines at the end skipped", len(pending))
