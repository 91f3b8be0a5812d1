"""An untrained BiLSTM with a vocabulary that suits a run's texts, saved as an encoder like any other."""

import logging
from collections import Counter
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import save_file
from tokenizers import Tokenizer, models, normalizers, pre_tokenizers, processors
from transformers import PreTrainedTokenizerFast

from pst_hf.config import PSTConfig
from pst_hf.data.files.word_vectors import read_word_vectors
from pst_hf.inference.discriminator import default_question
from pst_hf.models.bilstm import BiLSTMConfig, BiLSTMForTokenClassification
from pst_hf.run.data import RunData

logger = logging.getLogger(__name__)

SPECIAL_TOKENS = {"pad_token": "[PAD]", "unk_token": "[UNK]", "cls_token": "[CLS]", "sep_token": "[SEP]"}
# Kept for the words that only later reviews have.
COMMON_WORDS = 50_000
# About the spread of GloVe's numbers.
RANDOM_SPREAD = 0.4
MAX_LENGTH = 512

_NORMALIZER = normalizers.BertNormalizer(lowercase=True, strip_accents=False)
_SPLITTER = pre_tokenizers.BertPreTokenizer()


def save_new_bilstm(folder: Path, config: PSTConfig, data: RunData) -> None:
    """Save a BiLSTM for this data. Words seen once and without a vector map to [UNK], which trains that token."""
    vectors_file, question = config.word_vectors_file, config.discriminator_question or default_question(data.is_typed)
    texts = [*(record["text"] for record in data.train), *data.pool, *[question, *data.labels] * 2]
    counts = Counter(word for text in texts for word, _ in _SPLITTER.pre_tokenize_str(_NORMALIZER.normalize_str(text)))
    vectors = read_word_vectors(vectors_file, counts, COMMON_WORDS) if vectors_file else {}
    if vectors_file:
        known = sum(word in vectors for word in counts)
        logger.info(f"{vectors_file} has vectors for {known:,} of the {len(counts):,} distinct words in the data.")
    words = [*SPECIAL_TOKENS.values(), *sorted({*vectors, *(word for word, count in counts.items() if count > 1)})]
    shape = BiLSTMConfig(vocab_size=len(words))
    if vectors:
        shape.embedding_size = len(next(iter(vectors.values())))
    torch.manual_seed(config.seed)
    model = BiLSTMForTokenClassification(shape)
    drawn = np.random.default_rng(config.seed).normal(0, RANDOM_SPREAD, (len(words), shape.embedding_size))
    table = np.array([vectors.get(word, row) for word, row in zip(words, drawn, strict=True)], dtype=np.float32)
    model.bilstm.embeddings.weight.data = torch.from_numpy(table)
    # Not save_pretrained, which writes a model in the first process only.
    save_file(model.state_dict(), folder / "model.safetensors", metadata={"format": "pt"})
    shape.save_pretrained(folder)
    _tokenizer(words).save_pretrained(folder)


def _tokenizer(words: list[str]) -> PreTrainedTokenizerFast:
    tokenizer = Tokenizer(models.WordLevel({word: index for index, word in enumerate(words)}, "[UNK]"))
    tokenizer.normalizer, tokenizer.pre_tokenizer = _NORMALIZER, _SPLITTER
    tokenizer.post_processor = processors.BertProcessing(*((name, words.index(name)) for name in ("[SEP]", "[CLS]")))
    return PreTrainedTokenizerFast(tokenizer_object=tokenizer, model_max_length=MAX_LENGTH, **SPECIAL_TOKENS)
