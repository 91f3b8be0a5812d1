"""The checklist: written, changed as people and spreadsheet programs change it, and read back."""

import csv
import io
import json
import shutil
import subprocess

import openpyxl
import pandas as pd
import pytest
from datasets import Dataset
from hypothesis import given, settings
from hypothesis import strategies as st

import pst_hf
from pst_hf import DataError, Extractor, ProgressiveSelfTrainer, PSTConfig
from pst_hf.cli.main import main
from pst_hf.data import sample
from pst_hf.data.files.table import ReadOptions
from pst_hf.data.labels.labelled import read_labelled
from pst_hf.data.writers import print_csv
from pst_hf.labelling.checklist import Checklist
from pst_hf.labelling.doubt import Candidate
from pst_hf.labelling.workbook import write_workbook
from pst_hf.models.loading import load_tokenizer, load_with_new_head, save_model
from pst_hf.run.data import load_run_data
from pst_hf.text.spans import POLARITIES, make_term
from pst_hf.text.tags import TagScheme
from pst_hf.utils.files import read_json_lines
from tests.tiny import quick_settings


def row(text, *terms):
    """A record from (term, polarity, label) triples. Each term is looked for after the one before."""
    found, end = [], 0
    for term, polarity, *label in terms:
        end = text.index(term, end) + len(term)
        found.append(make_term(text, end - len(term), end, *label) | {"polarity": polarity})
    return {"text": text, "terms": found}


ROWS = [
    row("Good screen, but the battery life is short.", ("screen", "positive"), ("battery life", "negative")),
    row("It came on Monday."),
    row('=1+1 is all the "calculator" does; sad.', ("calculator", "negative")),
    row("The old fan was quiet, this fan is loud.", ("fan", "positive"), ("fan", "negative")),
    row("-5 stars for the salt, pepper; lime dip 😀", ("salt, pepper; lime dip", "negative")),
    row("@shop: a fan of the fan", ("fan", "neutral")),
    row("'+1 for the crème brûlée\nand the 1/2 pint", ("crème brûlée", "positive"), ("1/2", "neutral")),
    row("+1 for the keys, the keys!", ("keys", "positive"), ("keys", "positive")),
]
TYPED = [row("Good screen, loud fan.", ("screen", "positive", "DISPLAY"), ("fan", "negative", "Heat, noise"))]


def as_csv(table):
    print_csv(*table.with_instructions(), text := io.StringIO())
    return text.getvalue()


def checklist(records=ROWS, types=()):
    return Checklist([Candidate(each["text"], each["terms"], [], {}) for each in records], True, list(types))


def csv_rows(records=ROWS, types=()):
    return list(csv.DictReader(io.StringIO(as_csv(checklist(records, types)), newline="")))


def save_csv(path, rows, delimiter=","):
    with path.open("w", encoding="utf-8-sig", newline="") as file:
        writer = csv.DictWriter(file, list({name: None for each in rows for name in each}), delimiter=delimiter)
        writer.writeheader()
        writer.writerows(rows)
    return path


def check_all(path):
    book = openpyxl.load_workbook(path, rich_text=True)
    for (cell,) in book["Sentences"].iter_rows(min_row=2, max_col=1):
        cell.value = "x"
    book.save(path)
    return path


@pytest.fixture
def corrected(tmp_path):
    """Read the checklist of one record, after its row was checked and given these cells."""

    def corrected(record, cells, types=(), **options):
        rows = [csv_rows([record], types)[0] | {"checked": "x"} | cells]
        return read_labelled(save_csv(tmp_path / "next.csv", rows), ReadOptions(**options))

    return corrected


@pytest.fixture
def workbook(tmp_path):
    write_workbook(checklist(), tmp_path / "next.xlsx")
    return tmp_path / "next.xlsx"


def listed(labelled, key="polarity"):
    return [(term["text"], term.get(key)) for record in labelled.records for term in record["terms"]]


@pytest.mark.parametrize(("records", "types"), [(ROWS, []), (TYPED, ["DISPLAY", "Heat, noise"])])
def test_checked_rows_read_back_as_the_model_gave_them_in_every_form(tmp_path, records, types):
    rows = [each | {"checked": "x"} for each in csv_rows(records, types)]
    write_workbook(checklist(records, types), tmp_path / "next.xlsx")
    pd.DataFrame(rows).to_excel(tmp_path / "from-csv.xlsx", index=False)
    for data in (
        check_all(tmp_path / "next.xlsx"),
        tmp_path / "from-csv.xlsx",
        checklist(records, types).to_frame().assign(checked=True),
        *(save_csv(tmp_path / f"{ord(each)}.csv", rows, each) for each in ",;\t"),
    ):
        labelled = read_labelled(data)
        assert labelled.records == records
        assert not labelled.reading.warning_lines()
        assert not any(word in labelled.describe() for word in ("corrected", "Instructions", "not read"))


WORDS = ["fan", "Fan", "fan noise", "usb-c", "a;b", "5,000", "=x", "'-y", "[z]", "屏幕", "\x0b", "(2nd)"]


@settings(max_examples=30)
@given(st.lists(st.tuples(st.sampled_from(WORDS), st.sampled_from([None, *POLARITIES])), min_size=1, max_size=8))
def test_any_terms_read_back_from_a_workbook_and_a_csv_file(tmp_path_factory, words):
    record = {"text": "", "terms": []}
    for word, polarity in words:
        start, record["text"] = len(record["text"]), f"{record['text']}{word} and "
        if polarity and word.strip():
            record["terms"].append(make_term(record["text"], start, start + len(word)) | {"polarity": polarity})
    folder = tmp_path_factory.getbasetemp()
    write_workbook(checklist([record]), folder / "any.xlsx")
    rows = [csv_rows([record])[0] | {"checked": "x"}]
    assert read_labelled(check_all(folder / "any.xlsx")).records == [record]
    assert read_labelled(save_csv(folder / "any.csv", rows)).records == [record]


def test_a_line_break_that_pandas_left_escaped_is_no_change(tmp_path):
    write_workbook(checklist([row("Loud fan_x000D_\nand so on")]), tmp_path / "next.xlsx")
    assert "corrected" not in read_labelled(check_all(tmp_path / "next.xlsx")).describe()


def test_a_row_is_as_high_as_its_wrapped_text(tmp_path):
    write_workbook(checklist([row("Short."), row("屏幕" * 20), row("A long one. " * 20)]), tmp_path / "next.xlsx")
    heights = openpyxl.load_workbook(tmp_path / "next.xlsx")["Sentences"].row_dimensions
    assert [heights[number].height // 15 for number in (2, 3, 4)] == [1, 2, 4]


def test_no_cell_is_a_formula(workbook):
    book = openpyxl.load_workbook(workbook)
    assert {cell.data_type for sheet in book for cells in sheet for cell in cells if cell.value} == {"s"}
    assert book["Sentences"]["B4"].value == ROWS[2]["text"]
    assert book["Sentences"]["B4"].quotePrefix
    assert not [cell for each in csv_rows() for cell in each.values() if cell.startswith(tuple("=+-@"))]


@pytest.mark.parametrize("count", [1, 3, 30])
def test_a_csv_file_has_all_the_instructions_and_no_further_rows(count):
    rows = csv_rows([ROWS[0]] * count)
    assert len(rows) == count
    lines = [line for section in checklist().instructions().values() for line in section]
    assert all(line in " ".join(each["instructions"] for each in rows) for line in lines)


@pytest.mark.parametrize(
    ("marks", "is_label", "warns"),
    [
        (["x", " X ", "Yes", "TRUE", True, 1, "✓", "✔️", "✅", "☑️", "WAHR", "ok.", "Sí"], True, False),
        ([None, " ", "no", "N", "FALSE", False, 0, "FALSCH", "☐", "-", "not yet"], False, False),
        (["?", "maybe", "❌"], False, True),
    ],
)
def test_marks(workbook, marks, is_label, warns):
    book = openpyxl.load_workbook(workbook)
    book["Sentences"]["A3"] = "x"
    for mark in marks:
        book["Sentences"]["A2"] = mark
        book.save(workbook)
        labelled = read_labelled(workbook)
        assert labelled.records == ROWS[not is_label : 2], mark
        assert f"unchecked rows left out: {7 - is_label}" in labelled.describe()
        assert ("neither a yes nor a no" in labelled.describe()) == warns


def test_a_file_without_a_checked_row_says_what_to_do_and_what_was_changed(workbook, capsys):
    book = openpyxl.load_workbook(workbook)
    book["Sentences"]["D2"] = "negative"
    book.save(workbook)
    assert main(["convert", str(workbook)]) == 2
    said = capsys.readouterr().err
    assert "no row is checked, and the 8 unchecked rows cannot be labels" in said
    assert "changed or added but not checked: 1, such as 'Good screen" in said


def test_rows_may_be_sorted_added_and_deleted_and_unmarked_changes_are_named(tmp_path):
    rows = csv_rows()
    codes = [each["row code"] for each in rows]
    rows[0] |= {"checked": "x", "term 1": "", "notes": "ask Monday"}
    rows[1]["checked"] = "x"
    rows[2]["term 2"] = "sad"
    rows[3]["term 1"] = " FAN (1st) "
    # The hidden column stays behind where only the visible ones are selected for sorting.
    rows = [each | {"row code": code} for each, code in zip(reversed(rows), codes, strict=True)]
    rows += [{"checked": "x", "sentence": "Nice case.", "term 3": "case", "polarity 3": "+"}, {"checked": "x"}]
    rows += [{"sentence": "Added and forgotten."}]
    labelled = read_labelled(save_csv(tmp_path / "next.csv", rows))
    assert labelled.records == [
        ROWS[1],
        row(ROWS[0]["text"], ("battery life", "negative")),
        row("Nice case.", ("case", "positive")),
    ]
    assert "checked rows that were corrected or added: 2" in labelled.describe()
    (warning,) = labelled.reading.warning_lines()
    assert warning.startswith("Rows that were changed or added but not checked: 2, such as '=1+1")
    assert read_labelled(save_csv(tmp_path / "next.csv", rows[7:8])).records == labelled.records[1:2]


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        ({"term 1": " BATTERY\u00a0 Life "}, [("battery life", None)]),
        ({"term 1": "batterylife", "polarity 1": " Neg"}, [("battery life", "negative")]),
        ({"term 1": "wifi", "polarity 1": "-"}, [("Wi-Fi", "negative")]),
        ({"term 1": "fan", "polarity 1": "0"}, [("fan", "neutral")] * 2),
        ({"term 1": "fan (2)"}, [("fan", None)]),
        ({"term 1": "combo #2"}, [("combo #2", None)]),
        (
            {"term 1": "wi-fi; battery life", "polarity 1": "pos"},
            [("Wi-Fi", "positive"), ("battery life", "positive")],
        ),
        (
            {"term 1": "fan", "polarity 1": "pos", "term 2": "fan", "polarity 2": "neg"},
            [("fan", "positive"), ("fan", "negative")],
        ),
        (
            {"term 1": "fan #1", "polarity 1": "pos", "term 2": "fan", "polarity 2": "neg"},
            [("fan", "positive"), ("fan", "negative")],
        ),
        ({"term 1": "none", "polarity 1": "positive"}, []),
        ({"term 9": "Wi-Fi", "polarity 9": "mixed"}, [("Wi-Fi", "conflict")]),
    ],
)
def test_terms_as_people_type_them(corrected, cells, expected):
    labelled = corrected(row("Wi-Fi, a fan, one more fan, combo #2 and battery life."), cells)
    assert listed(labelled) == expected
    assert ("with no polarity" in labelled.describe()) == any(polarity is None for _, polarity in expected)


@pytest.mark.parametrize(
    ("cells", "cause"),
    [
        (
            {"term 2": "batery life"},
            "line 2: the term 'batery life' is not in the sentence. Did you mean 'battery life'",
        ),
        ({"term 2": "price"}, "Copy it as it is written"),
        ({"term 1": "screen (2nd)"}, "has that term 1 time"),
        ({"polarity 1": "postive"}, "Write positive, negative or neutral"),
        ({"sentence": ""}, "'screen' but no sentence"),
    ],
)
def test_faults_are_named(corrected, cells, cause):
    with pytest.raises(DataError, match=cause):
        corrected(ROWS[0], cells)


def test_all_faults_of_checked_rows_are_named_at_once_or_skipped(tmp_path):
    rows = [each | {"term 4": "price"} for each in csv_rows()]
    rows[:3] = [rows[0] | {"checked": "x"}, rows[1] | {"checked": "x", "term 4": ""}, rows[2] | {"checked": "x"}]
    with pytest.raises(DataError, match=r"(?s)2 checked rows have a fault.*line 2: .*line 4: "):
        read_labelled(save_csv(tmp_path / "next.csv", rows))
    assert read_labelled(tmp_path / "next.csv", ReadOptions(skip_invalid=True)).records == [ROWS[1]]


def test_types_keep_one_spelling_and_a_missing_one_is_a_fault(corrected):
    types, added = ["DISPLAY", "Heat, noise"], {"term 3": "loud", "polarity 3": "negative"}
    labelled = corrected(TYPED[0], added | {"type 3": " display"}, types)
    assert listed(labelled, "label") == [("screen", "DISPLAY"), ("loud", "DISPLAY"), ("fan", "Heat, noise")]
    with pytest.raises(DataError, match="'loud' has no type in 'type 3'"):
        corrected(TYPED[0], added, types)
    assert {label for _, label in listed(corrected(TYPED[0], added, types, untyped=True), "label")} == {"ASPECT"}


@pytest.mark.parametrize(
    ("old", "new", "cause"), [("checked", "done", "'checked' is missing"), ("term", "aspect", "no column of terms")]
)
def test_suggestions_do_not_become_labels_when_a_heading_is_changed(tmp_path, old, new, cause):
    rows = [{name.replace(old, new): cell for name, cell in each.items()} for each in csv_rows()]
    with pytest.raises(DataError, match=cause):
        read_labelled(save_csv(tmp_path / "next.csv", rows))


@pytest.mark.parametrize("position", [1, 4, 8])
def test_a_header_that_was_sorted_among_the_rows_loses_none_of_them(tmp_path, position):
    rows = [[*(each | {"checked": "x"}).values()] for each in csv_rows()]
    rows.insert(position, list(csv_rows()[0]))
    pd.DataFrame(rows).to_csv(tmp_path / "next.csv", header=False, index=False)
    with pytest.raises(DataError, match="sorted among the rows"):
        read_labelled(tmp_path / "next.csv")


def test_saving_in_an_encoding_without_emoji_changes_no_row(tmp_path):
    (tmp_path / "next.csv").write_bytes(
        as_csv(checklist()).replace(",It came", "x,It came").encode("cp1252", "replace")
    )
    labelled = read_labelled(tmp_path / "next.csv")
    assert (labelled.records, labelled.reading.warning_lines()) == ([ROWS[1]], [])


def test_a_users_own_column_named_checked_means_nothing(tmp_path):
    rows = [{"checked": "", "sentence": "The fan is loud.", "terms": "fan"}]
    assert listed(read_labelled(save_csv(tmp_path / "own.csv", rows))) == [("fan", None)]


def test_the_sentences_are_found_among_other_sheets_whatever_the_flags_for_other_files(workbook):
    book = openpyxl.load_workbook(check_all(workbook))
    book.move_sheet("Instructions", -1)
    book.create_sheet("Notes", 0).append(["comment"])
    for sheet in book:  # as Numbers exports
        sheet.insert_rows(1)
        sheet["A1"] = "Table 1"
    book.save(workbook)
    assert read_labelled(workbook).records == ROWS
    assert read_labelled(workbook, ReadOptions(text_column="body", terms_column="aspects")).records == ROWS


def test_the_instructions_saved_as_csv_are_known_for_what_they_are(workbook, tmp_path):
    pd.read_excel(workbook, "Instructions").to_csv(tmp_path / "next.csv", index=False)
    with pytest.raises(DataError, match="the sheet of instructions"):
        read_labelled(tmp_path / "next.csv")


def test_a_sentence_that_no_cell_can_hold_is_left_out_rather_than_cut(tmp_path, caplog):
    write_workbook(checklist([row("long " * 7000), ROWS[0]]), tmp_path / "next.xlsx")
    assert read_labelled(check_all(tmp_path / "next.xlsx")).records == ROWS[:1]
    assert "longer than a workbook's cell: 1 sentence" in caplog.text


@pytest.mark.skipif(not shutil.which("soffice"), reason="needs LibreOffice")
@pytest.mark.parametrize("target", ["xlsx", "csv:Text - txt - csv (StarCalc):59,34,76"])
def test_a_workbook_that_libreoffice_saved(workbook, tmp_path, target):
    profile = f"-env:UserInstallation={(tmp_path.parent / 'libreoffice').as_uri()}"
    command = ["soffice", profile, "--headless", "--convert-to", target, "--outdir", tmp_path / "saved"]
    subprocess.run([*command, check_all(workbook)], check=True, capture_output=True)
    labelled = read_labelled(next((tmp_path / "saved").iterdir()))
    assert labelled.records == ROWS
    assert "corrected" not in labelled.describe()


@pytest.fixture(scope="module")
def with_polarity(tiny_encoder, tmp_path_factory):
    """An untrained model, which finds many terms of both types and all polarities."""
    scheme = TagScheme.for_labels(["DISPLAY", "POWER"], POLARITIES)
    model = load_with_new_head(str(tiny_encoder), scheme.names, seed=0)
    model.config.polarities = list(POLARITIES)
    save_model(model, load_tokenizer(str(tiny_encoder)), folder := tmp_path_factory.mktemp("polarity"))
    return folder


def classes(records):
    keys = ("start", "end", "label", "polarity")
    return [(each["text"], [[term.get(key) for key in keys] for term in each["terms"]]) for each in records]


def run_suggest(model, *flags):
    few = ["--num_sentences", "12", "--max_unlabeled_samples", "40", "--num_threads", "1"]
    assert main(["suggest", str(model), str(sample.UNLABELED_FILE), *few, *map(str, flags)]) == 0


@pytest.mark.parametrize("model", ["tiny_tagger", "with_polarity"])
def test_every_format_holds_the_same_terms_and_polarities(request, model, tmp_path, monkeypatch):
    folder = request.getfixturevalue(model)
    monkeypatch.chdir(tmp_path)
    for name in ("next.jsonl", "next.xlsx", "next.csv"):
        run_suggest(folder, "--output", name)
    run_suggest(folder, "--output", "doccano.jsonl", "--format", "doccano")
    run_suggest(folder, "--output", "next.json", "--format", "label-studio")
    (tmp_path / "next.json").write_text((tmp_path / "next.json").read_text().replace('"predictions"', '"annotations"'))
    frame = pst_hf.suggest(folder, sample.UNLABELED_FILE, num_sentences=12, max_unlabeled_samples=40)
    assert list(frame) == list(pd.read_excel("next.xlsx"))
    assert ("polarity 1" in frame) == ("type 1" in frame) == (model == "with_polarity")
    expected = classes(read_json_lines(tmp_path / "next.jsonl"))
    assert len({term[-1] for _, terms in expected for term in terms}) == (3 if model == "with_polarity" else 1)
    tables = [frame.assign(checked=True), pd.read_csv("next.csv").assign(checked="x"), check_all("next.xlsx")]
    for data in (*tables, "next.json", "doccano.jsonl"):
        assert classes(read_labelled(data).records) == expected


@pytest.mark.parametrize("name", ["next.xlsx", "next.csv"])
def test_the_file_trains_scores_and_is_excluded_as_it_is(finished_run, tmp_path, capsys, name):
    run_suggest(finished_run, "--output", path := tmp_path / name)
    assert "put an x in 'checked'" in capsys.readouterr().err
    run_suggest(finished_run, "--exclude_file", path)
    out, said = capsys.readouterr()
    table = pd.read_csv(path) if name == "next.csv" else pd.read_excel(path)
    assert set(table["sentence"]).isdisjoint(json.loads(line)["text"] for line in out.splitlines())
    assert "not read" not in said

    table["checked"] = ["x"] * 10 + [""] * 2
    (table.to_csv if name == "next.csv" else table.to_excel)(path)
    data = load_run_data(PSTConfig(train_file=path, validation_file=sample.TEST_FILE), {})
    assert {each["text"] for each in data.train} == set(table["sentence"][:10])
    assert main(["evaluate", str(finished_run), str(path)]) == 0
    out, said = capsys.readouterr()
    assert json.loads(out)["f1"] == 1
    assert "unchecked rows left out: 2" in said


def test_python_takes_any_data_and_a_loaded_model_and_the_result_trains(finished_run, tiny_encoder, tmp_path):
    labelled = read_json_lines(finished_run / "data" / "train.jsonl")[0]["text"]
    reviews = pd.DataFrame({"body": [*sample.UNLABELED_FILE.read_text().splitlines()[:8], None, labelled]})
    frame = pst_hf.suggest(Extractor.from_pretrained(finished_run), reviews, output=tmp_path / "next.xlsx")
    assert labelled not in set(frame["sentence"])
    assert list(pd.read_excel(tmp_path / "next.xlsx")["sentence"]) == list(frame["sentence"])
    rest = pst_hf.suggest(finished_run, Dataset.from_pandas(reviews), text_column="body", exclude=frame[2:])
    assert set(rest["sentence"]) == set(frame["sentence"][:2])

    frame.loc[:5, "checked"] = True
    frame.loc[6, "checked"] = "x"
    quick = {"method": "supervised", "stages": {"baseline": {"max_steps": 2}}, "validation_file": sample.TEST_FILE}
    config = PSTConfig(**quick_settings(tiny_encoder, tmp_path / "model", **quick))
    ProgressiveSelfTrainer(config, train_dataset=frame).train()
    learnt = read_json_lines(tmp_path / "model" / "data" / "train.jsonl")
    assert {each["text"] for each in learnt} == set(frame["sentence"][:7])


def test_a_space_between_bold_terms_is_never_a_run_of_its_own(tmp_path):
    record = row("Good pizza wine ", ("pizza", "positive"), ("wine", "positive"))
    write_workbook(checklist([record]), tmp_path / "next.xlsx")
    runs = openpyxl.load_workbook(tmp_path / "next.xlsx", rich_text=True)["Sentences"]["B2"].value
    assert runs.as_list() == ["Good ", "pizza", " wine "]
