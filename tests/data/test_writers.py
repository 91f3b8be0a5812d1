import csv
import datetime
import io
import json

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from pst_hf.data.labels.labelled import read_labelled
from pst_hf.data.reviews.raw import read_rows
from pst_hf.data.writers import SUFFIXES, InputColumns, print_csv, write_records, write_table
from pst_hf.text.spans import make_term, word_spans

AWKWARD = [*"ab \t\r\n\xa0\u2028\x85\x00\ufeff'\",;|=+-@[{#<\\电池😀", "e\u0301", "👩\u200d💻", "NULL", "\\n"]
EMPTY = {"text": "", "terms": []}


@st.composite
def records(draw):
    text = "".join(draw(st.lists(st.sampled_from(AWKWARD), max_size=12)))
    terms = []
    for start, end in word_spans(text):
        if draw(st.booleans()):
            extras = {"score": st.floats(0, 1), "polarity": st.sampled_from(["positive", "conflict"])}
            term = make_term(text, start, end, draw(st.sampled_from(["ASPECT", "FOOD", "地址"])))
            terms.append(term | draw(st.fixed_dictionaries({}, optional=extras)))
    return {"text": text, "terms": terms}


def write_with_fields(path, *fields, arrow_schema=None):
    columns = InputColumns(arrow_schema)
    for row in fields:
        columns.add(row)
    write_records([(EMPTY, row) for row in fields], columns, path)
    return path


@pytest.mark.parametrize("suffix", [".jsonl", ".csv", ".parquet"])
@settings(max_examples=120)
@given(written=st.lists(records(), min_size=1, max_size=4))
@example(written=[{"text": "NULL", "terms": [make_term("NULL", 0, 4)]}, {"text": "'=1", "terms": []}, EMPTY])
def test_records_survive_every_format(tmp_path_factory, suffix, written):
    path = tmp_path_factory.getbasetemp() / f"round-trip{suffix}"
    write_records([(record, {}) for record in written], InputColumns(), path)
    assert read_labelled(path).records == written


@pytest.mark.parametrize("cell", ["=1+1", "+1+1", "-1+1", "@SUM(A1)", "\t=1", "\r=1", "  =1", "＝1"])
def test_no_csv_cell_can_run(tmp_path, cell):
    with write_with_fields(tmp_path / "a.csv", {cell: cell, "n": -5}).open(encoding="utf-8-sig", newline="") as file:
        header, row = csv.reader(file)
    assert (header[0], row[0], row[1]) == (f"'{cell}", f"'{cell}", "-5")


def test_json_lines_keep_clashing_fields_and_stay_valid(tmp_path):
    fields = {"text": 1, "input_text": 2, "terms": 3, "n": [float("nan")], "day": datetime.date(2024, 5, 1)}
    kept = {"input_input_text": 1, "input_text": 2, "input_terms": 3, "n": [None], "day": "2024-05-01"}
    assert json.loads(write_with_fields(tmp_path / "a.jsonl", fields).read_text()) == kept | EMPTY


def test_parquet_columns_hold_every_value_exactly(tmp_path):
    first = {"stars": 4, "mixed": 1, "big": 2**60 + 1, "meta": {}}
    second = {"stars": 4.5, "mixed": "x", "big": 0.5, "late": True}
    table = pq.read_table(write_with_fields(tmp_path / "a.parquet", first, second)).drop_columns(["text", "terms"])
    assert table.to_pydict() == {
        "stars": [4.0, 4.5],
        "mixed": ["1", "x"],
        "big": [str(2**60 + 1), "0.5"],
        "meta": ["{}", None],
        "late": [None, True],
    }


def test_parquet_keeps_declared_types(tmp_path):
    schema = pa.schema({"votes": pa.list_(pa.int8())})
    path = write_with_fields(tmp_path / "a.parquet", {"votes": [1]}, arrow_schema=schema)
    assert pq.read_schema(path).field("votes").type.value_type == pa.int8()


def test_csv_on_the_standard_output_of_windows_has_one_carriage_return_a_line():
    console = io.TextIOWrapper(io.BytesIO(), "utf-8", newline="\r\n", write_through=True)
    print_csv(["quote", "stars"], [["=a\r\nb", None]], console)
    assert console.buffer.getvalue() == b'quote,stars\r\n"\'=a\r\nb",\r\n'


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_any_table_reads_back(tmp_path, suffix):
    write_table(["id", "text"], [["007", "Fine"], [8, "Thin"]], path := tmp_path / f"table{suffix}")
    assert [(str(row.fields["id"]), row.text) for row in read_rows(path)] == [("007", "Fine"), ("8", "Thin")]
