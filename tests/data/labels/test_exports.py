"""Labelling tools' exports and our own records: offsets, labels and their faults."""

import json

import pytest

from pst_hf.errors import DataError


def result(start, end, text, *labels):
    return {
        "type": "labels",
        "value": {"start": start, "end": end, "text": text, "labels": list(labels or ["Aspect"])},
    }


def task(text, *annotations):
    return {"data": {"review": text}, "annotations": list(annotations)}


def test_label_studio_skips_and_counts_what_is_not_a_labelled_span(read, terms):
    choice = {"type": "choices", "value": {"start": 0, "end": 4, "choices": ["Positive"]}}
    tasks = [
        task("🍕🍕 Thin crust\nedge", {"result": [result(10, 20, "Crust\\nedge"), choice, {"type": "relation"}]}),
        task("Cancelled", {"was_cancelled": True, "result": []}),
        task("Untouched"),
        task("No terms", {"result": []}),
    ]
    labelled = read(json.dumps(tasks, indent=1))
    assert terms(labelled) == [["crust\nedge"], []]
    for note in (
        "not spans skipped: 2",
        "cancelled tasks skipped: 1",
        "nobody labelled skipped: 1",
        "UTF-16 units: 1",
    ):
        assert note in labelled.describe()


@pytest.mark.parametrize(
    ("first", "second", "expected"),
    [
        ({}, {}, "cup"),
        ({"updated_at": "2024-02-01"}, {"updated_at": "2024-01-01"}, "tea"),
        ({"ground_truth": True}, {"updated_at": "2024-01-01"}, "tea"),
        ({}, {"was_cancelled": True}, "tea"),
    ],
)
def test_of_several_annotations_the_ground_truth_or_the_latest_wins(read, terms, first, second, expected):
    annotations = [{"result": [result(0, 3, "tea")], **first}, {"result": [result(4, 7, "cup")], **second}]
    assert terms(read(json.dumps([task("tea cup", *annotations)]))) == [[expected]]


def test_null_in_place_of_terms_is_counted(read, terms):
    rows = [{"text": "tea", "terms": [{"start": 0, "end": 3}]}, {"text": "No", "terms": None}, {"text": "Untouched"}]
    labelled = read(json.dumps(rows))
    assert terms(labelled) == [["tea"], []]
    assert "taken to have no terms: 1" in labelled.describe()


def test_json_min_groups_rows_by_task(read, terms):
    def row(task_id, text, annotation_id, **spans):
        return {"id": task_id, "body": text, "annotator": 1, "annotation_id": annotation_id, **spans}

    rows = [
        row(1, "tea cup", 1, tag=[result(0, 3, "tea")["value"]]),
        row(1, "tea cup", 2, tag=[result(4, 7, "cup")["value"]]),
        row(2, "Nothing here", 3),
        row(3, "Untouched", None),
    ]
    labelled = read(json.dumps(rows))
    assert terms(labelled) == [["cup"], []]
    assert "nobody labelled skipped: 1" in labelled.describe()


def test_label_studio_names_upload_paths_and_html_positions(read):
    with pytest.raises(DataError, match="path of an uploaded file"):
        read(json.dumps([task("/data/upload/3/ab-reviews.txt", {"result": [result(0, 300, None)]})]))
    position = {"value": {"start": "/p[1]/text()[1]", "startOffset": 0, "hypertextlabels": ["A"]}}
    with pytest.raises(DataError, match="positions in HTML"):
        read(json.dumps([task("<p>tea</p>", {"result": [position]})]))


def test_a_review_that_opens_with_a_link_is_no_upload(read, terms):
    review = "https://shop.example/tea sells stale tea.Avoid"
    assert terms(read(json.dumps([task(review, {"result": [result(37, 40, "tea")]})]))) == [["tea"]]


def test_several_labels_on_a_span_give_its_first_type_and_its_sentiment(read, terms):
    content = json.dumps([task("tea", {"result": [result(0, 3, "tea", "Negative", "DRINK", "PLANT")]})])
    labelled = read(content)
    assert labelled.records[0]["terms"] == [
        {"start": 0, "end": 3, "text": "tea", "label": "DRINK", "polarity": "negative"}
    ]
    assert "several types" in labelled.describe()
    assert terms(read(content, labels=("plant",)), "label") == [["PLANT"]]


@pytest.mark.parametrize(
    "spans",
    [
        {"label": [[5, 9, "PART"]]},
        {"labels": [[5, 9, "PART"]]},
        {"entities": [{"id": 1, "label": "PART", "start_offset": 5, "end_offset": 9}], "relations": []},
        {"terms": [{"start": "5", "end": 9.0, "label": " PART"}]},
        {"aspectTerms": {"term": ["seat"], "from": [5], "to": [9], "label": ["PART"]}},
    ],
)
def test_spans_are_read_however_they_are_spelled(read, spans):
    expected = [{"text": "Soft seat", "terms": [{"start": 5, "end": 9, "text": "seat", "label": "PART"}]}]
    assert read([{"id": 1, "text": "Soft seat", **spans}]).records == expected


@pytest.mark.parametrize(("start", "end"), [(7, 11), (8, 12)])
def test_without_a_copy_the_edges_of_words_tell_how_an_emoji_was_counted(read, terms, start, end):
    assert terms(read([{"text": "🚲 Soft seat indeed", "label": [[start, end, "PART"]]}])) == [["seat"]]


def test_offsets_that_fit_both_ways_of_counting_are_reported(read, terms):
    labelled = read([{"text": "🚲🚲 a b c", "label": [[5, 6, "X"]]}])
    assert terms(labelled) == [["b"]]
    assert "in doubt: 1" in labelled.describe()


def test_prodigy_keeps_the_last_accepted_answer(read, terms):
    def answer(text, verdict, *spans):
        tokens = [{"text": text, "start": 0, "end": len(text), "id": 0}]
        spans = [{"start": start, "end": end, "label": "ASPECT"} for start, end in spans]
        return {"text": text, "tokens": tokens, "answer": verdict} | ({"spans": spans} if spans else {})

    rows = [answer("tea cup", "accept", (0, 3)), answer("tea cup", "accept", (4, 7)), answer("Hm", "accept")]
    labelled = read([*rows, answer("bad", "reject", (0, 3)), answer("odd", "ignore")])
    assert terms(labelled) == [["cup"], []]
    assert "not accepted skipped: 2" in labelled.describe()


def test_records_come_back_unchanged_with_scores_repeats_and_empty_rows(read):
    term = {"start": 2, "end": 10, "text": "air\xa0 bag", "label": "ASPECT", "score": 0.5, "polarity": "neutral"}
    spaced = {"text": "  air\xa0 bagged  ", "terms": [term]}
    records = [spaced, {"text": "", "terms": []}, spaced]
    assert read([{"answer": "reject", "label": [[0, 1, "X"]], **record} for record in records]).records == records


TYPED = [{"text": "Ada the chef", "label": [[0, 3, "PER"], [8, 12, "POS"], [0, 12, "PHRASE"]]}]


def test_labels_are_chosen_before_overlaps_are_resolved_and_untyped_merges_them(read, terms):
    assert terms(read(TYPED, labels=("PER", "POS")), "label") == [["PER", "POS"]]
    assert terms(read(TYPED, labels=("PER", "POS"), untyped=True), "label") == [["ASPECT", "ASPECT"]]
    with pytest.raises(DataError, match="no term has the label 'ORG'; the labels are 'PER', 'PHRASE', 'POS'"):
        read(TYPED, labels=("ORG",))


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ('{"text": "A big lamp", "terms": [{"start": 4, "end": 8, "text": "lamp"}]}', "of 'lamp' cover 'g la'"),
        ('{"text": "lamp", "terms": [{"start": 0, "end": 9}]}', "do not fit a text of 4 characters"),
        ('{"text": "lamp", "terms": [{"start": -2, "end": 4}]}', "do not fit"),
        ('{"text": "a b", "terms": [{"start": 1, "end": 2}]}', "no visible text"),
        ('{"text": "lamp", "terms": [{"start": 0.5, "end": 4}]}', "0.5 is not a whole number"),
        ('{"text": "lamp", "terms": [{"start": NaN, "end": 4}]}', "nan is not a whole number"),
        ('{"text": "lamp", "terms": [{"end": 4}]}', "an offset is missing"),
        ('{"text": ["lamp"], "terms": []}', "should be a string"),
        ('{"terms": []}', "has no 'text'"),
        ('{"text": "lamp", "ter', "not valid JSON"),
        ('{"text": "lamp", "x": ' + "[" * 150 + "]" * 150 + "}", "nested deeper"),
        ('{"text": "lamp", "x": ' + "[" * 50_000, "nested deeper"),
    ],
    ids=lambda value: value[:30],
)
def test_a_bad_row_stops_the_reading_or_is_skipped_and_counted(read, terms, line, cause):
    good = '{"text": "fan", "terms": [{"start": 0, "end": 3}]}'
    content = f"{good}\n\n{good}\n{line}\n{good}\n"
    with pytest.raises(DataError, match=f"input, line 4: .*{cause}"):
        read(content)
    labelled = read(content, skip_invalid=True)
    assert terms(labelled) == [["fan"]] * 3
    assert "invalid rows skipped: 1 (line 4" in labelled.describe()


def test_a_choice_about_a_span_is_its_polarity_also_when_a_tag_is_named(read, terms):
    choices = [{"type": "choices", "value": {"start": 0, "end": 3, "choices": [word]}} for word in ("Positive", "Odd")]
    content = json.dumps([task("tea", {"result": [*choices, result(0, 3, "tea", "DRINK") | {"from_name": "kind"}]})])
    for labelled in (read(content), read(content, terms_column="kind")):
        assert labelled.records[0]["terms"] == [
            {"start": 0, "end": 3, "text": "tea", "label": "DRINK", "polarity": "positive"}
        ]
        assert "not spans skipped: 1" in labelled.describe()


@pytest.mark.parametrize("label", ["Neg-Aspect", "negative_aspect_term", "ASP-NEG", "Aspect (negative)"])
def test_a_sentiment_may_stand_on_either_side_of_the_word_aspect(read, label):
    term = read([{"text": "tea", "label": [[0, 3, label]]}]).records[0]["terms"][0]
    assert (term["label"], term["polarity"]) == ("ASPECT", "negative")


def test_prodigys_binary_answers_only_correct_texts_that_were_labelled_whole(read, terms):
    def answer(verdict, start):
        return {"text": "tea cup pot", "_view_id": "ner", "answer": verdict, "spans": [[start, start + 3, "A"]]}

    whole = answer("accept", 0) | {"_view_id": "ner_manual"}
    binary = [answer("accept", 4), answer("accept", 8), answer("reject", 4), answer("accept", 0) | {"text": "jug lid"}]
    labelled = read([whole, *binary])
    assert terms(labelled) == [["tea", "pot"]] and "only binary answers left out: 1" in labelled.describe()


def test_argilla_reads_the_last_submitted_response_of_the_question_with_spans(read, terms):
    tea, cup = [{"start": 0, "end": 3}], [{"start": 4, "end": 7}]
    flat = {"text": "tea cup", "status": "completed", "mood.responses": ["good"], "q.responses": [cup, tea, cup]}
    assert terms(read([flat | {"q.responses.status": ["submitted", "submitted", "discarded"]}])) == [["tea"]]
    nested = {
        "fields": {"body": "tea cup"},
        "responses": {"q": [{"value": tea}]},
        "suggestions": {"q": {"value": cup}},
    }
    assert terms(read([nested | {"status": status} for status in ("completed", "pending")])) == [["tea"]]


def test_argillas_suggestions_alone_are_no_labels(read):
    with pytest.raises(DataError, match="suggestions are not labels"):
        read([{"text": "tea", "status": "pending", "q.suggestion": [{"start": 0, "end": 3}]}])


PAIRS = [["Hot tea", {"entities": [[4, 7, "DRINK"]]}], ["Bye", {"entities": []}]]


@pytest.mark.parametrize(
    "content", [PAIRS, json.dumps(PAIRS), json.dumps({"classes": ["DRINK"], "annotations": PAIRS})]
)
def test_spacys_pairs_are_read_as_lines_as_a_list_and_inside_an_object(read, terms, content):
    assert terms(read(content)) == [["tea"], []]
