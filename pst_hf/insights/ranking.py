"""Topics ranked by the number of reviews that mention them: the summary's table."""

import heapq
import zlib
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from statistics import fmean
from typing import Any

from pst_hf.data.files.columns import name_key
from pst_hf.data.writers import INPUT_PREFIX
from pst_hf.insights.clauses import quote_of
from pst_hf.insights.groups import TERM_SEPARATOR
from pst_hf.insights.reviews import ALL_SEGMENTS, Corpus, Mention, Segment
from pst_hf.insights.topics import usual_spelling

QUOTES = 3


class TopicTable:
    """A row for each topic among all reviews, and then among those of each segment, largest first."""

    def __init__(self, corpus: Corpus, has_themes: bool) -> None:
        self._corpus = corpus
        self._has_themes = has_themes
        self._has_polarity = any(mention.polarity for mention in corpus.mentions)
        own = ["topic", "reviews", "share", *([f"mean_{corpus.rating}", "rated"] if corpus.rating else [])]
        own += ["terms", *(f"quote_{number + 1}" for number in range(QUOTES))]
        own += ["theme"] * has_themes + ["positive", "negative"] * self._has_polarity
        taken = set(map(name_key, own))
        self.header = [INPUT_PREFIX + column if name_key(column) in taken else column for column in corpus.by] + own

    def rows(self) -> Iterator[list[Any]]:
        corpus = self._corpus
        names = {key: usual_spelling(spellings) for key, spellings in corpus.spellings().items()}
        # The quotes are those of lowest hash: a sample at random that is the same each time.
        ranks = [zlib.crc32(review.text.encode()) for review in corpus.reviews]
        terms = [mention for mention in corpus.mentions if mention.key]
        yield from self._ranking((ALL_SEGMENTS,) * len(corpus.by), len(corpus.reviews), terms, names, ranks)
        if corpus.by:
            sizes, by_segment = Counter(review.segment for review in corpus.reviews), defaultdict(list)
            for mention in terms:
                by_segment[corpus.reviews[mention.review].segment].append(mention)
            for segment in sorted(sizes, key=lambda segment: (-sizes[segment], segment)):
                yield from self._ranking(segment, sizes[segment], by_segment[segment], names, ranks)

    def _ranking(
        self, segment: Segment, size: int, mentions: Sequence[Mention], names: Mapping[str, str], ranks: Sequence[int]
    ) -> Iterator[list[Any]]:
        topics, reviews = defaultdict(list), self._corpus.reviews
        for mention in mentions:
            topics[mention.topic].append(mention)
        counts = {topic: len({mention.review for mention in own}) for topic, own in topics.items()}
        for topic in sorted(topics, key=lambda topic: (-counts[topic], topic.casefold())):
            own = topics[topic]
            row: list[Any] = [*segment, topic, counts[topic], counts[topic] / size]
            if self._corpus.rating:
                ratings = [r for each in {m.review for m in own} if (r := reviews[each].rating) is not None]
                row += [fmean(ratings) if ratings else None, len(ratings)]
            terms = Counter(key for key, _ in {(mention.key, mention.review) for mention in own})
            keys = sorted(terms, key=lambda key: (-terms[key], key))
            # So that the cell reads back as the same terms when it serves as a groups file.
            row.append("; ".join(" ".join(TERM_SEPARATOR.sub(" ", names[key]).split()) for key in keys))
            by_rank = {ranks[mention.review]: mention for mention in reversed(own)}
            drawn = [by_rank[rank] for rank in heapq.nsmallest(QUOTES, by_rank)]
            row += [quote_of(reviews[each.review].text, each.start, each.end).text for each in drawn]
            row += [""] * (QUOTES - len(drawn))
            row += [own[0].theme] * self._has_themes
            for polarity in ("positive", "negative") if self._has_polarity else ():
                row.append(len({mention.review for mention in own if mention.polarity == polarity}))
            yield row
