"""Placing topics under themes by their vectors: under themes that are found, or under given names."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

NOWHERE = -1
# Gives a vector of length 1 for each text.
Embed = Callable[[Sequence[str]], np.ndarray]

MAX_THEMES = 14
# Themes are found among the commonest topics, and the others join the nearest.
LEADING_TOPICS = 100
CONTEXT_WEIGHT = 1.5
NEIGHBOURS, NEIGHBOURS_AMONG = 25, 1000
# Above 0, small clusters merge sooner than large ones, so that no theme goes to a stray topic.
SIZE_PENALTY = 0.2
NAME_WEIGHT, ROUNDS = 0.3, 3
# Cosines: of a topic that is a name's synonym, a cluster that may belong to a name, and a topic that fits a theme.
SYNONYM, BELONGS, FITS = 0.7, 0.3, 0.2
# The cosine from which two clusters are one theme.
TWINS = 0.78
# The share of all mentions from which a cluster is a subject of its own.
MAIN_SUBJECT = 0.2
# The share of a cluster's mentions at which its commonest topic names it, by whether that is also the most central.
PREVAILS = {True: 0.2, False: 0.3}


def unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True).clip(min=1e-9)


@dataclass(frozen=True)
class TopicSpace:
    """Topics, commonest first: their numbers of mentions, their names' vectors, and what is said about them.

    `contexts` tells that a server is like a waiter, and not like a computer. It is zero for a topic without any.
    """

    counts: np.ndarray
    names: np.ndarray
    contexts: np.ndarray

    @cached_property
    def own(self) -> np.ndarray:
        return unit(self.names + CONTEXT_WEIGHT * self.contexts)

    @cached_property
    def vectors(self) -> np.ndarray:
        """Each topic's vector plus its neighbours', which steadies those that are known from a clause or two."""
        common = self.own[:NEIGHBOURS_AMONG]
        count = min(NEIGHBOURS, 1 + len(common) // 20)
        weighted, parts = common * self._weights[: len(common), None], []
        for part in np.array_split(self.own, 1 + len(self.own) // 2000):
            nearest = np.argpartition(-part @ common.T, count - 1, axis=1)[:, :count]
            parts.append(unit(part + unit(weighted[nearest].sum(axis=1))))
        return np.concatenate(parts)

    @cached_property
    def _weights(self) -> np.ndarray:
        return np.sqrt(self.counts, dtype=np.float32)

    def centres(self, vectors: np.ndarray, labels: np.ndarray, size: int) -> np.ndarray:
        """Give the direction of each label's topics, or zero for a label without any."""
        members = (labels == np.arange(size)[:, None]) * self._weights[: len(labels)]
        return unit(members @ vectors[: len(labels)])


def find_themes(space: TopicSpace) -> np.ndarray:
    """Cluster the topics, and return each one's cluster or `NOWHERE`."""
    size = min(MAX_THEMES, round(np.sqrt(2 * len(space.counts))))
    leading = _merge(space.vectors[:LEADING_TOPICS], space.counts[:LEADING_TOPICS], size)
    labels = (space.vectors @ space.centres(space.vectors, leading, size).T).argmax(axis=1)
    labels[: len(leading)] = leading
    return np.where(_fits(space, labels, size), labels, NOWHERE)


def join_twins(space: TopicSpace, labels: np.ndarray) -> np.ndarray:
    """Join the clusters that are about one thing. The largest subject is often cut in two: "food" and "pizza"."""
    while labels.max() > 0:
        centres = space.centres(space.own, labels, labels.max() + 1)
        closeness = np.triu(centres @ centres.T, k=1)
        if closeness.max() < TWINS:
            break
        kept, gone = np.unravel_index(closeness.argmax(), closeness.shape)
        labels = np.where(labels == gone, kept, labels)
    return labels


def sort_into(space: TopicSpace, names: np.ndarray, placed: dict[int, int]) -> np.ndarray:
    """Return for each topic the place of its theme among the `names`, or `NOWHERE`. Those `placed` stay so.

    A theme starts at its name and moves towards its topics. Clusters that no name covers hold on to theirs, or
    with the names "service" and "price" every dish would end under one of the two.
    """
    size, closeness = len(names), space.names @ names.T
    fixed = {int(each): int(closeness[each].argmax()) for each in np.flatnonzero(closeness.max(axis=1) >= SYNONYM)}
    fixed |= placed
    seeds = np.full(len(space.counts), NOWHERE)
    seeds[list(fixed)] = list(fixed.values())
    themes = unit(names + space.centres(space.vectors, seeds, size))
    found = find_themes(space)
    clusters = space.centres(space.vectors, found, found.max() + 1)
    is_free = _uncovered(space, found, clusters, themes, seeds)
    for _ in range(ROUNDS):
        labels = (space.vectors @ np.concatenate([themes, clusters[is_free]]).T).argmax(axis=1)
        labels[list(fixed)] = list(fixed.values())
        themes = unit(NAME_WEIGHT * names + space.centres(space.vectors, labels, size))
    labels = np.where(labels < size, labels, NOWHERE)
    labels[~_fits(space, labels, size)] = NOWHERE
    labels[list(fixed)] = list(fixed.values())
    return labels


def name_theme(space: TopicSpace, topics: Sequence[str], members: np.ndarray) -> str:
    """Name a cluster after its commonest topic, or after two that are common and central if none prevails."""
    counts, names = space.counts[members], space.names[members]
    merit = names @ unit(np.sqrt(counts) @ names) + 0.15 * np.log(counts)
    best, *others = np.argsort(-merit, kind="stable")
    stands_alone = best == 0 and counts[0] >= 2 * counts[1:].max(initial=0)
    if stands_alone or counts[0] >= PREVAILS[bool(best == 0)] * counts.sum():
        return topics[members[0]]
    # "charger & charge" would say one thing twice.
    second = next((each for each in others if names[each] @ names[best] < SYNONYM), best)
    return " & ".join(topics[members[each]] for each in sorted({best, second}))


def _uncovered(
    space: TopicSpace, found: np.ndarray, clusters: np.ndarray, themes: np.ndarray, seeds: np.ndarray
) -> np.ndarray:
    """Mark the clusters that are far from every theme, or nearer to a main subject that has no theme."""
    closeness, sizes = clusters @ themes.T, np.bincount(found[found != NOWHERE], space.counts[found != NOWHERE])
    # A cluster that is mostly placed already has its theme, however unlike the theme's name it is.
    is_claimed = _share(space, found, seeds != NOWHERE) >= 0.5
    is_claimed[closeness.argmax(axis=0)[closeness.max(axis=0) >= FITS]] = True
    is_subject = ~is_claimed & (sizes >= MAIN_SUBJECT * sizes.sum()) & (closeness.max(axis=1) < SYNONYM)
    rival = (clusters @ clusters[is_subject].T).max(axis=1, initial=BELONGS)
    return ~is_claimed & (closeness.max(axis=1) < rival)


def _share(space: TopicSpace, labels: np.ndarray, is_counted: np.ndarray) -> np.ndarray:
    """Give for each label the share of its mentions that belong to the counted topics."""
    members = (labels == np.arange(labels.max() + 1)[:, None]) * space.counts
    return members @ is_counted / members.sum(axis=1).clip(min=1)


def _fits(space: TopicSpace, labels: np.ndarray, size: int) -> np.ndarray:
    return (space.own * space.centres(space.own, labels, size)[labels]).sum(axis=1) >= FITS


def _merge(vectors: np.ndarray, counts: np.ndarray, size: int) -> np.ndarray:
    """Merge the closest clusters, by average linkage, until `size` are left. SciPy's linkage takes no weights."""
    distances, weights = 1 - (vectors @ vectors.T).astype(float), counts.astype(float)
    labels = np.arange(len(counts))
    np.fill_diagonal(distances, np.inf)
    for _ in range(len(counts) - size):
        costs = distances * (np.outer(weights, weights) / np.add.outer(weights, weights)) ** SIZE_PENALTY
        kept, gone = np.unravel_index(costs.argmin(), costs.shape)
        merged = np.average(distances[[kept, gone]], axis=0, weights=weights[[kept, gone]])
        distances[kept] = distances[:, kept] = merged
        distances[gone] = distances[:, gone] = np.inf
        weights[kept] += weights[gone]
        labels[labels == gone] = kept
    return np.unique(labels, return_inverse=True)[1]
