"""What computes the logits, and how sequences are batched for it."""

from collections.abc import Iterator, Sequence
from itertools import chain
from typing import Protocol

import numpy as np

BACKENDS = ("auto", "torch", "onnx", "onnx-int8")

Inputs = dict[str, np.ndarray]
Sequences = Sequence[Sequence[int]]


class Backend(Protocol):
    # The positions in one batch, the share of them that may be padding, and how many batches run side by side.
    batch_tokens: int
    max_padding: float
    parallel_batches: int

    @property
    def fingerprint(self) -> str:
        """A string that changes when the logits would."""

    def __call__(self, batches: list[Inputs]) -> list[np.ndarray]:
        """Return for each batch in order logits of shape (sequences, positions, outputs)."""


def sequence_logits(backend: Backend, ids: Sequences, pad_id: int, type_ids: Sequences = ()) -> list[np.ndarray]:
    """Compute each sequence's logits, in the order given. Batches hold like lengths, so few are padded."""
    batches = list(batches_by_length(list(map(len, ids)), backend.batch_tokens, backend.max_padding))
    found = backend([padded(batch, ids, pad_id, type_ids) for batch in batches]) if ids else []
    logits = dict(zip(chain(*batches), chain(*found), strict=True))
    return [logits[index][: len(sequence)] for index, sequence in enumerate(ids)]


def padded(batch: list[int], ids: Sequences, pad_id: int, type_ids: Sequences = ()) -> Inputs:
    """Build the model's inputs for the sequences with these indices."""
    lengths = np.array([len(ids[index]) for index in batch])
    real = np.arange(lengths.max()) < lengths[:, None]
    inputs = {"input_ids": np.full(real.shape, pad_id, dtype=np.int64), "attention_mask": real.astype(np.int64)}
    inputs["input_ids"][real] = [token for index in batch for token in ids[index]]
    if type_ids:
        inputs["token_type_ids"] = np.zeros(real.shape, dtype=np.int64)
        inputs["token_type_ids"][real] = [kind for index in batch for kind in type_ids[index]]
    return inputs


def batches_by_length(lengths: Sequence[int], batch_tokens: int, max_padding: float = 0.1) -> Iterator[list[int]]:
    """Group indices into batches, longest first. A batch ends when it is full, or would hold too much padding."""
    batch: list[int] = []
    for index in sorted(range(len(lengths)), key=lambda index: -lengths[index]):
        width = lengths[batch[0]] if batch else 0
        is_full = (len(batch) + 1) * width > batch_tokens
        may_end = len(batch) * width >= batch_tokens // 8 or not max_padding
        if is_full or (may_end and lengths[index] < (1 - max_padding) * width):
            yield batch
            batch = []
        batch.append(index)
    if batch:
        yield batch
