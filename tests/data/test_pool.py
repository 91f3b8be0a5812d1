import logging
import socket

import nltk
import pytest

from pst_hf.data import pool
from pst_hf.data.pool import build_pool, sentence_key
from pst_hf.text import language
from pst_hf.text.language import load_pos_tagger, load_sentence_splitter


@pytest.fixture(autouse=True)
def downloads(monkeypatch, caplog):
    """The packages asked of a downloader that finds no network."""
    asked = []

    def download(package, **_):
        asked.append((package, socket.getdefaulttimeout()))
        return False

    monkeypatch.setattr(nltk, "download", download)
    caplog.set_level(logging.INFO, "pst_hf")
    language._download.cache_clear()
    return asked


@pytest.fixture
def no_nltk_data(monkeypatch):
    monkeypatch.setattr(nltk.data, "path", [])


def test_reviews_are_unescaped_split_and_rid_of_repeats():
    reviews = ["Fish &amp; chips.<br />R&B&notes too!", "fish & CHIPS", "The staff is kind. :-)", "", "", "Held out."]
    built = build_pool(reviews, size=10, seed=0, exclude=["Hello there. The staff is kind!", "held out"])
    assert sorted(built.sentences) == ["Fish & chips.", "R&B&notes too!"]
    assert built.description == (
        "6 reviews, 6 sentences; dropped 1 repeated, 2 that repeat a held-out sentence and 1 without a word; sampled 2"
    )


def test_apostrophes_are_restored_only_on_request_and_only_where_sure():
    review = "Im sure its fine, we were well but cant say Dont"
    assert build_pool([review], size=1, seed=0).sentences == [review]
    restored = build_pool([review], size=1, seed=0, restore_apostrophes=True).sentences
    assert restored == ["I'm sure its fine, we were well but can't say Don't"]


def test_a_large_file_is_sampled_evenly_by_the_seed_alone(monkeypatch):
    monkeypatch.setattr(pool, "MIN_REVIEWS_SPLIT", 10)
    reviews = [f"review {number}" for number in range(4000)]
    built = build_pool(iter(reviews + ["review 1"] * 4000), size=100, seed=1)
    assert "8,000 reviews (a sample of 500 split)" in built.description
    assert len(set(built.sentences)) == 100
    assert 35 < sum(int(sentence.split()[1]) < 2000 for sentence in built.sentences) < 65
    assert build_pool(reviews[::-1], size=100, seed=1).sentences == built.sentences
    assert build_pool(reviews, size=100, seed=2).sentences != built.sentences


def test_sentence_keys_ignore_only_case_spacing_and_punctuation():
    assert sentence_key(" Cafe\u0301, isn’t it? ") == sentence_key("CAFÉ isnt it") != sentence_key("Cafe isnt it")


@pytest.mark.parametrize("code", ["en", "und"])
def test_sentences_are_split_without_nltk_data(no_nltk_data, code):
    text = "Mr. Li paid $3.50 on shop.com. It won't charge.The end!\n\n屏幕很亮。“电池好！”还行"
    expected = ["Mr. Li paid $3.50 on shop.com.", "It won't charge.", "The end!", "屏幕很亮。", "“电池好！”", "还行"]
    assert load_sentence_splitter(code)(text) == expected


def test_missing_data_is_asked_for_once_with_a_timeout_and_reported_in_a_line(no_nltk_data, downloads, caplog):
    assert load_pos_tagger("en") is None
    assert len(caplog.messages) == 1
    assert load_pos_tagger("en") is None
    assert downloads == [("averaged_perceptron_tagger_eng", language.DOWNLOAD_TIMEOUT_SECONDS)]
    assert socket.getdefaulttimeout() is None


def test_a_language_without_a_tagger_downloads_nothing(downloads, caplog):
    assert load_pos_tagger("zh") is None
    assert not downloads
    assert "'zh'" in caplog.text


def test_installed_data_is_used(shared, downloads):
    assert load_pos_tagger("en")(["the", "screen", "is", "bright"]) == ["DT", "NN", "VBZ", "JJ"]
    assert load_sentence_splitter("en")("Acme Corp. sold it. Fine.") == ["Acme Corp. sold it.", "Fine."]
    assert not downloads
