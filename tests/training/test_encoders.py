"""The published tokenizers and configs of the common encoders, shrunk and with random weights."""

import random

import pytest
import torch
from torch.nn import functional
from transformers import AutoConfig, AutoModel, AutoTokenizer

from pst_hf import Extractor, MaskedLMTrainer, ReadingComprehensionTrainer, TaggerTrainer
from pst_hf.models.loading import load_language_model, load_tokenizer, load_with_new_head, save_model
from pst_hf.text.spans import ASPECT
from pst_hf.text.tags import boundary_names
from tests.tiny import TAGS, arguments, dataset, record

ENCODERS = [
    "google-bert/bert-base-cased",
    "google-bert/bert-base-uncased",
    "sentence-transformers/all-MiniLM-L6-v2",
    "distilbert/distilbert-base-uncased",
    "FacebookAI/roberta-base",
    "FacebookAI/xlm-roberta-base",
    "answerdotai/ModernBERT-base",
]
RECORDS = [
    record("Battery life is short.", "Battery life"),
    record("  I love the  crème brûlée 😍 and (the trackpad)!", "crème brûlée", "trackpad"),
    record("Its\u00a0screen flickers,\nand so does the hard\u00a0drive", "screen", "hard\u00a0drive"),
]


@pytest.fixture(scope="module", params=ENCODERS)
def encoder(request, tmp_path_factory):
    try:
        config, tokenizer = AutoConfig.from_pretrained(request.param), AutoTokenizer.from_pretrained(request.param)
    except OSError:
        pytest.skip(f"cannot fetch the tokenizer of {request.param} from the Hub")
    config.update({"hidden_size": 32, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 32})
    if config.model_type == "modernbert":
        config.layer_types = ["full_attention"]
    torch.manual_seed(0)
    save_model(AutoModel.from_config(config), tokenizer, folder := tmp_path_factory.mktemp("encoder"))
    return str(folder)


@pytest.mark.parametrize("reads", [False, True])
def test_it_learns_terms_and_gives_them_back_to_the_character(encoder, tmp_path, reads):
    model = load_with_new_head(encoder, boundary_names([ASPECT]) if reads else TAGS, seed=0)
    if reads:
        model.config.reading_question = "Which terms?"
    tokenizer, args = load_tokenizer(encoder), arguments(tmp_path, max_steps=60, learning_rate=0.03, disable_tqdm=True)
    kind = ReadingComprehensionTrainer if reads else TaggerTrainer
    kind(model=model, args=args, train_dataset=dataset(RECORDS), processing_class=tokenizer).train()
    found = Extractor.from_model(model, tokenizer)(row["text"] for row in RECORDS)
    assert [[term | {"score": 1} for term in terms] for terms in found] == [
        [term | {"score": 1} for term in row["terms"]] for row in RECORDS
    ]


def test_its_masked_loss_is_that_of_the_plain_model(encoder, tmp_path):
    model, has_head = load_language_model(encoder, seed=0)
    assert not has_head
    trainer = MaskedLMTrainer(
        model=model, args=arguments(tmp_path), train_dataset=RECORDS, processing_class=load_tokenizer(encoder)
    )
    examples = trainer.make_examples(trainer.train_dataset, random.Random(0))
    assert any(trainer.processing_class.mask_token_id in example["input_ids"] for example in examples)
    plain = 0
    for example in examples:
        asked = torch.tensor(example["weights"]) > 0
        assert asked.sum() == max(1, round(0.15 * (len(asked) - 2)))
        logits = model(torch.tensor([example["input_ids"]])).logits[0]
        plain += functional.cross_entropy(logits[asked], torch.tensor(example["labels"])[asked]).item()
    assert trainer.compute_loss(model, trainer.data_collator(examples)).item() == pytest.approx(plain, rel=1e-5)
