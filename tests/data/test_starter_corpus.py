import json
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pst_hf import DataError
from pst_hf.data import starter
from pst_hf.data.labels.labelled import read_labelled
from pst_hf.data.pool import sentence_key
from pst_hf.text.spans import word_spans

# Shorter runs of words recur by chance.
COPIED_WORDS = 8


def runs_of_words(text, length=COPIED_WORDS):
    words = re.findall(r"\w+", text.lower())
    return {tuple(words[start : start + length]) for start in range(len(words) - length + 1)}


@given(st.lists(st.tuples(st.text("ab é😀-", min_size=1), st.sampled_from([None, "+", "-", "0"]))))
def test_a_line_gives_its_text_without_the_markup_and_the_terms_at_their_places(parts):
    record = starter.parse_line("".join(f"[{text}|{sign}]" if sign else text for text, sign in parts))
    assert record["text"] == "".join(text for text, _ in parts)
    names = {"+": "positive", "-": "negative", "0": "neutral"}
    found = [(record["text"][term["start"] : term["end"]], term["polarity"]) for term in record["terms"]]
    assert found == [(text, names[sign]) for text, sign in parts if sign]


def test_a_slip_in_the_markup_names_its_line(tmp_path, monkeypatch):
    monkeypatch.setattr(starter, "FOLDER", tmp_path)
    (tmp_path / "pets.txt").write_text("Good [food|+].\nBad [lead].\n")
    with pytest.raises(DataError, match=r"pets.txt.*line 2"):
        starter.read_corpus()


def test_the_sentences_are_distinct_and_their_terms_are_whole_words():
    corpus = starter.read_corpus()
    assert len({sentence_key(record["text"]) for record in corpus}) == len(corpus) > 3900
    assert 0.28 < sum(not record["terms"] for record in corpus) / len(corpus) < 0.38
    for record in corpus:
        starts, ends = map(set, zip(*word_spans(record["text"]), strict=True))
        assert all(term["start"] in starts and term["end"] in ends for term in record["terms"]), record["text"]


def test_the_corpus_holds_nothing_of_the_real_reviews(shared):
    labelled = [*(shared / "data").glob("semeval/*/*.xml"), *(shared / "data").glob("memd/*/*.jsonl")]
    texts = [record["text"] for file in labelled for record in read_labelled(file).records]
    for file in (shared / "data").glob("unlabeled/*.jsonl"):
        texts += [row.get("text", row.get("reviewText")) for row in map(json.loads, file.read_bytes().splitlines())]
    ours = [record["text"] for record in starter.read_corpus()]
    our_runs = set().union(*map(runs_of_words, ours))
    assert [" ".join(run) for text in texts for run in runs_of_words(text) & our_runs] == []
    sentences = set(map(sentence_key, texts))
    assert [text for text in ours if sentence_key(text) in sentences] == []
