import csv
import random
import re
from pathlib import Path

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from builtin import corpus, passages, shipping, teaching, training
from builtin.real_reviews import Opinion, Review, read_dmaste
from pst_hf import Extractor
from pst_hf.data.pool import sentence_key
from pst_hf.models import builtin
from pst_hf.text.spans import word_spans

LINE = "The [fan|-] is loud {-} but I love it. {+*} Add a [usb port|-]! {?}"


@pytest.fixture(scope="module")
def written():
    return [review for file in sorted(corpus.FOLDER.glob("*/*.txt")) for review in corpus.read_file(file)]


def test_a_line_gives_its_text_terms_and_clauses():
    review = corpus.parse_review(LINE)
    assert review["text"] == "The fan is loud but I love it. Add a usb port!"
    assert [term["text"] for term in review["terms"]] == ["fan", "usb port"]
    assert [(review["text"][c["start"] : c["end"]], c["polarity"], c["general"]) for c in review["clauses"]] == [
        ("The fan is loud", "negative", False),
        ("but I love it.", "positive", True),
        ("Add a usb port!", "request", False),
    ]


def test_every_review_ends_a_clause_and_its_terms_are_whole_words(written):
    for review in written:
        starts, ends = map(set, zip(*word_spans(review["text"]), strict=True))
        assert all(term["start"] in starts and term["end"] in ends for term in review["terms"]), review["text"]
        assert review["clauses"][-1]["end"] == len(review["text"])


def test_no_sentence_that_scores_the_models_is_in_the_corpus(written, shared):
    held_out = [each["text"] for each in corpus.read_file(Path(corpus.FOLDER.parent, "tricky_test.txt"))]
    for name in ("no_complaints_about", "wishes_and_sarcasm", "two_sentences"):
        with (shared / "cases" / "findings" / f"{name}.csv").open(encoding="utf-8") as file:
            held_out += [row["text"] for row in csv.DictReader(file)]
    ours = {sentence_key(part) for each in written for part in (each["text"], *re.split(r"[.!?] ", each["text"]))}
    assert [text for text in held_out if sentence_key(text) in ours] == []


def test_real_reviews_get_their_spacing_back(tmp_path):
    (file := tmp_path / "dmaste" / "home" / "train.txt").parent.mkdir(parents=True)
    file.write_text("I haven ' t used the \" lid \" ( $ 3 . 50 ) , it 's bad .####[([7], [18], 'NEG')]####Tools\n")
    (review,) = read_dmaste(tmp_path, ["home"])
    assert review.text == "I haven't used the \"lid\" ($3.50), it's bad."
    assert [review.text[slice(*span)] for span in review.opinions[0][:2]] == ["lid", "bad"]


@given(st.integers(0, 50))
def test_cutting_and_joining_keep_every_word_with_its_targets(seed):
    passage = passages.from_corpus(corpus.parse_review(LINE))

    def rows(all_passages):
        pairs = ((each.text[a:b], *row) for each in all_passages for (a, b), row in zip(*each[1:3], strict=True))
        return sorted(pairs)

    assert rows(passages.vary_lengths([passage] * 40, random.Random(seed), 0.5)) == rows([passage] * 40)


def test_peoples_labels_overrule_the_teachers_polarity_but_not_its_terms():
    passage = passages.from_real(Review("The fan is loud", [Opinion((4, 7), (11, 15), "negative")]))
    predicted = passages.from_corpus(corpus.parse_review("The [fan|+] is loud {+}")).targets
    predicted[1, passages.POLARITY], predicted[:, passages.CLAUSE] = [0.2, 0, 0.8], [0.2, 0, 0.8, 0]
    targets = teaching.taught(passage, predicted).targets
    assert targets[:, passages.TAG].argmax(axis=1).tolist() == [0, 1, 0, 0]
    assert targets[1, passages.POLARITY].argmax() == 0
    assert targets[:, passages.CLAUSE].argmax(axis=1).tolist() == [0] * 4


@pytest.mark.parametrize("rank", [None, 8])
def test_a_shipped_model_reads_what_it_was_taught(tiny_encoder, tmp_path, monkeypatch, rank):
    for download in ("builtin.shipping.hf_hub_download", "huggingface_hub.hf_hub_download"):
        monkeypatch.setattr(download, lambda name, file, **_: Path(name, file))
    encoder = training.Encoder(str(tiny_encoder), "main", 2e-2, batch_tokens=30, rank=rank, hardened=not rank)
    review = corpus.parse_review(LINE)
    training.train(encoder, [passages.from_corpus(review)] * 900, tmp_path)
    shipping.ship(encoder, tmp_path, tmp_path / "shipped")
    model, tokenizer = builtin.assemble(tmp_path / "shipped")

    (reading,) = Extractor.from_model(model, tokenizer).read([review["text"]])
    for part in ("terms", "clauses"):
        assert [{name: each[name] for name in review[part][0]} for each in reading[part]] == review[part]
    inputs = tokenizer(review["text"], return_tensors="pt")
    with torch.no_grad():
        states = [each.bert(**inputs)[0] for each in (model, training.load(encoder, tmp_path)[0].eval())]
    np.testing.assert_allclose(*states, atol=0.05)
