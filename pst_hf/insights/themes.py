"""Giving a topic and a theme to every term by its meaning, and a theme to clauses and to the points they make."""

import zlib
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence

import numpy as np
import regex

from pst_hf.insights.remarks import KINDS, OTHER, Clause, Corpus, Mention
from pst_hf.insights.topic_space import (
    NOWHERE,
    Embed,
    TopicSpace,
    find_themes,
    join_twins,
    name_theme,
    sort_into,
    unit,
)
from pst_hf.insights.topics import gather, term_key, usual_spelling

# How many clauses are read about each topic, up to each rank. Rarer topics go by their names alone.
CONTEXTS = {100: 10, 400: 2}
CONTEXT_WORDS = 6
# Cosines. "battery life" is far more about a battery than about life, but "service animal" is as much about animals.
JOINS, LEAD_OVER_LAST_WORD = 0.6, 0.15
# The cosine of a clause with a theme's name and what is said about the theme.
SPEAKS_OF_THEME = 0.35
# The cosine of a clause, and of a term, with the nearest example of a theme that is given by its examples.
CLAUSE_FITS_EXAMPLE, TERM_FITS_EXAMPLE = 0.5, 0.6
# A longer list is one of topics, and no description.
MAX_EXAMPLES = 12
# A longer clause with neither a term nor a polarity mostly tells a story.
MAX_CLAUSE_CHARACTERS = 80


class Themer:
    """Sorts one corpus: `gather_topics` first, then `place_topics`, then `place_clauses`.

    `given` has the user's themes, each with the terms that must be under it. Without any, themes are found. A theme
    whose list is mostly not terms, such as "cleanliness: dirty, filthy", is described: it takes only what fits. So
    do themes that `are_old`, or a subject that is new since then would pass for a rise in one of them.
    """

    def __init__(self, corpus: Corpus, embed: Embed, given: Mapping[str, Sequence[str]], are_old: bool) -> None:
        self._corpus, self._embed, self._are_old = corpus, embed, are_old
        # Before any term is excluded, or its clause would come back as one without a term.
        self._has_term = {mention.clause for mention in corpus.mentions}
        self._given = {OTHER if term_key(name) == OTHER else name: terms for name, terms in given.items()}
        self._theme_of_key = {term_key(term): theme for theme, terms in self._given.items() for term in terms}
        self._spellings = spellings = corpus.spellings()
        self._examples = corpus.examples = {
            name: list(listed)
            for name, listed in self._given.items()
            if name != OTHER and 2 * sum(term_key(each) in spellings for each in listed) < len(listed) <= MAX_EXAMPLES
        }

    def gather_topics(self, groups: Mapping[str, Sequence[str]], exclude: Sequence[str]) -> dict[str, list[str]]:
        """Gather terms as `topics.gather` does, but only those that are close in meaning and not placed apart."""
        spellings = self._spellings
        terms = [usual_spelling(each) for each in spellings.values()]
        self._embed([*terms, *(term.split()[-1] for term in terms)])

        def may_join(longer: str, shorter: str) -> bool:
            own, wider = (self._theme_of_key.get(term_key(each)) for each in (longer, shorter))
            words = longer.split()
            is_a_name = len(words) > 1 and all(word[0].isupper() for word in words)
            if own not in (None, wider) or is_a_name:
                return False
            whole, *parts = self._embed([longer, shorter, words[-1]])
            closeness, rival = np.array(parts) @ whole
            is_its_end = len(words) == 1 or term_key(longer).rstrip("s").endswith(term_key(shorter).rstrip("s"))
            return closeness >= JOINS and (is_its_end or closeness >= rival + LEAD_OVER_LAST_WORD)

        return gather(spellings, groups, exclude, may_join)

    def place_topics(self, groups: Sequence[str]) -> None:
        """Set the theme of each mention, and the corpus's list of themes. Each of the `groups` is a theme too."""
        by_topic = defaultdict(list)
        for mention in self._corpus.mentions:
            by_topic[mention.topic].append(mention)
        topics = sorted(by_topic, key=lambda topic: (-len(by_topic[topic]), topic))
        named = {term_key(name): name for name in (*groups, *self._given)}
        placed = {place: named[term_key(topic)] for place, topic in enumerate(topics) if topic in groups}
        described = self._nearest_described(topics, TERM_FITS_EXAMPLE)
        for place, topic in enumerate(topics):
            keys = (term_key(topic), *(mention.key for mention in by_topic[topic]))
            if theme := next(filter(None, map(self._theme_of_key.get, keys)), described[place]):
                placed.setdefault(place, theme)
        self._space = self._topic_space(topics, by_topic)
        themes = [name for key, name in named.items() if key != OTHER]
        if self._are_old and placed:
            old = list(placed)
            closeness = self._space.names @ self._space.names[old].T
            nearest = [placed[old[row.argmax()]] if row.max() >= TERM_FITS_EXAMPLE else OTHER for row in closeness]
            self._themes = [placed.get(place, theme) for place, theme in enumerate(nearest)]
        elif self._given:
            wide = [name for name in themes if name not in self._examples]
            fixed = {place: wide.index(name) if name in wide else NOWHERE for place, name in placed.items()}
            labels = sort_into(self._space, self._embed(wide), fixed) if topics and wide else [NOWHERE] * len(topics)
            self._themes = [placed.get(place, [*wide, OTHER][label]) for place, label in enumerate(labels)]
        else:
            self._themes = self._found_themes(topics, placed) if topics else []
        for topic, theme in zip(topics, self._themes, strict=True):
            for mention in by_topic[topic]:
                mention.theme = theme
        self._corpus.themes = [name for name in dict.fromkeys([*themes, *self._themes]) if name != OTHER]

    def place_clauses(self) -> None:
        """Set the theme of each clause that speaks of one, and that of each point which has none yet."""
        corpus, names = self._corpus, [name for name in self._corpus.themes or [] if name not in self._examples]
        clauses = [each for each in corpus.clauses if self._may_have_a_theme(each)]
        described = self._nearest_described([clause.gist for clause in clauses], CLAUSE_FITS_EXAMPLE)
        for clause, theme in zip(clauses, described, strict=True):
            clause.theme = theme
        places = {name: place for place, name in enumerate(names)}
        labels = np.array([places.get(theme, NOWHERE) for theme in self._themes], dtype=int)
        themes = unit(self._embed(names) + self._space.centres(self._space.contexts, labels, len(names)))
        free = [each for each in clauses if not each.theme and each not in self._has_term] if names else []
        for clause, closeness in zip(free, self._embed([each.gist for each in free]) @ themes.T, strict=True):
            clause.theme = names[closeness.argmax()] if closeness.max() >= SPEAKS_OF_THEME else None
        of_terms = defaultdict(set)
        for mention in corpus.mentions:
            of_terms[mention.clause].add(mention.theme)
        for point in corpus.points:
            if point.theme not in (corpus.themes or []) and point.theme != OTHER:
                votes = Counter(theme for each in point.clauses for theme in ({each.theme} - {None} or of_terms[each]))
                theme, count = min(votes.items(), key=lambda vote: (-vote[1], vote[0]), default=(OTHER, 0))
                point.theme = theme if count >= len(point.clauses) / 3 else OTHER
            for clause in point.clauses:
                clause.theme = point.theme

    def _may_have_a_theme(self, clause: Clause) -> bool:
        is_plain = not clause.polarity and len(clause.gist) <= MAX_CLAUSE_CHARACTERS
        return bool(clause.gist) and not clause.is_general and (clause.polarity in KINDS or is_plain)

    def _nearest_described(self, texts: Sequence[str], least: float) -> list[str | None]:
        """Give for each text the described theme whose name or example it holds or is close to, if there is one."""
        if not self._examples:
            return [None] * len(texts)
        owners, anchors = zip(*((name, e) for name, own in self._examples.items() for e in (name, *own)), strict=True)
        closeness = self._embed(texts) @ self._embed(anchors).T
        for column, anchor in enumerate(anchors):
            pattern = regex.compile(rf"(?i)\b{regex.escape(anchor)}\b")
            closeness[[row for row, text in enumerate(texts) if pattern.search(text)], column] += 1
        return [owners[row.argmax()] if row.max() >= least else None for row in closeness]

    def _topic_space(self, topics: list[str], by_topic: Mapping[str, list[Mention]]) -> TopicSpace:
        drawn: list[Mention] = []
        owners: list[int] = []
        for place, topic in enumerate(topics[: max(CONTEXTS)]):
            count = next(count for rank, count in CONTEXTS.items() if place < rank)
            sample = sorted(by_topic[topic], key=lambda each: zlib.crc32(self._corpus.texts[each.review].encode()))
            drawn += sample[:count]
            owners += [place] * len(sample[:count])
        vectors, names = self._embed([self._without_its_term(mention) for mention in drawn]), self._embed(topics)
        contexts = np.zeros_like(names)
        if drawn:
            # What all clauses share says nothing, and the mean of a few is shrunk since it is mostly chance.
            seen = np.bincount(owners, minlength=len(topics))[:, None]
            np.add.at(contexts, owners, vectors - (vectors / seen[owners]).sum(axis=0) / np.count_nonzero(seen))
            contexts /= seen + 2
        return TopicSpace(np.array([len(by_topic[topic]) for topic in topics], dtype=int), names, contexts)

    def _without_its_term(self, mention: Mention) -> str:
        """Give the words around a term in its clause, with "it" in its place."""
        text, clause = self._corpus.texts[mention.review], mention.clause or mention
        before, after = text[clause.start : mention.start].split(), text[mention.end : clause.end].split()
        return " ".join([*before[-CONTEXT_WORDS:], "it", *after[:CONTEXT_WORDS]])

    def _found_themes(self, topics: list[str], placed: Mapping[int, str]) -> list[str]:
        labels, themes = join_twins(self._space, find_themes(self._space)), [OTHER] * len(topics)
        for label in set(labels.tolist()) - {NOWHERE}:
            members = np.flatnonzero(labels == label)
            free = np.array([member for member in members if member not in placed])
            name = placed.get(members[0]) or name_theme(self._space, topics, free)
            for member in members:
                themes[member] = OTHER if term_key(name) == OTHER else name
        return [placed.get(place, theme) for place, theme in enumerate(themes)]


def add_clause_mentions(corpus: Corpus) -> None:
    """Count each clause for its theme, unless one of its terms already says the same."""
    said = {(each.clause, each.theme, each.polarity) for each in corpus.mentions}
    corpus.mentions += [
        Mention(
            each.review, each.start, each.end, polarity=each.polarity, score=each.score, clause=each, theme=each.theme
        )
        for each in corpus.clauses
        if each.theme and (each, each.theme, each.polarity) not in said
    ]
