"""How much lower or higher the rating is with each theme's complaints and praise, all estimated together."""

from typing import NamedTuple

import numpy as np
from scipy import special

from pst_hf.insights.statistics.tally import THEME, Tally

MIN_MENTIONS = 10
REVIEWS_PER_EFFECT = 5
# A longer list of topics would make the regression slow, and its tail says little.
MAX_EFFECTS = 80
# The chance that a page reports a driver though the ratings have nothing to do with the texts.
DRIVER_ALLOWANCE = 0.03
SHUFFLES, SHUFFLES_AT_ONCE = 1000, 50


class Driver(NamedTuple):
    """The difference in rating that goes with a subject, and its 95% interval. `is_clear` allows for the others."""

    subject: int
    reviews: int
    effect: float
    low: float
    high: float
    is_clear: bool


def estimate_drivers(tally: Tally) -> list[Driver]:
    """Regress the rating on all the themes' complaints and praise at once, by least squares.

    Where most ratings are alike, a rare complaint often has only that rating by chance, and its robust standard error
    is then near zero. So an effect is clear only if it also beats the largest effect in shuffled ratings.
    """
    is_rated = ~np.isnan(tally.ratings)
    ratings, counts = tally.ratings[is_rated], tally.hits[is_rated].sum(axis=0)
    themes = [(place, each) for place, each in enumerate(tally.subjects) if each.kind == THEME]
    has_polarity = any(each.polarity for _, each in themes)
    is_usable = np.minimum(counts, len(ratings) - counts) >= MIN_MENTIONS
    subjects = [p for p, each in themes if bool(each.polarity) == has_polarity and is_usable[p]][:MAX_EFFECTS]
    if not subjects or len(ratings) < REVIEWS_PER_EFFECT * (len(subjects) + 1) or ratings.min() == ratings.max():
        return []
    design = np.column_stack([tally.hits[:, subjects][is_rated], np.ones(len(ratings))])
    weights = np.linalg.pinv(design.T @ design, rcond=1e-10, hermitian=True) @ design.T
    effects, freedom = weights @ ratings, len(ratings) - design.shape[1]
    residuals, leverage = ratings - design @ effects, np.einsum("ij,ji->i", design, weights)
    lengths = np.linalg.norm(weights, axis=1)
    robust = np.sqrt(weights**2 @ (residuals / (1 - leverage).clip(min=1e-6)) ** 2)  # HC3
    errors = np.maximum(robust, lengths * np.sqrt(residuals @ residuals / freedom))
    # Of mentions that always come together, no one can be told apart.
    is_known = np.isclose(np.einsum("ij,ji->i", weights, design), 1)
    shown = [column for column, place in enumerate(subjects) if is_known[column] and tally.subjects[place].is_tested]
    if not shown:
        return []
    by_chance = _largest_by_chance(weights[shown] / lengths[shown, None], ratings)
    reach, strict = -special.stdtrit(freedom, np.array([0.05, 0.05 / len(shown)]) / 2)
    is_clear = (np.abs(effects) > by_chance * lengths) & (np.abs(effects) > strict * errors)
    columns = (subjects, counts[subjects], effects, effects - reach * errors, effects + reach * errors, is_clear)
    return list(map(Driver, *(np.array(column)[shown].tolist() for column in columns)))


def _largest_by_chance(weights: np.ndarray, ratings: np.ndarray) -> float:
    """Give the size that the largest effect seldom passes in shuffled ratings (Westfall and Young's method)."""
    rng, copies = np.random.default_rng(0), np.tile(ratings, (SHUFFLES_AT_ONCE, 1))
    rounds = range(SHUFFLES // SHUFFLES_AT_ONCE)
    largest = [np.abs(rng.permuted(copies, axis=1) @ weights.T).max(axis=1) for _ in rounds]
    return float(np.quantile(largest, 1 - DRIVER_ALLOWANCE, method="higher")) * (1 + 1e-9)
