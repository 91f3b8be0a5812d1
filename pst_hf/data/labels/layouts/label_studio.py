"""Read Label Studio's JSON, with annotations inside tasks, and JSON-MIN, with one flat row for each annotation."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

from pst_hf.data.files.cells import polarity_of
from pst_hf.data.files.columns import Fields, as_text, find_text_column
from pst_hf.data.files.table import Entry, Reading, RowError, shown
from pst_hf.data.labels.cells import as_list, items_of, span_marks
from pst_hf.data.labels.marks import Example, Mark

_UPLOAD = re.compile(
    r"/data/(?:upload|local-files)/.+|(?:/tasks|upload)/\d+/\S+|(?:https?|s3|gs|azure-blob)://\S+/\S+\.\w+(?:\?\S*)?"
)
_MIN_KEYS = {"id", "annotator", "annotation_id", "created_at", "updated_at", "lead_time"}


def is_task(row: Fields) -> bool:
    return isinstance(row.get("data"), dict) and not {"annotations", "completions", "predictions"}.isdisjoint(row)


def is_min_row(row: Fields) -> bool:
    return "annotation_id" in row and "annotator" in row


def read_tasks(entries: Sequence[Entry], reading: Reading) -> Iterator[Example]:
    text_column = find_text_column([row["data"] for _, row in entries if is_task(row)], reading)
    for where, task in entries:
        with reading.at(where):
            if annotation := _choose(_objects(task.get("annotations") or task.get("completions")), reading):
                control = reading.options.terms_column
                results = _objects(annotation.get("result"))
                values = [r.get("value") for r in results if control in (None, r.get("from_name")) or _is_choice(r)]
                yield Example(where, task_text(task.get("data"), text_column), _marks(values, reading))


def read_min(entries: Sequence[Entry], reading: Reading, column: str | None) -> Iterator[Example]:
    data = [{k: v for k, v in row.items() if k not in _MIN_KEYS and not items_of(v)} for _, row in entries]
    text_column = find_text_column(data, reading, besides=column)
    tasks = defaultdict(list)
    for index, entry in enumerate(entries):
        tasks[str(entry.fields.get("id", index)), str(entry.fields.get(text_column))].append(entry)
    for rows in tasks.values():
        annotations = [row for _, row in rows if row.get("annotation_id") or (column and row.get(column))]
        if annotation := _choose(annotations, reading):
            where = next(where for where, row in rows if row is annotation)
            with reading.at(where):
                values = as_list(annotation.get(column)) if column else []
                yield Example(where, task_text(annotation, text_column), _marks(values, reading))


def _choose(annotations: list[Fields], reading: Reading) -> Fields | None:
    """Choose the ground truth if there is one, and otherwise the annotation that was changed last."""
    valid = [a for a in annotations if not a.get("was_cancelled") and not a.get("skipped")]
    if not valid:
        reading.count("cancelled tasks skipped" if annotations else "tasks that nobody labelled skipped")
        return None
    reading.count("tasks with several annotations, of which one was kept", len(valid) > 1)
    return max(reversed(valid), key=lambda a: (bool(a.get("ground_truth")), str(a.get("updated_at") or "")))


def _is_choice(result: Fields) -> bool:
    return result.get("type") == "choices"


def _objects(value: Any) -> list[Fields]:
    items = as_list(value)
    if not all(isinstance(item, dict) for item in items):
        raise RowError(f"expected a list of objects, not {shown(value)}")
    return items


def task_text(data: Any, column: str) -> str:
    if not isinstance(data, dict) or column not in data:
        raise RowError(f"the task has no {column!r}")
    text = as_text(data[column])
    if _UPLOAD.fullmatch(text):
        cause = f"the task holds the path of an uploaded file, {shown(text)}, not its text"
        raise RowError(f'{cause}. Import the texts themselves, into a <Text valueType="text"> project')
    return text


def _marks(values: list[Any], reading: Reading) -> list[Mark]:
    spans = [value for value in values if isinstance(value, dict) and not {"start", "end"}.isdisjoint(value)]
    if any("startOffset" in span for span in spans):
        cause = "the spans are positions in HTML or in paragraphs, not offsets in a text"
        raise RowError(f"{cause}. Label with <Text> and <Labels>, not <HyperText> or <Paragraphs>")
    labelled = [span for span in spans if "labels" in span]
    marks = [mark for span in labelled for mark in span_marks(span)]
    # A choice about one span repeats its offsets. If it is a sentiment, it is the term's.
    by_place = {(mark.start, mark.end): mark for mark in marks}
    chosen = [mark for span in spans if "choices" in span for mark in span_marks(span | {"labels": span["choices"]})]
    sentiments = [
        by_place[mark.start, mark.end]._replace(polarity=mark.label)
        for mark in chosen
        if (mark.start, mark.end) in by_place and polarity_of(mark.label)
    ]
    reading.count("results that are not spans skipped", max(0, len(values) - len(labelled) - len(sentiments)))
    return marks + sentiments
