"""Ranking sentences by how much a model doubts its own labels for them."""

import heapq
import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from pst_hf.inference.decoding import whole_words
from pst_hf.inference.discriminator import ACCEPT_AT, Discriminator
from pst_hf.inference.extractor import CHUNK_TEXTS, Extractor, Prediction
from pst_hf.text.spans import Term


@dataclass(frozen=True)
class Candidate:
    """A sentence with the model's terms. `doubts` gives each of its words the chance that it is labelled wrongly."""

    text: str
    terms: list[Term]
    disputed: list[Term]
    doubts: dict[str, float]

    def doubt(self, covered: Counter[str] | None = None) -> float:
        """Return the chance that some word is wrong. A word `covered` by n chosen sentences counts 1 / (n + 1)."""
        covered = covered or Counter()
        return 1 - math.prod(1 - doubt / (1 + covered[word]) for word, doubt in self.doubts.items())


def assess(sentences: Sequence[str], extractor: Extractor, discriminator: Discriminator | None) -> list[Candidate]:
    candidates: list[Candidate] = []
    for start in range(0, len(sentences), CHUNK_TEXTS):
        texts = sentences[start : start + CHUNK_TEXTS]
        predictions = extractor.predict(texts)
        terms = [prediction.terms for prediction in predictions]
        acceptance = discriminator(texts, terms) if discriminator else [[1.0] * len(each) for each in terms]
        candidates += map(partial(_candidate, extractor), texts, predictions, acceptance)
    return candidates


def choose(candidates: Sequence[Candidate], number: int) -> list[Candidate]:
    """Choose the most doubtful sentences. Each lowers the doubt about its words, so that the next is about others."""
    covered: Counter[str] = Counter()
    queue = [(-candidate.doubt(), index) for index, candidate in enumerate(candidates)]
    heapq.heapify(queue)
    chosen: list[Candidate] = []
    while queue and len(chosen) < number:
        _, index = heapq.heappop(queue)
        entry = (-candidates[index].doubt(covered), index)
        # Doubts only fall as sentences are chosen, so only the top of the queue needs scoring again.
        if queue and entry > queue[0]:
            heapq.heappush(queue, entry)
        else:
            chosen.append(candidates[index])
            covered.update(candidates[index].doubts.keys())
    return chosen


def _candidate(extractor: Extractor, text: str, prediction: Prediction, acceptance: Sequence[float]) -> Candidate:
    words, first_tokens = whole_words(text, prediction.offsets)
    unsure = 1 - extractor.task.confidence(prediction.logits[first_tokens].astype(np.float64))
    doubts: dict[str, float] = {}

    def add(word: str, doubt: float) -> None:
        doubts[word.casefold()] = max(doubt, doubts.get(word.casefold(), 0))

    for (start, end), doubt in zip(words, unsure.tolist(), strict=True):
        add(text[start:end], doubt)
    disputed = []
    for term, probability in zip(prediction.terms, acceptance, strict=True):
        if probability < ACCEPT_AT:
            disputed.append(term)
            add(term["text"], 1 - probability / ACCEPT_AT)
    return Candidate(text, prediction.terms, disputed, doubts)
