"""What a stage can start from: a pretrained encoder, a built-in model, or the model of an earlier stage."""

import logging
import time
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property
from pathlib import Path
from types import SimpleNamespace
from typing import Self

import numpy as np
import torch
from safetensors.torch import save_file
from tokenizers import Tokenizer, models, normalizers, pre_tokenizers, processors
from transformers import PreTrainedModel, PreTrainedTokenizerBase, PreTrainedTokenizerFast

from pst_hf.config import PSTConfig
from pst_hf.data.files.word_vectors import read_word_vectors
from pst_hf.errors import PSTError
from pst_hf.inference.discriminator import default_question
from pst_hf.inference.extractor import Extractor
from pst_hf.inference.torch_backend import window_tokenizer
from pst_hf.inference.windows import WindowTokenizer
from pst_hf.metrics.scores import span_scores
from pst_hf.models import builtin, loading
from pst_hf.models.bilstm import BiLSTMConfig, BiLSTMForTokenClassification
from pst_hf.models.layers import can_be_cut, carry_head_over
from pst_hf.run.arguments import is_built_for_bf16
from pst_hf.run.data import RunData
from pst_hf.run.plan import BILSTM
from pst_hf.text.spans import ASPECT, POLARITIES, Record
from pst_hf.text.tags import TagScheme
from pst_hf.utils.files import digest

logger = logging.getLogger(__name__)

PROBE_TEXTS = 32
PROBE_CHARACTERS = 300
# The fastest call counts: the first sets up kernels, and the second still grows the heap.
PROBE_CALLS = 3
SPECIAL_TOKENS = {"pad_token": "[PAD]", "unk_token": "[UNK]", "cls_token": "[CLS]", "sep_token": "[SEP]"}
# Kept for the words that only later reviews have.
COMMON_WORDS = 50_000
# About the spread of GloVe's numbers.
RANDOM_SPREAD = 0.4
MAX_LENGTH = 512

_NORMALIZER = normalizers.BertNormalizer(lowercase=True, strip_accents=False)
_SPLITTER = pre_tokenizers.BertPreTokenizer()


@dataclass(frozen=True)
class Encoder:
    """A network that a run starts from. `key` identifies its weights.

    A stage that draws a new head loads it from `source`, which for a built-in model is the encoder beneath it.
    """

    name: str
    source: str
    key: str
    tokenizer: PreTrainedTokenizerBase
    hidden_size: int
    layers: int
    parameters: int
    seconds_per_token: float
    can_be_cut: bool = True
    # The time in bf16 against that in float32, on a device that is built for it.
    bf16_cost: float = 1.0

    @classmethod
    def load(cls, name: str, device: torch.device, texts: Sequence[str], source: str | None = None) -> Self:
        """Load an encoder once, so that a bad one stops the run at its start, and time it on some of `texts`."""
        if builtin.is_builtin(name):
            model, tokenizer = builtin.load(name)
            source, weights = builtin.describe(builtin.weights_file(name))["encoder"], loading.weights_digest(model)
        else:
            source = source or _pretrained(name)
            tokenizer = loading.load_tokenizer(source)
            model = loading.load_with_new_head(source, TagScheme.for_labels([ASPECT]).names, seed=0)
            weights = loading.weights_digest(model.base_model)
        key = digest([weights, tokenizer.get_vocab()])
        speed = in_bf16 = _seconds_per_token(Extractor.from_model(model.to(device), tokenizer), texts)
        if is_built_for_bf16(device):
            in_bf16 = _seconds_per_token(Extractor.from_model(model.to(torch.bfloat16), tokenizer), texts)
        layers = getattr(model.config, "num_hidden_layers", 1)
        sizes = (model.config.hidden_size, layers, model.num_parameters())
        return cls(name, source, key, tokenizer, *sizes, speed, can_be_cut(model), in_bf16 / speed)

    @property
    def encoder(self) -> Self:
        """Itself, so that every `Start` has an encoder."""
        return self

    @property
    def is_builtin(self) -> bool:
        return builtin.is_builtin(self.name)

    @property
    def learning_rate(self) -> float:
        """The default rate: larger for a narrow encoder, and much larger for a BiLSTM, which starts from nothing."""
        if self.name == BILSTM:
            return 2e-3
        return 2e-4 if self.hidden_size <= 384 else 5e-5 if self.hidden_size <= 768 else 2e-5

    def f1_as_shipped(self, records: Sequence[Record]) -> float:
        """Score a built-in model on labelled sentences, before it has learnt any. A sole label may have any name."""
        found = Extractor.from_model(*builtin.load(self.name))([record["text"] for record in records])
        if len(labels := {term["label"] for record in records for term in record["terms"]}) == 1:
            found = [[{**term, "label": min(labels)} for term in terms] for terms in found]
        return span_scores(found, [record["terms"] for record in records])["f1"]

    @cached_property
    def has_language_head(self) -> bool:
        return loading.load_language_model(self.source, seed=0)[1]

    @cached_property
    def window_tokenizer(self) -> Callable[[str | None], WindowTokenizer]:
        """Takes a reading question. It is cached, since copying a multilingual vocabulary takes a second."""
        tokenizer = self.tokenizer
        return cache(lambda question: window_tokenizer(tokenizer, SimpleNamespace(reading_question=question)))

    def row_lengths(self, texts: Sequence[str], question: str | None = None) -> list[int]:
        """Return the length in tokens of each row that training cuts these texts into."""
        windowed = self.window_tokenizer(question).cut(texts)
        return [window.end - window.start + 2 for each in windowed for window in each.windows]


@dataclass(frozen=True)
class Trained:
    """The model that a stage has trained, with the encoder that it descends from."""

    folder: Path
    key: str
    encoder: Encoder

    def load(self) -> PreTrainedModel:
        return loading.load_trained(self.folder)

    def as_encoder(self) -> Encoder:
        """Return this model as an encoder, so that a stage which starts from it draws a new head."""
        return replace(self.encoder, source=str(self.folder), key=self.key)


class BuiltinTagger(Trained):
    """A built-in model with its head. It is assembled in memory, and has no folder."""

    def load(self) -> PreTrainedModel:
        model = builtin.load(self.encoder.name)[0]
        carry_head_over(model, TagScheme.for_labels([ASPECT], POLARITIES).names, POLARITIES)  # without the clauses
        return model


Start = Encoder | Trained


def _seconds_per_token(extractor: Extractor, texts: Sequence[str]) -> float:
    probe = [text[:PROBE_CHARACTERS] for text in texts[:PROBE_TEXTS]]
    speeds = []
    for _ in range(PROBE_CALLS):
        started = time.perf_counter()
        tokens = sum(len(prediction.offsets) + 2 for prediction in extractor.predict(probe))
        speeds.append((time.perf_counter() - started) / tokens)
    return min(speeds)


def _pretrained(name: str) -> str:
    if (kind := loading.saved_class(name)) == BiLSTMForTokenClassification.__name__:
        raise PSTError(f"{name} is a BiLSTM, not a pretrained encoder. --architecture bilstm trains one.")
    if kind.endswith("ForTokenClassification"):
        logger.info(f"{name} is already a tagger. Its head is replaced by a new one, and its encoder is kept.")
    return name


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
