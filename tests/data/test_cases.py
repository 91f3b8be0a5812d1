"""The small inputs of ../shared/cases, each with its right result."""

import pytest

from pst_hf.data.files.options import ReadOptions
from pst_hf.data.labels.labelled import read_labelled
from pst_hf.data.reviews.raw import read_rows
from pst_hf.errors import DataError

BOTH = ["screen", "fan"]


@pytest.mark.parametrize(
    ("name", "expected", "said"),
    [
        ("stale_terms.json", [["battery life"]], "'terms' holds a model's or imported terms beside people's: 1"),
        ("argilla.jsonl", [["fan"], ["screen"]], "without a submitted response skipped: 1"),
        ("doccano_crlf.jsonl", [["keyboard"], []], "CRLF as one character: 1, such as 'keyboard'"),
        ("word_offsets.jsonl", [["battery life"], ["fan"], []], "offsets count words: 2"),
        ("inclusive_ends.jsonl", [BOTH, []], "inclusive ends: 2, such as 5 to 10 for 'screen'"),
        ("atepc_apart.atepc", [["fan", "screen"], ["case"]], "repeats of a sentence merged: 1"),
        ("prodigy_binary.jsonl", [BOTH], "binary answers: 1"),
        ("two_exports_joined.jsonl", [["fan"], [], [], ["screen"]], "disagree: 2, such as 'The fan is loud.'"),
        ("merged_cells.xlsx", [BOTH, []], "merged cells"),
        ("overlaps.jsonl", [["wine list"], []], "overlap another: 1, such as 'wine' for 'wine list'"),
        ("glued.csv", [["pop-up ads"], ["price", "rice"]], "inside a word: 1, such as 'pop-up ads'"),
        ("capital_keys.jsonl", [["hinge"], []], "listed terms"),
        ("doccano_export.zip", [["fan"], []], "doccano"),
        ("spacy_pairs.json", [["fan"], []], "2 sentences"),
        ("gliner.json", [["battery life"], ["fan"], []], "inclusive ends"),
    ],
)
def test_a_labelled_case_gives_its_terms_and_says_what_it_did(shared, terms, name, expected, said):
    labelled = read_labelled(shared / "cases/labels" / name)
    assert terms(labelled) == expected
    assert said in labelled.describe()


@pytest.mark.parametrize(
    ("name", "key", "expected"),
    [
        ("aspect_columns.csv", "polarity", [{"screen": "positive", "fan": "negative"}, {}]),
        ("label_column.csv", "label", [{"screen": "DISPLAY", "fan": "COOLING"}]),
        ("label_studio_region_choice.json", "polarity", [{"fan": "negative"}, {}]),
        ("label_studio_spaces.conll", "label", [{"battery life": "Battery life"}, {}]),
        ("quads.txt", "polarity", [{"hinge": "negative", "screen": "positive"}, {}, {}, {"fan": "negative"}]),
        ("dollar_t.seg", "polarity", [{"hinge": "negative", "screen": "positive"}]),
    ],
)
def test_a_labelled_case_keeps_its_labels_and_polarities(shared, name, key, expected):
    records = read_labelled(shared / "cases/labels" / name).records
    assert [{term["text"]: term[key] for term in record["terms"]} for record in records] == expected


def test_a_sentiment_before_the_word_aspect_is_a_polarity(shared):
    found = read_labelled(shared / "cases/labels/doccano_pos_aspect.jsonl").records[0]["terms"]
    aspects = {term["text"]: term["polarity"] for term in found if term["label"] == "ASPECT"}
    assert aspects == {"screen": "positive", "fan": "negative"}


def test_an_edited_term_list_is_reported_and_can_be_read(shared, terms):
    path = shared / "cases/labels/edited_term_list.csv"
    said = read_labelled(path).describe()
    assert "'term_list' was edited and disagrees with 'terms': 2" in said and "--terms_column term_list" in said
    edited = read_labelled(path, ReadOptions(terms_column="term_list"))
    assert terms(edited)[:3] == [["battery life"], [], ["keyboard", "fan"]]


@pytest.mark.parametrize("name", ["webanno.tsv", "brat.ann", "acos.tsv"])
def test_an_unknown_format_is_pointed_to_the_list_and_to_no_flag(shared, name):
    with pytest.raises(DataError, match=r'"Formats" in docs/data\.md') as refusal:
        read_labelled(shared / "cases/labels" / name)
    assert "--" not in refusal.value.cause and "header" not in refusal.value.cause


@pytest.mark.parametrize(
    ("name", "columns", "count", "first", "said"),
    [
        ("header_from_a_value.csv", None, 5, "The battery life is far too short.", "'description'"),
        ("text_read_as_table.txt", None, 4, "Nice, good screen", ""),
        ("stray_quotes.tsv", None, 5, '"Best laptop ever, said the ad. The fan is loud.', ""),
        ("no_header_short.csv", None, 2, "The fan is loud under load.", "for the header: 'Great screen'. If it is"),
        ("qualtrics.csv", None, 2, "The screen is too dim.", "header rows skipped: 2"),
        ("surveymonkey.csv", None, 2, "The screen is too dim.", "header rows skipped: 1"),
        ("review_is_title.csv", None, 2, "Terrific", "not read: 1 ('Summary')"),
        ("title_body.csv", None, 3, "Sent it back after a week.", "not read: 2 ('title', 'reply')"),
        ("title_body.csv", ("title", "body"), 3, "Awful battery life\nSent it back after a week.", ""),
        ("places_with_reviews.json", "reviews_data.review_text", 3, "The keyboard they sold me lags.", ""),
        ("hidden_sheet.xlsx", None, 2, "The screen is lovely.", "only the sheet 'Reviews'"),
        ("added_column.csv", None, 2, "- The battery life is short.", ""),
    ],
)
def test_a_raw_case_gives_its_rows_and_says_what_it_left(shared, caplog, name, columns, count, first, said):
    rows = list(read_rows(shared / "cases/reviews" / name, ReadOptions(text_column=columns)))
    assert (len(rows), rows[0].text) == (count, first)
    assert said in caplog.text if said else not caplog.text


@pytest.mark.parametrize(
    ("name", "message"),
    [("html_table.xls", r"a web page \(HTML\)"), ("places_with_reviews.json", r"'reviews_data\.review_text'")],
)
def test_a_raw_case_is_refused_with_its_cause(shared, name, message):
    with pytest.raises(DataError, match=message):
        list(read_rows(shared / "cases/reviews" / name))


@pytest.mark.parametrize(
    ("name", "warnings"),
    [
        ("semeval/res14/train.xml", ["Terms that begin or end inside a word: 3"]),
        ("semeval/res16/train.xml", []),
        ("memd/clothing/test.jsonl", []),
    ],
)
def test_the_audit_finds_only_the_known_blemishes_of_published_corpora(shared, caplog, name, warnings):
    lines = read_labelled(shared / "data" / name).reading.warning_lines()
    assert [line.partition(",")[0] for line in lines] == warnings
    assert list(read_rows(shared / "data" / name)) and "prose" not in caplog.text
