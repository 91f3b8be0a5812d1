"""Read Argilla's exports, flat or nested. People's responses are labels, and suggestions are not."""

from collections.abc import Iterator, Sequence

from pst_hf.data.files.columns import Fields, as_text, column_names, find_text_column, listed
from pst_hf.data.files.table import Entry, Reading, shown
from pst_hf.data.labels.cells import as_list, is_span, items_of, span_marks
from pst_hf.data.labels.marks import Example

_RESPONSES = ".responses"


def is_record(row: Fields) -> bool:
    is_nested = isinstance(row.get("fields"), dict) and isinstance(row.get("responses"), dict)
    return is_nested or ("status" in row and any(str(name).endswith((_RESPONSES, ".suggestion")) for name in row))


def read(entries: Sequence[Entry], reading: Reading) -> Iterator[Example]:
    rows = [_flat(row) for _, row in entries]
    column = _find_question(rows, reading) + _RESPONSES
    fields = [{name: value for name, value in row.items() if _is_field(name)} for row in rows]
    text_column = find_text_column(fields, reading)
    for (where, _), row in zip(entries, rows, strict=True):
        with reading.at(where):
            responses = as_list(row.get(column))
            # The nested export has no status for each response, only one for the record.
            statuses = as_list(row.get(f"{column}.status")) or [row.get("status")] * len(responses)
            submitted = [
                r for r, status in zip(responses, statuses, strict=False) if status in ("submitted", "completed")
            ]
            if not submitted:
                reading.count("records without a submitted response skipped")
                continue
            if f"{column}.status" not in row and any(submitted) and not submitted[-1]:
                # An empty response may have been discarded or never finished, and the export does not say.
                submitted = list(filter(None, submitted))
                example, advice = shown(row.get(text_column)), "The last response with terms was kept."
                reading.warn("Records with an empty response beside another's terms", example, where, advice)
            reading.count("records with several responses, of which the last was kept", len(submitted) > 1)
            marks = [mark for item in as_list(submitted[-1]) for mark in span_marks(item)]
            yield Example(where, as_text(row.get(text_column)), marks)


def _is_field(name: str) -> bool:
    return _RESPONSES not in name and ".suggestion" not in name


def _flat(row: Fields) -> Fields:
    if not (isinstance(row.get("fields"), dict) and isinstance(row.get("responses"), dict)):
        return row
    responses = {
        f"{question}{_RESPONSES}": [each.get("value") for each in items_of(answers) if isinstance(each, dict)]
        for question, answers in row["responses"].items()
    }
    return {**row["fields"], **responses, "status": row.get("status")}


def _find_question(rows: Sequence[Fields], reading: Reading) -> str:
    questions = [name.removesuffix(_RESPONSES) for name in column_names(rows) if name.endswith(_RESPONSES)]
    if wanted := reading.options.terms_column:
        if wanted.removesuffix(_RESPONSES) not in questions:
            raise reading.error(f"nobody answered a question {wanted!r}, only {listed(questions)}")
        return wanted.removesuffix(_RESPONSES)
    found = [question for question in questions if any(_has_spans(row, question) for row in rows)]
    if len(found) > 1:
        raise reading.error(f"the questions {listed(found)} all hold spans. Choose one with --terms_column")
    if not found:
        raise reading.error("no response in this Argilla export marks a span, and suggestions are not labels")
    return found[0]


def _has_spans(row: Fields, question: str) -> bool:
    return any(is_span(item) for response in items_of(row.get(question + _RESPONSES)) for item in items_of(response))
