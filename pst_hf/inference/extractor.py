"""Finding the terms in texts with a trained model."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Self

import numpy as np

from pst_hf import distributed
from pst_hf.errors import PSTError
from pst_hf.inference.backends import BACKENDS, Backend, sequence_logits
from pst_hf.inference.onnx_backend import find_graph, load_graph
from pst_hf.inference.tasks import task_for
from pst_hf.inference.windows import WindowTokenizer
from pst_hf.spans import Span, Term

if TYPE_CHECKING:
    from transformers import PreTrainedModel, PreTrainedTokenizerBase

# Enough texts for sorting by length to leave little padding, and few enough to keep their tokens in memory.
CHUNK_TEXTS = 2048


@dataclass(frozen=True)
class Prediction:
    """A text's terms, and the logits of its tokens (special tokens aside) with their character offsets."""

    terms: list[Term]
    offsets: list[Span]
    logits: np.ndarray


class Extractor:
    """Finds terms in texts of any length. Build one with `from_pretrained` or `from_model`.

    >>> Extractor.from_pretrained("out/laptops")(["The battery life is short."])
    [[{'start': 4, 'end': 16, 'text': 'battery life', 'label': 'ASPECT', 'score': 0.99}]]
    """

    def __init__(
        self, encoder: WindowTokenizer, backend: Backend, tag_names: Sequence[str], polarities: Sequence[str] = ()
    ) -> None:
        self.task = task_for(tag_names, polarities)
        self._tokenizer = encoder
        self._backend = backend
        self.tag_names = list(tag_names)

    @classmethod
    def from_pretrained(cls, model: str | Path, backend: str = "auto", use_cpu: bool = False) -> Self:
        """Load a finished model from a folder or the Hub.

        `auto` takes a GPU if there is one, else the float ONNX graph if it is current, else torch on the CPU.
        """
        if backend not in BACKENDS:
            raise PSTError(f"backend must be one of {', '.join(BACKENDS)}, not {backend!r}.")
        if backend != "torch" and (files := find_graph(model, backend, use_cpu)):
            return cls(*load_graph(*files))
        from pst_hf.models.loading import load_tokenizer, load_trained

        tokenizer = load_tokenizer(str(model))
        return cls.from_model(load_trained(model).to(distributed.device(use_cpu)), tokenizer)

    @classmethod
    def from_model(cls, model: "PreTrainedModel", tokenizer: "PreTrainedTokenizerBase") -> Self:
        """Wrap a token-classification model that is in memory, on the device where it is."""
        from pst_hf.inference.torch_backend import TorchBackend, window_tokenizer

        tags = [model.config.id2label[index] for index in range(model.config.num_labels)]
        polarities = getattr(model.config, "polarities", ())
        return cls(window_tokenizer(tokenizer, model.config), TorchBackend(model), tags, polarities)

    @property
    def fingerprint(self) -> str:
        """A string that changes when the weights or the backend do."""
        return self._backend.fingerprint

    def __call__(self, texts: Iterable[str]) -> list[list[Term]]:
        """Return one list of terms for each text."""
        _refuse_bare_string(texts)
        remaining = iter(texts)
        terms: list[list[Term]] = []
        while chunk := list(islice(remaining, CHUNK_TEXTS)):
            terms.extend(prediction.terms for prediction in self.predict(chunk))
        return terms

    def predict(self, texts: Sequence[str]) -> list[Prediction]:
        """Return the terms of each text together with the logits behind them."""
        _refuse_bare_string(texts)
        tokenizer = self._tokenizer
        tokens = [(encoding.ids, encoding.offsets) for encoding in tokenizer.tokenize(texts)]
        windows = [tokenizer.windows(text, offsets) for text, (_, offsets) in zip(texts, tokens, strict=True)]
        sequences = [
            tokenizer.with_special_tokens(ids[window.start : window.end])
            for (ids, _), text_windows in zip(tokens, windows, strict=True)
            for window in text_windows
        ]
        type_ids = list(map(tokenizer.token_types, sequences)) if tokenizer.has_token_types else None
        window_logits = iter(sequence_logits(self._backend, sequences, tokenizer.pad_id, type_ids))
        predictions = []
        for text, (_, offsets), text_windows in zip(texts, tokens, windows, strict=True):
            logits = np.empty((len(offsets), len(self.tag_names)), dtype=np.float32)
            for start, _, keep_start, keep_end in text_windows:
                shift = len(tokenizer.prefix) - start
                logits[keep_start:keep_end] = next(window_logits)[keep_start + shift : keep_end + shift]
            predictions.append(Prediction(self.task.decode(text, offsets, logits), offsets, logits))
        return predictions


def _refuse_bare_string(texts: Iterable[str]) -> None:
    if isinstance(texts, str):
        raise TypeError("pass a list of texts, not one string: extractor([text])[0]")
