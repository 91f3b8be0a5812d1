"""Clauses and their polarities, from the outputs that follow a model's tags.

These outputs are rows of the stock classifier, so every backend computes them in the same pass. Their biases are
lowered by `OFFSET`, so the stock pipeline never picks one, and the tags' probabilities stay as they are.
"""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from pst_hf.inference.decoding import sigmoid, whole_words
from pst_hf.text.cleaning import plain_text
from pst_hf.text.sentences import sentence_spans
from pst_hf.text.spans import CLAUSE_POLARITIES, Clause, Span
from pst_hf.text.tags import CLAUSE_OUTPUTS, softmax

OFFSET = 50.0
_START, _GENERAL = CLAUSE_OUTPUTS.index("clause:start"), CLAUSE_OUTPUTS.index("clause:general")


def clause_probabilities(logits: np.ndarray) -> np.ndarray:
    """Turn each token's logits of `CLAUSE_OUTPUTS` into probabilities."""
    return np.hstack([softmax(logits[:, :_START]), sigmoid(logits[:, _START:] + OFFSET)])


def decode_clauses(text: str, offsets: Sequence[Span], logits: np.ndarray, terms: Sequence[Span] = ()) -> list[Clause]:
    """Cut a text where a sentence begins or the model starts a clause, but never inside a term.

    A clause's polarity is the mean over its words. A piece without a letter or a digit is no clause.
    """
    words, first_tokens = whole_words(text, offsets)
    if not words:
        return []
    probabilities = clause_probabilities(logits[first_tokens])
    plain, word_starts = plain_text(text), np.array([start for start, _ in words])
    sentence_starts = [start for start, _ in plain.original_spans(sentence_spans(plain.text))]
    begins = np.append(probabilities[:, _START] > 0.5, True)
    begins[[0, *np.searchsorted(word_starts, sentence_starts)]] = True
    for start, end in terms:
        begins[np.searchsorted(word_starts, start, "right") : np.searchsorted(word_starts, end)] = False
    clauses: list[Clause] = []
    for first, after in pairwise(np.flatnonzero(begins).tolist()):
        if any(character.isalnum() for start, end in words[first:after] for character in text[start:end]):
            means = probabilities[first:after].mean(axis=0)
            best = int(means[:_START].argmax())
            clauses.append(
                {
                    "start": words[first][0],
                    "end": words[after - 1][1],
                    "polarity": CLAUSE_POLARITIES[best],
                    "score": round(float(means[best]), 4),
                    "general": CLAUSE_POLARITIES[best] != "neutral" and bool(means[_GENERAL] > 0.5),
                }
            )
    return clauses
