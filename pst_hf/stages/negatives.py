"""The discriminator's data: each term, and wrong terms of the kinds that a tagger produces."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from pst_hf.text.spans import ASPECT, Span, Term, make_term, word_spans

PosTagger = Callable[[list[str]], list[str]]


@dataclass
class Sentence:
    """What a negative rule may look at. `labels` are all the types in the data."""

    text: str
    terms: Sequence[Term]
    labels: Sequence[str] = (ASPECT,)
    pos_tagger: PosTagger | None = None

    @cached_property
    def _tokens(self) -> list[Span]:
        """Words and punctuation, with "don't" as one word."""
        tokens: list[Span] = []
        for start, end in word_spans(self.text):
            follows_apostrophe = len(tokens) > 1 and self.text[tokens[-2][1] : start] in ("'", "’")
            if follows_apostrophe and self.text[start].isalpha() and self.text[tokens[-2][0]].isalnum():
                tokens[-2:] = [(tokens[-2][0], end)]
            else:
                tokens.append((start, end))
        return tokens

    @cached_property
    def words(self) -> list[Span]:
        """The words without punctuation, since a boundary that took in only a comma would be too easy a negative."""
        return [(start, end) for start, end in self._tokens if self.text[start].isalnum()]

    @cached_property
    def pos_tags(self) -> dict[Span, str] | None:
        if self.pos_tagger is None:
            return None
        return dict(zip(self._tokens, self.pos_tagger([self.text[a:b] for a, b in self._tokens]), strict=True))

    def word_range(self, term: Term) -> range:
        """Return the indices of the words that the term touches."""
        first = sum(end <= term["start"] for _, end in self.words)
        return range(first, sum(start < term["end"] for start, _ in self.words))


NegativeRule = Callable[[Sentence, Term], Iterable[Term]]


def wrong_left_boundary(sentence: Sentence, term: Term) -> Iterable[Term]:
    """Move the start one word outwards, or one inwards (rule E1)."""
    inside = sentence.word_range(term)
    for index in (inside.start - 1, inside.start + 1):
        if 0 <= index < inside.stop:
            yield make_term(sentence.text, sentence.words[index][0], term["end"], term["label"])


def wrong_right_boundary(sentence: Sentence, term: Term) -> Iterable[Term]:
    """Move the end one word inwards, or one outwards (rule E2)."""
    inside = sentence.word_range(term)
    for index in (inside.stop - 2, inside.stop):
        if inside.start <= index < len(sentence.words):
            yield make_term(sentence.text, term["start"], sentence.words[index][1], term["label"])


def not_an_aspect(sentence: Sentence, term: Term) -> Iterable[Term]:
    """Take each word outside every term that has the part of speech of the term's last word (rule E3).

    Without parts of speech: any run of as many words as the term has, outside every term.
    """
    words, tags, inside = sentence.words, sentence.pos_tags, sentence.word_range(term)
    if not inside:
        return
    taken = {index for other in sentence.terms for index in sentence.word_range(other)}
    length = len(inside) if tags is None else 1
    for first in range(len(words) - length + 1):
        same_tag = tags is None or tags[words[first]] == tags[words[inside[-1]]]
        if same_tag and taken.isdisjoint(range(first, first + length)):
            yield make_term(sentence.text, words[first][0], words[first + length - 1][1], term["label"])


def wrong_type(sentence: Sentence, term: Term) -> Iterable[Term]:
    """Give the right span another label, where terms have types (rule E4)."""
    return [make_term(sentence.text, term["start"], term["end"], label) for label in sentence.labels]


NEGATIVE_RULES: dict[str, NegativeRule] = {
    "E1": wrong_left_boundary,
    "E2": wrong_right_boundary,
    "E3": not_an_aspect,
    "E4": wrong_type,
}


def make_candidates(
    batch: Mapping[str, Any],
    rules: Mapping[str, NegativeRule] = NEGATIVE_RULES,
    labels: Sequence[str] = (ASPECT,),
    pos_tagger: PosTagger | None = None,
) -> dict[str, list[Any]]:
    """Turn records into one row for each term: `text`, `term`, and its `negatives`, each with its `rule`.

    The number of rows changes, so map with `remove_columns`.
    """
    columns: dict[str, list[Any]] = {"text": [], "term": [], "negatives": []}
    for text, terms in zip(batch["text"], batch["terms"], strict=True):
        sentence = Sentence(text, terms, labels, pos_tagger)
        # The question has no offsets, so a negative that reads like a gold term would contradict that term.
        gold = {_as_asked(term) for term in terms}
        for term in terms:
            negatives = [
                {**negative, "rule": name}
                for name, rule in rules.items()
                for negative in rule(sentence, term)
                if _as_asked(negative) not in gold
            ]
            columns["text"].append(text)
            columns["term"].append(make_term(text, term["start"], term["end"], term["label"]))
            columns["negatives"].append(negatives)
    return columns


def _as_asked(term: Term) -> tuple[str, str]:
    return term["text"].casefold(), term["label"]
