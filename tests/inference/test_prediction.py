import json
import subprocess
import sys
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pst_hf import Extractor, PSTError
from pst_hf.data import sample
from pst_hf.inference.decoding import Tagging
from pst_hf.inference.torch_backend import window_tokenizer
from pst_hf.metrics.scores import span_scores
from pst_hf.models.loading import load_tokenizer
from pst_hf.text.spans import word_spans
from pst_hf.utils.files import read_json, read_json_lines
from tests.tiny import TAGS

PIECES = [
    "screen",
    "touchscreen",
    "é",
    "e\u0301",
    "😀",
    "\ud83d",
    "电池",
    " ",
    "\u00a0",
    "\n",
    ". ",
    "-",
    "[SEP]",
    "\u200b",
]
TEXTS = st.lists(st.sampled_from(PIECES), max_size=150).map("".join)

WITHOUT_OUR_PACKAGE = """
import json, sys
sys.modules["pst_hf"] = None
from transformers import pipeline
extract = pipeline("token-classification", model=sys.argv[1], aggregation_strategy="first", stride=32)
found = [extract(text) for text in json.load(sys.stdin)]
print(json.dumps([[{"start": t["start"], "end": t["end"], "label": t["entity_group"]} for t in ts] for ts in found]))
"""


@pytest.fixture(scope="module")
def extractor(tiny_tagger):
    return Extractor.from_pretrained(tiny_tagger)


@pytest.fixture(scope="module")
def encoder(tiny_encoder):
    return window_tokenizer(load_tokenizer(str(tiny_encoder)))


def test_a_word_takes_the_tag_of_its_first_token():
    text, offsets = "a touchscreen pen", [(0, 1), (2, 7), (7, 13), (14, 17)]
    logits = 9 * np.eye(3)[[0, 1, 0, 2]]
    assert [term["text"] for term in Tagging(TAGS).find_terms(text, offsets, logits)] == ["touchscreen pen"]
    assert Tagging(TAGS).find_terms(text, offsets, 9 * np.eye(3)[[0, 0, 1, 0]]) == []


@given(text=TEXTS, seed=st.integers(0, 9))
def test_whatever_the_logits_terms_are_whole_words_in_order(encoder, text, seed):
    offsets = encoder.tokenize([text])[0].offsets
    terms = Tagging(TAGS).find_terms(text, offsets, np.random.default_rng(seed).normal(size=(len(offsets), 3)))
    starts, ends = ({span[side] for span in word_spans(text)} for side in (0, 1))
    assert all(term["start"] in starts and term["end"] in ends for term in terms)
    assert all(first["end"] <= second["start"] for first, second in pairwise(terms))


@given(text=TEXTS)
def test_windows_judge_every_token_once(encoder, text):
    offsets = encoder.tokenize([text])[0].offsets
    windows = encoder.windows(text, offsets)
    assert [token for each in windows for token in range(each.keep_start, each.keep_end)] == list(range(len(offsets)))
    assert all(each.start <= each.keep_start and each.keep_end <= each.end <= each.start + 128 for each in windows)


def test_a_texts_logits_do_not_depend_on_its_batch(extractor):
    texts = ["", *(row["text"] for row in read_json_lines(sample.TEST_FILE)[:40])]
    for text, together in zip(texts, extractor.predict(texts), strict=True):
        np.testing.assert_allclose(together.logits, extractor.predict([text])[0].logits, atol=1e-4)


def test_one_string_is_not_taken_for_a_list_of_letters(extractor):
    with pytest.raises(TypeError, match="list of texts"):
        extractor("The screen is good.")


def test_an_encoder_without_a_head_is_refused(tiny_encoder):
    with pytest.raises(PSTError, match="not a trained tagger"):
        Extractor.from_pretrained(tiny_encoder)


def test_the_stock_pipeline_gives_the_reported_score_without_our_package(finished_run, tmp_path):
    gold = read_json_lines(sample.TEST_FILE)
    texts = [row["text"] for row in gold]
    review = " ".join(texts)
    command = [sys.executable, "-c", WITHOUT_OUR_PACKAGE, str(finished_run)]
    done = subprocess.run(command, input=json.dumps([*texts, review]).encode(), cwd=tmp_path, capture_output=True)
    *found, in_review = json.loads(done.stdout)
    reported = read_json(finished_run / "results.json")["pipeline"]["f1"]
    assert span_scores(found, [row["terms"] for row in gold])["f1"] == reported > 0
    assert in_review[-1]["end"] > 0.9 * len(review)
