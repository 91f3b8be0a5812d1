"""A delivered model with less vocabulary than its multilingual encoder."""

import random
from string import ascii_letters, digits, punctuation
from unittest.mock import patch

import pytest
import torch
from tokenizers import Tokenizer, models, pre_tokenizers, processors
from transformers import AutoModel, PreTrainedTokenizerFast, XLMRobertaConfig, pipeline

from pst_hf import Extractor, PSTConfig, PSTError
from pst_hf.data import sample
from pst_hf.inference.torch_backend import window_tokenizer
from pst_hf.methods.planning import plan_run
from pst_hf.metrics.scores import span_scores
from pst_hf.models.layers import trim_vocabulary
from pst_hf.models.loading import load_tokenizer, load_with_new_head, save_model
from pst_hf.publish.card import reproduction
from pst_hf.run.encoders import Encoder
from pst_hf.utils.files import read_json_lines
from tests.tiny import TAGS, distilling, quick_run, sample_data, typed_results

ALPHABET = ascii_letters + digits + punctuation + "экран电池"
FOREIGN = ["▁экран", "电池", "▁zqxj"]
SPECIAL = {"cls_token": "<s>", "pad_token": "<pad>", "sep_token": "</s>", "unk_token": "<unk>"}


@pytest.fixture(scope="module")
def encoder(tmp_path_factory):
    """An XLM-R with random weights, whose commonest pieces are foreign and whose mask comes last."""
    rows = [*read_json_lines(sample.TRAIN_FILE), *read_json_lines(sample.TEST_FILE)]
    words = sorted({f"▁{word.strip(punctuation)}" for row in rows for word in row["text"].split()} - {"▁"})
    pieces = [*SPECIAL.values(), "▁", *ALPHABET, *FOREIGN, *words, "<mask>"]
    backend = Tokenizer(models.Unigram([(piece, -1.0 if piece in FOREIGN else -5.0) for piece in pieces], unk_id=3))
    backend.pre_tokenizer = pre_tokenizers.Metaspace()
    backend.post_processor = processors.TemplateProcessing("<s> $A </s>", special_tokens=[("<s>", 0), ("</s>", 2)])
    tokenizer = PreTrainedTokenizerFast(tokenizer_object=backend, mask_token="<mask>", **SPECIAL)
    sizes = {"hidden_size": 32, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 64}
    torch.manual_seed(0)
    folder = tmp_path_factory.mktemp("multilingual")
    save_model(AutoModel.from_config(XLMRobertaConfig(vocab_size=len(tokenizer), **sizes)), tokenizer, folder)
    return str(folder)


def trimmed(encoder, texts, size):
    model = load_with_new_head(encoder, TAGS, seed=0)
    return model, trim_vocabulary(model, load_tokenizer(encoder), texts, size)


@pytest.mark.parametrize("seed", range(3))
def test_known_texts_are_read_as_before_and_any_other_is_spelt(encoder, seed):
    rng = random.Random(seed)
    texts = [row["text"] for row in rng.sample(read_json_lines(sample.TRAIN_FILE), 10)]
    model, tokenizer = trimmed(encoder, texts, rng.choice([1, 300]))
    whole, own = load_with_new_head(encoder, TAGS, seed=0), load_tokenizer(encoder)
    assert model.config.vocab_size == len(tokenizer) <= 300 < len(own)
    before, after = (each([*texts, "a<mask>"], padding=True, return_tensors="pt") for each in (own, tokenizer))
    torch.testing.assert_close(model(**after).logits, whole(**before).logits)
    unseen = "".join(rng.choices(ALPHABET, k=200))
    assert "".join(tokenizer.tokenize(unseen)) == f"▁{unseen}"


@pytest.mark.parametrize("text", ["&#115;creen", "screen \ud83d"])
def test_the_pieces_that_extraction_reads_in_an_untidy_text_are_kept(encoder, text):
    assert "▁screen" in trimmed(encoder, [text], 1)[1].get_vocab()


def test_spare_room_goes_to_pieces_that_are_spelt_like_the_texts(encoder):
    needed = len(trimmed(encoder, ["prescreened"], 1)[1])
    assert set(trimmed(encoder, ["a screening"], needed + 3)[1].get_vocab()) & {"▁screen", *FOREIGN} == {"▁screen"}


@pytest.mark.parametrize("train_on_validation", [True, False])
def test_a_run_delivers_and_scores_the_trimmed_model(encoder, tmp_path, train_on_validation):
    settings = distilling(vocabulary_size=1, max_train_samples=60, train_on_validation=train_on_validation)
    results = quick_run(encoder, tmp_path, **settings)
    stock = pipeline("token-classification", model=str(tmp_path))
    assert stock.model.config.vocab_size == len(stock.tokenizer) < len(load_tokenizer(encoder)) - len(FOREIGN)
    test = read_json_lines(tmp_path / "data" / "test.jsonl")
    texts = [row["text"] for row in test]
    assert any(stock.tokenizer.tokenize(text) != load_tokenizer(encoder).tokenize(text) for text in texts)
    found = Extractor.from_pretrained(tmp_path)(texts)
    assert results["final"]["test"]["f1"] == span_scores(found, [row["terms"] for row in test])["f1"] > 0
    assert "Its vocabulary is cut" in (tmp_path / "README.md").read_text("utf-8")
    assert "--vocabulary_size 1" in reproduction(typed_results(tmp_path)).command


def test_measuring_texts_one_by_one_copies_the_vocabulary_once(encoder):
    loaded = Encoder.load(encoder, torch.device("cpu"), ["Fine."])
    with patch("pst_hf.run.encoders.window_tokenizer", wraps=window_tokenizer) as build:
        assert [loaded.row_lengths([text]) for text in ("screen", "screen screen")] == [[3], [4]]
    assert build.call_count == 1


def test_a_size_that_cuts_nothing_is_not_planned(encoder):
    config = PSTConfig(model_name_or_path=encoder, vocabulary_size=len(load_tokenizer(encoder)))
    plan = plan_run(config, sample_data(), lambda name: Encoder.load(name, torch.device("cpu"), ["Fine."]))
    assert plan.vocabulary_size is None


def test_a_tokenizer_that_cannot_do_without_pieces_is_refused(tiny_encoder, tmp_path):
    with pytest.raises(PSTError, match="needs a SentencePiece tokenizer"):
        quick_run(tiny_encoder, tmp_path, **distilling(vocabulary_size=100))
