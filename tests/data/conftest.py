import json

import pytest

from pst_hf.data.files.table import ReadOptions
from pst_hf.data.labels.labelled import read_labelled
from pst_hf.data.reviews.raw import read_rows


@pytest.fixture
def write(tmp_path):
    """Save bytes, text, or a list of rows as JSON Lines. The default name says nothing of the format."""

    def write(content, name="input"):
        if isinstance(content, list):
            content = "".join(json.dumps(row) + "\n" for row in content)
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return write


@pytest.fixture
def read(write):
    return lambda content, name="input", **options: read_labelled(write(content, name), ReadOptions(**options))


@pytest.fixture
def rows(write):
    return lambda content, name="input", **options: list(read_rows(write(content, name), ReadOptions(**options)))


@pytest.fixture
def texts(rows):
    return lambda *args, **options: [row.text for row in rows(*args, **options)]


@pytest.fixture
def terms():
    """For each record, one key of each of its terms."""

    def terms(labelled, key="text"):
        for record in labelled.records:
            assert all(record["text"][term["start"] : term["end"]] == term["text"] for term in record["terms"])
        return [[term.get(key) for term in record["terms"]] for record in labelled.records]

    return terms
