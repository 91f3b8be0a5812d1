"""Labelled data in, records out."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from defusedxml import ElementTree

from pst_hf.data.options import DEFAULT_OPTIONS, ReadOptions
from pst_hf.spans import Record, make_term, strip_span


@dataclass(frozen=True)
class Labelled:
    source: str
    format: str
    records: list[Record]

    def describe(self) -> str:
        terms = sum(len(record["terms"]) for record in self.records)
        return f"{self.source} ({self.format}): {len(self.records):,} sentences, {terms:,} terms"


def read_labelled(path: str | Path, options: ReadOptions = DEFAULT_OPTIONS) -> Labelled:
    content = Path(path).read_bytes()
    if not content.startswith(b"<"):
        return labelled_from_dataset(map(json.loads, content.splitlines()), str(path), options)
    records: list[Record] = []
    for sentence in ElementTree.fromstring(content).iter("sentence"):
        text = sentence.findtext("text")
        marks = [mark for mark in sentence.iter() if mark.get("term", mark.get("target", "NULL")) != "NULL"]
        spans = {strip_span(text, int(mark.get("from")), int(mark.get("to"))) for mark in marks}
        records.append({"text": text, "terms": [make_term(text, *span) for span in sorted(spans)]})
    return Labelled(str(path), "SemEval XML", records)


def labelled_from_dataset(dataset: Any, name: str, options: ReadOptions = DEFAULT_OPTIONS) -> Labelled:
    return Labelled(name, "records", [{"text": row["text"], "terms": row["terms"]} for row in dataset])
