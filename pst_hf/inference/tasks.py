"""What a model's outputs mean: B/I/O tags, or the starts and ends of the answers to a question."""

from collections.abc import Sequence

import numpy as np

from pst_hf.errors import PSTError
from pst_hf.inference.decoding import decode_starts_and_ends, decode_terms, sigmoid
from pst_hf.text.spans import OUTSIDE, Span, Term
from pst_hf.text.tags import TagScheme, boundary_names, softmax


class Tagging:
    def __init__(self, outputs: Sequence[str], polarities: Sequence[str] = ()) -> None:
        self.scheme = TagScheme(outputs, polarities)
        self.labels, self.polarities, self.classes = self.scheme.labels, self.scheme.polarities, self.scheme.classes

    def decode(self, text: str, offsets: Sequence[Span], logits: np.ndarray) -> list[Term]:
        return decode_terms(text, offsets, logits, self.scheme)

    def choices(self, logits: np.ndarray) -> np.ndarray:
        """Return a row for each token, with what is predicted for it."""
        return logits.argmax(axis=1, keepdims=True)

    def confidence(self, logits: np.ndarray) -> np.ndarray:
        """Return for each token the probability of what is predicted for it."""
        return softmax(logits).max(axis=1)


class ReadingComprehension:
    """Starts and ends of terms. Each output is a yes or no of its own, so a sentence may have any number."""

    def __init__(self, labels: Sequence[str]) -> None:
        self.labels = self.classes = list(labels)
        self.polarities: list[str] = []

    def decode(self, text: str, offsets: Sequence[Span], logits: np.ndarray) -> list[Term]:
        return decode_starts_and_ends(text, offsets, logits, self.labels)

    def choices(self, logits: np.ndarray) -> np.ndarray:
        return logits > 0

    def confidence(self, logits: np.ndarray) -> np.ndarray:
        return sigmoid(np.abs(logits)).prod(axis=1)


def task_for(outputs: Sequence[str], polarities: Sequence[str] = ()) -> Tagging | ReadingComprehension:
    if OUTSIDE in outputs and all(tag == OUTSIDE or tag[:2] in ("B-", "I-") for tag in outputs):
        return Tagging(outputs, polarities)
    labels = [name.partition("-")[2] for name in outputs[::2]]
    if list(outputs) == boundary_names(labels):
        return ReadingComprehension(labels)
    raise PSTError(f"this model is not a B/I/O tagger: its labels are {', '.join(outputs[:6])}.")
