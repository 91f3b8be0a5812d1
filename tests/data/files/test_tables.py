"""Tables of raw text: no row is lost or invented, and the right text is read."""

import csv
import io
import json
import zipfile

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pst_hf.cli.main import main
from pst_hf.data.files.detect import read_table
from pst_hf.data.files.table import Reading, ReadOptions
from pst_hf.data.reviews.raw import Row, read_rows, table_rows
from pst_hf.data.writers import InputColumns, write_records
from pst_hf.errors import DataError

TWO = ["The lid is thin", "The pot is heavy"]
SHOPS = [
    {"name": "The Pot Shop", "reviews": [{"title": "Thin", "text": TWO[0]}, {"title": None, "text": TWO[1]}]},
    {"name": "Lids and More", "reviews": []},
]


@pytest.mark.parametrize(
    "content",
    [
        "kind,said\nPraise,{}\nComment,{}\n",
        "who,kind,said\nAl,Review,{}\nBo,Praise,{}\n",
        "Exported,Monday\nid,review\n1,{}\n2,{}\n",
        "id,kind,said,\n1,a,{},x\n2,b,{},y\n",
        "Who,,,What\nid,name,age,said\n1,Al,7,{}\n2,Bo,8,{}\n",
        "id,said,stars\n1,{},2\n2,{},3\nTotal,,5\n",
        'id,said,paid,share\n1,{},2,3\n2,{},3,4\nTotal,,"$1,200.50",45%\n',
        "source,review\nSource,{}\nWeb,{}\n",
        "brand,said,stars\nTotal,{},2\nTotal,{},3\n",
        "Timestamp,Tell us about your visit today.\n1/2/2025,{}\n1/3/2025,{}\n",
    ],
)
def test_the_header_is_found_and_no_row_below_it_is_lost(texts, content):
    assert texts(content.format(*TWO), "a.csv") == TWO


@pytest.mark.parametrize(
    ("content", "first"),
    [
        ("title,body\nWorth it?,{}\nBad,{}\n", "Why is the lid so thin?"),
        ("brand,text,stars,reply\nTotal,{},5,\nShell,{},4,\n", "👍👍"),
    ],
)
def test_a_review_that_resembles_a_header_or_a_total_is_kept(texts, content, first):
    assert texts(content.format(first, TWO[1]), "a.csv") == [first, TWO[1]]


def test_a_short_review_that_is_a_usual_name_is_no_header(texts):
    lines = ["Nice pot", "Thin", "Feedback", *TWO]
    assert texts("\n".join(["said", *lines]), "a.csv") == lines


@pytest.mark.parametrize(
    ("content", "skipped"),
    [
        ("StartDate,Status,Q1\nStart Date,Status,How was your stay with us?\n2025,ok,{}\n2025,ok,{}\n", 1),
        ('Q1\nHow was it?\n"{{""ImportId"":""QID1""}}"\n{}\n{}\n', 2),
        ("Respondent ID,Say what you like,Pick some,\n,Open-Ended Response,Lid,Pot\n1,{},Lid,\n2,{},,Pot\n", 1),
        ("Respondent ID,Rate it,Why?\n,Response,Response\n1,2,{}\n2,3,{}\n", 1),
        ("Q1,Q2\nHow would you rate it?,What do you think of it?\n2,{}\n3,{}\n", 1),
        ("id,review\n1,{}\n\ufeffid,review\n2,{}\nid,review\n", 2),
    ],
)
def test_further_header_rows_are_skipped_and_counted(texts, caplog, content, skipped):
    assert texts(content.format(*TWO), "a.csv") == TWO
    assert f"Further header rows skipped: {skipped}" in caplog.text


@pytest.mark.parametrize(("first", "warns"), [("Al,Thin lid", True), ("7,Lovely", True), ("who,said", False)])
def test_a_header_that_may_be_a_review_is_quoted(texts, caplog, first, warns):
    assert texts(f"{first}\nBo,{TWO[0]}\n", "a.csv") == TWO[:1]
    assert ("was taken for the header" in caplog.text) == warns


@pytest.mark.parametrize(
    ("first", "below", "warns"),
    [
        ("Order Date", "2024-01-02", False),
        ("Timestamp", "2024/01/02 10:00:00 AM GMT+1", False),
        ("How would you rate us?", "4", False),
        ("Customer Name", "Bo", True),
        ("5 stars", "4", True),
        ("N/A", "4", True),
    ],
)
def test_words_above_numbers_or_dates_are_surely_a_header(texts, caplog, first, below, warns):
    assert texts(f"{first},What went wrong\n{below},{TWO[0]}\n", "a.csv") == TWO[:1]
    assert ("was taken for the header" in caplog.text) == warns


@pytest.mark.parametrize(
    ("first", "name"), [("Review, as I promised last week", "input"), ("Feedback, sadly", "a.txt")]
)
def test_a_first_line_of_prose_that_opens_with_a_usual_name_is_no_header(texts, first, name):
    lines = [first, "Thin lid, heavy pot"]
    assert texts("\n".join(lines), name) == lines


@pytest.mark.parametrize(
    "content", ["id, review\n1, {}\n2, {}\n", "who, review\nAl, {}\nBo, {}\n", "review, stars\n{}, 2\n{}, 3\n"]
)
def test_a_txt_table_may_have_a_space_after_each_comma(texts, content):
    assert texts(content.format(*TWO), "a.txt") == TWO


@pytest.mark.parametrize(
    "content", ["who\tsaid\nAl\t{}", "Review\n{}", "review, who\n{}, Al", "id, review\n1, {}, sadly"]
)
def test_a_table_that_is_read_as_lines_says_so(texts, caplog, content):
    assert len(texts(content.format(TWO[0]), "a.txt")) == 2
    assert "the first looks like a header" in caplog.text


def test_two_stray_quotation_marks_do_not_join_rows(texts, caplog):
    assert texts('text\tstars\n"Wow\t5\nFine\t3\nA 9"\t4\n', "a.tsv") == ['"Wow', "Fine", 'A 9"']
    for content in (
        '5,"Wow\n3,Fine, really\n4,A 9"',
        'Al,"Wow\nBo,Fine\nCy,A 9"',
        '1,"Wow\n2,A 9"',
        '1,"Wow\n5,Fine\n7,A 9"',
        '2025-03-02,"Wow\n2025-01-09,A 9"',
    ):
        with pytest.raises(DataError, match="line 2: a quotation mark is never closed"):
            texts(f"id,text\n{content}\n", "a.csv")
    assert texts('id,text\n1,"Wow\n5,000 miles"\n', "a.csv") == ["Wow\n5,000 miles"]
    assert "Quoted cells whose lines look like rows: 1, such as '5,000 miles\"' (line 2)" in caplog.text


def test_stray_quotation_marks_are_known_by_the_columns_after_the_text(texts):
    with pytest.raises(DataError, match="line 2: a quotation mark is never closed"):
        texts('text,stars\n"Wow, I said,5\nA 9",4\n', "a.csv")
    for review in ("Wow, I said\nthin, light, cheap", "Pros:\n1,fast\n2,cheap", "fast,thin\nlight,cheap"):
        assert (
            texts(f'text,stars\n"{review}",5\n', "a.csv") == texts(f'stars,text\n5,"{review}"\n', "a.csv") == [review]
        )


PIECES = st.sampled_from(["good ", "lid", ",", "\n", '"', ";", "Review", "2, so", " "])


@pytest.mark.parametrize("separator", ",;\t")
@settings(max_examples=40)
@given(st.lists(st.lists(PIECES, max_size=6).map("".join), min_size=1, max_size=5))
def test_a_table_that_a_program_wrote_comes_back_row_for_row(tmp_path_factory, separator, reviews):
    path = tmp_path_factory.getbasetemp() / "written.csv"
    with path.open("w", newline="") as file:
        csv.writer(file, delimiter=separator).writerows([("id", "text"), *enumerate(reviews)])
    assert [row.text for row in read_rows(path)] == reviews


def test_thousands_of_empty_columns_give_no_fields(rows):
    padding = "," * 16_382
    assert rows(f"id,text{padding}\n" + f"1,hi{padding}\n" * 5, "a.csv") == [Row("hi", {"id": "1"})] * 5


@pytest.mark.parametrize(
    ("others", "named"),
    [
        ([{"title": "Thin"}, {"title": "Heavy"}], "'title'"),
        ([{"extra": {"said": "It came on Monday"}}, {}], "'extra.said'"),
        ([{"product": "Big Red Kettle Pro"}] * 2, None),
        ([{"date": f"Reviewed on May {day}"} for day in (1, 2)], None),
        ([{"terms": [{"start": 0, "end": 10, "text": "The lid is"}]}, {}], None),
    ],
)
def test_a_column_of_prose_that_is_left_unread_is_named(texts, caplog, others, named):
    content = [{"text": text, **other} for text, other in zip(TWO, others, strict=True)]
    assert texts(content, text_column="text") == TWO and not caplog.text
    assert texts(content) == TWO
    assert f"not read: 1 ({named})" in caplog.text if named else not caplog.text


def test_several_text_columns_are_joined_and_stay_as_fields(rows):
    found = rows("Title,text\nThin,So thin\n,Heavy\n", "a.csv", text_column=("title", "text"))
    assert [row.text for row in found] == ["Thin\nSo thin", "Heavy"]
    assert found[0].fields == {"Title": "Thin", "text": "So thin"}
    with pytest.raises(DataError, match="no column 'body', only 'Title', 'text'"):
        rows("Title,text\na,b\n", "a.csv", text_column=("title", "body"))


def test_the_flag_may_be_repeated_for_labelled_files_too(write, capsys):
    path = write("title,body,aspects\nThin lid,Heavy pot,lid; pot\n")
    assert main(["convert", str(path), "--text_column", "title", "--text_column", "body"]) == 0
    record = json.loads(capsys.readouterr().out)
    assert (record["text"], [term["start"] for term in record["terms"]]) == ("Thin lid\nHeavy pot", [5, 15])


def test_a_nested_list_gives_a_row_for_each_item_with_the_outer_fields(rows, texts, caplog):
    with pytest.raises(DataError, match=r"nested, in 'reviews\.text'"):
        rows(SHOPS)
    assert rows(SHOPS, text_column="reviews.text")[0] == Row(TWO[0], {"reviews.title": "Thin", "name": "The Pot Shop"})
    assert "empty list for 'reviews' skipped: 1" in caplog.text
    assert texts(SHOPS, text_column=("reviews.title", "reviews.text")) == [f"Thin\n{TWO[0]}", TWO[1]]


@pytest.mark.parametrize(
    ("content", "column"),
    [
        ([{"review": {"body": {"en": text}}} for text in TWO], "review.body.en"),
        ([{"review.text": text, "review": {"text": "no"}} for text in TWO], "review.text"),
        (json.dumps(SHOPS[0]), "reviews.text"),
        (json.dumps({"shops": SHOPS}), "shops.reviews.text"),
        ([{"shop": "A", "reviews": TWO}], "reviews"),
    ],
)
def test_a_name_reaches_into_objects_and_lists(texts, content, column):
    assert texts(content, text_column=column) == TWO


def test_two_lists_are_not_multiplied(rows):
    with pytest.raises(DataError, match="'a' and 'b' are separate lists"):
        rows([{"a": [{"x": "1"}], "b": [{"x": "2"}]}], text_column=("a.x", "b.x"))


def test_nested_parquet_rows_can_be_written_as_parquet(tmp_path):
    pq.write_table(pa.Table.from_pylist(SHOPS), tmp_path / "in.parquet")
    reading = Reading("in", ReadOptions(text_column="reviews.text"))
    table = read_table(tmp_path / "in.parquet", reading)
    found, columns = list(table_rows(table, reading)), InputColumns(table.arrow_schema)
    columns.add(found[0].fields)
    write_records((({"text": row.text, "terms": []}, row.fields) for row in found), columns, tmp_path / "out.parquet")
    assert pq.read_table(tmp_path / "out.parquet")["reviews.title"].to_pylist() == ["Thin", None]


def zipped(members):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return file.getvalue()


def test_the_one_file_of_a_zip_archive_is_read_by_its_own_name(texts):
    assert texts(zipped({"x/": "", "x/a.csv": "\n".join(["said", *TWO]), "__MACOSX/x/._a.csv": ""})) == TWO


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (zipped({"al.jsonl": "", "bo.jsonl": ""}), r"holds 'al\.jsonl', 'bo\.jsonl'\. Unpack it"),
        (zipped({"mimetype": "", "content.xml": ""}), "an office document other than xlsx"),
        ("\n<!DOCTYPE HTML><title>Sign in</title>", "a web page"),
        ("<TABLE border=1><tr><td>review", "a web page"),
        ('<?xml version="1.0"?>\n<Workbook xmlns="urn:x">', "Excel 2003 XML"),
    ],
    ids=["two files", "OpenDocument", "page", "table", "XML workbook"],
)
def test_a_file_that_is_something_else_is_named(rows, content, message):
    with pytest.raises(DataError, match=message):
        rows(content, "export.xls")


def workbook(*sheets):
    book = openpyxl.Workbook()
    for number, cells in enumerate(sheets):
        sheet = book.create_sheet() if number else book.active
        for row in cells:
            sheet.append(row)
    return book


def saved(book):
    book.save(file := io.BytesIO())
    return file.getvalue()


def test_a_visible_sheet_wins_over_a_hidden_one_with_a_better_header(texts):
    book = workbook([["said"], *zip(TWO)], [["text"], ["A draft"]])
    book.worksheets[1].sheet_state = "veryHidden"
    assert texts(saved(book)) == TWO


def test_a_merged_cell_belongs_to_each_of_its_rows_and_invents_none(rows):
    book = workbook([["shop", "text"], ["A", TWO[0]], [None, TWO[1]], [None, None], [None, "Bye"]])
    for cells in ("A2:A4", "B3:B4"):
        book.active.merge_cells(cells)
    assert rows(saved(book)) == [Row(TWO[0], {"shop": "A"}), Row(TWO[1], {"shop": "A"}), Row("Bye", {"shop": ""})]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (b"Last", b"x" * 11_000_000, "limit of 200 times its size"),
        (b'<row r="2"', b'<row r="2000000"', "past the limit of 1,048,576 rows"),
        (b'<c r="A2"', b"<c/>" * 20_000 + b"<c", "past the limit of .* 16,384 columns"),
    ],
    ids=["huge cell", "far row", "wide row"],
)
def test_a_workbook_past_a_limit_is_refused(rows, old, new, message):
    with zipfile.ZipFile(io.BytesIO(saved(workbook([["text"], ["Last"]])))) as archive:
        content = zipped({name: archive.read(name).replace(old, new) for name in archive.namelist()})
    with pytest.raises(DataError, match=message):
        rows(content)
