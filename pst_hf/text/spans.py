"""The package's one data type: a text, and its terms as character spans."""

from collections.abc import Callable, Iterable
from typing import NotRequired, TypedDict, get_type_hints

import regex

ASPECT = "ASPECT"
OUTSIDE = "O"
POLARITIES = ("negative", "neutral", "positive")
CLAUSE_POLARITIES = (*POLARITIES, "request")

Span = tuple[int, int]


class Term(TypedDict):
    """A span of a record's text, `text[start:end]`. Offsets count Python characters."""

    start: int
    end: int
    text: str
    label: str
    score: NotRequired[float]
    polarity: NotRequired[str]
    polarity_score: NotRequired[float]


# Every schema of terms, in Arrow or in `datasets`, is derived from this.
TERM_TYPES = {
    name: {int: "int64", float: "float64", str: "string"}[kind] for name, kind in get_type_hints(Term).items()
}


class Clause(TypedDict):
    """A span that makes one point. A `general` one does not say what is good or wrong, as in "worst app ever"."""

    start: int
    end: int
    polarity: str
    score: NotRequired[float]
    general: bool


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


def bare_record(text: str, terms: list[Term], with_polarity: bool = False) -> Record:
    """Build a record whose terms have only what training reads: spans, labels, and polarities if asked for."""
    bare = [make_term(text, term["start"], term["end"], term["label"]) for term in terms]
    for new, old in zip(bare, terms, strict=True):
        if with_polarity and old.get("polarity"):
            new["polarity"] = old["polarity"]
    return {"text": text, "terms": bare}


def join_records(records: Iterable[Record], length: Callable[[str], int], least: int) -> list[Record]:
    """Join records with spaces into ones whose parts' lengths add up to at least `least`. The rest are left out."""
    joined: list[Record] = []
    text, terms, total = "", list[Term](), 0
    for record in records:
        terms += [{**t, "start": t["start"] + len(text), "end": t["end"] + len(text)} for t in record["terms"]]
        text, total = f"{text}{record['text']} ", total + length(record["text"])
        if total >= least:
            joined.append({"text": text[:-1], "terms": terms})
            text, terms, total = "", [], 0
    return joined


def without_surrogates(text: str) -> str:
    """Replace half an emoji, as a cut JSON string holds, by a question mark. Tokenizers and Arrow refuse it."""
    return text.encode("utf-8", "replace").decode("utf-8")


def word_spans(text: str) -> list[Span]:
    """Find the words that terms are made of: runs of letters and digits, and each other visible character."""
    return [match.span() for match in _WORD.finditer(text)]


def strip_span(text: str, start: int, end: int) -> Span:
    """Take the white space off both ends of a span, which leaves it empty if that is all it holds."""
    covered = text[start:end]
    start += len(covered) - len(covered.lstrip())
    return start, start + len(covered.strip())
