from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from pst_hf.inference.decoding import ReadingComprehension
from pst_hf.text.spans import word_spans

TEXT = "battery life screen keys"


@pytest.mark.parametrize(
    ("starts", "ends", "terms"),
    [
        ([5, -5, 5, 5], [-5, 5, 5, 5], ["battery life", "screen", "keys"]),
        ([9, -5, -5, 2], [-5, 2, -5, 9], ["battery life", "keys"]),
        ([5, -5, -5, -5], [-3, -1, -9, -9], ["battery life"]),
        ([1, -5, -5, -5], [-3, -2, -9, -9], []),
        ([2, 5, -5, -5], [-9, 5, -9, -9], ["life"]),
        ([-9, -9, -9, 5], [5, -9, -9, -9], []),
    ],
)
def test_starts_are_paired_with_ends(starts, ends, terms):
    found = ReadingComprehension(["A"]).find_terms(TEXT, word_spans(TEXT), np.array([starts, ends], dtype=float).T)
    assert [term["text"] for term in found] == terms


@given(arrays(np.float32, (6, 4), elements=st.floats(-200, 200, width=32)))
def test_answers_are_whole_words_in_order_and_never_overlap(logits):
    tokens = [(0, 3), (3, 7), (8, 12), (12, 13), (13, 19), (20, 24)]
    found = ReadingComprehension(["A", "B"]).find_terms(TEXT, tokens, logits)
    assert all(first["end"] < second["start"] for first, second in pairwise(found))
    for term in found:
        assert set(term["text"].split(" ")) <= set(TEXT.split())
        assert 0.5 <= term["score"] <= 1
