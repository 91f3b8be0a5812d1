"""Read labelled data into records, and audit them."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain
from typing import Any

from pst_hf.data.files.cells import name_key
from pst_hf.data.files.columns import with_named_text
from pst_hf.data.files.detect import open_table
from pst_hf.data.files.own_tables import is_checklist
from pst_hf.data.files.source import Data, input_name
from pst_hf.data.files.table import DEFAULT_OPTIONS, SEE_FORMATS, Entry, Reading, ReadOptions, counted, listed, shown
from pst_hf.data.labels import audit
from pst_hf.data.labels.counting import in_characters, recount
from pst_hf.data.labels.detect import Layout, find_layout
from pst_hf.data.labels.layouts import checklist, tools
from pst_hf.data.labels.marks import Meaning, build_record, read_labels
from pst_hf.text.spans import ASPECT, Record


@dataclass(frozen=True)
class Labelled:
    placed: list[tuple[Record, str]]  # Each record with its place in the input.
    reading: Reading

    @cached_property
    def records(self) -> list[Record]:
        return [record for record, _ in self.placed]

    @property
    def is_checklist(self) -> bool:
        return self.reading.format.endswith("checklist")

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
        entries = _with_class_names(list(table.entries), table.arrow_schema)
    if not entries:
        raise reading.error("; ".join(["there are no rows", *reading.notes()]))
    if table.format == "plain text":
        raise reading.error(f"this is plain text without labels, or has them in an unknown format. {SEE_FORMATS}")
    if table.has_fixed_columns:
        reading.options = replace(reading.options, text_column=None, terms_column="terms")
        layout = find_layout(entries, reading)._replace(name="")
    elif is_checklist(list(entries[0].fields)):  # It names its own columns, whatever the flags say of other files.
        layout = Layout("checklist", *checklist.read(entries, reading))
    else:
        # In Label Studio's tasks, --text_column names a field of `data`.
        if not any(tools.tool_of(row) == tools.LABEL_STUDIO for _, row in entries):
            entries = list(with_named_text(iter(entries), reading))
        layout = find_layout(entries, reading)
    reading.format = ", ".join(filter(None, [table.format, layout.name]))
    examples = list(recount(list(layout.examples), reading))
    meanings = read_labels({mark.label for example in examples for mark in example.marks})
    _check_wanted_labels(meanings, reading)
    placed = []
    for example in examples:
        with reading.at(example.where):
            placed.append((build_record(in_characters(example, reading), meanings, reading), example.where))
    audit.check_records(placed, reading)
    audit.check_columns(entries, layout.columns, reading)
    return Labelled(placed, reading)


def disagreements(parts: Sequence[Labelled]) -> str | None:
    """Word a warning about the texts whose labels differ between inputs. Each input has reported its own."""
    placed = [[(record, f"{part.reading.name}, {where}") for record, where in part.placed] for part in parts]
    reported = {found for each in placed for found in audit.find_disagreements(each)}
    reading = Reading("")
    for text, places in audit.find_disagreements(chain(*placed)):
        if (text, places) not in reported:
            reading.warn("Texts whose labels disagree between files", shown(text), places, audit.KEPT_EVERY_COPY)
    return next(iter(reading.warning_lines()), None)


def _with_class_names(entries: list[Entry], schema: Any) -> list[Entry]:
    """Replace the numbers in a data set's `ClassLabel` columns by their names."""
    if not schema or b"ClassLabel" not in (schema.metadata or {}).get(b"huggingface", b""):
        return entries
    from datasets import Features

    def named(value: Any, feature: Any) -> Any:
        if isinstance(value, list):
            return [named(item, getattr(feature, "feature", None)) for item in value]
        names = getattr(feature, "names", ())
        return names[value] if isinstance(value, int) and 0 <= value < len(names) else value

    features = Features.from_arrow_schema(schema)
    return [Entry(where, {name: named(cell, features[name]) for name, cell in row.items()}) for where, row in entries]


def _check_wanted_labels(meanings: dict[str, Meaning], reading: Reading) -> None:
    wanted = reading.options.labels or ()
    present = {name_key(name) for label, meaning in meanings.items() for name in (label, meaning.label)}
    if missing := [label for label in wanted if name_key(label) not in present]:
        cause = f"no term has the label {listed(missing)}"
        if meanings and len(missing) == len(wanted):
            raise reading.error(f"{cause}; the labels are {listed(sorted(meanings))}")
        reading.remarks.append(cause)
