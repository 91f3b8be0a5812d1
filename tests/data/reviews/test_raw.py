"""Files of raw text, as people and programs save them."""

import datetime
import gzip
import io
import json
import logging

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from pst_hf.data.files.formats import json_rows
from pst_hf.data.files.table import MAX_ROW_CHARACTERS
from pst_hf.data.reviews.raw import Row, read_rows
from pst_hf.errors import DataError

CSV = 'id,review\n007,"Café, “très” bon"\n008,NA\n009,\n010,null\n'
ROWS = [Row(text, {"id": f"{7 + n:03}"}) for n, text in enumerate(["Café, “très” bon", "NA", "", "null"])]
OBJECTS = [{**row.fields, "review": row.text} for row in ROWS]
SEMICOLONS = "id;review\n007;Café, “très” bon\n008;NA\n009;\n010;null\n"

SAME_TABLE = {
    "clean": CSV,
    "semicolons": SEMICOLONS,
    "tabs": SEMICOLONS.replace(";", "\t"),
    "pipes": SEMICOLONS.replace(";", "|"),
    "sep line": "sep=;\n" + SEMICOLONS,
    "title": "Reviews\nExported,Monday\n\n" + CSV,
    "blank rows": CSV.replace("008", "\n,\n  \n008") + ",\n\n",
    "padded": 'id, review\n007, "Café, “très” bon"\n008, NA\n009, \n010, null\n',
    "trailing separator": CSV.replace("\n", ",\n"),
    "header case": CSV.replace("review", "Review Text "),
    "CRLF": CSV.replace("\n", "\r\n"),
    "CR": CSV.replace("\n", "\r"),
    "byte order mark": CSV.encode("utf-8-sig"),
    "UTF-16": CSV.encode("utf-16"),
    "UTF-16 big-endian": f"\ufeff{CSV}".encode("utf-16-be"),
    "Windows-1252": CSV.encode("cp1252"),
    "gzip": gzip.compress(CSV.encode("utf-16")),
    "JSON Lines": OBJECTS,
    "JSON": json.dumps(OBJECTS),
    "indented JSON": json.dumps(OBJECTS, indent=2, ensure_ascii=False).encode("utf-8-sig"),
    "wrapped JSON": json.dumps({"count": 4, "reviews": OBJECTS}, indent=2),
    "wrapped JSON on one line": json.dumps({"data": OBJECTS}),
    "JSON inside objects": json.dumps({"links": [{"to": "/"}], "data": {"reviews": OBJECTS}}),
    "JSON by id": json.dumps({"count": 4, "reviews": {row["id"]: row for row in OBJECTS}}),
    "pandas' JSON": json.dumps({name: dict(enumerate(row[name] for row in OBJECTS)) for name in OBJECTS[0]}),
    "indented objects": "\n".join(json.dumps(row, indent=2) for row in OBJECTS),
}


@pytest.mark.parametrize("name", ["input", "input.CSV"])
@pytest.mark.parametrize("form", SAME_TABLE)
def test_every_form_of_a_table_gives_the_same_rows(rows, form, name):
    assert rows(SAME_TABLE[form], name) == ROWS


def test_standard_input(monkeypatch):
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(gzip.compress(CSV.encode()))))
    assert list(read_rows("-")) == ROWS


def test_parquet(tmp_path):
    pq.write_table(pa.Table.from_pylist(OBJECTS), tmp_path / "input")
    assert list(read_rows(tmp_path / "input")) == ROWS


def test_a_workbook_is_read_from_the_sheet_with_the_text(tmp_path, caplog):
    caplog.set_level(logging.INFO, "pst_hf")
    book = openpyxl.Workbook()
    book.active.append(["About this export"])
    sheet = book.create_sheet("May")
    day = datetime.datetime(2024, 5, 1)
    for cells in (["Title"], [], ["id", "review", "day"], [7, "Fine_x000D_\nlamp", day], [], ["008", 10]):
        sheet.append(cells)
    sheet["A4"].number_format = "000"
    book.save(tmp_path / "input")
    expected = [Row("Fine\r\nlamp", {"id": "007", "day": day}), Row("10", {"id": "008", "day": ""})]
    assert list(read_rows(tmp_path / "input")) == expected
    assert "only the sheet 'May' was read, not 'Sheet'" in caplog.text


@pytest.mark.parametrize(
    "lines",
    [
        ["Good, cheap, light", "Slow, loud, hot"],
        ["[Update] it broke", "", "  <3 the strap\u2028really\x0c"],
        ['"Great" they said', "review", "Plan B"],
        ["<3 it", "#### wow"],
        ["Nice T-shirt", "Crisp E-ink"],
        ["Smells B-grade"],
    ],
)
def test_plain_text_is_one_row_to_a_line_whatever_it_resembles(texts, lines):
    assert texts("\r\n".join(lines) + "\n\n\n", "input.txt") == lines


def test_one_column_keeps_its_commas_and_its_quoted_empty_texts(texts):
    assert texts('review\nGood, cheap\n""\n\nSlow, loud\n', "a.csv") == ["Good, cheap", "", "Slow, loud"]


def test_a_value_that_is_also_a_usual_name_is_not_taken_for_the_header(texts):
    assert texts("kind,said\nreview,It is fine\nreview,It is not\n", "a.csv") == ["It is fine", "It is not"]


def test_quotation_marks_in_unquoted_tsv_are_characters(texts):
    assert texts('id\ttext\n1\t"Wow" I said\n2\t"unclosed\n3\tfine\n') == ['"Wow" I said', '"unclosed', "fine"]


def test_a_broken_second_line_of_json_lines_can_be_skipped(texts):
    assert texts('{"text": "a"}\nxt": "b"}\n{"text": "c"}\n', skip_invalid=True) == ["a", "c"]


def test_unnamed_and_repeated_columns_lose_nothing(rows):
    assert rows(",text,x,x\n0,hi,a,b\n", "a.csv") == [Row("hi", {"column 1": "0", "x": "a", "x (column 4)": "b"})]


def test_a_stray_quotation_mark_costs_one_line(texts):
    content = 'id,text\n1,"two\nlines"\n2,"unclosed\n3,fine\n4,"also fine"\n'
    with pytest.raises(DataError, match="line 4: a quotation mark is never closed"):
        texts(content, "a.csv")
    assert texts(content, "a.csv", skip_invalid=True) == ["two\nlines", "fine", "also fine"]


@pytest.mark.parametrize(
    ("row", "expected"),
    [
        ({"title": "A fine old lamp", "reviewText": "yes"}, "yes"),
        ({"review": 5, "said": "It is fine"}, "It is fine"),
        ({"said": "It is fine", "owner_answer": "We hope to see you again"}, "It is fine"),
        ({"sku": "A-1", "评论": "屏幕太暗了"}, "屏幕太暗了"),
        ({"data": {"text": "inside"}, "annotations": []}, "inside"),
        ({"text": "cut \ud83d", "emoji": "😀"}, "cut \ufffd"),
        ({"text": None}, ""),
        ({"text": float("nan")}, ""),
    ],
)
def test_the_text_is_found(texts, row, expected):
    assert texts([row]) == [expected]


def test_an_ambiguous_text_column_must_be_named(texts):
    content = "pros,cons\nIt is light,It is dear\n"
    with pytest.raises(DataError, match=r"'pros', 'cons'\. Name it with --text_column"):
        texts(content, "a.csv")
    assert texts(content, text_column="Cons") == ["It is dear"]
    with pytest.raises(DataError, match="no column 'body', only 'pros', 'cons'"):
        texts(content, "a.csv", text_column="body")


def test_labelled_formats_are_raw_text_too(texts):
    assert texts("Dim O\nlamp B-ASP\n") == texts("Dim lamp####[]\n") == ["Dim lamp"]
    assert texts("<sentences><sentence><text>Dim lamp</text></sentence></sentences>") == ["Dim lamp"]


@pytest.mark.parametrize("text", ["½d", "dc™e×ca", "be,★!!,,bЖba"])
def test_valid_utf8_is_never_taken_for_windows_1252(texts, text):
    assert texts(text) == [text]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "cp1252"])
def test_the_encoding_is_right_when_the_first_accent_comes_late(texts, encoding):
    lines = ["plain words " * 100] * 1000 + ["Le café est très bon"] * 50_000
    assert texts("\n".join(lines).encode(encoding)) == lines


def test_a_stray_byte_in_utf8_is_announced_and_can_be_found(texts, caplog):
    caplog.set_level(logging.INFO, "pst_hf")
    content = b"The tea is fine\nThe caf\xe9 is not\n"
    assert texts(content)[1] == "The café is not"
    assert "not valid UTF-8, so read as Windows-1252" in caplog.text
    with pytest.raises(DataError, match="line 2: the file is not valid utf-8"):
        texts(content, encoding="utf-8")


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("It’s 25° in the café", "cp1252"),
        ("Pokój był czysty, śniadanie słabe.", "cp1250"),
        ("Отличный экран и хорошая батарея", "cp1251"),
        ("电池很耐用，物流也快", "gbk"),
    ],
)
def test_the_code_pages_of_windows_are_recognised_and_named(texts, caplog, text, encoding):
    caplog.set_level(logging.INFO, "pst_hf")
    assert texts(text.encode(encoding)) == [text]
    assert "--encoding names another" in caplog.text


def test_any_encoding_can_be_named(texts):
    assert texts("Très bon".encode("mac_roman"), encoding="mac_roman") == ["Très bon"]
    with pytest.raises(DataError, match="'klingon' is not a known encoding"):
        texts("Fine", encoding="klingon")


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", "id,text\n1,fine\n2,good, cheap\n3,ok\n", "line 3: the row has 3 cells and the header 2"),
        ("a.csv", "The lamp is very dim,2\nThe fan is loud,1\n", "Add a header row"),
        ("a.csv", "```csv\ntext\nhi\n```\n", "code fence"),
        ("a.json", '[\n{"text": "a"},\n{"text": b}]', "line 3: not valid JSON"),
        ("a.json", '[{"text": "a"},\n{"text": "b"}', "line 2: not valid JSON: .* at the end"),
        ("a.json", '[{"text": "a"}, 5]', "row 2: a row should be an object"),
        ("a.txt", "no byte order mark".encode("utf-16-le"), "--encoding utf-16-le"),
        ("a.gz", gzip.compress(b"some text\n" * 100)[:-10], "damaged or cut short"),
        ("a.parquet", b"PAR1 and no more", "not a readable Parquet file"),
        ("a.xlsx", b"PK\x03\x04 and no more", "not a readable xlsx"),
        ("a.xls", b"\xd0\xcf\x11\xe0", "Save it as xlsx"),
    ],
)
def test_a_file_that_cannot_be_read_says_why(rows, name, content, message):
    with pytest.raises(DataError, match=message):
        rows(content, name)


@pytest.mark.parametrize(
    "frame",
    [
        "{}",
        '[{{"text": "{}"}}]',
        'id,text\n1,a\n2,"{}"',
        "<sentences><sentence><text>{}</text></sentence></sentences>",
    ],
)
def test_a_row_past_the_size_limit_is_refused(rows, frame):
    line = "x" * 999 + (" " if frame == "{}" else "\n")
    with pytest.raises(DataError, match="larger than the limit"):
        rows(frame.format(line * (MAX_ROW_CHARACTERS // 800)))


@pytest.mark.parametrize("dump", [OBJECTS, {"shops": [{"id": 1}], "data": {"reviews": OBJECTS}, "next": None}])
def test_a_large_document_is_streamed(rows, monkeypatch, dump):
    monkeypatch.setattr(json_rows, "MAX_HELD_CHARACTERS", 20)
    assert rows(json.dumps(dump), "dump.json") == ROWS
    with pytest.raises(DataError, match="not valid JSON"):
        rows(json.dumps(dump)[:-1], "dump.json")
    with pytest.raises(DataError, match="no list of rows"):
        rows(json.dumps({"numbers": [1] * 30}), "dump.json")


def test_a_file_that_unpacks_without_end_is_refused(rows):
    with pytest.raises(DataError, match="limit of 200 times its size"):
        rows(gzip.compress(b"\n" * 12_000_000))


@pytest.mark.parametrize("opening", ['{"reviews": [', '{"reviews": [\n'])
def test_an_object_around_rows_that_each_have_a_line_is_not_json_lines(rows, opening):
    assert rows(opening + ",\n".join(map(json.dumps, OBJECTS)) + "]}") == ROWS
