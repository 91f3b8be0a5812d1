"""Gains between stored runs, and how sure they are."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

RESAMPLES = 2000


class Gain(NamedTuple):
    """In points of F1, with a 95% interval."""

    mean: float
    low: float
    high: float


def paired_gain(before: Sequence[dict[str, Any]], after: Sequence[dict[str, Any]]) -> Gain:
    """Each side has a model's scores for each seed. The bootstrap draws seeds and sentences, the same for both."""
    counts = np.array([[[row.split() for row in model["counts"]] for model in side] for side in (before, after)], int)
    _, seeds, _, sentences = counts.shape

    def gain(chosen_seeds: np.ndarray, times_drawn: np.ndarray) -> float:
        right, predicted, gold = np.moveaxis(counts[:, chosen_seeds] @ times_drawn, -1, 0)
        f1 = (200 * right / np.maximum(1, predicted + gold)).mean(axis=1)
        return float(f1[1] - f1[0])

    rng = np.random.default_rng(0)
    draws = [
        gain(
            rng.choice(np.arange(seeds), seeds), np.bincount(rng.integers(sentences, size=sentences), None, sentences)
        )
        for _ in range(RESAMPLES)
    ]
    return Gain(gain(np.arange(seeds), np.ones(sentences)), *np.quantile(draws, [0.025, 0.975]).tolist())
