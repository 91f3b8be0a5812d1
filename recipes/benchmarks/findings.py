"""How often the statistics report a finding where there is none, and how often they find a planted one.

    python recipes/benchmarks/findings.py --output recipes/results/findings.json

No model runs: each page is a table of which reviews speak of what, drawn at random. Its 14 themes have complaints and
praise in 2% to 30% of the reviews, and its 60 problems are in 0.2% to 6%. Page `n` has the seed `n`.
"""

import argparse
import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from common import machine

from pst_hf.insights.statistics.groups import Difference, compare_groups
from pst_hf.insights.statistics.periods import Timeline
from pst_hf.insights.statistics.ratings import estimate_drivers
from pst_hf.insights.statistics.tally import THEME, Subject, Tally
from pst_hf.insights.statistics.trends import Trend, find_trends
from pst_hf.utils.files import write_json

MONTHS, GROUPS = 18, 10
SUBJECTS = [Subject(THEME, f"theme {n}", None, side) for n in range(14) for side in ("negative", "positive")]
SUBJECTS += [Subject("problem", f"problem {n}", None, "negative") for n in range(60)]
RATES = np.concatenate([np.geomspace(0.3, 0.02, 28), np.geomspace(0.06, 0.002, 60)])
# The chance of each rating, from the lowest.
RATING_SHAPES = {
    "80% five stars": [0.08, 0.03, 0.03, 0.06, 0.8],
    "95% five stars": [0.03, 0.005, 0.005, 0.01, 0.95],
    "80% one star": [0.8, 0.05, 0.03, 0.02, 0.1],
    "80% three stars": [0.05, 0.05, 0.8, 0.05, 0.05],
    "mostly the two ends": [0.3, 0.05, 0.05, 0.1, 0.5],
    "even": [0.2] * 5,
    "90% yes, 10% no": [0.1, 0.9],
    "0 to 10, mostly 9 and 10": [0.03, *[0.01] * 6, 0.06, 0.1, 0.25, 0.5],
}


def draw(seed: int, reviews: int, shape: str = "even") -> Tally:
    rng, chances = np.random.default_rng(seed), RATING_SHAPES[shape]
    return Tally(
        SUBJECTS,
        rng.random((reviews, len(RATES))) < RATES,
        [f"group {n}" for n in range(GROUPS)],
        rng.integers(GROUPS, size=reviews),
        rng.choice(len(chances), reviews, p=chances).astype(float),
        Timeline("month", pd.Period("2024-01"), rng.integers(MONTHS, size=reviews)),
    )


def has_news(tally: Tally) -> bool:
    trends = find_trends(tally)
    return bool(trends or compare_groups(tally, trends)[0])


def finds_a_doubling(seed: int) -> bool:
    """Double one theme's complaints, from 18% to 36%, in one group in the last third of the time."""
    tally, rng = draw(seed, 5000), np.random.default_rng([seed, 1])
    assert tally.timeline
    is_late = (tally.members == 0) & (tally.timeline.periods >= 2 * MONTHS // 3)
    hits = tally.hits.copy()
    hits[:, 0] = rng.random(len(hits)) < np.where(is_late, 0.36, 0.18)
    tally = replace(tally, hits=hits)
    trends = find_trends(tally)
    found: list[Trend | Difference] = [*trends, *compare_groups(tally, trends)[0]]
    return any((each.subject, each.group, each.is_higher) == (0, 0, True) for each in found)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pages", type=int, default=200)
    parser.add_argument("--output", type=Path)
    args = parser.parse_args()
    seeds = range(args.pages)
    results = {
        "machine": machine("scipy"),
        "pages": args.pages,
        "pages_of_500_reviews_with_a_false_driver": {
            shape: sum(any(each.is_clear for each in estimate_drivers(draw(seed, 500, shape))) for seed in seeds)
            for shape in RATING_SHAPES
        },
        "pages_with_a_false_trend_or_group": {
            f"{reviews} reviews": sum(has_news(draw(seed, reviews)) for seed in seeds) for reviews in (500, 5000)
        },
        "pages_that_find_a_doubling_in_one_group": sum(map(finds_a_doubling, seeds)),
    }
    print(json.dumps(results, indent=2))
    if args.output:
        write_json(args.output, results)


if __name__ == "__main__":
    main()
