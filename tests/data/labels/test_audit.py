"""What every labelled file is checked for: a model's terms, unread labels, repeats, overlaps and cut words."""

import csv
import io
import json
import re
from itertools import combinations

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pst_hf.data import sample
from pst_hf.data.files.table import DEFAULT_OPTIONS, Reading
from pst_hf.data.labels.labelled import disagreements, read_labelled
from pst_hf.data.labels.marks import Example, Mark, build_record, read_labels

TEXT = "The lid is thin"
GUESS = {"start": 11, "end": 15, "text": "thin", "label": "ASPECT", "score": 0.6}
LID = {"start": 4, "end": 7, "label": "ASPECT"}
EXTRACTED = {"text": TEXT, "terms": [GUESS]}
CONVERTED = {"text": TEXT, "terms": [{"start": 11, "end": 15}]}
LABEL_STUDIO = {"id": 1, "label": [{"start": 4, "end": 7, "labels": ["ASPECT"]}], "annotator": 1, "annotation_id": 5}

CORRECTIONS = {
    "doccano": {"label": [[4, 7, "ASPECT"]]},
    "doccano with relations": {"entities": [{"start_offset": 4, "end_offset": 7}], "relations": [], "Comments": []},
    "Prodigy": {"_input_hash": 1, "spans": [LID | {"score": 0.9}], "answer": "accept"},
    "Label Studio": LABEL_STUDIO,
    "Argilla": {"status": "completed", "q.responses": [[LID]], "q.responses.status": ["submitted"]},
}


def warnings_of(labelled):
    return "\n".join(labelled.reading.warning_lines())


def as_csv(*rows):
    file = io.StringIO()
    writer = csv.DictWriter(file, rows[0])
    writer.writeheader()
    writer.writerows({k: json.dumps(v) if isinstance(v, list) else v for k, v in row.items()} for row in rows)
    return file.getvalue()


@pytest.mark.parametrize("imported", [EXTRACTED, CONVERTED])
@pytest.mark.parametrize("tool", CORRECTIONS)
def test_corrections_win_over_the_terms_that_were_imported(read, terms, tool, imported):
    labelled = read([imported | CORRECTIONS[tool]])
    assert terms(labelled) == [["lid"]]
    assert "'terms' holds a model's or imported terms beside people's: 1" in warnings_of(labelled)


@pytest.mark.parametrize(
    "added", [{"label": []}, {"answer": "accept"}, {"annotator": 1, "annotation_id": 5}, {"label": [], "Comments": []}]
)
def test_a_person_who_deletes_every_term_is_believed(read, terms, added):
    assert terms(read([EXTRACTED | added])) == [[]]


@pytest.mark.parametrize(
    "added",
    [
        {"labels": []},
        {"answer": "accept"},
        {"answer": "accept", "tokens": [{"text": "The", "start": 0, "end": 3}]},
        {"answer": "accept", "predictions": [GUESS]},
        {"annotator": 1, "annotation_id": 5},
    ],
)
def test_terms_without_scores_do_not_give_way_to_fields_without_a_span(read, terms, added):
    assert terms(read([{"text": TEXT, "terms": [LID]} | added])) == [["lid"]]


def test_one_span_anywhere_shows_that_the_empty_rows_are_corrections_too(read, terms):
    assert terms(read([CONVERTED | {"labels": []}, CONVERTED | {"labels": [LID]}])) == [[], ["lid"]]


def test_corrections_win_in_label_studios_csv_whose_columns_are_sorted(read, terms):
    row = dict(sorted((EXTRACTED | {"term_list": "thin"} | LABEL_STUDIO).items()))
    labelled = read(as_csv(row), "a.csv")
    assert terms(labelled) == [["lid"]]
    assert len(labelled.reading.warning_lines()) == 1


def test_a_column_of_terms_that_a_person_added_wins_but_a_number_does_not(read, terms):
    assert terms(read(as_csv(EXTRACTED | {"aspects": "lid"}), "a.csv")) == [["lid"]]
    assert terms(read(as_csv(EXTRACTED | {"target": "1"}), "a.csv")) == [["thin"]]


def test_another_models_predictions_give_way_and_label_nothing(read, terms):
    rows = [{"text": TEXT, "prediction": [GUESS], "annotation": annotation} for annotation in ([LID], None)]
    assert terms(read(rows)) == [["lid"]]


def test_what_extract_wrote_last_is_read_and_the_labels_that_it_passed_on_are_named(read, terms):
    rows = [CORRECTIONS["doccano"] | EXTRACTED]
    assert terms(read(rows)) == [["thin"]]
    assert "'label' looks like labels and was not read: 1" in warnings_of(read(rows))
    assert terms(read([EXTRACTED | CORRECTIONS["doccano"]], terms_column="terms")) == [["thin"]]


def test_scored_terms_are_counted_only_among_peoples(read):
    assert "a model's score, among terms without: 1, such as 'thin'" in warnings_of(
        read([EXTRACTED, {"text": "A lid", "terms": [[2, 5, "ASPECT"]]}])
    )
    assert not warnings_of(read([EXTRACTED | {"doubt": 0.4, "disputed": ["thin"]}]))


@pytest.mark.parametrize("other", [{"opinions": [[11, 15, "OP"]]}, {"also": "thin"}])
def test_a_column_that_looks_like_labels_is_named_unless_the_user_chose(read, terms, other):
    rows = [{"text": TEXT, "terms": [LID], **other}]
    assert terms(read(rows)) == [["lid"]]
    assert f"{next(iter(other))!r} looks like labels and was not read: 1" in warnings_of(read(rows))
    assert not warnings_of(read(rows, terms_column="terms"))


def test_a_second_column_of_tags_is_named(read):
    row = {"tokens": ["Thin", "lid"], "ner_tags": ["O", "B-ASP"], "tags_2": ["B-OP", "O"]}
    assert "'tags_2' looks like labels and was not read: 1" in warnings_of(read([row]))


@pytest.mark.parametrize(
    "other", [{"label": 0}, {"category": "Kettles"}, {"sentiment": "negative"}, {"tags": ["new"]}]
)
def test_a_column_that_cannot_hold_terms_is_only_mentioned(read, other):
    labelled = read([{"text": TEXT, "terms": [LID], **other}])
    assert not warnings_of(labelled)
    assert f"the column {next(iter(other))!r} was not read" in labelled.describe()


def test_ordinary_columns_and_the_sample_raise_no_alarm(read):
    others = {"id": "a", "stars": 2, "product": "Kettle", "title": "Not so good", "sentiment": None, "tags": []}
    assert not warnings_of(read([{"text": TEXT, "terms": [LID], **others}] * 2))
    assert not warnings_of(read_labelled(sample.TRAIN_FILE))


def test_an_edited_term_list_is_reported_but_not_a_change_of_separator(read):
    row = {"text": TEXT, "term_list": "lid, thin", "terms": [LID | {"text": "lid"}, GUESS | {"score": None}]}
    assert not warnings_of(read(as_csv(row), "a.csv"))
    assert "was edited and disagrees with 'terms': 1, such as ''" in warnings_of(
        read(as_csv(row | {"term_list": ""}), "a.csv")
    )


def test_repeats_are_reported_once_for_each_text_and_only_if_they_disagree(read):
    same, other, third = "Thin O\nlid B-POS\n\n", "Thin O\nlid B-NEG\n\n", "Thin O\nlid O\n\n"
    assert not warnings_of(read(same * 2))
    labelled = read(same * 2 + other + third)
    assert len(labelled.records) == 4
    assert "disagree: 1, such as 'Thin lid' (line 1 and line 7)" in warnings_of(labelled)


def test_a_term_that_cuts_a_word_is_kept_and_quoted(read, terms):
    labelled = read([{"text": "Two lids, one pot", "terms": [LID | {"text": "lid"}, [14, 17, "ASPECT"]]}])
    assert terms(labelled) == [["lid", "pot"]]
    assert "\n  Terms that begin or end inside a word: 1, such as 'lid' in 'lids,' (line 1)." in labelled.describe()


def test_of_two_equally_long_terms_that_overlap_the_earlier_stays(read, terms):
    assert terms(read([{"text": "a b c", "terms": [[2, 5, "X"], [0, 3, "X"]]}])) == [["a b"]]


@given(st.sets(st.tuples(st.integers(0, 11), st.integers(1, 5)), max_size=8))
def test_a_term_is_left_out_only_for_one_at_least_as_long_and_is_counted(places):
    spans = {(start, start + length) for start, length in places}
    reading = Reading("", DEFAULT_OPTIONS)
    record = build_record(Example("", "字" * 16, [Mark(*span) for span in spans]), read_labels(["ASPECT"]), reading)
    kept = [(term["start"], term["end"]) for term in record["terms"]]
    assert all(left[1] <= right[0] for left, right in combinations(kept, 2))
    for start, end in spans - set(kept):
        assert any(a < end and start < b and b - a >= end - start for a, b in kept)
    assert reading.counts.total() == len(spans) - len(kept)


def test_labels_that_disagree_between_files_are_reported_once(read):
    fan, none = ({"text": "The fan is loud.", "label": spans} for spans in ([[4, 7, "ASPECT"]], []))
    first, second, both = read([fan], "a.jsonl"), read([none], "b.jsonl"), read([fan, none], "c.jsonl")
    assert re.search(r"between files: 1, .*a\.jsonl, line 1 and .*b\.jsonl, line 1", disagreements([first, second]))
    assert disagreements([first, first]) is None and disagreements([both]) is None
