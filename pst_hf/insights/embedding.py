"""Turning terms and clauses into vectors whose cosines say how close their meanings are."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np
import torch

from pst_hf.inference.backends import Inputs, sequence_logits
from pst_hf.inference.torch_backend import window_tokenizer
from pst_hf.insights.clustering import unit
from pst_hf.models.cpu import fastest_linear, has_bf16
from pst_hf.models.loading import load_classifier, load_tokenizer

# A clause that runs on for longer is about too many things for its end to matter.
MAX_TOKENS = 48
CHUNK_TEXTS = 4096


class Embedder:
    """A sentence-embedding model that takes the mean of its tokens. It runs in bf16 on a CPU that has it."""

    def __init__(self, name: str, device: torch.device) -> None:
        is_cpu = device.type == "cpu"
        self._tokenizer = window_tokenizer(load_tokenizer(name))
        precision = torch.bfloat16 if is_cpu and has_bf16() else torch.float32
        self._encoder = load_classifier(name).base_model.to(device, precision).eval()
        if precision == torch.bfloat16:  # For texts this short, plain attention beats the fused kernel by a fifth.
            self._encoder.set_attn_implementation("eager")
        self._backend = _MeanOfTokens(self._encoder, 1024 if is_cpu else 16384)

    def __call__(self, texts: Sequence[str]) -> np.ndarray:
        """Return a vector of length 1 for each text."""
        tokenizer, vectors = self._tokenizer, [np.zeros((0, self._encoder.config.hidden_size), dtype=np.float32)]
        for first in range(0, len(texts), CHUNK_TEXTS):
            tokens = tokenizer.tokenize(texts[first : first + CHUNK_TEXTS])
            ids = [tokenizer.with_special_tokens(each.ids[:MAX_TOKENS]) for each in tokens]
            vectors.append(unit(np.concatenate(sequence_logits(self._backend, ids, tokenizer.pad_id))))
        return np.concatenate(vectors)


class _MeanOfTokens:
    """A backend whose one position of outputs is the mean of the encoder's last layer."""

    fingerprint = ""
    parallel_batches = 1

    def __init__(self, encoder: torch.nn.Module, batch_tokens: int) -> None:
        self._encoder = encoder
        self.batch_tokens = batch_tokens

    def __call__(self, batches: Iterable[Inputs]) -> Iterator[np.ndarray]:
        return map(self._means, batches)

    @torch.inference_mode()
    def _means(self, inputs: Inputs) -> np.ndarray:
        device = next(self._encoder.parameters()).device
        tensors = {name: torch.from_numpy(array).to(device) for name, array in inputs.items()}
        with fastest_linear(device):
            states = self._encoder(**tensors).last_hidden_state.float()
        mask = tensors["attention_mask"][:, None].float()
        return (mask @ states / mask.sum(-1, keepdim=True)).cpu().numpy()
