"""Token logits to terms made of whole words."""

from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from functools import partial

import numpy as np

from pst_hf.inference.term_edges import tidy_runs
from pst_hf.text.cleaning import plain_text
from pst_hf.text.spans import Span, Term, make_term, word_spans
from pst_hf.text.tags import TagScheme, softmax

MAX_ANSWER_WORDS = 40


def decode_terms(text: str, offsets: Sequence[Span], logits: np.ndarray, scheme: TagScheme) -> list[Term]:
    """Turn B/I/O logits into terms. A word has its first token's tag."""
    probabilities = softmax(logits)
    if (probabilities[:, scheme.outside] > 0.5).all():
        return []
    words, first_tokens = whole_words(text, offsets)
    return scheme.decode(text, words, probabilities[first_tokens], partial(tidy_runs, text, words))


def likeliest_terms(text: str, probabilities: np.ndarray, scheme: TagScheme) -> list[Term]:
    """Turn the probabilities of tags for each of a text's words, as teachers give them, into terms."""
    words = word_spans(text)
    return scheme.decode(text, words, probabilities, partial(tidy_runs, text, words))


def decode_starts_and_ends(
    text: str, offsets: Sequence[Span], logits: np.ndarray, labels: Sequence[str]
) -> list[Term]:
    """Turn the logits of starts and ends into terms.

    A start is paired with an end where their logits add up to more than 0, and no other start or end lies between.
    A word has the highest logits of its tokens. Of terms that overlap, the one with the higher sum is kept.
    """
    if not (logits > 0).any():
        return []
    words, first_tokens = whole_words(text, offsets)
    if not words:
        return []
    word_logits = np.maximum.reduceat(logits, first_tokens)
    pairs = []
    for index, label in enumerate(labels):
        starts, ends = word_logits[:, 2 * index : 2 * index + 2].T.tolist()
        for first, start in enumerate(starts):
            for last in range(first, min(first + MAX_ANSWER_WORDS, len(words))):
                if last > first and (starts[last] > 0 or ends[last - 1] > 0):
                    break
                if start + ends[last] > 0:
                    pairs.append((start + ends[last], first, last, label))
    terms: list[Term] = []
    taken: set[int] = set()
    for total, first, last, label in sorted(pairs, reverse=True):
        if taken.isdisjoint(range(first, last + 1)):
            taken.update(range(first, last + 1))
            for head, after, _ in tidy_runs(text, words, [(first, last + 1, label)]):
                term = make_term(text, words[head][0], words[after - 1][1], label)
                term["score"] = round(float(sigmoid(np.array(total / 2))), 4)
                terms.append(term)
    return sorted(terms, key=lambda term: term["start"])


def sigmoid(logits: np.ndarray) -> np.ndarray:
    return 0.5 + 0.5 * np.tanh(logits / 2)  # this form cannot overflow


def whole_words(text: str, offsets: Sequence[Span]) -> tuple[list[Span], list[int]]:
    """Find the smallest spans that cut neither a word nor a token, and the index of each one's first token."""
    plain = plain_text(text)
    words = plain.original_spans(word_spans(plain.text))
    starts = [start for start, _ in words]
    ends = [end for _, end in words]
    spans: list[Span] = []
    first_tokens = []
    for token, (start, end) in enumerate(offsets):
        first, last = bisect_right(ends, start), bisect_left(starts, end) - 1
        if first > last:  # nothing but white space
            continue
        if spans and starts[first] < spans[-1][1]:
            spans[-1] = (spans[-1][0], max(spans[-1][1], ends[last]))
        else:
            spans.append((starts[first], ends[last]))
            first_tokens.append(token)
    return spans, first_tokens
