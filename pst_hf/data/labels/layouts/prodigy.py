"""Read Prodigy's `db-out`: whole texts that were accepted, with the corrections that binary answers make."""

from collections.abc import Sequence

from pst_hf.data.files.columns import Fields, as_text, find_text_column
from pst_hf.data.files.table import Entry, Reading, shown
from pst_hf.data.labels.cells import as_list, span_marks
from pst_hf.data.labels.marks import Example, Mark

# These interfaces show one suggested span, and ask for yes or no.
_BINARY_VIEWS = ("ner", "spans")
_BINARY_ADVICE = "Complete them with ner.silver-to-gold, or give --terms_column spans if every term was asked about"


def is_task(row: Fields) -> bool:
    return "_input_hash" in row or row.get("answer") in ("accept", "reject", "ignore")


def read(entries: Sequence[Entry], reading: Reading) -> list[Example]:
    text_column = find_text_column([row for _, row in entries], reading)
    latest: dict[str, Example] = {}
    only_binary = set()
    for where, row in entries:
        is_binary, answer = row.get("_view_id") in _BINARY_VIEWS, row.get("answer")
        reading.count("tasks that were not accepted skipped", answer != "accept")
        if answer != "accept" and not (is_binary and answer == "reject"):
            continue
        with reading.at(where):
            example = Example(where, as_text(row.get(text_column)), _accepted_marks(row, reading))
            earlier = latest.get(example.text)
            if not is_binary:
                _report_replaced(earlier, example, reading)
                latest[example.text] = example
                only_binary.discard(example.text)
            elif answer == "accept":
                if not earlier:
                    only_binary.add(example.text)
                latest.setdefault(example.text, example._replace(marks=[])).marks.extend(example.marks)
            elif earlier:
                rejected = _places(example)
                earlier.marks[:] = [mark for mark in earlier.marks if mark[:3] not in rejected]
    # A yes to one span says nothing of the text's other terms, which would be learnt as no terms.
    left_out = [] if reading.options.terms_column else [latest.pop(text) for text in sorted(only_binary)]
    if left_out and not latest:
        raise reading.error(f"the file has only binary answers, which leave other terms unmarked. {_BINARY_ADVICE}")
    for where, text, *_ in left_out:
        reading.warn("Texts with only binary answers left out", shown(text), where, f"{_BINARY_ADVICE}.")
    return list(latest.values())


def _accepted_marks(row: Fields, reading: Reading) -> list[Mark]:
    spans = as_list(row.get(reading.options.terms_column or "spans"))
    accepted = [span for span in spans if not isinstance(span, dict) or span.get("answer") in (None, "accept")]
    reading.count("rejected spans skipped", len(spans) - len(accepted))
    return [mark for span in accepted for mark in span_marks(span)]


def _places(example: Example) -> set[tuple[int, int, str]]:
    return {mark[:3] for mark in example.marks}


def _report_replaced(earlier: Example | None, later: Example, reading: Reading) -> None:
    if earlier and _places(earlier) != _places(later):
        what = "Texts answered again with labels that disagree"
        reading.warn(what, shown(later.text), later.where, "The last answer was kept.")
    reading.count("earlier answers for the same text skipped", earlier is not None)
