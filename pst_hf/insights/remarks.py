"""What reviews say, as spans of their texts: terms and clauses, and the points that many clauses make."""

import re
import sys
from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from operator import itemgetter
from typing import Any, NamedTuple, TypeVar

import numpy as np
import regex

from pst_hf.data.reviews import Reviews
from pst_hf.insights.topics import is_function_word, term_key
from pst_hf.text.cleaning import plain_text, without_markup
from pst_hf.text.sentences import sentence_spans

NEGATIVE, POSITIVE, NEUTRAL, REQUEST = "negative", "positive", "neutral", "request"
# The kind of point that clauses of each polarity make.
KINDS = {NEGATIVE: "problem", REQUEST: "request", POSITIVE: "strength"}
# So many reviews make a point, unless there are few in all.
MIN_POINT_REVIEWS = 4
# The theme of what fits no theme.
OTHER = "other"
# Characters on either side of a span, where its sentence is longer than that.
QUOTE_REACH = 120
Item = TypeVar("Item")
Key = TypeVar("Key")

_ADDRESS = regex.compile(r"(?<![\w.+-])[\w.+-]++ ?@ ?[\w-]++(?:\.[\w-]+)*\.\p{L}{2,}")
_NUMBER = regex.compile(
    r"(?<![\d$€£]|\d[.,:])[+(]{0,2}\d++(?:(?:[ \xa0]?[-–./][ \xa0]?|\)?[ \xa0]?\(?)\d++){0,7}(?!:\d)"
)
# Dates, spans of years or of the day, amounts with grouped thousands, and versions.
_NO_PHONE = regex.compile(
    r"\d\d?[-./] ?\d\d?[-./] ?\d{2,4}( .*)?|(19|20)\d\d[-./]\d\d?[-./]\d\d?( .*)?|(19|20)\d\d\D+(19|20)\d\d"
    r"|\d\d?\.\d\d ?[-–] ?\d\d?\.\d\d|[1-9]\d?([ .]\d{3}){2}|\d+\.\d\d|\d\.\d+\.\d+|[1-9]\d*0{4}"
)
MIN_PHONE_DIGITS = 7
_CLAUSE_KEYS = itemgetter("start", "end", "polarity", "score", "general")


class Meaning(NamedTuple):
    """A clause's vector, the `chance` that it makes a point, and how plainly it makes it on its own."""

    vector: np.ndarray = np.zeros(0)
    chance: float = 1
    plainness: float = 0


@dataclass(slots=True, eq=False)
class Clause:
    """A span of the review at place `review` that makes one point.

    A general one does not say what is good or wrong. Its `gist` is what is embedded of its `words`, and `fit` is its
    cosine with the centre of its `point`.
    """

    review: int
    start: int
    end: int
    words: str
    polarity: str | None = None
    score: float = 1
    is_general: bool = False
    has_term: bool = False
    gist: str = ""
    meaning: Meaning = field(default_factory=Meaning)
    point: "Point | None" = None
    fit: float = 0
    theme: str | None = None


@dataclass(slots=True, eq=False)
class Mention:
    """A term, with its `term_key` and the clause that it stands in, or a clause that names no term of its theme."""

    review: int
    start: int
    end: int
    term: str = ""
    key: str = ""
    polarity: str | None = None
    score: float = 1
    clause: Clause | None = None
    topic: str = ""
    theme: str = ""


Remark = Clause | Mention


@dataclass(eq=False)
class Point:
    """A problem, a request or a strength: the clauses that say the same thing, under a name in their own words."""

    kind: str
    name: str
    centre: np.ndarray
    theme: str | None = None
    clauses: list[Clause] = field(default_factory=list)

    def add(self, clause: Clause) -> None:
        clause.point, clause.fit, clause.is_general = self, float(clause.meaning.vector @ self.centre), False
        self.clauses.append(clause)


@dataclass
class Corpus:
    """The counted reviews and what they say. `texts` are their texts, with addresses and phone numbers masked.

    `themes` is None where terms are only gathered into topics. `examples` describe some of the user's themes.
    `old` has the places of the reviews that a previous analysis counted too.
    """

    data: Reviews
    texts: list[str]
    mentions: list[Mention] = field(default_factory=list)
    clauses: list[Clause] = field(default_factory=list)
    points: list[Point] = field(default_factory=list)
    themes: list[str] | None = None
    examples: dict[str, list[str]] = field(default_factory=dict)
    old: set[int] = field(default_factory=set)
    embedding_model: str = ""
    product_words: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    @property
    def has_polarity(self) -> bool:
        return any(each.polarity for each in self.mentions) or any(each.polarity for each in self.clauses)

    @property
    def groups(self) -> list[tuple[str, ...]]:
        """The values of the `--by` columns, the largest group first."""
        sizes = Counter(review.group for review in self.data.reviews)
        return sorted(sizes, key=lambda group: (-sizes[group], group))

    def topics(self) -> defaultdict[str, dict[str, list[Mention]]]:
        """Give each theme's topics with their terms' mentions, the topic of the most reviews first."""
        topics = group_by((each for each in self.mentions if each.key), lambda each: each.topic)
        themes = defaultdict[str, dict[str, list[Mention]]](dict)
        for topic in sorted(topics, key=lambda topic: (-count_reviews(topics[topic]), topic.casefold())):
            themes[topics[topic][0].theme][topic] = topics[topic]
        return themes

    def set_topics(self, topics: Mapping[str, list[str]]) -> None:
        """Name each mention's topic, and drop those that have none because they are excluded."""
        topic_of = {key: topic for topic, keys in topics.items() for key in keys}
        self.mentions = [mention for mention in self.mentions if mention.key in topic_of]
        for mention in self.mentions:
            mention.topic = mention.theme = topic_of[mention.key]

    def spellings(self) -> dict[str, Counter[str]]:
        """Count the reviews with each spelling of each term, by the term's key. A review's first spelling counts."""
        first = {(mention.review, mention.key): mention.term for mention in reversed(self.mentions) if mention.key}
        return {key: Counter(map(first.__getitem__, own)) for key, own in group_by(first, itemgetter(1)).items()}


def corpus_of(data: Reviews, clauses: Sequence[Sequence[Mapping[str, Any]]], min_score: float) -> Corpus:
    """Gather the reviews' terms, and for each review the `clauses` that a model found in it."""
    corpus = Corpus(data, [masked(review.text) for review in data.reviews], notes=list(map(masked, data.notes)))
    for place, (review, text, found) in enumerate(zip(data.reviews, corpus.texts, clauses, strict=True)):
        own = [
            Clause(place, start, end, _words(text[start:end]), polarity, score, is_general)
            for start, end, polarity, score, is_general in map(_CLAUSE_KEYS, found)
        ]
        corpus.clauses += own
        for term in review.terms:
            start, end = term["start"], term["end"]
            spelling = sys.intern(_words(text[start:end]) or text[start:end])
            if is_function_word(spelling) or "••" in spelling or term.get("score", 1) < min_score:
                continue
            clause = own[max(0, bisect_right(own, start, key=lambda each: each.start) - 1)] if own else None
            polarity, sureness = term.get("polarity"), term.get("polarity_score", 1)
            if clause:
                clause.has_term = True  # It stays so if the term is excluded, or the clause would take its place.
                if (clause.polarity, polarity) == (REQUEST, POSITIVE):
                    polarity = REQUEST  # "A dark theme would be great" praises nothing.
            mention = Mention(place, start, end, spelling, term_key(spelling), polarity, sureness, clause)
            corpus.mentions.append(mention)
    if low := sum(term.get("score", 1) < min_score for review in data.reviews for term in review.terms):
        corpus.notes.append(f"Terms with a score under {min_score:g} were left out: {low:,}.")
    return corpus


def main_language(data: Reviews) -> str | None:
    return next((code for code, _ in data.languages.most_common() if code), None)


def _words(text: str) -> str:
    return " ".join(plain_text(text).text.split())


def masked(text: str) -> str:
    """Overwrite e-mail addresses and phone numbers with dots. Offsets into the text stay valid."""

    def phone(match: regex.Match[str]) -> str:
        is_phone = sum(map(str.isdigit, match[0])) >= MIN_PHONE_DIGITS and not _NO_PHONE.fullmatch(match[0].strip("("))
        return "•" * len(match[0]) if is_phone else match[0]

    return _NUMBER.sub(phone, _ADDRESS.sub(lambda match: "•" * len(match[0]), text) if "@" in text else text)


def group_by(items: Iterable[Item], key: Callable[[Item], Key]) -> defaultdict[Key, list[Item]]:
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return groups


def count_reviews(remarks: Iterable[Remark]) -> int:
    return len({each.review for each in remarks})


class Quote(NamedTuple):
    """A sentence, and the part of it that makes the point."""

    text: str
    start: int
    end: int


def quote_of(text: str, start: int, end: int) -> Quote:
    """Quote the sentence around a span, without markup, and with an ellipsis where it is too long."""
    nearby = 2 * QUOTE_REACH  # Splitting the whole review for each of its terms would take quadratic time.
    offset = max(0, start - 2 * nearby)
    text, start, end = text[offset : end + 2 * nearby], start - offset, end - offset
    readable = without_markup(text)
    first, last = readable.cleaned_span(start, end)
    if readable.text[first:last].strip():  # A term that lies inside a tag keeps the text as it is.
        text, start, end = readable.text, first, last
    edges = [edge for span in sentence_spans(text) if span[0] < end and start < span[1] for edge in span]
    before, marked, after = text[min([start, *edges]) : start], text[start:end], text[end : max([end, *edges])]
    if len(before) > QUOTE_REACH:
        before = "…" + re.sub(r"^\S{1,20} ", "", before[-QUOTE_REACH:])
    if len(marked) > nearby:
        marked, after = re.sub(r" \S{1,20}$", "", marked[:nearby]), "…"
    if len(after) > QUOTE_REACH:
        after = re.sub(r" \S{1,20}$", "", after[:QUOTE_REACH]) + "…"
    return Quote(before + marked + after, len(before), len(before) + len(marked))
