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
    with pytest.raises(DataError, match="line 4: the term 'te' is not in the text as whole words"):
        read(ROW_PER_TERM.format("te"))
    assert read(ROW_PER_TERM.format("te"), skip_invalid=True).records == [{"text": "Bye", "terms": []}]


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
