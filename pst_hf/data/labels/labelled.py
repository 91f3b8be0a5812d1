"""Read labelled data into records, and audit them."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any

from pst_hf.data.files.columns import listed, name_key
from pst_hf.data.files.detect import input_name, open_table
from pst_hf.data.files.frames import Data
from pst_hf.data.files.options import DEFAULT_OPTIONS, ReadOptions
from pst_hf.data.files.own_tables import is_checklist
from pst_hf.data.files.table import SEE_FORMATS, Entry, Reading, Table, counted, shown
from pst_hf.data.files.text_columns import with_named_text
from pst_hf.data.labels import audit
from pst_hf.data.labels.counting import recount
from pst_hf.data.labels.detect import Layout, find_layout, fixed_layout
from pst_hf.data.labels.layouts import checklist, label_studio
from pst_hf.data.labels.marks import Meaning, build_record, read_labels
from pst_hf.text.spans import ASPECT, Record


@dataclass(frozen=True)
class Labelled:
    records: list[Record]
    reading: Reading
    places: list[str]

    def describe(self) -> str:
        labels = Counter(term["label"] for record in self.records for term in record["terms"])
        found = f"{counted(len(self.records), 'sentence')}, {counted(labels.total(), 'term')}"
        if set(labels) - {ASPECT}:
            found += f" ({', '.join(f'{label} {count:,}' for label, count in labels.most_common())})"
        return self.reading.describe(found)


def read_labelled(data: Data, options: ReadOptions = DEFAULT_OPTIONS, name: str | None = None) -> Labelled:
    """Read labelled data in any format and layout. Messages call it by `name`, if one is given."""
    reading = Reading(name or input_name(data), options)
    with open_table(data, reading) as table:
        return _labelled(table, reading)


def disagreements(parts: Sequence[Labelled]) -> str | None:
    """Word a warning about the texts whose labels differ between inputs. Each input has reported its own."""
    placed = [
        [(record, f"{part.reading.name}, {where}") for record, where in zip(part.records, part.places, strict=True)]
        for part in parts
    ]
    reported = {found for each in placed for found in audit.find_disagreements(each)}
    if not (found := [each for each in audit.find_disagreements(chain(*placed)) if each not in reported]):
        return None
    text, first, second = found[0]
    return (
        f"Texts whose labels disagree between files: {len(found):,}, such as {shown(text)} ({first} and {second}). "
        "Every copy was kept; delete those that are wrong."
    )


def _labelled(table: Table, reading: Reading) -> Labelled:
    entries = [_with_class_names(entry, table.class_names) for entry in table.entries]
    if not entries:
        raise reading.error("; ".join(["there are no rows", *reading.notes()]))
    if table.format == "plain text":
        raise reading.error(f"this is plain text without labels, or has them in an unknown format. {SEE_FORMATS}")
    entries, layout = _with_layout(entries, table, reading)
    reading.format = ", ".join(filter(None, [table.format, layout.name]))
    examples = recount(list(layout.examples), reading)
    meanings = read_labels({mark.label for example in examples for mark in example.marks})
    _check_wanted_labels(meanings, reading)
    records, places = [], []
    for example in examples:
        with reading.at(example.where):
            records.append(build_record(example, meanings, reading))
            places.append(example.where)
    audit.check_records(records, places, reading)
    audit.check_columns(entries, layout.columns, reading)
    reading.count("empty texts", sum(not record["text"].strip() for record in records))
    return Labelled(records, reading, places)


def _with_layout(entries: list[Entry], table: Table, reading: Reading) -> tuple[list[Entry], Layout]:
    if table.has_fixed_columns:
        reading.options = replace(reading.options, text_column=None)
        return entries, fixed_layout(entries, reading)
    # A checklist names its own columns, whatever the flags say about the files beside it.
    if is_checklist(list(entries[0].fields)):
        return entries, Layout("checklist", *checklist.read(entries, reading))
    if not any(label_studio.is_task(row) for _, row in entries):  # There, --text_column names a field of `data`.
        entries = list(with_named_text(iter(entries), reading))
    return entries, find_layout(entries, reading)


def _with_class_names(entry: Entry, class_names: dict[str, list[str]]) -> Entry:
    def named(value: Any, names: list[str]) -> Any:
        if isinstance(value, list):
            return [named(item, names) for item in value]
        return names[value] if isinstance(value, int) and 0 <= value < len(names) else value

    renamed = {column: named(entry.fields.get(column), names) for column, names in class_names.items()}
    return Entry(entry.where, entry.fields | renamed)


def _check_wanted_labels(meanings: dict[str, Meaning], reading: Reading) -> None:
    wanted = reading.options.labels or ()
    present = {name_key(name) for label, meaning in meanings.items() for name in (label, meaning.label)}
    if missing := [label for label in wanted if name_key(label) not in present]:
        cause = f"no term has the label {listed(missing)}"
        if meanings and len(missing) == len(wanted):
            raise reading.error(f"{cause}; the labels are {listed(sorted(meanings))}")
        reading.remarks.append(cause)
