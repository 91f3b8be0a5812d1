"""How much lower or higher the rating is with each kind of mention, all of them estimated together."""

from dataclasses import dataclass

import numpy as np

from pst_hf.insights.statistics.tally import Polarity, Tally

MIN_MENTIONS = 10
REVIEWS_PER_EFFECT = 5
# A longer list of topics would make the regression slow, and its tail says little.
MAX_THEMES = 40


@dataclass(frozen=True)
class Driver:
    """The difference in rating that goes with a mention, and its 95% interval. `is_clear` allows for the others."""

    theme: int
    polarity: Polarity
    reviews: int
    effect: float
    low: float
    high: float
    is_clear: bool


def estimate_drivers(tally: Tally) -> list[Driver]:
    """Regress the rating on all complaints and praise at once, by least squares with robust (HC3) errors."""
    is_rated = ~np.isnan(tally.ratings)
    ratings = tally.ratings[is_rated]
    columns = {
        (theme, polarity): column
        for polarity in tally.polarities
        for theme, column in enumerate(tally.hits[polarity][is_rated].T[:MAX_THEMES])
        if MIN_MENTIONS <= column.sum() <= len(ratings) - MIN_MENTIONS
    }
    if not columns or len(ratings) < REVIEWS_PER_EFFECT * (len(columns) + 1) or ratings.min() == ratings.max():
        return []
    from scipy.linalg import null_space
    from statsmodels.regression.linear_model import OLS  # slow to import, and most summaries have no rating
    from statsmodels.stats.multitest import multipletests

    design = np.column_stack([*columns.values(), np.ones(len(ratings))])
    # Of mentions that always come together, no one can be told apart.
    is_known = ~(np.abs(null_space(design.T @ design, rcond=1e-10)) > 1e-6).any(axis=1)
    with np.errstate(all="ignore"):
        fit = OLS(ratings, design).fit(cov_type="HC3", use_t=True)
        intervals, p_values = fit.conf_int(), fit.pvalues
    is_known &= np.isfinite(intervals).all(axis=1)
    shown = [(place, key) for place, key in enumerate(columns) if is_known[place] and key[0] != tally.rest]
    if not shown:
        return []
    are_clear = multipletests([p_values[place] for place, _ in shown], method="holm")[0]
    effects, (lows, highs) = fit.params.tolist(), intervals.T.tolist()
    return [
        Driver(*key, int(columns[key].sum()), effects[place], lows[place], highs[place], bool(is_clear))
        for (place, key), is_clear in zip(shown, are_clear, strict=True)
    ]
