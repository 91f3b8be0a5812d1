"""Suggested sentences, pre-labelled, in the forms that spreadsheets and labelling tools open."""

import json
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any
from xml.sax.saxutils import quoteattr

from pst_hf.data.writers import print_csv, write_table
from pst_hf.errors import PSTError
from pst_hf.labelling.checklist import Checklist
from pst_hf.labelling.doubt import Candidate
from pst_hf.text.tags import term_class
from pst_hf.utils.files import write_text

# Each tool goes by the file's extension.
SUFFIXES = {"records": ".jsonl", "label-studio": ".json", "doccano": ".jsonl", "xlsx": ".xlsx", "csv": ".csv"}
CHECKLISTS = ("xlsx", "csv")


def checked_format(output: Path | None, named: str | None) -> str:
    """Return the format that the user named or that the output's name ends in, and refuse an output that exists."""
    if not output:
        if named == "xlsx":
            raise PSTError("a workbook cannot go to standard output. Add --output next.xlsx.")
        return named or "records"
    by_suffix = {SUFFIXES[tool]: tool for tool in ([named] if named else [*CHECKLISTS, "records"])}
    if output.suffix.lower() not in by_suffix:
        advice = f"for --format {named}" if named else "or add --format"
        raise PSTError(f"the output {output} needs a name that ends in {', '.join(by_suffix)}, {advice}.")
    if output.exists():
        raise PSTError(f"{output} exists, and may hold corrections. Delete it, or choose another --output.")
    output.parent.mkdir(parents=True, exist_ok=True)
    return by_suffix[output.suffix.lower()]


def write(checklist: Checklist, tool: str, output: Path | None) -> None:
    """Write a file that appears whole or not at all, or to standard output."""
    if tool == "xlsx" and output:
        from pst_hf.labelling.workbook import write_workbook  # openpyxl is slow to import

        write_workbook(checklist, output)
    elif tool == "csv" and output:
        write_table(*checklist.with_instructions(), output)
    elif tool == "csv":
        print_csv(*checklist.with_instructions(), sys.stdout)
    elif output:
        write_text(output, serialize(checklist.chosen, tool))
    else:
        sys.stdout.write(serialize(checklist.chosen, tool))


def serialize(chosen: Sequence[Candidate], tool: str) -> str:
    if tool == "label-studio":
        return json.dumps([_label_studio_task(each) for each in chosen], indent=2, ensure_ascii=False) + "\n"
    rows = map(_doccano_row if tool == "doccano" else _record, chosen)
    return "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows)


def label_studio_setup(labels: Sequence[str]) -> str:
    """Return a labelling interface with our names and labels, without which Label Studio shows no predictions."""
    choices = "".join(f"<Label value={quoteattr(label)}/>" for label in labels)
    return f'<View><Labels name="label" toName="text">{choices}</Labels><Text name="text" value="$text"/></View>'


def _record(candidate: Candidate) -> dict[str, Any]:
    why = {"doubt": round(candidate.doubt(), 4), "disputed": [term["text"] for term in candidate.disputed]}
    return {"text": candidate.text, "terms": candidate.terms, **why}


def _label_studio_task(candidate: Candidate) -> dict[str, Any]:
    results = [
        {
            "id": f"term-{number}",
            "from_name": "label",
            "to_name": "text",
            "type": "labels",
            "value": {"start": term["start"], "end": term["end"], "text": term["text"], "labels": [term_class(term)]},
        }
        for number, term in enumerate(candidate.terms, start=1)
    ]
    prediction = {"model_version": "pst-hf", "score": round(1 - candidate.doubt(), 4), "result": results}
    return {"data": {"text": candidate.text}, "predictions": [prediction]}


def _doccano_row(candidate: Candidate) -> dict[str, Any]:
    def units(offset: int) -> int:
        """Count as doccano and JavaScript do, an emoji as two. Label Studio counts as Python does."""
        return len(candidate.text[:offset].encode("utf-16-le")) // 2

    spans = [[units(term["start"]), units(term["end"]), term_class(term)] for term in candidate.terms]
    return {"text": candidate.text, "label": spans}
