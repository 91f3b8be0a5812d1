"""Splitting a text into sentences, and a sentence into clauses."""

from collections.abc import Callable, Iterable, Iterator
from itertools import pairwise

import regex

from pst_hf.text.cleaning import without_markup
from pst_hf.text.spans import Span, strip_span

ABBREVIATIONS = ("approx", "dr", "e.g", "i.e", "mr", "mrs", "ms", "st", "vs")
MIN_CLAUSE_WORDS = 3

# A line break, the full stops of other scripts, and a missing space ("charge.The").
_SURE_END = regex.compile(
    r"[\n\r\u2028\u2029]+|[。！？।؟]+[”’」』）]*|(?<=\p{Han}|\p{Hiragana}|\p{Katakana})[!?]++(?=\w)"
    r"|(?<=\p{Ll}{2}|\))[.!?]++(?=\p{Lu}\p{Ll}|I[ '’])"
)
# Not after an abbreviation, nor after the number of an item in a list.
_FULL_STOP = regex.compile(
    rf"(?i)[.!?…](?<!\b(?:{'|'.join(map(regex.escape, ABBREVIATIONS))})\.|^\s?\d{{1,2}}\.)[\"'”’)»]*+(?=\s)"
)
# Where an opinion may turn. A plain comma or "and" mostly continues one, as in "fast, light and cheap".
_TURN = regex.compile(
    r"(?i);\s|\s[-–—]+\s|(?=\b(?:but|however|although|though|yet|while|whereas|except)\b)|(?<=,\s)(?=and the\b)"
)


def _at_full_stops(text: str) -> Iterable[Span]:
    return pairwise([0, *(match.end() for match in _FULL_STOP.finditer(text)), len(text)])


def sentence_spans(text: str, split_line: Callable[[str], Iterable[Span]] = _at_full_stops) -> list[Span]:
    """Find the sentences of a text without markup. They have no white space at their ends.

    `split_line` decides which full stops end a sentence. The default needs no data, so that a model reads a text alike
    on every machine. A run's pool uses NLTK's Punkt, which knows each language's abbreviations.
    """
    lines = pairwise([0, *(match.end() for match in _SURE_END.finditer(text)), len(text)])
    spans = (
        strip_span(text, first + start, first + end)
        for first, after in lines
        for start, end in split_line(text[first:after])
    )
    return [(start, end) for start, end in spans if start < end]


def clause_spans(text: str) -> list[Span]:
    """Find a text's clauses by its punctuation and English conjunctions, for a model that finds none itself.

    The spans are of the unchanged text, and each holds a letter.
    """
    readable = without_markup(text)
    plain = readable.text
    spans = (strip_span(plain, *clause) for sentence in sentence_spans(plain) for clause in _turns(plain, *sentence))
    return readable.original_spans([(start, end) for start, end in spans if any(map(str.isalpha, plain[start:end]))])


def _turns(text: str, start: int, end: int) -> Iterator[Span]:
    """Cut one sentence. A piece that is too short to hold an opinion stays with its neighbour."""

    def is_long(first: int, after: int) -> bool:
        return len(text[first : min(after, first + 200)].split()) >= MIN_CLAUSE_WORDS

    for match in _TURN.finditer(text, start, end):
        if is_long(start, match.end()) and is_long(match.end(), end):
            yield start, match.end()
            start = match.end()
    yield start, end
