"""Suggested sentences, pre-labelled, in the forms that labelling tools import."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any
from xml.sax.saxutils import quoteattr

from pst_hf.errors import PSTError
from pst_hf.labelling.doubt import Candidate
from pst_hf.tags import term_class

# Each tool goes by the file's extension.
SUFFIXES = {"records": ".jsonl", "label-studio": ".json", "doccano": ".jsonl"}


def check_new_output(output: Path, tool: str) -> None:
    if output.suffix.lower() != SUFFIXES[tool]:
        raise PSTError(f"--format {tool} needs an output that ends in {SUFFIXES[tool]}, not {output}.")
    if output.exists():
        raise PSTError(f"{output} exists, and may hold corrections. Delete it, or choose another --output.")
    output.parent.mkdir(parents=True, exist_ok=True)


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
