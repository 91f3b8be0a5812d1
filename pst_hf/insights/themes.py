"""Giving a theme to every topic by its meaning, and then to clauses and to the points that they make."""

import zlib
from collections import Counter
from collections.abc import Mapping, Sequence

import numpy as np
import regex
from scipy.cluster.hierarchy import cut_tree, linkage

from pst_hf.insights.previous import Previous, clause_key
from pst_hf.insights.remarks import KINDS, NEUTRAL, OTHER, Clause, Corpus, Mention, group_by
from pst_hf.insights.topics import term_key
from pst_hf.insights.vectors import NOWHERE, Embed, link, nearest, neighbours_mean, sums, unit

# Themes are found among the commonest topics, and the others join the nearest.
MAX_THEMES, LEADING_TOPICS = 14, 100
# How many clauses are read about a topic, and how much they count beside its name.
CONTEXTS, CONTEXT_WEIGHT = 100, 1.5
NEIGHBOURS, NEAR, NAME_WEIGHT, ROUNDS = 25, 0.2, 0.5, 3
# Cosines: of two names for one thing, of a cluster that a given name covers, and of two clusters that are one theme.
SYNONYM, COVERS, TWINS = 0.7, 0.3, 0.78
# Cosines of a topic, and of a clause, with the theme that they fit, and with the example that they fit.
TOPIC_FITS, CLAUSE_FITS, TOPIC_FITS_EXAMPLE, CLAUSE_FITS_EXAMPLE = 0.2, 0.35, 0.6, 0.5
# The share of a cluster's mentions from which its commonest topic names it alone.
PREVAILS = 0.25
# A longer list is one of topics, and no description.
MAX_EXAMPLES = 12
# A longer clause with neither a term nor a polarity mostly tells a story.
MAX_CLAUSE_CHARACTERS = 80


class Themer:
    """Sorts a corpus whose mentions have their topics: `place_topics`, then `place_clauses`, then `count_clauses`.

    A topic goes by its name and by what is said about it, which tells that a server is a waiter and no computer.
    `given` has the user's themes, each with the terms that must be under it. Without any, themes are found. A theme
    whose list is mostly not terms, such as "cleanliness: dirty, filthy", is described: it takes only what fits.
    """

    def __init__(self, corpus: Corpus, embed: Embed, given: Mapping[str, Sequence[str]]) -> None:
        self._corpus, self._embed, self._given, terms = corpus, embed, given, corpus.spellings()
        corpus.examples = {
            name: list(listed)
            for name, listed in given.items()
            if name != OTHER and 2 * sum(term_key(each) in terms for each in listed) < len(listed) <= MAX_EXAMPLES
        }
        self._mentions = group_by(corpus.mentions, lambda mention: mention.topic)
        self._topics = sorted(self._mentions, key=lambda topic: (-len(self._mentions[topic]), topic))
        self._counts = np.array([len(self._mentions[topic]) for topic in self._topics], dtype=np.float32)
        self._names, self._contexts = embed(self._topics), self._read_contexts()
        self._own = unit(self._names + CONTEXT_WEIGHT * self._contexts)
        self._weights, self._vectors = np.sqrt(self._counts)[:, None], self._own
        if self._topics:  # Neighbours steady the topics that are known from a clause or two.
            count = min(NEIGHBOURS, 3 + len(self._topics) // 20)
            nearby = neighbours_mean(self._own, self._weights * self._own, count, NEAR)
            self._vectors = unit(self._own + unit(nearby))

    def place_topics(self, groups: Sequence[str], are_old: bool) -> None:
        """Set the theme of each mention, and the corpus's list of themes. Each of the `groups` is a theme too.

        Themes that `are_old` take only the topics that are like their own, or a new subject would pass for a rise.
        """
        named = {term_key(name): name for name in (*groups, *self._given) if term_key(name) != OTHER}
        theme_of = {term_key(term): theme for theme, terms in self._given.items() for term in terms}
        theme_of |= {term_key(group): named.get(term_key(group), OTHER) for group in groups}
        placed = {}
        for place, described in enumerate(self._described(self._topics, TOPIC_FITS_EXAMPLE)):
            keys = (term_key(topic := self._topics[place]), *(mention.key for mention in self._mentions[topic]))
            if theme := next(filter(None, map(theme_of.get, keys)), described):
                placed[place] = theme
        if are_old and placed:
            names, labels = list(placed.values()), nearest(self._names, self._names[list(placed)], TOPIC_FITS_EXAMPLE)
        elif self._given or not self._topics:
            names = [name for name in named.values() if name not in self._corpus.examples]
            labels = self._sort_into(names, placed)
        else:
            names, labels = self._find_themes(placed)
        self._themes = [placed.get(place, [*names, OTHER][label]) for place, label in enumerate(labels)]
        for topic, theme in zip(self._topics, self._themes, strict=True):
            for mention in self._mentions[topic]:
                mention.theme = theme
        self._corpus.themes = [name for name in dict.fromkeys([*named.values(), *self._themes]) if name != OTHER]

    def place_clauses(self) -> None:
        """Set the theme of each clause that speaks of one, and that of each point which has none yet."""
        corpus, names = self._corpus, [name for name in self._corpus.themes or [] if name not in self._corpus.examples]
        clauses = list(filter(_may_have_a_theme, corpus.clauses))
        described = self._described([clause.gist for clause in clauses], CLAUSE_FITS_EXAMPLE)
        for clause, theme in zip(clauses, described, strict=True):
            clause.theme = theme
        labels = np.array([names.index(theme) if theme in names else NOWHERE for theme in self._themes], dtype=int)
        themes = unit(self._embed(names) + self._centres(self._contexts, labels, len(names)))
        free = [clause for clause in clauses if not clause.theme and not clause.has_term] if names else []
        for clause, label in zip(free, nearest(self._embed([c.gist for c in free]), themes, CLAUSE_FITS), strict=True):
            clause.theme = None if label == NOWHERE else names[label]
        terms = group_by(corpus.mentions, lambda mention: mention.clause)
        for point in corpus.points:
            if point.theme not in (*(corpus.themes or []), OTHER):
                said = ({each.theme} if each.theme else {m.theme for m in terms[each]} for each in point.clauses)
                votes = Counter(theme for own in said for theme in own)
                theme, count = min(votes.items(), key=lambda vote: (-vote[1], vote[0]), default=(OTHER, 0))
                point.theme = theme if count >= len(point.clauses) / 3 else OTHER
            for clause in point.clauses:
                clause.theme = point.theme

    def count_clauses(self, previous: Previous | None) -> None:
        """Count each clause for its theme, unless a term says the same. An old review's keep the themes they had."""
        corpus, said = self._corpus, {(each.clause, each.theme, each.polarity) for each in self._corpus.mentions}
        for clause in corpus.clauses:
            if previous and previous.lately and clause.review in corpus.old:
                clause.theme = previous.themed.get(clause_key(clause))
            if clause.theme and (clause, clause.theme, clause.polarity) not in said:
                span, verdict = (clause.review, clause.start, clause.end), (clause.polarity, clause.score)
                corpus.mentions.append(Mention(*span, "", "", *verdict, clause, theme=clause.theme))

    def _read_contexts(self) -> np.ndarray:
        """Average what is said about each topic, in clauses that are embedded for their points anyway."""
        gists, owners = [], []
        for place, topic in enumerate(self._topics):
            clauses = filter(None, (mention.clause for mention in self._mentions[topic]))
            own = [clause.gist for clause in clauses if clause.polarity != NEUTRAL and not clause.is_general]
            gists += sorted(own, key=lambda gist: zlib.crc32(gist.encode()))[:CONTEXTS]
            owners += [place] * min(len(own), CONTEXTS)
        seen = np.bincount(labels := np.array(owners, dtype=int), minlength=len(self._topics))[:, None]
        means = sums(self._embed(gists), labels, len(seen)) / seen.clip(min=1)
        # What all topics share says nothing, and the mean of a few clauses is shrunk since it is mostly chance.
        return (means - means.sum(axis=0) / max(1, np.count_nonzero(seen))) * seen / (seen + 2)

    def _centres(self, vectors: np.ndarray, labels: np.ndarray, size: int | None = None) -> np.ndarray:
        return unit(sums((self._weights * vectors)[: len(labels)], labels, size))

    def _fitting(self, labels: np.ndarray) -> np.ndarray:
        """Take the label from each topic that is far from the others that have it."""
        centres = self._centres(self._own, labels, max(1, labels.max() + 1))
        return np.where((self._own * centres[labels]).sum(axis=1) >= TOPIC_FITS, labels, NOWHERE)

    def _clusters(self) -> np.ndarray:
        leading, size = self._vectors[:LEADING_TOPICS], min(MAX_THEMES, round(np.sqrt(2 * len(self._topics))))
        first = cut_tree(linkage(leading, "ward"), size)[:, 0] if len(leading) > size else np.arange(len(leading))
        return np.append(first, nearest(self._vectors[len(first) :], self._centres(self._vectors, first)))

    def _find_themes(self, placed: Mapping[int, str]) -> tuple[list[str], np.ndarray]:
        """Cluster the topics and name the clusters. The largest subject is often cut in two, and is joined again."""
        clusters = self._clusters()
        labels = self._fitting(link(self._centres(self._own, clusters), TWINS)[clusters])
        members = (np.flatnonzero(labels == label) for label in range(labels.max() + 1))
        return [self._name(own, placed) if len(own) else OTHER for own in members], labels

    def _name(self, members: np.ndarray, placed: Mapping[int, str]) -> str:
        """Name a cluster after its commonest topic, or after two that are common and central if none prevails."""
        if members[0] in placed:
            return placed[members[0]]
        members = np.setdiff1d(members, list(placed))
        counts, names = self._counts[members], self._names[members]
        best, *others = np.argsort(-names @ unit(np.sqrt(counts) @ names) - 0.15 * np.log(counts), kind="stable")
        # "charger & charge" would say one thing twice.
        second = next((each for each in others if names[each] @ names[best] < SYNONYM), best)
        chosen = [0] if counts[0] >= PREVAILS * counts.sum() else sorted({best, second})
        name = " & ".join(self._topics[members[each]] for each in chosen)
        return OTHER if term_key(name) == OTHER else name

    def _sort_into(self, themes: list[str], placed: Mapping[int, str]) -> np.ndarray:
        """Give the place of each topic's theme. A theme starts at its name, and moves towards its topics.

        Clusters that no name covers hold on to theirs, or with "service" and "price" every dish would go under one.
        """
        names, size = self._embed(themes), len(themes)
        seeds = nearest(self._names, names, SYNONYM)
        if not themes or not self._topics:
            return seeds
        seeds[list(placed)] = [themes.index(name) if name in themes else NOWHERE for name in placed.values()]
        is_fixed = (seeds != NOWHERE) | np.isin(np.arange(len(seeds)), list(placed))
        centres, clusters = unit(names + self._centres(self._vectors, seeds, size)), self._clusters()
        rivals = np.delete(self._centres(self._vectors, clusters), clusters[seeds != NOWHERE], axis=0)
        rivals = rivals[nearest(rivals, centres, COVERS) == NOWHERE]
        for _ in range(ROUNDS):
            labels = nearest(self._vectors, np.concatenate([centres, rivals]))
            labels = np.where(is_fixed, seeds, np.where(labels < size, labels, NOWHERE))
            centres = unit(NAME_WEIGHT * names + self._centres(self._vectors, labels, size))
        return np.where(is_fixed, seeds, self._fitting(labels))

    def _described(self, texts: Sequence[str], least: float) -> list[str | None]:
        """Give for each text the described theme whose name or example it holds or is close to, if there is one."""
        if not (examples := self._corpus.examples):
            return [None] * len(texts)
        owners, anchors = zip(*((name, each) for name, own in examples.items() for each in (name, *own)), strict=True)
        closeness = self._embed(texts) @ self._embed(anchors).T
        for column, anchor in enumerate(anchors):
            pattern = regex.compile(rf"(?i)\b{regex.escape(anchor)}\b")
            closeness[[row for row, text in enumerate(texts) if pattern.search(text)], column] += 1
        return [owners[row.argmax()] if row.max() >= least else None for row in closeness]


def _may_have_a_theme(clause: Clause) -> bool:
    is_plain = not clause.polarity and len(clause.gist) <= MAX_CLAUSE_CHARACTERS
    return bool(clause.gist) and not clause.is_general and (clause.polarity in KINDS or is_plain)
