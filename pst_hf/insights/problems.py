"""Gathering the clauses that say the same thing into problems, requests and strengths."""

import zlib
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.spatial.distance import squareform

from pst_hf.insights.phrases import (
    GENERAL_PHRASES,
    GENERAL_WORDING,
    as_name,
    best_names,
    is_readable,
    weigh_keywords,
    words_of,
)
from pst_hf.insights.previous import Previous, clause_key
from pst_hf.insights.remarks import (
    KINDS,
    MIN_POINT_REVIEWS,
    NEGATIVE,
    POSITIVE,
    REQUEST,
    Clause,
    Corpus,
    Point,
    count_reviews,
    main_language,
)
from pst_hf.insights.topic_space import NOWHERE, Embed, unit

# Cosines: the mean between two clusters that are joined, that of a clause with the centre it belongs to, and that
# between two centres that are one.
LINKED, BELONGS, TWINS = 0.5, 0.55, 0.76
# Cosines of a cluster's best names: with those of another that makes the same point, and with a general phrase.
SAME_POINT, GENERAL = 0.7, 0.7
# How much a complaint's keywords count beside its whole wording, and how much of its setting is taken off.
KEYWORD_WEIGHT, SETTING_REMOVED = 0.6, 0.6
# What all words share is taken off them, if there are enough to tell.
MIN_KEYWORDS_TO_CENTRE = 50
# Short clauses make one point each, so the first clusters are made of them. No unsure clause starts a cluster.
SHORT_CHARACTERS, MIN_SCORE = 70, 0.6
# Average linkage is quadratic, so it runs on a sample, and again on a sample of what the first clusters leave.
MAX_LINKED, PASSES = 3000, 3
MAX_CLUSTERS = {NEGATIVE: 300, REQUEST: 60, POSITIVE: 60}
# Among few clauses, fewer reviews make a point.
CLAUSES_PER_REVIEW_NEEDED = 60

# Reads phrases out of their context. Gives for each how sure it is of this polarity, and whether it is general.
Judge = Callable[[Sequence[str], str], list[tuple[float, bool]]]


@dataclass
class _Cluster:
    """Clauses around a centre. `names` are those that would best name it."""

    centre: np.ndarray
    clauses: list[Clause]
    names: list[Clause] = field(default_factory=list)


def find_points(corpus: Corpus, embed: Embed, judge: Judge | None, previous: Previous | None) -> None:
    """Add the corpus's points. Those of a `previous` analysis come first, and keep the clauses that they had."""
    corpus.keywords = weigh_keywords(corpus, NEGATIVE) | (previous.keywords if previous else {})
    for polarity, kind in KINDS.items():
        by_gist = defaultdict(list)
        for clause in corpus.clauses:
            if clause.polarity == polarity and not clause.is_general and clause.gist:
                by_gist[clause.gist].append(clause)
        # In an order that is random, and the same each time.
        gists = sorted(by_gist, key=lambda gist: (zlib.crc32(gist.encode()), gist))
        said = [by_gist[gist] for gist in gists]
        vectors = embed(gists)
        if polarity == NEGATIVE and corpus.keywords:
            vectors = _stressing_keywords(vectors, gists, embed, corpus.keywords)
        points = [each.point for each in previous.earlier if each.point.kind == kind] if previous else []
        if previous and points:
            _carry_over(said, vectors, points, previous, previous.mark_old(corpus))
        clusters = _new_clusters(said, vectors, points)[: MAX_CLUSTERS[polarity]]
        clusters = _with_a_point(clusters, polarity, corpus, embed, judge)
        corpus.points += points + _joined(kind, clusters, embed, {point.name.casefold() for point in points})


def _carry_over(
    said: Sequence[list[Clause]], vectors: np.ndarray, points: list[Point], previous: Previous, is_old: np.ndarray
) -> None:
    """Give the clauses of old reviews the points that they had, and those of new reviews the nearest."""
    owners = [point for point in points for _ in point.centres]
    labels = _nearest(vectors, np.concatenate([point.centres for point in points]))
    for clauses, vector, label in zip(said, vectors, labels, strict=True):
        for clause in clauses:
            nearest = None if label == NOWHERE or is_old[clause.review] else owners[label]
            if point := previous.placed.get(clause_key(clause), nearest):
                clause.point, clause.fit = point, float((point.centres @ vector).max())
                point.clauses.append(clause)


def _with_a_point(
    clusters: list[_Cluster], polarity: str, corpus: Corpus, embed: Embed, judge: Judge | None
) -> list[_Cluster]:
    """Keep the clusters with a name that makes their point on its own. Those of general remarks are marked so.

    "We got to the gate" may be a complaint in its review, but read alone it is none.
    """
    reviews, languages, language = corpus.data.reviews, corpus.data.languages, main_language(corpus.data)
    clusters = [cluster for cluster in clusters if is_readable(cluster.clauses, languages)]
    for cluster in clusters:
        own = [clause for clause in cluster.clauses if reviews[clause.review].language == language]
        cluster.names = best_names(own or cluster.clauses)
    names = [as_name(clause) for cluster in clusters for clause in cluster.names]
    verdicts = dict(zip(names, judge(names, polarity) if judge else [(1.0, False)] * len(names), strict=True))
    general, kept = embed(GENERAL_PHRASES[polarity]), []
    for cluster in clusters:
        flaws = {}
        for place, clause in enumerate(cluster.names):
            score, is_general = verdicts[name := as_name(clause)]
            if not is_general and not GENERAL_WORDING.search(name):
                flaws[clause] = 1 - score + place / 25 if score >= MIN_SCORE else np.inf
        if 2 * len(flaws) < len(cluster.names) or (general @ _core(cluster, embed)).max() >= GENERAL:
            for clause in cluster.clauses:
                clause.is_general = True
        elif sound := [clause for clause in sorted(flaws, key=flaws.__getitem__) if flaws[clause] < np.inf]:
            kept.append(_Cluster(cluster.centre, cluster.clauses, sound))
    return kept


def _core(cluster: _Cluster, embed: Embed) -> np.ndarray:
    return unit(embed([clause.gist for clause in cluster.names]).sum(axis=0))


def _joined(kind: str, clusters: list[_Cluster], embed: Embed, taken: set[str]) -> list[Point]:
    """Make one point of the clusters whose names say the same. The largest of them names it."""
    points: dict[int, Point] = {}
    labels = _link(np.array([_core(cluster, embed) for cluster in clusters]), SAME_POINT)
    for label, cluster in zip(labels, clusters, strict=True):
        if label not in points:
            if not (name := next((n for n in map(as_name, cluster.names) if n.casefold() not in taken), None)):
                continue
            taken.add(name.casefold())
            points[label] = Point(kind, name, cluster.centre[None][:0])
        point = points[label]
        point.centres = np.vstack([point.centres, cluster.centre])
        point.clauses += cluster.clauses
        for clause in cluster.clauses:
            clause.point = point
    return list(points.values())


def _stressing_keywords(
    vectors: np.ndarray, gists: Sequence[str], embed: Embed, keywords: Mapping[str, float]
) -> np.ndarray:
    """Move each clause's vector away from its setting, and towards its keywords.

    An embedding goes by the setting, such as a ride or a driver, more than by what went wrong there. A keyword counts
    by its weight, and by how close it is to its clause, which leaves out the words that mean little.
    """
    places = {word: place for place, word in enumerate(keywords)}
    words, weights = embed(list(places)), np.array(list(keywords.values()), dtype=np.float32)
    if len(words) >= MIN_KEYWORDS_TO_CENTRE:
        # Phrases that say little all lie near the mean of the words, where they would pass for one point.
        mean = words.mean(axis=0)
        words, vectors = unit(words - mean), vectors - (vectors @ unit(mean))[:, None] * unit(mean)
    for vector, gist in zip(vectors, gists, strict=True):
        own = [places[word] for word in words_of(gist) if word in places]
        for word in (words[place] for place in own if not weights[place]):
            vector -= SETTING_REMOVED * max(0, word @ vector) * word
        pull = (weights[own] * (words[own] @ vector).clip(min=0)) @ words[own]
        vector[:] = unit(vector) + KEYWORD_WEIGHT * pull / (np.linalg.norm(pull) + 0.1)
    return unit(vectors)


def _new_clusters(said: Sequence[list[Clause]], vectors: np.ndarray, known: Sequence[Point]) -> list[_Cluster]:
    """Cluster the clauses that have no point yet, the largest cluster first. `said` holds each vector's clauses."""
    free = [place for place, clauses in enumerate(said) if not clauses[0].point]
    sure = [place for place in free if max(clause.score for clause in said[place]) >= MIN_SCORE]
    least = int(np.clip(sum(map(len, said)) // CLAUSES_PER_REVIEW_NEEDED, 2, MIN_POINT_REVIEWS))
    counts, lengths = (
        np.array([*map(len, each)]) for each in ([said[p] for p in sure], [said[p][0].gist for p in sure])
    )
    centres = _find_centres(vectors[sure], counts, lengths <= SHORT_CHARACTERS, least)
    if known:  # The fringe of a known point is no new one.
        centres = centres[(centres @ np.concatenate([point.centres for point in known]).T).max(axis=1) < TWINS]
    clusters = [_Cluster(centre, []) for centre in centres]
    for place, label in zip(free, _nearest(vectors[free], centres), strict=True):
        for clause in said[place] if label != NOWHERE else []:
            if not clause.point:
                clause.fit = float(vectors[place] @ centres[label])
                clusters[label].clauses.append(clause)
    return sorted((each for each in clusters if count_reviews(each.clauses) >= least), key=lambda c: -len(c.clauses))


def _find_centres(vectors: np.ndarray, counts: np.ndarray, is_short: np.ndarray, least: int) -> np.ndarray:
    """Find the centres of the clusters of at least so many clauses, where each vector stands for `counts` of them."""
    # A phrase that is repeated word for word must not pull a centre onto itself, nor must many long stories.
    weighted = vectors * (np.sqrt(counts) * np.where(is_short, 1, 0.3)).astype(np.float32)[:, None]
    sums, labels, is_tried = vectors[:0], np.full(len(vectors), NOWHERE), np.zeros(len(vectors), dtype=bool)
    for number in range(PASSES):
        left = np.flatnonzero((labels == NOWHERE) & (is_short | (number > 0)))
        if is_tried[left].all():
            continue
        sample = left[np.argsort(is_tried[left], kind="stable")][:MAX_LINKED]
        is_tried[sample] = True
        clusters = _link(vectors[sample], LINKED)
        is_large = np.bincount(clusters, counts[sample]) >= (least if number else max(2, least - 1))
        sums = _join_twins(np.concatenate([sums, _sums(weighted[sample], clusters, len(is_large))[is_large]]))
        labels = _nearest(vectors, unit(sums))
        sums = _sums(weighted, labels, len(sums))[np.bincount(labels + 1, counts, len(sums) + 1)[1:] >= least]
    return unit(_join_twins(sums))


def _link(vectors: np.ndarray, least_cosine: float) -> np.ndarray:
    if len(vectors) < 2:
        return np.zeros(len(vectors), dtype=int)
    distances = squareform(1 - vectors @ vectors.T, checks=False).clip(min=0)
    return fcluster(linkage(distances, "average"), 1 - least_cosine, "distance") - 1


def _join_twins(sums: np.ndarray) -> np.ndarray:
    """Join the clusters whose centres are close. Centres average the wording away, which linkage does not."""
    clusters = _link(unit(sums), TWINS)
    return _sums(sums, clusters, clusters.max(initial=-1) + 1)


def _sums(vectors: np.ndarray, labels: np.ndarray, size: int) -> np.ndarray:
    sums = np.zeros((size + 1, vectors.shape[1]), dtype=np.float32)
    np.add.at(sums, labels, vectors)
    return sums[:size]  # The last row took those that are NOWHERE.


def _nearest(vectors: np.ndarray, centres: np.ndarray) -> np.ndarray:
    """Give the place of each vector's nearest centre, or `NOWHERE` if it belongs to none."""
    if not len(centres):
        return np.full(len(vectors), NOWHERE)
    parts = (part @ centres.T for part in np.array_split(vectors, 1 + len(vectors) // 10_000))
    return np.concatenate([np.where(part.max(axis=1) >= BELONGS, part.argmax(axis=1), NOWHERE) for part in parts])
