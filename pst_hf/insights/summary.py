"""Topics ranked by the number of reviews that mention them."""

import re
from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from statistics import fmean

from pst_hf.insights.mentions import Mentions, Quote, Reviews, Segment
from pst_hf.insights.topics import usual_spelling

# Characters on either side of a term, where its sentence is longer than that.
QUOTE_REACH = 120

_SENTENCE_BREAK = re.compile(r"(?<=[.!?])\s+|(?<=[。！？])|\s*\n\s*")


@dataclass(frozen=True)
class Topic:
    """One row of a ranking. `terms` counts the reviews of each term; `rating` is the mean of the `rated` ones."""

    name: str
    reviews: int
    share: float
    rated: int
    rating: float | None
    terms: dict[str, int]
    quotes: list[Quote]


@dataclass(frozen=True)
class Ranking:
    reviews: int
    rating: float | None
    topics: list[Topic]


@dataclass(frozen=True)
class Summary:
    """The topics of all reviews, and of each segment, largest first. `by` and `rating` are names of columns."""

    by: list[str]
    rating: str | None
    overall: Ranking
    segments: dict[Segment, Ranking]


def summarize(reviews: Reviews, topics: Mapping[str, list[str]]) -> Summary:
    topic_of = {key: topic for topic, keys in topics.items() for key in keys}
    overall: dict[str, Mentions] = defaultdict(Mentions)
    by_segment: dict[Segment, dict[str, Mentions]] = defaultdict(dict)
    for (key, segment), mentions in reviews.mentions.items():
        if key in topic_of:
            overall[key].add(mentions.reviews, mentions.quotes)
            by_segment[segment][key] = mentions
    rows = defaultdict(list)
    for row, segment in enumerate(reviews.segments if reviews.by else []):
        rows[segment].append(row)
    largest_first = sorted(rows, key=lambda segment: (-len(rows[segment]), segment))
    return Summary(
        reviews.by,
        reviews.rating,
        _rank(reviews, range(len(reviews.segments)), overall, topic_of),
        {reviews.segment_name(each): _rank(reviews, rows[each], by_segment[each], topic_of) for each in largest_first},
    )


def _rank(reviews: Reviews, rows: Collection[int], terms: dict[str, Mentions], topic_of: dict[str, str]) -> Ranking:
    merged: dict[str, Mentions] = defaultdict(Mentions)
    counts: dict[str, dict[str, int]] = defaultdict(dict)
    for key in sorted(terms, key=lambda key: (-len(terms[key].reviews), key)):
        merged[topic_of[key]].add(terms[key].reviews, terms[key].quotes)
        counts[topic_of[key]][usual_spelling(reviews.spellings[key])] = len(terms[key].reviews)
    topics = []
    for name, mentions in merged.items():
        mentioning = set(mentions.reviews)
        quotes = [_shortened(quote) for quote in mentions.quotes.values()]
        rated, rating = _mean_rating(reviews, mentioning)
        topics.append(Topic(name, len(mentioning), len(mentioning) / len(rows), rated, rating, counts[name], quotes))
    topics.sort(key=lambda topic: (-topic.reviews, topic.name.casefold()))
    return Ranking(len(rows), _mean_rating(reviews, rows)[1], topics)


def _mean_rating(reviews: Reviews, rows: Collection[int]) -> tuple[int, float | None]:
    ratings = [rating for row in rows if (rating := reviews.ratings[row]) is not None]
    return len(ratings), fmean(ratings) if ratings else None


def _shortened(quote: Quote) -> Quote:
    """Cut a quote down to the term's own sentence, with an ellipsis where even that is too long."""
    nearby = 2 * QUOTE_REACH  # Splitting the whole review for each of its terms would take quadratic time.
    before = _SENTENCE_BREAK.split(quote.text[max(0, quote.start - nearby) : quote.start])[-1].lstrip()
    after = _SENTENCE_BREAK.split(quote.text[quote.end : quote.end + nearby], maxsplit=1)[0].rstrip()
    if len(before) > QUOTE_REACH:
        before = "…" + re.sub(r"^\S{1,20} ", "", before[-QUOTE_REACH:])
    if len(after) > QUOTE_REACH:
        after = re.sub(r" \S{1,20}$", "", after[:QUOTE_REACH]) + "…"
    term = quote.text[quote.start : quote.end]
    return Quote(before + term + after, len(before), len(before) + len(term))
