"""What a summary with themes costs, whether it finds a planted trend, and whether it reports news in shuffled data.

    python recipes/benchmarks/findings.py terms.jsonl --work_dir out/findings --output recipes/results/findings.json

`terms.jsonl` is what `extract` gives, with polarities, for reviews that have `stars`. To reach each size its reviews
are repeated, with random dates and locations. Repeats are read anew, but they add no new terms as other reviews would.
Growth is measured on one thread with a tiny random encoder in place of both models: all the work but theirs.

The simulations draw 5,000 of the themed reviews with replacement, over 18 months and ten locations. The runs in
`--work_dir` are reused.
"""

import argparse
import datetime
import json
import os
import random
from dataclasses import replace
from itertools import cycle, islice
from pathlib import Path
from typing import Any

import numpy as np
from common import build_tiny_encoder, machine, measured_command

from pst_hf.utils.files import read_json, read_json_lines, write_json

REVIEWS, LOCATIONS, MONTHS = 5000, 10, 18
LATE_MONTH = 2 * MONTHS // 3
# At the lower rate, a doubling in the last third of one location's 500 reviews adds 30 complaints.
PLANTED_RATES = (0.18, 0.25)
SEEDS = (20, 200)


def cost(work: Path, records: list[dict[str, Any]], size: int, *flags: Any) -> dict[str, float]:
    """Summarize so many reviews in a process of its own, unless `work` has the result."""
    if not (result := work / "cost.json").exists():
        work.mkdir(parents=True, exist_ok=True)
        rng = random.Random(0)
        with (work / "terms.jsonl").open("w", encoding="utf-8") as file:
            for record in islice(cycle(records), size):
                day = datetime.date(2025, 1, 1) + datetime.timedelta(rng.randrange(30 * MONTHS))
                print(json.dumps(record | {"date": str(day), "location": f"L{rng.randrange(LOCATIONS)}"}), file=file)
        columns = ["--by", "location", "--date", "date", "--rating", "stars", "--themes", "auto"]
        measured = measured_command("summarize", work / "terms.jsonl", *columns, "--output", work / "s.html", *flags)
        write_json(result, {"reviews": size, **measured, "load_average": round(os.getloadavg()[1], 1)})
    return read_json(result)


def tiny_models(folder: Path) -> list[str]:
    if not folder.exists():
        config = Path(build_tiny_encoder(folder), "config.json")
        write_json(config, read_json(config) | {"id2label": {"0": "negative", "1": "positive"}})
    return ["--embedding_model", str(folder), "--sentiment_model", str(folder), "--num_threads", "1"]


def themed(mentions: Path, records: list[dict[str, Any]]) -> Any:
    """Build the tally of the distinct reviews from a summary's mentions."""
    from pst_hf.insights.reviews import Corpus, Mention, Review
    from pst_hf.insights.statistics.tally import tally_of

    rows = [row for row in read_json_lines(mentions) if row["row"] < len(records)]
    corpus = Corpus(
        reviews=[Review(row, "", {}, rating=float(record["stars"])) for row, record in enumerate(records)],
        mentions=[Mention(row["row"], 0, 0, polarity=row["polarity"], theme=row["theme"]) for row in rows],
    )
    return tally_of(corpus, sorted({row["theme"] for row in rows}), 0, None)


def findings_of(tally: Any, rows: np.ndarray, locations: np.ndarray, months: np.ndarray) -> list[Any]:
    from pst_hf.insights.findings import find
    from pst_hf.insights.statistics.drivers import estimate_drivers
    from pst_hf.insights.statistics.periods import Timeline

    drawn = replace(
        tally,
        hits={kind: hits[rows] for kind, hits in tally.hits.items()},
        ratings=tally.ratings[rows],
        groups=[f"L{number}" for number in range(LOCATIONS)],
        members=locations,
        timeline=Timeline("month", 12 * 2025 + months),
    )
    return find(drawn, estimate_drivers(drawn), ["location"])


def has_false_news(tally: Any, seed: int) -> bool:
    rng = np.random.default_rng(seed)
    rows, locations, months = (rng.integers(size, size=REVIEWS) for size in (len(tally.ratings), LOCATIONS, MONTHS))
    return any(finding.kind != "driver" for finding in findings_of(tally, rows, locations, months))


def finds_the_trend(tally: Any, rate: float, seed: int) -> bool:
    """Draw reviews of which `rate` complain about one of the six main themes, and double that late at a location."""
    rng, complaints = np.random.default_rng(seed), tally.hits["negative"]
    theme = np.argsort(-complaints.sum(axis=0), kind="stable")[seed % 6]
    locations, months = (rng.permutation(np.arange(REVIEWS) % size) for size in (LOCATIONS, MONTHS))
    complains, is_late = rng.random(REVIEWS) < rate, (locations == 0) & (months >= LATE_MONTH)
    added = max(30, round(rate * is_late.sum()))
    complains[rng.choice(np.flatnonzero(is_late & ~complains), added, replace=False)] = True
    with_it, without = (rng.choice(np.flatnonzero(complaints[:, theme] == side), REVIEWS) for side in (True, False))
    first = findings_of(tally, np.where(complains, with_it, without), locations, months)[:3]
    planted = ("trend", tally.themes[theme], "negative", "L0", "up")
    return planted in [(each.kind, each.theme, each.polarity, each.group, each.direction) for each in first]


def counts(outcomes: list[bool]) -> dict[str, int]:
    return {f"of_the_first_{seeds}_seeds": sum(outcomes[:seeds]) for seeds in SEEDS}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("terms", type=Path)
    parser.add_argument("--work_dir", type=Path, required=True)
    parser.add_argument("--output", type=Path)
    args = parser.parse_args()
    work, records = args.work_dir, read_json_lines(args.terms)
    mentions = work / "10000" / "mentions.jsonl"
    # Before anything large is imported, since a child's peak memory starts at its parent's.
    tiny = [cost(work / f"tiny-{size}", records, size, *tiny_models(work / "tiny")) for size in (10_000, 100_000)]
    real = cost(work / "10000", records, 10_000, "--mentions", mentions)
    tally, seeds = themed(mentions, records), range(max(SEEDS))
    results = {
        "machine": machine("scipy", "statsmodels"),
        "distinct_reviews": len(records),
        "terms_per_review": round(sum(len(record["terms"]) for record in records) / len(records), 1),
        "themes": len(tally.real_themes),
        "cost": real,
        "cost_with_tiny_models": tiny,
        "planted_trend_found": {
            f"{rate:.0%}": counts([finds_the_trend(tally, rate, seed) for seed in seeds]) for rate in PLANTED_RATES
        },
        "news_in_shuffled_data": counts([has_false_news(tally, seed) for seed in seeds]),
    }
    print(json.dumps(results, indent=2))
    write_json(args.output or work / "results.json", results)


if __name__ == "__main__":
    main()
