import csv
import json
import random
from pathlib import Path

import numpy as np
import pytest
import torch

from faults import train
from faults.train import Example, Point
from pst_hf.data.pool import sentence_key
from pst_hf.insights import embedding
from pst_hf.insights.cache import Cache
from pst_hf.models.loading import load_classifier, load_tokenizer

RECIPES = Path(train.__file__).parents[1]
NOISE, PRICE = Point("problem", "noise", None), Point("problem", "price", None)
EXAMPLES = [
    Example("the fan is loud", "shop", NOISE, is_plain=True),
    Example("the price is loud and bad", "shop", NOISE),
    Example("the price is bad", "shop", PRICE, is_plain=True),
    Example("the fan is not a good price", "shop", PRICE),
    Example("i have it", "shop"),
]


@pytest.fixture(scope="module")
def written():
    return {sentence_key(each.text) for folder in ("english", "languages") for each in train.read_examples(folder)}


def test_no_planted_report_is_in_the_training_text(written):
    planted = json.loads((RECIPES / "benchmarks" / "planted_faults.json").read_text("utf-8"))
    reports = [text for export in planted.values() for texts in export.values() for text in texts]
    assert [text for text in reports if sentence_key(text) in written] == []


def test_no_sentence_of_the_polarity_cases_is_in_the_training_text(written, shared):
    for name in ("no_complaints_about", "wishes_and_sarcasm", "two_sentences"):
        with (shared / "cases" / "findings" / f"{name}.csv").open(encoding="utf-8") as file:
            assert [row["text"] for row in csv.DictReader(file) if sentence_key(row["text"]) in written] == []


def test_saved_changes_tell_a_point_from_a_story_and_leave_plain_vectors_alone(tiny_encoder, tmp_path, monkeypatch):
    def load_encoder(_):
        return load_classifier(str(tiny_encoder)).base_model, load_tokenizer(str(tiny_encoder))

    monkeypatch.setattr(embedding.builtin, "load_encoder", load_encoder)
    monkeypatch.setattr(embedding, "tuning_file", lambda _: tmp_path / "changes.safetensors")
    monkeypatch.setattr(train, "BATCH_SIZE", len(EXAMPLES))
    monkeypatch.setattr(train, "LEARNING_RATE", 2e-2)
    torch.manual_seed(0)
    model, texts = train.Tuned(*load_encoder(None)), [each.text for each in EXAMPLES]
    with torch.no_grad():
        plain = model(texts)
    train.train(model, EXAMPLES * 300, random.Random(0))
    model.save(tmp_path / "changes.safetensors")

    embed = embedding.Embedder(embedding.ENGLISH_EMBEDDINGS, torch.device("cpu"), 1, Cache(None))
    vectors, chances, _ = map(np.array, zip(*embed.meanings(texts), strict=True))
    with torch.no_grad():
        np.testing.assert_allclose(vectors, model(texts), atol=0.02)
    assert (vectors[:4] @ vectors[4]).max() < train.NO_POINT_COSINE < (plain[:4] @ plain[4]).min()
    assert (chances > 0.5).tolist() == [True, True, True, True, False]
    np.testing.assert_allclose(embed(texts), embedding.unit(plain.numpy() - embed._shift), atol=0.05)
