"""Put the table of `Extractor.extract`, which has a row for each term, together again as reviews."""

import re
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import replace

from pst_hf.data.files.cells import cell_text
from pst_hf.data.files.columns import column_names, find_column, find_text_column
from pst_hf.data.files.table import ROWS_EXAMINED, Entry, Fields, Reading, shown

_TERM_COLUMNS = ("term", "start", "end", "label", "score", "polarity", "polarity_score")


def is_term_table(rows: Sequence[Fields]) -> bool:
    """Tell a table of terms from reviews of a course, say, whose `term` has dates for its `start` and `end`."""
    names = set(column_names(rows))
    has_offsets = all(re.fullmatch(r"\d{0,7}(?:\.0)?", cell_text(row.get("start"))) for row in rows)
    return "terms" not in names and names >= set(_TERM_COLUMNS[:3]) and has_offsets


def as_reviews(entries: Sequence[Entry], by: Sequence[str], reading: Reading) -> Iterator[Entry]:
    """Return a row with `terms` for each review, though the table was sorted, renumbered or merged with another."""
    terms = [{name: row.pop(name, None) for name in _TERM_COLUMNS} for _, row in entries]
    rows = [row for _, row in entries]
    text_column = find_text_column(rows[:ROWS_EXAMINED], reading)
    reading.options = replace(reading.options, text_column=text_column)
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
