"""Gathering the clauses that say the same thing into problems, requests and strengths."""

import zlib
from collections import defaultdict
from collections.abc import Callable, Sequence

import numpy as np

from pst_hf.insights.phrases import best_name, is_readable
from pst_hf.insights.previous import Previous, clause_key
from pst_hf.insights.remarks import (
    KINDS,
    MIN_POINT_REVIEWS,
    NEGATIVE,
    Clause,
    Corpus,
    Meaning,
    Point,
    count_reviews,
    group_by,
)
from pst_hf.insights.vectors import NOWHERE, link, nearest, sums, unit

# Cosines: the mean between two clusters that are joined, that of a clause with the centre it belongs to, and that
# between two centres that are one.
LINKED, BELONGS, TWINS = 0.58, 0.68, 0.82
# A clause's evidence is its cosine with a centre, less for an unsure clause, beyond the first of these.
NO_EVIDENCE, ENOUGH, SURE = 0.62, 0.12, 0.2
# The least chance that a clause makes a point.
MIN_CHANCE, MIN_CHANCE_IF_GENERAL = 0.5, 0.8
# Short clauses make one point each, so the first clusters are made of them.
SHORT_CHARACTERS = 70
# Average linkage is quadratic, so it runs on a sample, and again on a sample of what the first clusters leave.
MAX_LINKED, PASSES = 3000, 3
MAX_POINTS = {"problem": 300, "request": 60, "strength": 60}
# Among few clauses, fewer reviews make a point.
CLAUSES_PER_REVIEW_NEEDED = 60


def find_points(corpus: Corpus, read: Callable[[Sequence[str]], list[Meaning]], previous: Previous | None) -> None:
    """Add the corpus's points. Those of a `previous` analysis come first, and keep the clauses that they had."""
    said = [each for each in corpus.clauses if each.polarity in KINDS and each.gist]
    # The reader takes some faults for general remarks, such as "never works", so those get a second look.
    said = [each for each in said if not each.is_general or each.polarity == NEGATIVE]
    # In an order that is random, and the same each time.
    said.sort(key=lambda each: (zlib.crc32(each.gist.encode()), each.gist))
    for clause, meaning in zip(said, read([each.gist for each in said]), strict=True):
        least = MIN_CHANCE_IF_GENERAL if clause.is_general else MIN_CHANCE
        clause.meaning, clause.is_general = meaning, meaning.chance * clause.score**0.5 < least
    for polarity, kind in KINDS.items():
        clauses = [each for each in said if each.polarity == polarity]
        points = [point for point in previous.lately if point.kind == kind] if previous else []
        if previous and points:
            _carry_over(clauses, points, previous, corpus.old)
        taken = {point.name.casefold() for point in points}
        for centre, own in _new_clusters(clauses, points)[: MAX_POINTS[kind]]:
            if is_readable(own, corpus.data.languages) and (name := best_name(own, centre, corpus.data, taken)):
                taken.add(name.casefold())
                points.append(point := Point(kind, name, centre))
                for clause in own:
                    point.add(clause)
        corpus.points += points


def _carry_over(clauses: list[Clause], points: list[Point], previous: Previous, old: set[int]) -> None:
    """Give the clauses of old reviews the points that they had, and those of new reviews the nearest."""
    labels = _assign([each for each in clauses if not each.is_general], np.array([point.centre for point in points]))
    for clause in clauses:
        new = points[labels[clause]] if clause in labels and clause.review not in old else None
        if point := previous.placed.get(clause_key(clause), new):
            point.add(clause)


def _new_clusters(clauses: list[Clause], known: Sequence[Point]) -> list[tuple[np.ndarray, list[Clause]]]:
    """Cluster the clauses that have no point yet. Gives each cluster's centre and clauses, the largest first."""
    least = int(np.clip(len(clauses) // CLAUSES_PER_REVIEW_NEEDED, 2, MIN_POINT_REVIEWS))
    free = [clause for clause in clauses if not clause.point and not clause.is_general]
    if not (said := list(group_by(free, lambda clause: clause.gist).values())):
        return []
    vectors, counts = np.array([own[0].meaning.vector for own in said]), np.array([len(own) for own in said])
    centres = _find_centres(vectors, counts, np.array([len(own[0].gist) <= SHORT_CHARACTERS for own in said]), least)
    if known:  # The fringe of a known point is no new one.
        centres = centres[nearest(centres, np.array([point.centre for point in known]), TWINS) == NOWHERE]
    labels = _assign(free, centres)
    clusters = [(centres[label], own) for label, own in group_by(labels, labels.__getitem__).items()]
    return sorted((each for each in clusters if count_reviews(each[1]) >= least), key=lambda each: -len(each[1]))


def _assign(clauses: list[Clause], centres: np.ndarray) -> dict[Clause, int]:
    """Give the place of the centre that each clause belongs to, going by all that its review says.

    A long complaint strays near many problems. So a review has the one for which its clauses give the most evidence,
    and others only if the evidence is enough. Of its clauses for one problem, the best and the sure ones are kept.
    """
    said: dict[int, dict[int, dict[Clause, float]]] = defaultdict(lambda: defaultdict(dict))
    vectors = np.array([clause.meaning.vector for clause in clauses])
    for clause, label in zip(clauses, nearest(vectors, centres, BELONGS), strict=True):
        if label != NOWHERE:
            merit = clause.meaning.vector @ centres[label] * (clause.meaning.chance * clause.score) ** 0.25
            said[clause.review][label][clause] = merit - NO_EVIDENCE
    labels: dict[Clause, int] = {}
    for own in said.values():
        totals = {label: sum(evidence.values()) for label, evidence in own.items()}
        for label, evidence in own.items():
            if totals[label] >= min(ENOUGH, max(totals.values())):
                least = min(SURE, max(evidence.values()))
                labels |= {clause: label for clause in evidence if evidence[clause] >= least}
    return labels


def _find_centres(vectors: np.ndarray, counts: np.ndarray, is_short: np.ndarray, least: int) -> np.ndarray:
    """Find the centres of the clusters of at least so many clauses, where each vector stands for `counts` of them."""
    # A phrase that is repeated word for word must not pull a centre onto itself, nor must many long stories.
    weighted = vectors * (np.sqrt(counts) * np.where(is_short, 1, 0.3)).astype(np.float32)[:, None]
    totals, labels, is_tried = vectors[:0], np.full(len(vectors), NOWHERE), np.zeros(len(vectors), dtype=bool)
    for number in range(PASSES):
        left = np.flatnonzero((labels == NOWHERE) & (is_short | (number > 0)))
        if is_tried[left].all():
            continue
        sample = left[np.argsort(is_tried[left], kind="stable")][:MAX_LINKED]
        is_tried[sample] = True
        clusters = link(vectors[sample], LINKED)
        is_large = np.bincount(clusters, counts[sample]) >= (least if number else max(2, least - 1))
        totals = _join_twins(np.concatenate([totals, sums(weighted[sample], clusters)[is_large]]))
        labels = nearest(vectors, unit(totals), BELONGS)
        totals = sums(weighted, labels, len(totals))[np.bincount(labels + 1, counts, len(totals) + 1)[1:] >= least]
    return unit(_join_twins(totals))


def _join_twins(totals: np.ndarray) -> np.ndarray:
    """Join the clusters whose centres are close. Centres average the wording away, which linkage does not."""
    return sums(totals, link(unit(totals), TWINS))
