"""Ordering the pool from easy to hard, and cutting it into growing subsets."""

from collections.abc import Callable, Mapping, Sequence
from itertools import accumulate, pairwise
from typing import Any

import numpy as np

from pst_hf.inference.extractor import Extractor

Difficulty = Callable[[np.ndarray], float]


def mean_top_logit(logits: np.ndarray) -> float:
    """The paper's score: the mean, over a sentence's tokens, of the predicted tag's logit. Higher is easier."""
    return float(logits.max(axis=1).mean())


def score_difficulty(
    batch: Mapping[str, Any], extractor: Extractor, difficulty: Difficulty = mean_top_logit
) -> dict[str, list[float]]:
    """Adds `ease` to rows with `text`. `difficulty` takes logits of shape (tokens, tags)."""
    predictions = extractor.predict(batch["text"])
    return {"ease": [float(difficulty(each.logits)) if len(each.logits) else 0.0 for each in predictions]}


def subset_sizes(pool_size: int, num_rounds: int) -> list[int]:
    """Sizes in the ratio 1 : 2 : ... : T that add up to the pool's."""
    shares = list(accumulate(range(num_rounds + 1)))
    return [end - start for start, end in pairwise(round(pool_size * share / shares[-1]) for share in shares)]


def cut_curriculum(ease: Sequence[float], num_rounds: int) -> list[list[int]]:
    """The indices of each round's sentences, easiest first."""
    order = sorted(range(len(ease)), key=lambda index: -ease[index])
    return [order[start:end] for start, end in pairwise(accumulate(subset_sizes(len(ease), num_rounds), initial=0))]
