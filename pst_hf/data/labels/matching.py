"""Find a term in its text, where a file names the term but not its place."""

import re

from pst_hf.data.labels.marks import fold, is_inside_word
from pst_hf.text.spans import Span, word_spans


class Words:
    def __init__(self, text: str) -> None:
        self.text = text
        self.spans = word_spans(text)
        self.words = [fold(text[start:end]) for start, end in self.spans]

    def find(self, term: str) -> list[Span]:
        """Find every occurrence of the term as whole words, whatever its letter case and spacing."""
        wanted = Words(term).words
        places: list[Span] = []
        for index, word in enumerate(self.words):
            if [word] == wanted[:1] and self.words[index : index + len(wanted)] == wanted:
                start, end = self.spans[index][0], self.spans[index + len(wanted) - 1][1]
                if not places or places[-1][1] <= start:
                    places.append((start, end))
        return places

    def find_glued(self, term: str) -> list[Span]:
        """Find the term where one of its ends runs on into a word, as after a missing space."""
        pattern = r"\s*".join(re.escape(term[start:end]) for start, end in word_spans(term))
        places = (match.span() for match in re.finditer(pattern, self.text, re.IGNORECASE) if match[0])
        return [place for place in places if not all(is_inside_word(self.text, edge) for edge in place)]
