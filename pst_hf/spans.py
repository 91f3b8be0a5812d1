"""The one data type, text with character spans, and its translation to and from B/I/O tags."""

from bisect import bisect_right
from collections.abc import Iterable, Sequence
from typing import NotRequired, TypedDict

import regex

ASPECT = "ASPECT"
OUTSIDE = "O"

Span = tuple[int, int]


class Term(TypedDict):
    """`text[start:end]` of a record. Offsets count Python characters."""

    start: int
    end: int
    text: str
    label: str
    score: NotRequired[float]
    polarity: NotRequired[str]


class Record(TypedDict):
    """A text, unchanged, with its terms: sorted, distinct and never overlapping."""

    text: str
    terms: list[Term]


# Scripts that are written without spaces, where any character may begin or end a term. Korean is among them
# because its particles attach to the noun.
_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Hangul}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}ー"
_LETTER = rf"[[\p{{L}}\p{{N}}]--[{_UNSPACED}]]"
# Combining marks, joiners and soft hyphens belong to the character before them.
_ATTACHED = r"[\p{M}\u200c\u200d\u00ad]"
_WORD = regex.compile(rf"{_LETTER}(?:{_LETTER}|{_ATTACHED})*|[^\s\x1c-\x1f]{_ATTACHED}*", regex.V1)


def make_term(text: str, start: int, end: int, label: str = ASPECT) -> Term:
    return {"start": start, "end": end, "text": text[start:end], "label": label}


def without_surrogates(text: str) -> str:
    """Half an emoji, as a cut JSON string holds, becomes one question mark. Tokenizers and Arrow refuse it."""
    return text.encode("utf-8", "replace").decode("utf-8")


def word_spans(text: str) -> list[Span]:
    """Runs of letters and digits, and every other visible character on its own. Terms are made of these."""
    return [match.span() for match in _WORD.finditer(text)]


def strip_span(text: str, start: int, end: int) -> Span:
    """The span without the white space at its ends; empty if that is all it holds."""
    covered = text[start:end]
    start += len(covered) - len(covered.lstrip())
    return start, start + len(covered.strip())


def tag_names(labels: Iterable[str]) -> list[str]:
    """The tags of a model for these labels, in the order of its outputs."""
    return [OUTSIDE, *(f"{prefix}-{label}" for label in sorted(set(labels)) for prefix in "BI")]


def boundary_names(labels: Iterable[str]) -> list[str]:
    """The outputs of a reading-comprehension model for these labels, in their order."""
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


def tag_runs(tags: Sequence[str]) -> list[tuple[int, int, str]]:
    """The first index, the index after the last, and the label of each term in a sequence of B/I/O tags.

    An `I-` that continues nothing opens a term, as it does in the stock pipeline.
    """
    runs: list[tuple[int, int, str]] = []
    for index, tag in enumerate(tags):
        if tag == OUTSIDE:
            continue
        label = tag[2:]
        if tag[0] == "I" and runs and runs[-1][1:] == (index, label):
            runs[-1] = (runs[-1][0], index + 1, label)
        else:
            runs.append((index, index + 1, label))
    return runs


def tags_to_terms(text: str, tags: Sequence[str], tokens: Sequence[Span]) -> list[Term]:
    """The inverse of `terms_to_tags`."""
    spans = (
        (*strip_span(text, tokens[first][0], tokens[after - 1][1]), label) for first, after, label in tag_runs(tags)
    )
    return [make_term(text, start, end, label) for start, end, label in spans if start < end]
