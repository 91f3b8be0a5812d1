"""The encoder that a run starts from: loaded once at the start, so that a bad one stops the run at once."""

import logging
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import torch
from transformers import PreTrainedTokenizerBase

from pst_hf.choices import choose_question
from pst_hf.config import PSTConfig
from pst_hf.data.run_data import RunData
from pst_hf.errors import PSTError
from pst_hf.files import digest
from pst_hf.inference.extractor import Extractor
from pst_hf.models.bilstm import BiLSTMForTokenClassification
from pst_hf.models.loading import load_tokenizer, load_with_new_head, saved_class, weights_digest
from pst_hf.run.new_bilstm import save_new_bilstm
from pst_hf.spans import ASPECT, tag_names

logger = logging.getLogger(__name__)

PROBE_TEXTS = 48
PROBE_CHARACTERS = 300


@dataclass(frozen=True)
class Encoder:
    source: str
    tokenizer: PreTrainedTokenizerBase
    hidden_size: int
    parameters: int
    digest: str
    seconds_per_token: float

    @classmethod
    def load(cls, source: str, device: torch.device, data: RunData) -> Self:
        tokenizer = load_tokenizer(source)
        model = load_with_new_head(source, tag_names([ASPECT]), seed=0)
        identity = digest([weights_digest(model.base_model), tokenizer.get_vocab()])
        extractor = Extractor.from_model(model.to(device), tokenizer)
        speed = _seconds_per_token(extractor, [record["text"] for record in data.train])
        return cls(source, tokenizer, model.config.hidden_size, model.num_parameters(), identity, speed)


def _seconds_per_token(extractor: Extractor, texts: Sequence[str]) -> float:
    probe = [text[:PROBE_CHARACTERS] for text in texts[:PROBE_TEXTS]]
    extractor.predict(probe[:8])  # the first call sets up kernels
    started = time.perf_counter()
    tokens = sum(len(prediction.offsets) + 2 for prediction in extractor.predict(probe))
    return (time.perf_counter() - started) / tokens


def pretrained(name: str) -> str:
    if (kind := saved_class(name)) == BiLSTMForTokenClassification.__name__:
        raise PSTError(f"{name} is a BiLSTM, not a pretrained encoder. --architecture bilstm trains one.")
    if kind.endswith("ForTokenClassification"):
        logger.info(f"{name} is already a tagger. Its head is replaced by a new one, and its encoder is kept.")
    return name


@contextmanager
def encoder_source(name: str, config: PSTConfig, data: RunData) -> Iterator[str]:
    """A Hub name or a folder. Each process builds the same new BiLSTM for itself."""
    if config.architecture != "bilstm":
        yield pretrained(name)
        return
    questions = [choose_question(config, data.is_typed), *data.labels] * 2  # twice, so that their words are known
    texts = [*(record["text"] for record in data.train), *data.pool, *questions]
    with tempfile.TemporaryDirectory(prefix="pst-hf-") as folder:
        save_new_bilstm(Path(folder), texts, config.word_vectors_file, config.seed)
        yield folder
