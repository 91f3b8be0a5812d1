"""DMASTE's and ROAST's reviews, with their spacing restored and their opinions as character spans."""

import ast
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from pst_hf.text.spans import Span

DMASTE_KINDS = ("beauty", "electronics", "fashion", "home")
# These have no training split, and their labels are only for scoring.
UNSEEN_KINDS = ("book", "grocery")
ROAST_KINDS = ("amazon_ff", "coursera", "hotels", "phones_eng")
_POLARITIES = {"NEG": "negative", "NEU": "neutral", "POS": "positive"}
_CONTRACTIONS = {"s", "t", "m", "d", "re", "ve", "ll"}
_AFTER_A_DASH = {"a", "and", "but", "i", "it", "no", "not", "the", "they", "this", "very", "we", "you"}
# ROAST has lost the first letter of many sentences.
_BEHEADED = {"he": "The", "his": "This", "hey": "They", "hese": "These", "here": "There", "t": "It", "e": "We"}


class Opinion(NamedTuple):
    """What people labelled: a term if one is named, the words of opinion if they were found, and the polarity."""

    term: Span | None
    words: Span | None
    polarity: str


class Review(NamedTuple):
    """`is_exhaustive` says that a sentence without a labelled opinion holds none."""

    text: str
    opinions: list[Opinion]
    is_exhaustive: bool = False
    stars: int | None = None


def read_dmaste(data: Path, kinds: Iterable[str] = DMASTE_KINDS, split: str = "train") -> list[Review]:
    rows = [line.split("####") for kind in kinds for line in _lines(data / "dmaste" / kind / f"{split}.txt")]
    reviews = []
    for (text, spans), row in zip(_detokenize([row[0].split() for row in rows]), rows, strict=True):
        opinions = [
            Opinion(_covering(spans, term), _covering(spans, words), _POLARITIES[polarity])
            for term, words, polarity in ast.literal_eval(row[1])
        ]
        reviews.append(Review(text, opinions, is_exhaustive=True))
    return reviews


def read_roast(data: Path) -> list[Review]:
    rows = [line.split("####") for kind in ROAST_KINDS for line in _lines(data / "roast" / kind / "train.txt")]
    tokenized = [row[0].split() for row in rows]
    reviews = []
    for (text, spans), tokens, row in zip(_detokenize(map(_with_heads, tokenized)), tokenized, rows, strict=True):
        opinions = []
        for term, _, polarity, words in ast.literal_eval(row[1]):
            # Only strings are given. Words that occur twice cannot be placed, and the term is the one nearest them.
            if len(places := _find(tokens, words)) == 1 and polarity in _POLARITIES.values():
                first = places[0][0]
                near = [place for place in _find(tokens, term) if abs(place[0] - first) <= 10]
                nearest = min(near, key=lambda place: abs(place[0] - first), default=[-1])
                opinions.append(Opinion(_covering(spans, nearest), _covering(spans, places[0]), polarity))
        reviews.append(Review(text, opinions))
    return reviews


def read_unlabelled(data: Path, kind: str) -> list[Review]:
    rows = [line.split("####") for line in _lines(data / "dmaste" / "unlabelled" / f"{kind}.txt")]
    texts = _detokenize([row[1].split() for row in rows])
    return [Review(text, [], stars=int(row[0])) for (text, _), row in zip(texts, rows, strict=True) if text]


def _lines(file: Path) -> list[str]:
    return [line for line in file.read_text("utf-8").split("\n") if "####" in line]


def _covering(spans: Sequence[Span], indices: Sequence[int]) -> Span | None:
    return (spans[indices[0]][0], spans[indices[-1]][1]) if 0 <= indices[0] <= indices[-1] < len(spans) else None


def _find(tokens: list[str], phrase: str) -> list[list[int]]:
    words = phrase.split()
    starts = (start for start in range(len(tokens)) if words and tokens[start : start + len(words)] == words)
    return [[start, start + len(words) - 1] for start in starts]


def _with_heads(tokens: list[str]) -> list[str]:
    return [_BEHEADED.get(token, token) if last in ".!?" else token for last, token in pairwise([" ", *tokens])]


def _detokenize(reviews: Iterable[list[str]]) -> Iterator[tuple[str, list[Span]]]:
    """Join each review's tokens as people type them, and give each token's span."""
    reviews = list(reviews)
    # A hyphen and a dash look alike here. A pair of words that recurs is taken for a compound.
    compounds = Counter(
        (tokens[index - 1].lower(), tokens[index + 1].lower())
        for tokens in reviews
        for index in range(1, len(tokens) - 1)
        if tokens[index] == "-" and tokens[index + 1].lower() not in _AFTER_A_DASH
    )
    for tokens in reviews:
        text, spans, glued, quoted = "", [], True, False
        for before, token, after in zip(["", *tokens], tokens, [*tokens[1:], ""], strict=False):
            joins_both = (
                token == "/"
                or (token in "'’" and after.lower() in _CONTRACTIONS)
                or (token in ".,:" and before.isdigit() and after[:1].isdigit())
                or (token == "-" and compounds[before.lower(), after.lower()] > 1)
            )
            quoted ^= token == '"'
            closes = re.fullmatch(r"[.,!?;:%)\]…]+|['’](s|t|m|d|re|ve|ll)|n['’]t", token, re.IGNORECASE)
            text += "" if glued or joins_both or closes or (token == '"' and not quoted) else " "
            spans.append((len(text), len(text) + len(token)))
            text += token
            glued = joins_both or token in "([$#" or (token == '"' and quoted)
        yield text, spans
