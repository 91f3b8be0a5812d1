"""Token logits to terms and clauses of whole words. A model gives B/I/O tags, or the starts and ends of answers."""

import unicodedata
from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import pairwise

import numpy as np

from pst_hf.errors import PSTError
from pst_hf.text.cleaning import plain_text, separates
from pst_hf.text.sentences import sentence_spans
from pst_hf.text.spans import CLAUSE_POLARITIES, OUTSIDE, Clause, Span, Term, make_term, word_spans
from pst_hf.text.tags import CLAUSE_OUTPUTS, TagRun, TagScheme, boundary_names, softmax

MAX_ANSWER_WORDS = 40
# What a term loses at its edges, whatever the model says.
# Not "in" or "on" ("check in"), nor words that are nouns in another language: "and" is Danish for duck.
_DANGLING_WORDS = frozenset({"for", "from", "of", "the", "with"})
# Not the marks that belong to names: "C++", ".NET", "Yahoo!", "maitre d'".
_JOINING_MARKS = frozenset(",;:/|&*•-–—")
_BRACKETS = {"(": ")", "[": "]", "{": "}"}
_PARTNERS = _BRACKETS | {closing: opening for opening, closing in _BRACKETS.items()}
# The outputs for clauses are rows of the stock classifier, so every backend computes them in the same pass. Their
# biases are lowered by this much, so the stock pipeline never picks one, and the tags' probabilities stay as they are.
OFFSET = 50.0
_START, _GENERAL = CLAUSE_OUTPUTS.index("clause:start"), CLAUSE_OUTPUTS.index("clause:general")


class Tagging(TagScheme):
    """The outputs are B/I/O tags. A word has its first token's tag."""

    def find_terms(self, text: str, offsets: Sequence[Span], logits: np.ndarray) -> list[Term]:
        probabilities = softmax(logits)
        if (probabilities[:, self.outside] > 0.5).all():
            return []
        words, first_tokens = whole_words(text, offsets)
        return self.decode(text, words, probabilities[first_tokens], partial(_tidy_runs, text, words))

    def choices(self, logits: np.ndarray) -> np.ndarray:
        """Return a row for each token, with what is predicted for it."""
        return logits.argmax(axis=1, keepdims=True)

    def confidence(self, logits: np.ndarray) -> np.ndarray:
        """Return for each token the probability of what is predicted for it."""
        return softmax(logits).max(axis=1)


class ReadingComprehension:
    """The outputs are starts and ends of terms. Each is a yes or no of its own, so a text may have any number."""

    def __init__(self, labels: Sequence[str]) -> None:
        self.labels = self.classes = list(labels)
        self.polarities: list[str] = []

    def find_terms(self, text: str, offsets: Sequence[Span], logits: np.ndarray) -> list[Term]:
        """Give each word the highest logits of its tokens. Of terms that overlap, keep the one with the higher sum."""
        words, first_tokens = whole_words(text, offsets) if (logits > 0).any() else ([], [])
        pairs = self._pairs(np.maximum.reduceat(logits, first_tokens)) if words else []
        terms, taken = list[Term](), set[int]()
        for total, first, last, label in sorted(pairs, reverse=True):
            if taken.isdisjoint(range(first, last + 1)):
                taken.update(range(first, last + 1))
                score = round(float(sigmoid(np.array(total / 2))), 4)
                for head, after, _ in _tidy_runs(text, words, [(first, last + 1, label)]):
                    terms.append({**make_term(text, words[head][0], words[after - 1][1], label), "score": score})
        return sorted(terms, key=lambda term: term["start"])

    def _pairs(self, word_logits: np.ndarray) -> Iterator[tuple[float, int, int, str]]:
        """Pair a start with an end where their logits add up to more than 0, and no other start or end is between."""
        for index, label in enumerate(self.labels):
            starts, ends = word_logits[:, 2 * index : 2 * index + 2].T.tolist()
            for first, start in enumerate(starts):
                for last in range(first, min(first + MAX_ANSWER_WORDS, len(ends))):
                    if last > first and (starts[last] > 0 or ends[last - 1] > 0):
                        break
                    if start + ends[last] > 0:
                        yield start + ends[last], first, last, label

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


def likeliest_terms(text: str, probabilities: np.ndarray, scheme: TagScheme) -> list[Term]:
    """Turn the probabilities of tags for each of a text's words, as teachers give them, into terms."""
    words = word_spans(text)
    return scheme.decode(text, words, probabilities, partial(_tidy_runs, text, words))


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


def _tidy_runs(text: str, words: Sequence[Span], runs: Iterable[TagRun]) -> Iterator[TagRun]:
    """Split runs of words at line breaks and emoji, trim their edges, and drop those that are only punctuation."""
    for first, after, label in runs:
        cuts = [i for i in range(first + 1, after) if separates(text[words[i - 1][1] : words[i][0]])]
        for start, end in pairwise([first, *cuts, after]):
            head, tail = _trimmed([plain_text(text[slice(*word)]).text for word in words[start:end]])
            if head < tail:
                yield start + head, start + tail, label


def _trimmed(words: list[str]) -> Span:
    """Return the range of words left once no edge is a joining mark, a stray bracket or a dangling word."""
    first, after = 0, len(words)
    counts = Counter("".join(words))

    def is_stray(word: str) -> bool:
        if word in _PARTNERS:
            return counts[word] > counts[_PARTNERS[word]]
        return word in _JOINING_MARKS or (word == '"' and counts[word] % 2 == 1)

    while first < after:
        head, tail = words[first], words[after - 1]
        is_inch = tail == '"' and after - first > 1 and words[after - 2][-1:].isdigit()
        is_minus = head == "-" and after - first > 1 and words[first + 1][:1].isdigit()
        if tail in _DANGLING_WORDS or tail in _BRACKETS or (is_stray(tail) and not is_inch):
            counts.subtract(tail)
            after -= 1
        elif head in _BRACKETS.values() or (is_stray(head) and not is_minus):
            counts.subtract(head)
            first += 1
        else:
            break
    only_punctuation = all(unicodedata.category(character)[0] == "P" for character in "".join(words[first:after]))
    return (0, 0) if only_punctuation else (first, after)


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
