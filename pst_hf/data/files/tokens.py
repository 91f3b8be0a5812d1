"""Turn tokens with tags into a text with character spans."""

import re
from collections.abc import Sequence
from typing import Any

import regex

from pst_hf.data.files.table import RowError, shown
from pst_hf.text.spans import ASPECT, OUTSIDE, Span, make_term
from pst_hf.text.tags import tag_runs

TOKEN_COLUMNS = ("tokens", "words", "token", "tokenized_text")
# BIO, IOB1, BIOES, BILOU and BMES, and the `T-POS` of sentiment corpora, which is an `I`.
TAG = re.compile(r"O|([BIESLUMT])(?:[-_](.*\S))?")

_UNSPACED = regex.compile(r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}ー\u3000-\u303f\uff01-\uff60]")


def read_tags(tags: Sequence[Any]) -> list[tuple[int, int, str]]:
    """Find each term's first token, the token after its last, and its label, in any of the tagging schemes."""
    plain = []
    closed = False
    for tag in tags:
        if not (match := TAG.fullmatch(str(tag).strip())):
            advice = ": numbers need a ClassLabel feature that names them" if str(tag).isdigit() else ""
            raise RowError(f"{shown(tag)} is not a tag such as O, B-ASP or I-ASP{advice}")
        prefix, label = match[1] or OUTSIDE, match[2] or ASPECT
        plain.append(OUTSIDE if prefix == OUTSIDE else f"{'B' if closed or prefix in 'BSU' else 'I'}-{label}")
        closed = prefix in "ELSU"
    return tag_runs(plain)


def join_tokens(tokens: Sequence[str]) -> tuple[str, list[Span]]:
    """Join tokens with spaces, except in scripts that have none, and return each token's place in the text."""
    by_character = all(len(token) == 1 for token in tokens) and any(map(_UNSPACED.match, tokens))
    parts, spans, end = [], [], 0
    for previous, token in zip(["", *tokens], tokens, strict=False):
        gap = "" if not end or by_character or _UNSPACED.search(previous[-1:] + token[:1]) else " "
        parts.append(gap + token)
        spans.append((end + len(gap), end := end + len(gap) + len(token)))
    return "".join(parts), spans


def align_tokens(tokens: Sequence[str], text: str, runs: Sequence[tuple[int, int, str]]) -> list[Span] | None:
    """Find each token in the text that it came from. Return None if they differ by more than stray punctuation."""
    in_terms = {index for first, after, _ in runs for index in range(first, after)}
    spans, end = [], 0
    for index, token in enumerate(tokens):
        start = text.find(token, end)
        if start >= 0 and not _has_word(text[end:start]):
            spans.append((start, end := start + len(token)))
        elif index in in_terms or _has_word(token):
            return None
        else:
            spans.append((end, end))
    return None if _has_word(text[end:]) else spans


def tagged_record(tokens: Sequence[str], tags: Sequence[Any], sentence: str | None = None) -> dict[str, Any]:
    """Place the tagged terms on the original sentence where the tokens fit it, and on the joined tokens otherwise."""
    if len(tokens) != len(tags):
        raise RowError(f"there are {len(tokens)} tokens but {len(tags)} tags")
    runs = read_tags(tags)
    spans = align_tokens(tokens, sentence, runs) if sentence else None
    text, spans = (sentence, spans) if sentence and spans else join_tokens(tokens)
    terms = [make_term(text, spans[first][0], spans[after - 1][1], label) for first, after, label in runs]
    return {"text": text, "terms": terms}


def _has_word(text: str) -> bool:
    return any(map(str.isalnum, text))
