"""Clustering vectors of length 1, for problems and themes alike."""

from collections.abc import Callable, Sequence

import numpy as np
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.spatial.distance import squareform

# The label of what is in no cluster.
NOWHERE = -1
# Neighbours are sought among so many of the first vectors.
NEIGHBOURS_AMONG = 4000
Embed = Callable[[Sequence[str]], np.ndarray]


def unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True).clip(min=1e-9)


def link(vectors: np.ndarray, least_cosine: float) -> np.ndarray:
    """Label the vectors' clusters, by average linkage."""
    if len(vectors) < 2:
        return np.zeros(len(vectors), dtype=int)
    distances = squareform(1 - vectors @ vectors.T, checks=False).clip(min=0)
    return fcluster(linkage(distances, "average"), 1 - least_cosine, "distance") - 1


def sums(vectors: np.ndarray, labels: np.ndarray, size: int | None = None) -> np.ndarray:
    """Add up the vectors of each label."""
    totals = np.zeros((labels.max(initial=NOWHERE) + 2 if size is None else size + 1, vectors.shape[1]), np.float32)
    np.add.at(totals, labels, vectors)
    return totals[:-1]  # The last row took those that are NOWHERE.


def nearest(vectors: np.ndarray, centres: np.ndarray, least_cosine: float = -1) -> np.ndarray:
    """Give the place of each vector's nearest centre, or `NOWHERE` if none is near enough."""
    if not len(centres) or not len(vectors):
        return np.full(len(vectors), NOWHERE)
    parts = (part @ centres.T for part in np.array_split(vectors, 1 + len(vectors) // 10_000))
    return np.concatenate([np.where(part.max(axis=1) >= least_cosine, part.argmax(axis=1), NOWHERE) for part in parts])


def neighbours_mean(vectors: np.ndarray, values: np.ndarray, count: int, least_cosine: float) -> np.ndarray:
    """Average the values of each vector's nearest ones. Its own value stands in for those that are too far."""
    means = []
    for rows in np.array_split(np.arange(len(vectors)), 1 + len(vectors) // 1000):
        cosines = vectors[rows] @ vectors[:NEIGHBOURS_AMONG].T
        places = np.argpartition(-cosines, min(count, len(vectors)) - 1, axis=1)[:, :count]
        is_near = np.take_along_axis(cosines, places, axis=1) >= least_cosine
        means.append(values[np.where(is_near, places, rows[:, None])].mean(axis=1))
    return np.concatenate(means)
