"""Rules for where a predicted term may begin and end, whatever the model says."""

import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise

from pst_hf.text.cleaning import plain_text, separates
from pst_hf.text.spans import Span
from pst_hf.text.tags import TagRun

# Not "in" or "on" ("check in"), nor words that are nouns in another language: "and" is Danish for duck.
_DANGLING_WORDS = frozenset({"for", "from", "of", "the", "with"})
# Not the marks that belong to names: "C++", ".NET", "Yahoo!", "maitre d'".
_JOINING_MARKS = frozenset(",;:/|&*•-–—")
_BRACKETS = {"(": ")", "[": "]", "{": "}"}
_PARTNERS = _BRACKETS | {closing: opening for opening, closing in _BRACKETS.items()}


def tidy_runs(text: str, words: Sequence[Span], runs: Iterable[TagRun]) -> Iterator[TagRun]:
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
