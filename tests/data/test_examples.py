"""The examples of docs/data.md, whole and damaged."""

import random

import pytest

from recipes import fuzz

EXAMPLES = fuzz.examples()
LABELLED = {
    "records.jsonl": "JSON Lines, records",
    "checklist.csv": "CSV, checklist",
    "label-studio.json": "JSON, Label Studio",
    "label-studio-min.json": "JSON, Label Studio JSON-MIN",
    "doccano.jsonl": "JSON Lines, doccano",
    "prodigy.jsonl": "JSON Lines, Prodigy",
    "term-lists.csv": "CSV, listed terms",
    "term-rows.csv": "CSV, listed terms",
    "semeval.xml": "SemEval XML",
    "columns.conll": "CoNLL",
    "pyabsa.atepc": "PyABSA",
    "tagged-words.txt": "word=TAG lines",
    "aste.txt": "ASTE",
    "tokens.jsonl": "JSON Lines, tokens and tags",
    "setfit.csv": "CSV, SetFit",
    "cluener.json": "JSON Lines, CLUENER",
    "corrected.jsonl": "JSON Lines, doccano",
    "argilla.jsonl": "JSON Lines, Argilla",
    "spacy.json": "JSON, doccano",
    "term-columns.csv": "CSV, listed terms",
    "term-objects.jsonl": "JSON Lines, listed terms",
    "quads.txt": "quads",
    "placeholders.seg": "$T$ lines",
    "gliner.json": "JSON, tokens and spans",
    "doccano.zip": "JSON Lines, doccano",
    "records.xlsx": "xlsx, records",
}


@pytest.mark.parametrize(("name", "kind"), LABELLED.items())
def test_each_example_is_recognised_by_its_content_alone(read, terms, name, kind):
    labelled = read(EXAMPLES[name])
    assert f"({kind})" in labelled.describe()
    assert terms(labelled)[0][-1] == ("电池" if name == "cluener.json" else "battery life")


@pytest.mark.parametrize("name", EXAMPLES)
def test_a_damaged_example_gives_valid_records_or_our_own_error(tmp_path, name):
    for case in range(25):
        fuzz.try_damaged(name, EXAMPLES[name], tmp_path, random.Random(f"{name} {case}"))
