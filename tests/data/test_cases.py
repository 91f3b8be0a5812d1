"""The small inputs of ../shared/cases, each with its right result."""

import pytest

from pst_hf.data.files.table import ReadOptions
from pst_hf.data.labels.labelled import read_labelled
from pst_hf.data.reviews import ReviewOptions, read_reviews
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


def test_binary_answers_are_labels_only_on_request(shared, terms):
    path = shared / "cases/labels/prodigy_binary.jsonl"
    with pytest.raises(DataError, match="only binary answers"):
        read_labelled(path)
    assert terms(read_labelled(path, ReadOptions(terms_column="spans"))) == [BOTH]


def test_an_empty_response_of_unknown_status_erases_no_term(shared, terms):
    labelled = read_labelled(shared / "cases/findings/argilla_two_people.jsonl")
    assert terms(labelled) == [["battery life"]] and "an empty response" in labelled.describe()


@pytest.fixture
def case(shared):
    def case(name, text_column=None, **options):
        found = read_reviews(shared / "cases/findings" / name, ReviewOptions(**options), ReadOptions(text_column))
        found.reviews.sort(key=lambda review: review.row)
        return found

    return case


@pytest.mark.parametrize(
    ("name", "options", "count", "first", "note"),
    [
        ("stars_only_trend.jsonl", {"date": "date"}, 60, "The design was great.", "90 rows with no written review"),
        ("reply_is_read.csv", {}, 5, "Great", "from the column 'snippet'"),
        ("translated_by_google.csv", {}, 6, "The soup was delicious and the waiter was kind.", "translation of 6"),
        ("mixed_languages.csv", {"by": ["city"]}, 100, "The food was delicious.", "60 in English, 40 in German"),
        ("pages_repeated.jsonl", {"by": ["shop"]}, 48, "The delivery was slow.", "144 rows that repeated"),
        ("ids_rounded.csv", {"id": "id"}, 8, "The price was great.", "'1.45485E+10'"),
        ("keyed_by_id.json", {"date": "timestamp_created"}, 3, "The soundtrack is lovely.", "from 'reviews'"),
        ("polish_cp1250.csv", {}, 2, "Świetna obsługa, żółty ekran jest piękny.", "Windows-1250"),
    ],
)
def test_a_case_of_findings_gives_its_reviews_and_a_note(case, name, options, count, first, note):
    found = case(name, **options)
    assert (len(found.reviews), found.reviews[0].text.strip()) == (count, first)
    assert note in " ".join(found.notes)


def test_bookings_placeholders_count_for_nothing(case):
    texts = [
        review.text for review in case("placeholder_no_positive.csv", ("Negative_Review", "Positive_Review")).reviews
    ]
    assert (len(texts), sum("value" in text for text in texts)) == (60, 10)
    assert not [text for text in texts if "Positive" in text or "Negative" in text]


@pytest.mark.parametrize(
    ("name", "options", "first"),
    [
        ("rating_99.csv", {"rating": "stars"}, [None, 5, 4]),
        ("rating_zero_unrated.csv", {"rating": "stars"}, [1, None, 4]),
        ("two_scales_one_file.jsonl", {"rating": "rating"}, pytest.approx([29 / 9, 33 / 9, 29 / 9])),
        ("rating_true_false.jsonl", {"rating": "voted_up"}, [1, 0, 1]),
        ("rating_good_bad.csv", {"rating": "score", "rating_scale": ["bad", "good"]}, [2, 1, None]),
        (
            "rating_likert.csv",
            {"rating": "satisfaction", "rating_scale": ["dissatisfied", "satisfied", "very satisfied"]},
            [3, 1, 2],
        ),
        ("rating_scale_first.csv", {"rating": "stars"}, [5, 1, 4]),
        ("../reviews/rating_words.csv", {"rating": "stars"}, [2, 5, 3]),
        ("app_store_feed.json", {"text_column": "content.label", "rating": "im:rating.label"}, [5, 1, 4]),
    ],
)
def test_a_case_of_ratings(case, name, options, first):
    assert [review.rating for review in case(name, **options).reviews[:3]] == first


@pytest.mark.parametrize(
    ("name", "column", "first", "last", "precision"),
    [
        ("quarters.jsonl", "quarter", "2024-01-01", "2024-10-01", "quarter"),
        ("dates_half_converted.xlsx", "date", "2025-03-01", "2025-04-22", "day"),
        ("forms_gmt8.csv", "date", "2025-03-14", "2025-03-16", "day"),
        ("excel_month_year.csv", "date", "2025-01-01", "2025-03-01", "month"),
        ("years.csv", "date", "2022-01-01", "2024-01-01", "year"),
    ],
)
def test_a_case_of_dates(case, name, column, first, last, precision):
    found = case(name, date=column)
    days = [str(review.date) for review in found.reviews]
    assert (min(days), max(days), found.precision) == (first, last, precision)


@pytest.mark.parametrize(
    ("name", "rating", "message"),
    [
        ("rating_became_date_5.csv", "stars", "'5-Jan' is a date, which is what a spreadsheet makes of 1/5"),
        ("rating_good_bad.csv", "score", "--rating_scale"),
        ("rating_likert.csv", "satisfaction", "--rating_scale"),
        ("far_row.xlsx", None, "limit"),
        ("wide_row.xlsx", None, "limit"),
    ],
)
def test_a_case_of_findings_is_refused_with_its_cause(case, name, rating, message):
    with pytest.raises(DataError, match=message):
        case(name, rating=rating)
