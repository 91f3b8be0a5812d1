"""Giving every term a topic and a theme by its meaning, and finding the clauses that speak of a theme without one."""

import logging
import zlib
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from pst_hf.insights.clauses import Clauses
from pst_hf.insights.clustering import NOWHERE, TopicSpace, find_themes, join_twins, name_theme, sort_into, unit
from pst_hf.insights.reviews import Corpus, Mention
from pst_hf.insights.statistics.tally import OTHER
from pst_hf.insights.topics import gather, term_key, usual_spelling
from pst_hf.utils.progress import progress_bar

logger = logging.getLogger(__name__)

# How many clauses are read about each topic, up to each rank. Rarer topics go by their names alone.
CONTEXTS = {100: 30, 400: 8, 2000: 2}
# Cosines. "battery life" is far more about a battery than about life, but "service animal" is as much about animals.
JOINS, LEAD_OVER_LAST_WORD = 0.6, 0.15
# The cosine of a clause with a theme's name and what is said about the theme.
SPEAKS_OF_THEME = 0.35
# A longer clause without a term mostly tells a story, and those would be half of all the reading.
MAX_CLAUSE_CHARACTERS = 80
CHUNK_CLAUSES = 4096

Embed = Callable[[Sequence[str]], np.ndarray]


class Examples(NamedTuple):
    """Mentions, and the vectors of their clauses with "it" in place of the term."""

    mentions: list[Mention]
    vectors: np.ndarray


class Themer:
    """Sorts one corpus: `gather_topics` first, then `place_topics`, then `find_clauses`.

    `given` has the user's themes, each with the terms that must be under it. Without any, themes are found.
    """

    def __init__(self, corpus: Corpus, embed: Embed, given: Mapping[str, Sequence[str]]) -> None:
        self._corpus, self._embed = corpus, embed
        self._clauses = Clauses([review.text for review in corpus.reviews])
        # Before any term is excluded, or its clause would come back as one without a term.
        self._taken = {(each.review, self._clauses.around(each.review, each.start)[0]) for each in corpus.mentions}
        self._given = {OTHER if term_key(name) == OTHER else name: terms for name, terms in given.items()}
        self._theme_of_key = {term_key(term): theme for theme, terms in self._given.items() for term in terms}
        self._vectors: dict[str, np.ndarray] = {}

    def gather_topics(self, groups: Mapping[str, Sequence[str]], exclude: Sequence[str]) -> dict[str, list[str]]:
        """Gather terms as `topics.gather` does, but only those that are close in meaning and not placed apart."""
        spellings = self._corpus.spellings()
        terms = [usual_spelling(each) for each in spellings.values()]
        self._names([*terms, *(term.split()[-1] for term in terms)])

        def may_join(longer: str, shorter: str) -> bool:
            own, wider = (self._theme_of_key.get(term_key(each)) for each in (longer, shorter))
            words = longer.split()
            is_a_name = len(words) > 1 and all(word[0].isupper() for word in words)
            if own not in (None, wider) or is_a_name:
                return False
            whole, *parts = self._names([longer, shorter, words[-1]])
            closeness, rival = np.array(parts) @ whole
            is_its_end = len(words) == 1 or term_key(longer).rstrip("s").endswith(term_key(shorter).rstrip("s"))
            return closeness >= JOINS and (is_its_end or closeness >= rival + LEAD_OVER_LAST_WORD)

        return gather(spellings, groups, exclude, may_join)

    def place_topics(self, groups: Sequence[str]) -> list[str]:
        """Set the theme of each mention, and return the themes' names. Each of the `groups` is a theme too."""
        by_topic = defaultdict(list)
        for mention in self._corpus.mentions:
            by_topic[mention.topic].append(mention)
        topics = sorted(by_topic, key=lambda topic: (-len(by_topic[topic]), topic))
        named = {term_key(name): name for name in (*groups, *self._given)}
        placed = {place: named[term_key(topic)] for place, topic in enumerate(topics) if topic in groups}
        for place, topic in enumerate(topics):
            keys = (term_key(topic), *(mention.key for mention in by_topic[topic]))
            if theme := next(filter(None, map(self._theme_of_key.get, keys)), None):
                placed.setdefault(place, theme)
        self._space, self.examples = self._topic_space(topics, by_topic)
        themes = [name for key, name in named.items() if key != OTHER]
        if topics and self._given:
            places = {name: place for place, name in enumerate(themes)}
            labels = sort_into(
                self._space, self._names(themes), {t: places.get(n, NOWHERE) for t, n in placed.items()}
            )
            self._themes = [OTHER if label == NOWHERE else themes[label] for label in labels]
        else:
            self._themes = self._found_themes(topics, placed) if topics else []
        for topic, theme in zip(topics, self._themes, strict=True):
            for mention in by_topic[topic]:
                mention.theme = theme
        self._theme_names = [name for name in dict.fromkeys([*themes, *self._themes]) if name != OTHER]
        return self._theme_names

    def find_clauses(self) -> Examples:
        """Find the clauses that name no term and yet speak of a theme. Their mentions have no polarity yet."""
        names, space, reviews = self._theme_names, self._space, self._corpus.reviews
        places = {name: place for place, name in enumerate(names)}
        labels = np.array([places.get(theme, NOWHERE) for theme in self._themes], dtype=int)
        mentions, vectors = [], [space.names[:0]]
        if not names:
            return Examples([], vectors[0])
        themes = unit(self._names(names) + space.centres(space.contexts, labels, len(names)))
        short = ((row, start, end) for row, (start, end) in self._clauses if end - start <= MAX_CLAUSE_CHARACTERS)
        free = [clause for clause in short if clause[:2] not in self._taken]
        with progress_bar("Reading clauses", len(free), "clause") as bar:
            for first in range(0, len(free), CHUNK_CLAUSES):
                chunk = free[first : first + CHUNK_CLAUSES]
                found = self._embed([reviews[row].text[start:end] for row, start, end in chunk])
                closeness = found @ themes.T
                kept = np.flatnonzero(closeness.max(axis=1) >= SPEAKS_OF_THEME)
                mentions += [Mention(*chunk[each], theme=names[closeness[each].argmax()]) for each in kept]
                vectors.append(found[kept])
                bar.update(len(chunk))
        return Examples(mentions, np.concatenate(vectors))

    def _names(self, names: Sequence[str]) -> np.ndarray:
        if new := [name for name in dict.fromkeys(names) if name not in self._vectors]:
            self._vectors.update(zip(new, self._embed(new), strict=True))
        return np.array([self._vectors[name] for name in names]) if names else self._embed([])

    def _topic_space(self, topics: list[str], by_topic: Mapping[str, list[Mention]]) -> tuple[TopicSpace, Examples]:
        drawn: list[Mention] = []
        owners: list[int] = []
        for place, topic in enumerate(topics[: max(CONTEXTS)]):
            count = next(count for rank, count in CONTEXTS.items() if place < rank)
            sample = sorted(by_topic[topic], key=lambda each: zlib.crc32(b"%d" % each.review))[:count]
            drawn += sample
            owners += [place] * len(sample)
        vectors, names = self._embed([self._without_its_term(mention) for mention in drawn]), self._names(topics)
        contexts = np.zeros_like(names)
        if drawn:
            # What all clauses share says nothing, and the mean of a few is shrunk since it is mostly chance.
            seen = np.bincount(owners, minlength=len(topics))[:, None]
            np.add.at(contexts, owners, vectors - (vectors / seen[owners]).sum(axis=0) / np.count_nonzero(seen))
            contexts /= seen + 2
        counts = np.array([len(by_topic[topic]) for topic in topics], dtype=int)
        return TopicSpace(counts, names, contexts), Examples(drawn, vectors)

    def _without_its_term(self, mention: Mention) -> str:
        text = self._corpus.reviews[mention.review].text
        start, end = self._clauses.around(mention.review, mention.start)
        # The embedding model reads only the start of a long clause.
        return f"{text[max(start, mention.start - 120) : mention.start]}it{text[mention.end : end]}"

    def _found_themes(self, topics: list[str], placed: Mapping[int, str]) -> list[str]:
        labels, themes = join_twins(self._space, find_themes(self._space)), [OTHER] * len(topics)
        for label in set(labels.tolist()) - {NOWHERE}:
            members = np.flatnonzero(labels == label)
            free = np.array([member for member in members if member not in placed])
            name = placed.get(members[0]) or name_theme(self._space, topics, free)
            for member in members:
                themes[member] = OTHER if term_key(name) == OTHER else name
        return [placed.get(place, theme) for place, theme in enumerate(themes)]
