"""The translation between terms and the B/I/O tags that a model reads and writes."""

from bisect import bisect_right
from collections.abc import Callable, Iterable, Sequence
from typing import Self

import numpy as np

from pst_hf.text.spans import ASPECT, CLAUSE_POLARITIES, OUTSIDE, Span, Term, make_term

# The index of a term's first word or token, the index after its last, and its label.
TagRun = tuple[int, int, str]
# The outputs that follow the tags in a model that finds clauses too.
CLAUSE_OUTPUTS = tuple(f"clause:{name}" for name in (*CLAUSE_POLARITIES, "start", "general"))


class TagScheme:
    """The tags of one model, in the order of its outputs.

    A tag is `O`, or `B-` or `I-` and a term's class. The class is the label, or for a model with polarities
    `DISPLAY|negative`, or just `negative` where the label is `ASPECT`, so that the stock pipeline reports that word.
    """

    def __init__(self, names: Sequence[str], polarities: Sequence[str] = ()) -> None:
        self.names, self.polarities = list(names), list(polarities)
        self._ids = {name: index for index, name in enumerate(names)}
        self.outside = self._ids.get(OUTSIDE)
        parts = [split_class(name[2:], polarities) for name in names]
        plain = [name[:2] + label for name, (label, _) in zip(names, parts, strict=True)]
        self.plain_names = list(dict.fromkeys(plain))
        self.labels = sorted({name[2:] for name in plain if name != OUTSIDE})
        self.classes = sorted({name[2:] for name in names if name != OUTSIDE})
        # These two sum the tags' probabilities over all polarities, and for each polarity.
        self.to_plain = np.equal.outer(plain, self.plain_names)
        self.to_polarity = np.array([[each == polarity for each in self.polarities] for _, polarity in parts])
        self.tag_polarities = [polarity for _, polarity in parts]

    @classmethod
    def for_labels(cls, labels: Iterable[str], polarities: Sequence[str] = ()) -> Self:
        classes = [join_class(label, polarity) for label in sorted(set(labels)) for polarity in polarities or [""]]
        return cls([OUTSIDE, *(f"{prefix}-{name}" for name in classes for prefix in "BI")], polarities)

    def encode(self, terms: Sequence[Term], tokens: Sequence[Span]) -> list[int]:
        """Return the index of each token's tag."""
        if self.polarities:
            terms = [{**term, "label": term_class(term)} for term in terms]
        return [self._ids[tag] for tag in terms_to_tags(terms, tokens)]

    def decode(
        self,
        text: str,
        words: Sequence[Span],
        probabilities: np.ndarray,
        adjust: Callable[[list[TagRun]], Iterable[TagRun]] = iter,
    ) -> list[Term]:
        """Return the likeliest terms, given a row of probabilities for each word. `adjust` may move their edges.

        Boundaries are decided over all polarities together. A term's score is the mean over its words.
        """
        plain = probabilities @ self.to_plain if self.polarities else probabilities
        terms, confidence = [], plain.max(axis=1).tolist()
        for first, after, label in adjust(tag_runs([self.plain_names[tag] for tag in plain.argmax(axis=1).tolist()])):
            term = make_term(text, words[first][0], words[after - 1][1], label)
            term["score"] = round(sum(confidence[first:after]) / (after - first), 4)
            if self.polarities:
                votes = (probabilities[first:after] @ self.to_polarity).sum(axis=0)
                term["polarity"] = self.polarities[votes.argmax()]
                term["polarity_score"] = round(float(votes.max() / votes.sum()), 4)
            terms.append(term)
        return terms


def tags_among(outputs: Sequence[str]) -> list[str]:
    """Return a model's outputs without those for clauses."""
    has_clauses = tuple(outputs[-len(CLAUSE_OUTPUTS) :]) == CLAUSE_OUTPUTS
    return list(outputs[: -len(CLAUSE_OUTPUTS)] if has_clauses else outputs)


def term_class(term: Term) -> str:
    return join_class(term["label"], term.get("polarity", ""))


def join_class(label: str, polarity: str) -> str:
    return polarity if polarity and label == ASPECT else "|".join(filter(None, [label, polarity]))


def split_class(name: str, polarities: Sequence[str]) -> tuple[str, str]:
    """Return the label and the polarity in a class's name. A label may look like one, so the model lists its own."""
    label, _, polarity = name.rpartition("|")
    return (label or ASPECT, polarity) if polarity in polarities else (name, "")


def softmax(logits: np.ndarray) -> np.ndarray:
    odds = np.exp(logits - logits.max(axis=1, keepdims=True))
    return odds / odds.sum(axis=1, keepdims=True)


def boundary_names(labels: Iterable[str]) -> list[str]:
    """Name the outputs of a reading-comprehension model for these labels, in their order."""
    return [f"{edge}-{label}" for label in sorted(set(labels)) for edge in ("START", "END")]


def terms_to_tags(terms: Sequence[Term], tokens: Sequence[Span]) -> list[str]:
    """Tag the first token that overlaps a term `B-`, and its other tokens `I-`.

    A token that overlaps two terms goes to the first. An empty token counts only strictly inside a term.
    """
    tags = [OUTSIDE] * len(tokens)
    ends = [end for _, end in tokens]
    for term in terms:
        prefix = "B"
        for index in range(bisect_right(ends, term["start"]), len(tokens)):
            if tokens[index][0] >= term["end"]:
                break
            if tags[index] == OUTSIDE:
                tags[index] = f"{prefix}-{term['label']}"
                prefix = "I"
    return tags


def tag_runs(tags: Sequence[str]) -> list[TagRun]:
    """Find the terms in a sequence of B/I/O tags.

    An `I-` that continues nothing opens a term, as it does in the stock pipeline.
    """
    runs: list[TagRun] = []
    for index, tag in enumerate(tags):
        if tag == OUTSIDE:
            continue
        label = tag[2:]
        if tag[0] == "I" and runs and runs[-1][1:] == (index, label):
            runs[-1] = (runs[-1][0], index + 1, label)
        else:
            runs.append((index, index + 1, label))
    return runs


def word_of_each_token(words: Sequence[Span], tokens: Sequence[Span]) -> list[int]:
    """Return for each token the index of the word that it begins in, or else of the next or the last word."""
    ends = [end for _, end in words]
    return [min(bisect_right(ends, start), max(0, len(words) - 1)) for start, _ in tokens]


def carry_over(probabilities: np.ndarray, sources: Sequence[Span], targets: Sequence[Span]) -> np.ndarray:
    """Move probabilities of tags from one division of a text to another, as from a teacher's tokens to words.

    A target takes the tags of the first source that it overlaps, even if a term begins in a later one. Only the first
    target in a source can begin a term. The tags must be in the order that `TagScheme.for_labels` gives.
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
