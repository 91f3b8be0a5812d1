"""Cutting a review into the clauses that themes are looked for in, and quoting them."""

import re
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from itertools import pairwise
from operator import itemgetter
from typing import NamedTuple

import regex

from pst_hf.text.cleaning import without_markup
from pst_hf.text.spans import Span, strip_span

# Characters on either side of a term, where its sentence is longer than that.
QUOTE_REACH = 120

_SENTENCE_BREAK = re.compile(r"(?<=[.!?])\s+|(?<=[。！？])|\s*\n\s*")
# Also where the space after a full stop is missing, as in "charge.The".
_SENTENCE_END = regex.compile(r"[.!?]+[\"”’)]*\s+|[。！？\n]+|(?<=\p{Ll}{2})[.!?]+(?=\p{Lu}\p{Ll}|I[ '’])")


class Quote(NamedTuple):
    """A sentence, and the part of it that makes the point."""

    text: str
    start: int
    end: int


class Clauses:
    """The clauses of many texts, each of which goes by its place in the list."""

    def __init__(self, texts: Sequence[str]) -> None:
        self._spans = [review_clauses(text) for text in texts]

    def __iter__(self) -> Iterator[tuple[int, Span]]:
        return ((row, span) for row, spans in enumerate(self._spans) for span in spans)

    def around(self, row: int, position: int) -> Span:
        """Give the last clause of a text that starts at or before a position, or an empty span if there is none."""
        place = bisect_right(self._spans[row], position, key=itemgetter(0))
        return self._spans[row][place - 1] if place else (position, position)


def review_clauses(text: str) -> list[Span]:
    """Find the clauses of a text, as spans of the unchanged text without white space or markup at their ends."""
    from pst_hf.text.sentences import clause_spans

    readable = without_markup(text)
    plain = readable.text
    cuts = [0, *(match.end() for match in _SENTENCE_END.finditer(plain)), len(plain)]
    spans = [
        strip_span(plain, first + start, first + end)
        for first, last in pairwise(cuts)
        for start, end in clause_spans(plain[first:last])
    ]
    return readable.original_spans([(start, end) for start, end in spans if any(map(str.isalpha, plain[start:end]))])


def quote_of(text: str, start: int, end: int) -> Quote:
    """Quote the sentence around a span, without markup, and with an ellipsis where it is too long."""
    nearby = 2 * QUOTE_REACH  # Splitting the whole review for each of its terms would take quadratic time.
    offset = max(0, start - 4 * nearby)
    text, start, end = text[offset : end + 4 * nearby], start - offset, end - offset
    readable = without_markup(text)
    first, last = readable.cleaned_span(start, end)
    if readable.text[first:last].strip():  # A term that lies inside a tag keeps the text as it is.
        text, start, end = readable.text, first, last
    before = _SENTENCE_BREAK.split(text[max(0, start - nearby) : start])[-1].lstrip()
    marked = text[start:end]
    is_whole = marked.rstrip('"”’)').endswith((*".!?。！？",))
    after = "" if is_whole else _SENTENCE_BREAK.split(text[end : end + nearby], maxsplit=1)[0].rstrip()
    if len(before) > QUOTE_REACH:
        before = "…" + re.sub(r"^\S{1,20} ", "", before[-QUOTE_REACH:])
    if len(marked) > nearby:
        marked, after = re.sub(r" \S{1,20}$", "", marked[:nearby]), "…"
    if len(after) > QUOTE_REACH:
        after = re.sub(r" \S{1,20}$", "", after[:QUOTE_REACH]) + "…"
    return Quote(before + marked + after, len(before), len(before) + len(marked))
