"""What the models learn from: passages of text, with a row of targets and their weights for each word."""

import random
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np

from builtin.corpus import MarkedText
from builtin.real_reviews import Review
from pst_hf.text.spans import CLAUSE_POLARITIES, POLARITIES, Span, word_spans
from pst_hf.utils.files import read_json_lines, write_json_lines

# The columns of the targets, and of a model's outputs while it trains. Each group has one column of weights.
TAG, POLARITY, CLAUSE, START, GENERAL = GROUPS = (slice(0, 3), slice(3, 6), slice(6, 10), slice(10, 11), slice(11, 12))
OUTPUTS = 12
OUTSIDE, BEGIN, INSIDE = range(3)
TAG_WEIGHT, POLARITY_WEIGHT, CLAUSE_WEIGHT, START_WEIGHT, GENERAL_WEIGHT = range(5)
# People did not tell requests from complaints.
_CLAUSE_CHOICES = {"negative": ["negative", "request"], "neutral": ["neutral"], "positive": ["positive"]}
# The weight of what a word's sentence suggests, where the word itself is no word of opinion.
SENTENCE_WEIGHT = 0.15


class Passage(NamedTuple):
    """A text with targets. Where a word's `CLAUSE` targets add up to more than 1, any of those polarities is right."""

    text: str
    words: np.ndarray
    targets: np.ndarray
    weights: np.ndarray

    @classmethod
    def blank(cls, text: str) -> "Passage":
        words = np.array(word_spans(text), dtype=int).reshape(-1, 2)
        return cls(text, words, np.zeros((len(words), OUTPUTS), "f4"), np.zeros((len(words), len(GROUPS)), "f4"))

    def within(self, span: Span) -> slice:
        """Return the rows of the words that overlap a span of the text."""
        return slice(np.searchsorted(self.words[:, 1], span[0], "right"), np.searchsorted(self.words[:, 0], span[1]))

    def part(self, first: int, after: int) -> "Passage":
        start, end = self.words[first, 0], self.words[after - 1, 1]
        rows = slice(first, after)
        return Passage(self.text[start:end], self.words[rows] - start, self.targets[rows], self.weights[rows])

    def sentence_starts(self) -> list[int]:
        ends = [match.end() for match in re.finditer(r"[.!?][\"')]*\s|[。！？]", self.text)]
        return sorted({0, *np.searchsorted(self.words[:, 0], ends).tolist()} - {len(self.words)})

    def cut(self, least: int) -> Iterator["Passage"]:
        """Cut between sentences, into parts of at least so many words. The last may be shorter."""
        cuts = [0]
        for start in self.sentence_starts():
            if start - cuts[-1] >= least:
                cuts.append(start)
        return (self.part(first, after) for first, after in pairwise([*cuts, len(self.words)]))


def join(passages: Sequence[Passage]) -> Passage:
    texts = [passage.text + ("" if passage.text.endswith((*"。！？",)) else " ") for passage in passages]
    shifts = np.cumsum([0, *map(len, texts[:-1])])
    return Passage(
        "".join(texts).rstrip(),
        np.concatenate([passage.words + shift for passage, shift in zip(passages, shifts, strict=True)]),
        np.concatenate([passage.targets for passage in passages]),
        np.concatenate([passage.weights for passage in passages]),
    )


def from_corpus(marked: MarkedText) -> Passage:
    """The starter corpus teaches everything, but for the clauses of the lines that mark none."""
    passage = Passage.blank(marked["text"])
    targets, weights = passage.targets, passage.weights
    targets[:, OUTSIDE] = weights[:, TAG_WEIGHT] = 1
    for term in marked["terms"]:
        rows = passage.within((term["start"], term["end"]))
        targets[rows, TAG] = np.eye(3)[INSIDE]
        targets[rows.start, TAG] = np.eye(3)[BEGIN]
        targets[rows, POLARITY] = np.eye(3)[POLARITIES.index(term["polarity"])]
        weights[rows, POLARITY_WEIGHT] = 1
    for clause in marked["clauses"]:
        rows = passage.within((clause["start"], clause["end"]))
        targets[rows, CLAUSE] = np.eye(4)[CLAUSE_POLARITIES.index(clause["polarity"])]
        targets[rows.start, START] = 1
        targets[rows, GENERAL] = clause["general"]
        weights[rows, CLAUSE_WEIGHT] = weights[rows, START_WEIGHT] = 1
        weights[rows, GENERAL_WEIGHT] = clause["polarity"] != "neutral"
    return passage


def from_real(review: Review) -> Passage:
    """Real labels teach only polarity, since their rule for what a term is differs from ours."""
    passage = Passage.blank(review.text)
    targets, weights = passage.targets, passage.weights
    for term, words, polarity in review.opinions:
        if term:
            targets[passage.within(term), POLARITY.start + POLARITIES.index(polarity)] = 1
        if words:
            for choice in _CLAUSE_CHOICES[polarity]:
                targets[passage.within(words), CLAUSE.start + CLAUSE_POLARITIES.index(choice)] = 1
    weights[:, POLARITY_WEIGHT] = targets[:, POLARITY].sum(axis=1) == 1  # a term with mixed opinions teaches nothing
    weights[:, CLAUSE_WEIGHT] = targets[:, CLAUSE].any(axis=1)
    if review.is_exhaustive:
        for first, after in pairwise([*passage.sentence_starts(), len(passage.words)]):
            choices = targets[first:after, CLAUSE].max(axis=0)
            choices[CLAUSE_POLARITIES.index("neutral")] = 1
            others = first + np.flatnonzero(weights[first:after, CLAUSE_WEIGHT] == 0)
            targets[others, CLAUSE], weights[others, CLAUSE_WEIGHT] = choices, SENTENCE_WEIGHT
    return passage


def save_passages(passages: Sequence[Passage], folder: Path) -> None:
    write_json_lines(folder / "texts.jsonl", [passage.text for passage in passages])
    np.save(folder / "rows.npy", np.concatenate([np.hstack([each.targets, each.weights]) for each in passages]))


def load_passages(folder: Path) -> list[Passage]:
    blanks = list(map(Passage.blank, read_json_lines(folder / "texts.jsonl")))
    rows = np.split(np.load(folder / "rows.npy"), np.cumsum([len(blank.words) for blank in blanks])[:-1])
    return [Passage(*blank[:2], *np.hsplit(own, [OUTPUTS])) for blank, own in zip(blanks, rows, strict=True)]


def sample_words(passages: Iterable[Passage], words: int, rng: random.Random) -> list[Passage]:
    """Draw passages until they hold so many words."""
    shuffled = list(passages)
    rng.shuffle(shuffled)
    return shuffled[: int(np.searchsorted(np.cumsum([len(passage.words) for passage in shuffled]), words))]


def vary_lengths(passages: Iterable[Passage], rng: random.Random, long_share: float) -> list[Passage]:
    """Cut some passages into sentences and join others, since the stock pipeline reads up to 512 tokens at once."""
    varied, waiting, wanted = [], [], rng.randint(100, 360)
    for passage in rng.sample(passages := list(passages), len(passages)):
        draw = rng.random()
        if draw < long_share:
            waiting.append(passage)
            if sum(len(each.words) for each in waiting) >= wanted:
                varied.append(join(waiting))
                waiting, wanted = [], rng.randint(100, 360)
        elif draw < long_share + 0.35:
            varied += passage.cut(least=4)
        else:
            varied.append(passage)
    return varied + waiting


def fill_windows(
    passages: Iterable[Passage], rng: random.Random, sizes: Sequence[int], count_tokens: Callable[[str], int]
) -> list[Passage]:
    """Join all passages into texts of up to one of these sizes in tokens. A count of words suits only one language."""
    groups: list[list[Passage]] = []
    room = 0
    for passage in passages:
        tokens = count_tokens(passage.text)
        if tokens > room:
            groups.append([])
            room = rng.choice(sizes)
        groups[-1].append(passage)
        room -= tokens
    return list(map(join, groups))
