"""Ordering the pool from easy to hard, and cutting it into growing subsets."""

from collections.abc import Callable, Mapping, Sequence
from itertools import accumulate, pairwise
from typing import Any

import numpy as np
from scipy.special import entr

from pst_hf.inference.extractor import Extractor
from pst_hf.text.tags import softmax

Difficulty = Callable[[np.ndarray], float]


def mean_top_logit(logits: np.ndarray) -> float:
    """Score a sentence as the paper does, by the mean logit of its tokens' predicted tags. Higher is easier."""
    return float(logits.max(axis=1).mean())


def mean_absolute_logit(logits: np.ndarray) -> float:
    """Score a sentence for reading comprehension, where the logit of a predicted "no" is the output's negative."""
    return float(np.abs(logits).mean())


def certainty(logits: np.ndarray) -> float:
    """Score a sentence by minus its tags' mean entropy."""
    return -float(entr(softmax(logits)).sum()) / (len(logits) + 5)  # or very short ones would seem the least sure


def score_difficulty(
    batch: Mapping[str, Any], extractor: Extractor, difficulty: Difficulty = mean_top_logit
) -> dict[str, list[float]]:
    """Add `ease` to rows with `text`. `difficulty` takes logits of shape (tokens, tags)."""
    predictions = extractor.predict(batch["text"])
    return {"ease": [float(difficulty(each.logits)) if len(each.logits) else 0.0 for each in predictions]}


def subset_sizes(pool_size: int, num_rounds: int, increment: float | None = None) -> list[int]:
    """Return sizes that add up to the pool's and grow by `increment`: by default in the ratio 1 : 2 : ... : T."""
    if increment is None:
        increment = 2 * pool_size / (num_rounds * (num_rounds + 1))
    ends = (n * pool_size / num_rounds - increment * n * (num_rounds - n) / 2 for n in range(num_rounds + 1))
    return [end - start for start, end in pairwise(map(round, ends))]


def cut_curriculum(ease: Sequence[float], sizes: Sequence[int]) -> list[list[int]]:
    """Return the indices of each round's sentences, easiest first. `subset_sizes` gives the paper's sizes."""
    order = sorted(range(len(ease)), key=lambda index: -ease[index])
    return [order[start:end] for start, end in pairwise(accumulate(sizes, initial=0))]
