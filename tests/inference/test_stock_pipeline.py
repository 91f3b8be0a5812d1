import random

import pytest
from huggingface_hub import ModelCard
from hypothesis import given
from hypothesis import strategies as st
from tokenizers import Tokenizer, models

from pst_hf import TaggerTrainer
from pst_hf.data import sample
from pst_hf.inference.stock_pipeline import pipeline_arguments, pipeline_terms
from pst_hf.models.loading import load_tokenizer, load_with_new_head
from pst_hf.text.spans import join_records, word_spans
from pst_hf.utils.files import read_json, read_json_lines, write_json
from tests.tiny import TAGS, arguments

RECORDS = read_json_lines(sample.TEST_FILE)


@pytest.mark.parametrize(
    ("model", "strategy"), [(models.WordPiece, "first"), (models.BPE, "simple"), (models.Unigram, "simple")]
)
def test_the_strategy_suits_the_tokenizer(tmp_path, model, strategy):
    Tokenizer(model()).save(str(tmp_path / "tokenizer.json"))
    write_json(tmp_path / "tokenizer_config.json", {"model_max_length": 512})
    assert pipeline_arguments(tmp_path) == {"aggregation_strategy": strategy, "stride": 32}


def test_the_advertised_call_returns_no_piece_of_a_word(tiny_tagger):
    texts = [record["text"] for record in RECORDS]
    edges = [
        {term["start"], term["end"]} <= {edge for word in word_spans(text) for edge in word}
        for text, terms in zip(texts, pipeline_terms(tiny_tagger, texts, "cpu"), strict=True)
        for term in terms
    ]
    assert len(edges) > 50
    assert all(edges)


def test_the_card_has_the_hubs_parameters_and_the_scores_on_long_texts(finished_run):
    card, scores = ModelCard.load(finished_run / "README.md"), read_json(finished_run / "results.json")["pipeline"]
    assert card.data["inference"] == {"parameters": {"aggregation_strategy": "first", "stride": 32}}
    ours, theirs = scores["joined"]["extract"]["f1"], scores["joined"]["f1"]
    assert min(ours, theirs) > 0
    assert f"{100 * theirs:.1f} in the stock pipeline and {100 * ours:.1f} with `pst-hf extract`" in card.text


def test_training_reads_some_batches_as_one_long_text(tiny_encoder, tmp_path):
    trainer = TaggerTrainer(
        model=load_with_new_head(str(tiny_encoder), TAGS, seed=0),
        args=arguments(tmp_path),
        train_dataset=RECORDS,
        processing_class=load_tokenizer(str(tiny_encoder)),
        long_text_probability=0.3,
    )
    rng, rows = random.Random(0), trainer.train_dataset
    counts = [len(trainer.make_examples(rows[:8], rng)) for _ in range(200)]
    assert set(counts) == {1, 8}
    assert counts.count(1) == pytest.approx(60, abs=20)
    trainer.long_text_probability = 1
    assert 400 < max(len(example["input_ids"]) for example in trainer.make_examples(rows, rng)) <= 512


@given(st.lists(st.sampled_from(RECORDS), max_size=12), st.integers(1, 300))
def test_joined_records_keep_their_terms(records, least):
    joined = join_records(records, len, least)
    found = [record["text"][term["start"] : term["end"]] for record in joined for term in record["terms"]]
    assert found == [term["text"] for record in records for term in record["terms"]][: len(found)]
    assert all(len(record["text"]) >= least for record in joined)
    assert (
        sum(len(record["text"]) + 1 for record in records) - sum(len(each["text"]) + 1 for each in joined) < 2 * least
    )
