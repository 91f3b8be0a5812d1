"""Offsets that are not counted in characters with an exclusive end."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pst_hf.data.labels.labelled import read_labelled
from pst_hf.errors import DataError


def utf16(text):
    return len(text.encode("utf-16-le")) // 2


# From the text before a term, and the text up to its end.
COUNTINGS = {
    "characters": lambda before, upto: (len(before), len(upto)),
    "inclusive": lambda before, upto: (len(before), len(upto) - 1),
    "from one": lambda before, upto: (len(before) + 1, len(upto) + 1),
    "from one, inclusive": lambda before, upto: (len(before) + 1, len(upto)),
    "bytes": lambda before, upto: (len(before.encode()), len(upto.encode())),
    "UTF-16": lambda before, upto: (utf16(before), utf16(upto)),
    "browser": lambda before, upto: (utf16(before.replace("\r", "")), utf16(upto.replace("\r", ""))),
    "words": lambda before, upto: (len(before.split()), len(upto.split())),
    "inclusive words": lambda before, upto: (len(before.split()), len(upto.split()) - 1),
}
PIECES = st.lists(st.sampled_from(["the ", "très ", "a ", "😀 ", "so\r\n", "wow, "]), max_size=6).map("".join)


@pytest.mark.parametrize("counting", COUNTINGS)
@settings(max_examples=20)
@given(st.lists(st.tuples(PIECES, st.sampled_from(["handle", "café table"]), PIECES), min_size=1, max_size=4))
def test_with_a_copy_of_the_term_any_counting_gives_the_true_places(tmp_path_factory, counting, rows):
    path = tmp_path_factory.getbasetemp() / "counted.jsonl"
    with path.open("w") as file:
        for before, term, after in rows:
            start, end = COUNTINGS[counting](before, before + term)
            span = {"start": start, "end": end, "text": term}
            print(json.dumps({"text": f"{before}{term} {after}", "spans": [span]}), file=file)
    found = [(term["start"], term["text"]) for record in read_labelled(path).records for term in record["terms"]]
    assert found == [(len(before), term) for before, term, _ in rows]


@pytest.mark.parametrize("counting", COUNTINGS)
def test_without_a_copy_the_edges_of_words_tell_the_counting(read, terms, counting):
    parts = [
        ("Très 😀😀 bon\r\n", "café table", " indeed"),
        ("Wobbly ", "handle", ""),
        ("Sadly, déjà vu ", "hinge", " too"),
    ]
    rows = [{"text": "".join(p), "label": [[*COUNTINGS[counting](p[0], p[0] + p[1]), "ASP"]]} for p in parts]
    labelled = read(rows)
    assert terms(labelled) == [["café table"], ["handle"], ["hinge"]]
    assert ("They were converted." in labelled.describe()) == (counting != "characters")


def test_a_few_cut_words_do_not_change_the_counting_of_the_others(read, terms):
    rows = [{"text": text, "label": [[0, 3, "ASP"]]} for text in ("lids", "pot.", "cup.")]
    assert terms(read(rows)) == [["lid"], ["pot"], ["cup"]]


@pytest.mark.parametrize("stems", [0, 1])
def test_offsets_from_one_take_in_no_space_or_punctuation(read, terms, stems):
    rows = [{"text": "Thin lid, hot handle too", "label": [[6, 9, "ASP"], [15, 21, "ASP"]]}] * 5
    labelled = read(rows + [{"text": "Big pots", "label": [[5, 8, "ASP"]]}] * stems)
    assert terms(labelled) == [["lid", "handle"]] * 5 + [["pot"]] * stems
    assert f"offsets count from 1: {10 + stems}, such as 6 to 9 for 'lid'" in labelled.describe()


def test_texts_with_one_emoji_do_not_hide_that_a_file_counts_from_one(read, terms):
    rows = [{"text": "😀 pot too", "label": [[3, 6, "ASP"]]}] * 2 + [{"text": "lid too", "label": [[1, 4, "ASP"]]}]
    assert terms(read(rows)) == [["pot"], ["pot"], ["lid"]]


def test_stems_of_plurals_alone_are_no_sign_of_inclusive_ends(read, terms):
    stems = [{"text": text, "label": [[4, 7, "ASP"]]} for text in ("The lids fit.", "Big pots")]
    assert terms(read(stems)) == [["lid"], ["pot"]]
    assert "inside a word: 2" in read(stems).describe()
    assert terms(read([*stems, {"text": "A handle", "label": [[2, 7, "ASP"]]}])) == [["lids"], ["pots"], ["handle"]]
    assert terms(read([{"text": "Big pots", "spans": [{"start": 4, "end": 7, "text": "pots"}]}])) == [["pots"]]


def test_word_positions_count_the_files_own_tokens(read, terms):
    tokens = ["Honestly", ",", "it", "'s", "the", "lid", "."]
    assert terms(read([{"text": "Honestly, it's the lid.", "tokens": tokens, "ner": [[5, 6, "A"]]}])) == [["lid"]]


def test_offsets_made_for_other_texts_are_refused(read):
    rows = [
        {"text": f"Update: wobbly {term} again", "label": [[12, 12 + len(term), "ASP"]]}
        for term in ("handle", "hinge")
    ]
    with pytest.raises(DataError, match="line 1: the offsets 12 to 18 cover 'ly han', and 2 of the 2 terms begin"):
        read(rows)


@pytest.mark.parametrize(
    "row",
    [
        {"tokens": ["Dim", "rear", "light"], "entities": [{"start": 1, "end": 3, "type": "aspect"}]},
        {"tokenized_text": ["Dim", "rear", "light", "."], "ner": [[1, 2, "aspect"]]},
        {"words": ["Dim", "rear", "light", "."], "spans": [{"start": 1, "end": 2, "text": "rear light"}]},
        {"token": ["Dim", "rear", "light", "."], "aspects": [{"from": 1, "to": 3, "term": ["rear", "light"]}]},
    ],
)
def test_spans_beside_tokens_alone_count_the_tokens(read, terms, row):
    assert terms(read([row])) == [["rear light"]]


def test_token_numbers_past_the_end_are_a_fault(read):
    with pytest.raises(DataError, match=r"line 1: the offsets 1 to 7 do not fit the text, if they count words"):
        read([{"tokens": ["Dim", "light"], "entities": [[1, 7, "aspect"]]}])
