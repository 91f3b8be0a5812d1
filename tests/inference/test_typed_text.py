"""Emoji, line breaks, markup and ragged edges, from the tokenizer to the terms."""

import csv
import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from tokenizers import AddedToken, Tokenizer, models, normalizers, pre_tokenizers
from transformers import AutoTokenizer, BertTokenizer, PreTrainedTokenizerFast, pipeline

from pst_hf import Extractor
from pst_hf.data import sample
from pst_hf.inference.decoding import ReadingComprehension, Tagging
from pst_hf.inference.torch_backend import window_tokenizer
from pst_hf.models.loading import load_tokenizer, save_tokenizer
from pst_hf.text.cleaning import plain_text, separates
from pst_hf.utils.files import read_json, read_json_lines
from tests.tiny import TAGS

PIECES = ["screen", "fan", "with", " ", " ", "\n", "(", ")", ",", "😍", "❤️", "<b>", "</b>", "<br>", "&amp;", "&nbsp;"]
TEXTS = st.lists(st.sampled_from(PIECES), max_size=25).map("".join)


@pytest.fixture(scope="module")
def stock_tokenizer(tiny_encoder):
    """As other people's encoders have it, and the models that version 0.2.0 saved."""
    return BertTokenizer(vocab=load_tokenizer(str(tiny_encoder)).get_vocab())


@pytest.fixture(scope="module")
def encoder(stock_tokenizer):
    return window_tokenizer(stock_tokenizer)


@pytest.fixture(scope="module")
def saved_tokenizer(tiny_encoder):
    return AutoTokenizer.from_pretrained(tiny_encoder)


@pytest.fixture(scope="module")
def extractor(tiny_tagger):
    return Extractor.from_pretrained(tiny_tagger)


def all_inside(encoder, text):
    """The terms of a model that takes the whole text for one term."""
    offsets = encoder.tokenize([text])[0].offsets
    return [term["text"] for term in Tagging(TAGS).find_terms(text, offsets, 9 * np.eye(3)[[2] * len(offsets)])]


def reviews(shared, name):
    with (shared / "cases" / "reviews" / name).open(encoding="utf-8", newline="") as file:
        return [row["review"] for row in csv.DictReader(file)]


@pytest.mark.parametrize(
    ("text", "terms"),
    [
        ("screen 😍", ["screen"]),
        ("screen😍fan", ["screen", "fan"]),
        ("screen\r\n- fan<br />keys\vports", ["screen", "fan", "keys", "ports"]),
        ("<b>Screen</b>&nbsp;size", ["Screen</b>&nbsp;size"]),
        ("caf&eacute; &amp;", ["caf&eacute;"]),
        ("screen with the", ["screen"]),
        ("OS (", ["OS"]),
        ('(fan"', ["fan"]),
        ("with\n'\n!", []),
    ],
)
def test_terms_are_split_and_trimmed(encoder, text, terms):
    assert all_inside(encoder, text) == terms


@pytest.mark.parametrize(
    "term", ["OS (Vista)", '15"', '"sales" team', "check in", "C++", ".NET", "$", "-5 C", "stegt and", "《三体》"]
)
def test_unusual_terms_stay_whole(encoder, term):
    assert all_inside(encoder, term) == [term]


@given(text=TEXTS, seed=st.integers(0, 9))
def test_whatever_the_logits_no_term_holds_a_break_or_ends_badly(encoder, text, seed):
    offsets = encoder.tokenize([text])[0].offsets
    logits = np.random.default_rng(seed).normal(size=(len(offsets), 3))
    answers = ReadingComprehension(["A"]).find_terms(text, offsets, logits[:, :2])
    for term in Tagging(TAGS).find_terms(text, offsets, logits) + answers:
        assert term["text"] == text[term["start"] : term["end"]] == term["text"].strip()
        assert not separates(term["text"])
        assert not term["text"].endswith((" with", "(", ",", ">"))


def test_plain_text_keeps_its_tokens(stock_tokenizer, saved_tokenizer, encoder):
    texts = [row["text"] for row in read_json_lines(sample.TEST_FILE)]
    expected = stock_tokenizer(texts, add_special_tokens=False, return_offsets_mapping=True)
    assert encoder.tokenize(texts) == list(zip(expected.input_ids, expected.offset_mapping, strict=True))
    assert dict(saved_tokenizer(texts)) == dict(stock_tokenizer(texts))


def test_a_long_text_is_cut_at_sentence_ends_behind_markup(encoder):
    text = "<i>the screen is good and the fan is loud.</i> " * 10
    assert len(encoder.windows(text, encoder.tokenize([text])[0].offsets)) == 10


@given(text=TEXTS)
def test_the_saved_tokenizer_alone_reads_what_we_read(saved_tokenizer, encoder, text):
    assert saved_tokenizer(text, add_special_tokens=False).input_ids == encoder.tokenize([text])[0].ids


def test_the_stock_pipeline_finds_a_term_beside_an_emoji(tiny_tagger):
    text = "<p>The screen😍 is great.</p>"
    found = pipeline("token-classification", model=str(tiny_tagger), aggregation_strategy="simple")(text)
    assert [text[each["start"] : each["end"]] for each in found] == ["screen"]


def test_a_tokenizer_is_saved_in_the_form_that_transformers_4_loads(tmp_path):
    backend = Tokenizer(models.WordLevel({"?": 0, "fan": 1}, "?"))
    backend.normalizer, backend.pre_tokenizer = normalizers.Lowercase(), pre_tokenizers.Whitespace()
    backend.add_tokens([AddedToken("<b>", normalized=True)])
    save_tokenizer(PreTrainedTokenizerFast(tokenizer_object=backend, extra_special_tokens=["<x>"]), tmp_path / "once")
    config = read_json(tmp_path / "once" / "tokenizer_config.json")
    assert (config["tokenizer_class"], config["additional_special_tokens"]) == ("PreTrainedTokenizerFast", ["<x>"])
    loaded = AutoTokenizer.from_pretrained(tmp_path / "once")
    assert loaded.tokenize("FAN😍 <b>") == ["fan", "<b>"]
    save_tokenizer(loaded, tmp_path / "twice")
    once, twice = (
        json.dumps(read_json(tmp_path / name / "tokenizer.json")["normalizer"]) for name in ("once", "twice")
    )
    assert once == twice


def test_case_emoji(extractor, shared):
    typed = reviews(shared, "emoji.csv")
    bare = [text.encode("ascii", "ignore").decode() for text in typed]
    found, expected = ([[term["text"] for term in terms] for terms in extractor(texts)] for texts in (typed, bare))
    assert found == expected
    assert "screen" in found[0]


def test_case_line_lists(encoder, shared):
    for text in reviews(shared, "line_lists.csv"):
        assert all_inside(encoder, text) == [line.rstrip(":") for line in text.splitlines() if line]


def test_case_html(extractor, encoder, shared):
    text = reviews(shared, "html.csv")[2]
    assert "battery life" in [plain_text(term["text"]).text for term in extractor([text])[0]]
    assert (
        encoder.tokenize([text])[0].ids
        == encoder.tokenize(["The battery life is short. Screen resolution is low."])[0].ids
    )
