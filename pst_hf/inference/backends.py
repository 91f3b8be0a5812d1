"""What computes the logits, and how sequences are batched for it."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Protocol

import numpy as np

BACKENDS = ("auto", "torch", "onnx", "onnx-int8")

Inputs = dict[str, np.ndarray]


class Backend(Protocol):
    @property
    def batch_tokens(self) -> int:
        """The number of positions that the backend takes at once."""

    @property
    def parallel_batches(self) -> int:
        """The number of batches that the backend can work on side by side."""

    @property
    def fingerprint(self) -> str:
        """A string that changes when the logits would."""

    def __call__(self, batches: Iterable[Inputs]) -> Iterable[np.ndarray]:
        """Return for each batch in order logits of shape (sequences, positions, outputs)."""


def sequence_logits(
    backend: Backend,
    sequences: Sequence[Sequence[int]],
    pad_id: int,
    type_ids: Sequence[Sequence[int]] | None = None,
) -> list[np.ndarray]:
    """Compute each sequence's logits, in the order given. Batches hold like lengths, so few are padded."""
    lengths = [len(sequence) for sequence in sequences]

    def padded(batch: list[int]) -> Inputs:
        batch_lengths = np.array([lengths[index] for index in batch])
        real = np.arange(batch_lengths.max()) < batch_lengths[:, None]
        inputs = {"input_ids": np.full(real.shape, pad_id, dtype=np.int64), "attention_mask": real.astype(np.int64)}
        inputs["input_ids"][real] = [token for index in batch for token in sequences[index]]
        if type_ids is not None:
            inputs["token_type_ids"] = np.zeros(real.shape, dtype=np.int64)
            inputs["token_type_ids"][real] = [kind for index in batch for kind in type_ids[index]]
        return inputs

    batches = list(batches_by_length(lengths, backend.batch_tokens))
    logits = {
        index: row[: lengths[index]]
        for batch, rows in zip(batches, backend(map(padded, batches)), strict=True)
        for index, row in zip(batch, rows, strict=True)
    }
    return [logits[index] for index in range(len(sequences))]


def batches_by_length(lengths: Sequence[int], batch_tokens: int, max_padding: float = 0.1) -> Iterator[list[int]]:
    """Group indices into batches, longest first. A batch ends when it is full, or large and wasteful."""
    batch: list[int] = []
    for index in sorted(range(len(lengths)), key=lambda index: -lengths[index]):
        if batch:
            width = lengths[batch[0]]
            full = (len(batch) + 1) * width > batch_tokens
            wasteful = lengths[index] < (1 - max_padding) * width and len(batch) * width >= batch_tokens // 8
            if full or wasteful:
                yield batch
                batch = []
        batch.append(index)
    if batch:
        yield batch
