"""Read the exports of Label Studio, Prodigy and Argilla, which hold several answers for a text, or none."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

from pst_hf.data.files.cells import as_text, polarity_of
from pst_hf.data.files.columns import column_names, find_text_column
from pst_hf.data.files.table import Entry, Fields, Reading, RowError, listed, shown
from pst_hf.data.labels.marks import Example, Mark, as_list, is_span, items_of, marks_in

LABEL_STUDIO, JSON_MIN, PRODIGY, ARGILLA = "Label Studio", "Label Studio JSON-MIN", "Prodigy", "Argilla"

_UPLOAD = re.compile(
    r"/data/(?:upload|local-files)/.+|(?:/tasks|upload)/\d+/\S+|(?:https?|s3|gs|azure-blob)://\S+/\S+\.\w+(?:\?\S*)?"
)
_JSON_MIN_KEYS = {"id", "annotator", "annotation_id", "created_at", "updated_at", "lead_time"}
# These interfaces of Prodigy show one suggested span, and ask for yes or no.
_BINARY_VIEWS = ("ner", "spans")
_BINARY_ADVICE = "Complete them with ner.silver-to-gold, or give --terms_column spans if every term was asked about"
_RESPONSES = ".responses"


def tool_of(row: Fields) -> str | None:
    """Name the tool that exported a row."""
    if isinstance(row.get("data"), dict) and row.keys() & {"annotations", "completions", "predictions"}:
        return LABEL_STUDIO
    if _is_nested(row) or ("status" in row and any(str(name).endswith((_RESPONSES, ".suggestion")) for name in row)):
        return ARGILLA
    if "_input_hash" in row or row.get("answer") in ("accept", "reject", "ignore"):
        return PRODIGY
    return JSON_MIN if "annotation_id" in row and "annotator" in row else None


def read_label_studio(entries: Sequence[Entry], reading: Reading) -> Iterator[Example]:
    """Read the JSON export, which has the annotations inside their tasks."""
    text_column = find_text_column([row["data"] for _, row in entries if tool_of(row) == LABEL_STUDIO], reading)
    wanted = reading.options.terms_column
    for where, task in entries:
        with reading.at(where):
            if annotation := _choose(_objects(task.get("annotations") or task.get("completions")), reading):
                results = _objects(annotation.get("result"))
                results = [r for r in results if wanted in (None, r.get("from_name")) or r.get("type") == "choices"]
                text = task_text(task.get("data"), text_column)
                yield Example(where, text, _result_marks([result.get("value") for result in results], reading))


def read_json_min(entries: Sequence[Entry], reading: Reading, column: str) -> Iterator[Example]:
    """Read Label Studio's flat export, which has a row for each annotation."""
    data = [{name: cell for name, cell in row.items() if not items_of(cell)} for _, row in entries]
    text_column = find_text_column(data, reading, besides={column, *_JSON_MIN_KEYS})
    tasks = defaultdict(list)
    for where, row in entries:
        tasks[str(row.get("id", where)), str(row.get(text_column))].append(row | {"_where": where})
    for rows in tasks.values():
        if chosen := _choose([row for row in rows if row.get("annotation_id") or row.get(column)], reading):
            with reading.at(where := chosen["_where"]):
                text = task_text(chosen, text_column)
                yield Example(where, text, _result_marks(as_list(chosen.get(column)), reading))


def task_text(data: Any, column: str) -> str:
    if not isinstance(data, dict) or column not in data:
        raise RowError(f"the task has no {column!r}")
    if _UPLOAD.fullmatch(text := as_text(data[column])):
        cause = f"the task holds the path of an uploaded file, {shown(text)}, not its text"
        raise RowError(f'{cause}. Import the texts themselves, into a <Text valueType="text"> project')
    return text


def _choose(annotations: list[Fields], reading: Reading) -> Fields | None:
    """Choose the ground truth if there is one, and otherwise the annotation that was changed last."""
    if not (valid := [a for a in annotations if not a.get("was_cancelled") and not a.get("skipped")]):
        reading.count("cancelled tasks skipped" if annotations else "tasks that nobody labelled skipped")
        return None
    reading.count("tasks with several annotations, of which one was kept", len(valid) > 1)
    return max(reversed(valid), key=lambda a: (bool(a.get("ground_truth")), str(a.get("updated_at") or "")))


def _objects(value: Any) -> list[Fields]:
    items = as_list(value)
    if not all(isinstance(item, dict) for item in items):
        raise RowError(f"expected a list of objects, not {shown(value)}")
    return items


def _result_marks(values: list[Any], reading: Reading) -> list[Mark]:
    spans = [value for value in values if isinstance(value, dict) and value.keys() & {"start", "end"}]
    if any("startOffset" in span for span in spans):
        cause = "the spans are positions in HTML or in paragraphs, not offsets in a text"
        raise RowError(f"{cause}. Label with <Text> and <Labels>, not <HyperText> or <Paragraphs>")
    marks = marks_in(labelled := [span for span in spans if "labels" in span])
    # A choice about one span repeats its offsets. If it is a sentiment, it is the term's.
    by_place = {mark[:2]: mark for mark in marks}
    choices = marks_in([span | {"labels": span["choices"]} for span in spans if "choices" in span])
    choices = [choice for choice in choices if choice[:2] in by_place and polarity_of(choice.label)]
    reading.count("results that are not spans skipped", max(0, len(values) - len(labelled) - len(choices)))
    return marks + [by_place[choice[:2]]._replace(polarity=choice.label) for choice in choices]


def read_prodigy(entries: Sequence[Entry], reading: Reading, column: str) -> list[Example]:
    """Read `db-out`: whole texts that were accepted, with the corrections that binary answers make."""
    text_column = find_text_column([row for _, row in entries], reading)
    latest: dict[str, Example] = {}
    labelled_whole = set()
    for where, row in entries:
        is_binary, answer = row.get("_view_id") in _BINARY_VIEWS, row.get("answer")
        reading.count("tasks that were not accepted skipped", answer != "accept")
        if answer != "accept" and not (is_binary and answer == "reject"):
            continue
        with reading.at(where):
            text, spans = as_text(row.get(text_column)), as_list(row.get(column))
            accepted = [span for span in spans if not isinstance(span, dict) or span.get("answer") in (None, "accept")]
            reading.count("rejected spans skipped", len(spans) - len(accepted))
            marks, earlier = marks_in(accepted), latest.get(text)
            places = {mark[:3] for mark in marks}
            if not is_binary:
                if earlier and places != {mark[:3] for mark in earlier.marks}:
                    what = "Texts answered again with labels that disagree"
                    reading.warn(what, shown(text), where, "The last answer was kept.")
                reading.count("earlier answers for the same text skipped", earlier is not None)
                latest[text] = Example(where, text, marks)
                labelled_whole.add(text)
            elif answer == "accept":
                latest.setdefault(text, Example(where, text, [])).marks.extend(marks)
            elif earlier:
                earlier.marks[:] = [mark for mark in earlier.marks if mark[:3] not in places]
    # A yes to one span says nothing of the text's other terms, which would be learnt as no terms.
    left_out = [] if reading.options.terms_column else [latest.pop(t) for t in sorted(latest.keys() - labelled_whole)]
    if left_out and not latest:
        raise reading.error(f"the file has only binary answers, which leave other terms unmarked. {_BINARY_ADVICE}")
    for where, text, *_ in left_out:
        reading.warn("Texts with only binary answers left out", shown(text), where, f"{_BINARY_ADVICE}.")
    return list(latest.values())


def read_argilla(entries: Sequence[Entry], reading: Reading) -> Iterator[Example]:
    """Read the flat or the nested export. People's responses are labels, and suggestions are not."""
    rows = [_flat(row) if _is_nested(row) else row for _, row in entries]
    column = _find_question(rows, reading) + _RESPONSES
    answers = [name for name in column_names(rows) if _RESPONSES in name or ".suggestion" in name]
    text_column = find_text_column(rows, reading, besides=answers)
    for (where, _), row in zip(entries, rows, strict=True):
        with reading.at(where):
            responses = as_list(row.get(column))
            # The nested export has no status for each response, only one for the record.
            statuses = as_list(row.get(f"{column}.status")) or [row.get("status")] * len(responses)
            pairs = zip(responses, statuses, strict=False)
            if not (submitted := [response for response, status in pairs if status in ("submitted", "completed")]):
                reading.count("records without a submitted response skipped")
                continue
            if f"{column}.status" not in row and any(submitted) and not submitted[-1]:
                # An empty response may have been discarded or never finished, and the export does not say.
                submitted = list(filter(None, submitted))
                example, advice = shown(row.get(text_column)), "The last response with terms was kept."
                reading.warn("Records with an empty response beside another's terms", example, where, advice)
            reading.count("records with several responses, of which the last was kept", len(submitted) > 1)
            yield Example(where, as_text(row.get(text_column)), marks_in(submitted[-1]))


def _is_nested(row: Fields) -> bool:
    return isinstance(row.get("fields"), dict) and isinstance(row.get("responses"), dict)


def _flat(row: Fields) -> Fields:
    responses = {
        f"{question}{_RESPONSES}": [each.get("value") for each in items_of(answers) if isinstance(each, dict)]
        for question, answers in row["responses"].items()
    }
    return {**row["fields"], **responses, "status": row.get("status")}


def _find_question(rows: Sequence[Fields], reading: Reading) -> str:
    questions = [name.removesuffix(_RESPONSES) for name in column_names(rows) if name.endswith(_RESPONSES)]
    if wanted := (reading.options.terms_column or "").removesuffix(_RESPONSES):
        if wanted not in questions:
            raise reading.error(f"nobody answered a question {wanted!r}, only {listed(questions)}")
        return wanted
    responses = {name: [each for row in rows for each in items_of(row.get(name + _RESPONSES))] for name in questions}
    found = [name for name in questions if any(is_span(item) for each in responses[name] for item in items_of(each))]
    if len(found) > 1:
        raise reading.error(f"the questions {listed(found)} all hold spans. Choose one with --terms_column")
    if not found:
        raise reading.error("no response in this Argilla export marks a span, and suggestions are not labels")
    return found[0]
