"""Spreadsheets that name their terms but not their places."""

import pytest

from pst_hf.errors import DataError


@pytest.mark.parametrize(
    "cell",
    [
        "ice, WI-FI",
        "ice; wi-fi;",
        "ice | wi-fi",
        "ice\nwi-fi",
        '[""ice"", ""wi-fi""]',
        "['ice', 'wi-fi']",
        "[{'term': 'ice', 'polarity': 'positive'}, {'term': 'wi-fi'}]",
    ],
)
def test_a_list_in_a_cell_is_matched_as_whole_words(read, terms, cell):
    labelled = read(f'Review,Aspect terms\n"Nice service, no ice, Wi-Fi down","{cell}"\n', "a.csv")
    assert terms(labelled) == [["ice", "Wi-Fi"]]
    assert terms(labelled, "start") == [[17, 22]]


def test_a_windows_sheet_with_a_title_and_semicolons(read, terms):
    content = 'May export;\r\n;\r\nComment;Terms\r\n"Crème brûlée; fine Port";crème brûlée, port\r\nBye;\r\n'
    assert terms(read(content.encode("cp1252"), "a.csv")) == [["Crème brûlée", "Port"], []]


@pytest.mark.parametrize(
    "marker", ["", "NULL", "noaspectterm", "none", "N/A", "-", "[]", "[{'term': 'noaspectterm'}]"]
)
def test_markers_mean_no_term(read, terms, marker):
    assert terms(read(f"text,aspects\nNone of it was null,{marker}\n")) == [[]]


def test_every_occurrence_is_marked_but_not_inside_a_longer_term(read, terms):
    labelled = read([{"text": "Battery ok, battery life no, battery yes", "aspects": ["battery", "battery life"]}])
    assert terms(labelled) == [["Battery", "battery life", "battery"]]
    assert "several occurrences: 1" in labelled.describe()


def test_accents_quotes_thousands_and_chinese_match(read, terms):
    content = 'text,terms\nCafe\u0301 chef’s hat,"café,chef\'s hat"\n"A 5,000 mAh cell","5,000 mAh"\n屏幕太暗,屏幕\n'
    assert terms(read(content)) == [["Cafe\u0301", "chef’s hat"], ["5,000 mAh"], ["屏幕"]]


ROW_PER_TERM = """sentence,aspect,sentiment
"Good salt, pepper squid and tea","salt, pepper squid",Positive
Bye,NULL,
"Good salt, pepper squid and tea",{},NEG
"""


def test_one_row_for_each_term(read, terms):
    labelled = read(ROW_PER_TERM.format("tea"))
    assert terms(labelled) == [["salt, pepper squid", "tea"], []]
    assert terms(labelled, "polarity") == [["positive", "negative"], []]


def test_a_missing_term_is_a_fault_that_takes_its_whole_sentence(read):
    with pytest.raises(DataError, match="line 4: the term 'pie' is not in the text as whole words"):
        read(ROW_PER_TERM.format("pie"))
    assert read(ROW_PER_TERM.format("pie"), skip_invalid=True).records == [{"text": "Bye", "terms": []}]


def test_offset_columns_pick_the_occurrence(read, terms):
    assert terms(read("Sentence,Aspect Term,from,to\ntea and tea,tea,8,11\n"), "start") == [[8]]


def test_a_list_of_polarities_follows_the_terms(read, terms):
    content = "text,aspects,polarity\ntea and cake,cake;tea,{}\n"
    assert terms(read(content.format("negative;positive")), "polarity") == [["positive", "negative"]]
    with pytest.raises(DataError, match="2 terms but 3 polarities"):
        read(content.format("pos;pos;neg"))


def test_columns_with_unusual_names_are_asked_for(read, terms):
    content = "Avis,Sujets\nLe thé est froid,thé\n"
    with pytest.raises(DataError, match=r"'Avis', 'Sujets'.* --terms_column"):
        read(content, "a.csv")
    assert terms(read(content, "a.csv", terms_column="sujets")) == [["thé"]]


def test_a_term_is_found_inside_a_word_only_at_its_edge_and_only_if_it_is_nowhere_whole(read, terms):
    labelled = read("text,terms\nGreatUSB  ports,usb ports\nNice ice,ice\n")
    assert terms(labelled) == [["USB  ports"], ["ice"]]
    assert "inside a word: 1" in labelled.describe()
    with pytest.raises(DataError, match="'ice' is not in the text"):
        read("text,terms\nHigh prices,ice\n")


@pytest.mark.parametrize(
    "header",
    [
        "Aspect1,Polarity1,Aspect2,Polarity2",
        "term,sentiment,term,sentiment",
        "aspect,polarity,aspect.1,polarity.1",
        "aspect_1,aspect_1_sentiment,aspect_2,aspect_2_sentiment",
    ],
)
def test_each_term_may_have_columns_of_its_own(read, terms, header):
    labelled = read(f"text,{header}\ntea and cake,cake,neg,tea,pos\nBye,,,,\n", "a.csv")
    assert terms(labelled, "polarity") == [["positive", "negative"], []]
    assert not labelled.reading.warning_lines()


def test_a_named_column_with_a_number_brings_no_others(read, terms):
    assert terms(read("text,coder 1,coder 2\ntea and cake,tea,cake\n", terms_column="coder 2")) == [["cake"]]


@pytest.mark.parametrize(
    ("rows", "label"),
    [("tea,tea,DRINK\nBye,,", "DRINK"), ("tea,tea,spam\nBye,,ham", "ASPECT"), ("tea,tea,1", "ASPECT")],
)
def test_a_label_column_is_read_if_it_belongs_to_the_terms_and_named_otherwise(read, terms, rows, label):
    labelled = read(f"text,term,label\n{rows}\n")
    assert terms(labelled, "label")[0] == [label]
    assert ("the column 'label' was not read" in labelled.describe()) == (label == "ASPECT")


LABELLED = "text,aspect,label\nHot tea,tea,{}\nDry cake,cake,{}\n"


@pytest.mark.parametrize("labels", [("Good", "Bad"), ("genuine", "fake")])
def test_a_column_that_is_read_as_types_says_so_and_how_to_merge_them(read, terms, labels):
    labelled = read(LABELLED.format(*labels))
    assert terms(labelled, "label") == [[label] for label in labels]
    (warning,) = labelled.reading.warning_lines()
    assert f"'label' that were read as the terms' types: 2, such as {labels[0]!r} (line 2)" in warning
    assert "--untyped merges them" in warning
    untyped = read(LABELLED.format(*labels), untyped=True)
    assert terms(untyped, "label") == [["ASPECT"]] * 2 and not untyped.reading.warning_lines()


@pytest.mark.parametrize("labels", [("positive", "very negative"), ("mixed", "NEG")])
def test_polarities_among_other_words_give_no_types(read, terms, labels):
    labelled = read(LABELLED.format(*labels))
    assert terms(labelled, "label") == [["ASPECT"]] * 2
    assert "the column 'label' was not read" in labelled.describe()


def test_a_label_column_of_polarities_alone_gives_them_without_a_warning(read, terms):
    labelled = read("text,aspects,label\nHot tea,tea,positive\nDry cake and jam,cake;jam,NEG;neutral\n")
    assert terms(labelled, "polarity") == [["positive"], ["negative", "neutral"]]
    assert not labelled.reading.warning_lines()


def test_offset_columns_need_no_column_of_terms(read, terms):
    assert terms(read("text,start,end,type\nHot tea,4,7,DRINK\nBye,,,\n"), "label") == [["DRINK"], []]


def test_a_text_that_is_written_once_has_the_terms_in_the_rows_below(read, terms):
    assert terms(read("text,aspect\ntea and cake,tea\n,cake\nBye,\n")) == [["tea", "cake"], []]
    with pytest.raises(DataError, match="line 3: the term 'pie' is not in the text"):
        read("text,aspect\ntea and cake,tea\n,pie\n")


@pytest.mark.parametrize(
    "labels",
    [
        {"Triplets": [{"Aspect Term": "tea", "Opinion": "Cold", "Sentiment": "NEG"}]},
        {"labels": [["tea", "drinks quality", "negative", "Cold"]]},
    ],
)
def test_objects_and_quads_are_found_under_any_name(read, terms, labels):
    assert terms(read([{"Sentence": "Cold tea", **labels}]), "polarity") == [["negative"]]
