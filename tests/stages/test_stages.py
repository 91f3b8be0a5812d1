from functools import partial

import numpy as np
import pytest
from datasets import Dataset
from hypothesis import given
from hypothesis import strategies as st

from pst_hf import Extractor, stages
from pst_hf.text.language import load_pos_tagger
from tests.tiny import dataset, record

SENTENCE = record("I like the black keyboard on this notebook.", "black keyboard")


def nouns_are_long(words):
    return ["NN" if len(word) > 5 else "X" for word in words]


def negatives(row, rule, **settings):
    rules = {rule: stages.NEGATIVE_RULES[rule]}
    candidates = stages.make_candidates({"text": [row["text"]], "terms": [row["terms"]]}, rules, **settings)
    return [[negative["text"] for negative in each] for each in candidates["negatives"]]


def test_difficulty_is_the_mean_of_the_predicted_tags_logits():
    assert stages.mean_top_logit(np.array([[4.0, 1.0, 0.0], [-3.0, -1.0, -2.0], [0.0, 1.0, 6.0]])) == 3


def test_difficulty_leaves_out_the_special_tokens(tiny_tagger):
    from transformers import AutoModelForTokenClassification, AutoTokenizer

    tokens = AutoTokenizer.from_pretrained(tiny_tagger)("The screen is good.", return_tensors="pt")
    logits = AutoModelForTokenClassification.from_pretrained(tiny_tagger)(**tokens).logits[0, 1:-1]
    score = partial(stages.score_difficulty, extractor=Extractor.from_pretrained(tiny_tagger))
    scored = Dataset.from_dict({"text": ["The screen is good."]}).map(score, batched=True, new_fingerprint="scored")
    assert scored["ease"][0] == pytest.approx(logits.max(dim=1).values.mean().item(), abs=1e-5)


def test_subsets_have_the_papers_sizes():
    assert stages.subset_sizes(10_000, 4) == [1000, 2000, 3000, 4000]
    assert stages.subset_sizes(60, 3) == [10, 20, 30]


def test_the_easiest_sentences_come_first():
    assert stages.cut_curriculum([0.1, 5.0, 3.0, -2.0, 4.0, 9.0], [1, 2, 3]) == [[5], [1, 4], [2, 0, 3]]


@given(st.lists(st.floats(-9, 9), max_size=60), st.integers(1, 7))
def test_every_sentence_is_in_one_subset(ease, rounds):
    subsets = stages.cut_curriculum(ease, stages.subset_sizes(len(ease), rounds))
    assert len(subsets) == rounds
    assert sorted(index for subset in subsets for index in subset) == list(range(len(ease)))


def test_e1_moves_the_left_boundary_by_one_word():
    assert negatives(SENTENCE, "E1") == [["the black keyboard", "keyboard"]]


def test_e2_moves_the_right_boundary_by_one_word():
    assert negatives(SENTENCE, "E2") == [["black", "black keyboard on"]]


def test_a_one_word_term_grows_but_not_past_the_sentence():
    row = record("Screen isn't good", "Screen")
    assert (negatives(row, "E1"), negatives(row, "E2")) == ([[]], [["Screen isn't"]])


def test_e3_takes_another_word_with_the_last_words_part_of_speech():
    assert negatives(SENTENCE, "E3", pos_tagger=nouns_are_long) == [["notebook"]]


def test_e3_gives_the_papers_example_with_nltks_tagger(shared):
    assert negatives(SENTENCE, "E3", pos_tagger=load_pos_tagger("en")) == [["notebook"]]


def test_e3_without_tags_takes_other_runs_of_the_terms_length():
    assert negatives(SENTENCE, "E3") == [["I like", "like the", "on this", "this notebook"]]


def test_e4_gives_the_span_another_type():
    batch = {"text": [SENTENCE["text"]], "terms": [SENTENCE["terms"]]}
    (found,) = stages.make_candidates(batch, {"E4": stages.NEGATIVE_RULES["E4"]}, ["ASPECT", "BRAND"])["negatives"]
    assert [(each["text"], each["label"]) for each in found] == [("black keyboard", "BRAND")]


def test_a_negative_never_reads_like_a_gold_term():
    row = record("battery life: the Battery is a battery", "battery life", "Battery")
    assert negatives(row, "E2")[0] == ["battery life: the"]
    assert negatives(row, "E3", pos_tagger=nouns_are_long)[1] == []


def test_candidates_are_a_map_that_gives_a_row_for_each_term():
    records = dataset([record("Good screen, bad keys", "screen", "keys"), record("Fine.")])
    candidates = records.map(stages.make_candidates, batched=True, remove_columns=records.column_names)
    assert [row["term"]["text"] for row in candidates] == ["screen", "keys"]


def test_one_rejected_term_drops_its_sentence():
    rows = Dataset.from_dict(
        {"text": ["all", "one", "edge", "none"], "acceptance": [[0.9, 0.6], [0.9, 0.49], [0.5], []]}
    )
    assert rows.filter(stages.all_terms_accepted)["text"][:] == ["all", "edge", "none"]
