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


def mean_absolute_logit(logits: np.ndarray) -> float:
    """The same for reading comprehension, where the logit of a predicted "no" is the negative of the output."""
    return float(np.abs(logits).mean())


def score_difficulty(
    batch: Mapping[str, Any], extractor: Extractor, difficulty: Difficulty = mean_top_logit
) -> dict[str, list[float]]:
    """Adds `ease` to rows with `text`. `difficulty` takes logits of shape (tokens, tags)."""
    predictions = extractor.predict(batch["text"])
    return {"ease": [float(difficulty(each.logits)) if len(each.logits) else 0.0 for each in predictions]}


def cut_curriculum(ease: Sequence[float], sizes: Sequence[int]) -> list[list[int]]:
    """The indices of each round's sentences, easiest first. `subset_sizes` gives the paper's sizes."""
    order = sorted(range(len(ease)), key=lambda index: -ease[index])
    return [order[start:end] for start, end in pairwise(accumulate(sizes, initial=0))]
