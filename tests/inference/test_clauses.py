from itertools import pairwise

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from pst_hf.inference.decoding import OFFSET, decode_clauses
from pst_hf.text.spans import word_spans
from pst_hf.text.tags import CLAUSE_OUTPUTS


def decode(text, outputs, terms=()):
    """Decode a text in which each word switches on the outputs that `outputs` lists for it."""
    words = word_spans(text)
    on = [[name[7:] in outputs.get(text[slice(*word)], "") for name in CLAUSE_OUTPUTS] for word in words]
    clauses = decode_clauses(text, words, np.where(on, 5.0, -5.0) - OFFSET, terms)
    return [(text[each["start"] : each["end"]], each["polarity"], each["general"]) for each in clauses]


def test_the_model_cuts_a_text_without_punctuation():
    outputs = {"awful": "negative general", "crashes": "negative start", "add": "request start", "tabs": "request"}
    assert decode("awful crashes add tabs", outputs) == [
        ("awful", "negative", True),
        ("crashes", "negative", False),
        ("add tabs", "request", False),
    ]


def test_a_sentence_and_a_line_begin_a_clause_and_a_term_is_never_cut():
    outputs = {"Good": "positive", "life": "start", "Loud": "negative", "Cheap": "positive"}
    assert decode("Good battery life. Loud\n***\nCheap", outputs, terms=[(5, 17)]) == [
        ("Good battery life.", "positive", False),
        ("Loud", "negative", False),
        ("Cheap", "positive", False),
    ]


@given(st.lists(st.sampled_from(["fan", " ", ". ", "\n", "好", "!", "7"])).map("".join), st.integers(0, 99))
def test_clauses_are_in_order_and_hold_every_letter_once(text, seed):
    words = word_spans(text)
    logits = np.random.default_rng(seed).normal(size=(len(words), len(CLAUSE_OUTPUTS))) - OFFSET
    clauses = decode_clauses(text, words, logits)
    assert all(first["end"] <= second["start"] for first, second in pairwise(clauses))
    kept = "".join(text[each["start"] : each["end"]] for each in clauses)
    assert list(filter(str.isalnum, kept)) == list(filter(str.isalnum, text))
