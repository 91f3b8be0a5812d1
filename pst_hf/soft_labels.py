"""Probabilities of B/I/O tags for each word of a text: what a teacher passes to a student with another vocabulary.

Tags are in the order of `spans.tag_names`: `O`, then `B-` and `I-` for each label.
"""

from bisect import bisect_right
from collections.abc import Sequence

import numpy as np

from pst_hf.spans import Span, Term, make_term, tag_runs, word_spans


def word_probabilities(text: str, tokens: Sequence[Span], logits: np.ndarray) -> np.ndarray:
    """A row for each of the text's `word_spans`, from a tagger's logits for its tokens."""
    odds = np.exp(logits - logits.max(axis=1, keepdims=True))
    return carry_over(odds / odds.sum(axis=1, keepdims=True), tokens, word_spans(text))


def carry_over(probabilities: np.ndarray, sources: Sequence[Span], targets: Sequence[Span]) -> np.ndarray:
    """The same tagging for another division of the text.

    A target takes the tags of the first source that it overlaps, even if a term begins in a later one. Only the first
    target in a source can begin a term.
    """
    carried = np.zeros((len(targets), probabilities.shape[1]), dtype=np.float32)
    ends = [end for _, end in sources]
    begun = -1
    for row, (start, end) in zip(carried, targets, strict=True):
        source = bisect_right(ends, start)
        if source < len(sources):
            row[:] = probabilities[source]
            if sources[source][0] >= end:  # it lies between two sources, so in a term only if that goes on
                row[1::2] = 0
            elif source == begun:
                row[2::2] += row[1::2]
                row[1::2] = 0
            else:
                begun = source
        row[0] = max(0, 1 - row[1:].sum())
    return carried


def likeliest_terms(text: str, probabilities: np.ndarray, tags: Sequence[str]) -> list[Term]:
    words, terms = word_spans(text), []
    for first, after, label in tag_runs([tags[index] for index in probabilities.argmax(axis=1)]):
        term = make_term(text, words[first][0], words[after - 1][1], label)
        term["score"] = round(float(probabilities[first:after].max(axis=1).mean()), 4)
        terms.append(term)
    return terms
