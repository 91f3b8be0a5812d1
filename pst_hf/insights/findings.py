"""Putting trends, differences and drivers into plain sentences, with the worst news first."""

import re
from dataclasses import dataclass
from typing import Any

import numpy as np

from pst_hf.insights.statistics.comparisons import Contrast, Share, compare
from pst_hf.insights.statistics.drivers import Driver
from pst_hf.insights.statistics.tally import NEGATIVE, POSITIVE, Polarity, Tally

FIELDS = ("kind", "theme", "polarity", "group", "direction", "text")
# So many drivers come before the good news. The rest come last, since the page charts them all.
LEADING_DRIVERS = 2

NOUNS: dict[Polarity, str] = {NEGATIVE: "complaints about", POSITIVE: "praise for", None: "mentions of"}
VERBS: dict[Polarity, str] = {NEGATIVE: "complain about", POSITIVE: "praise", None: "mention"}
_PLACE = re.compile(r"(?i)(?:location|branch|store|shop|site|restaurant|hotel|venue|outlet|clinic)(?:.?name)?$")


@dataclass(frozen=True)
class Finding:
    """One thing to report: a `headline` in words, and a `detail` with the counts behind it."""

    kind: str
    theme: str
    polarity: Polarity
    group: str | None
    direction: str
    headline: str
    detail: str
    evidence: Contrast | Driver

    @property
    def text(self) -> str:
        return f"{self.headline}: {self.detail}."

    @property
    def tone(self) -> str:
        """Say whether this is `bad` news or `good`, or `plain` where the mentions have no polarity."""
        if self.kind == "driver":
            return "bad" if self.direction == "down" else "good"
        if not self.polarity:
            return "plain"
        return "bad" if (self.polarity == NEGATIVE) == (self.direction == "up") else "good"

    def to_dict(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in FIELDS}


def find(tally: Tally, drivers: list[Driver], by: list[str]) -> list[Finding]:
    contrasts = sorted(compare(tally), key=lambda each: (each.since is None, -each.excess))
    news = [_from_contrast(each, tally, " / ".join(by)) for each in contrasts]
    clear = [d for d in drivers if d.is_clear and (d.polarity is None or (d.polarity == NEGATIVE and d.effect < 0))]
    costs = [_from_driver(each, tally) for each in sorted(clear, key=lambda each: each.effect * each.reviews)]
    bad = sorted((each for each in news if each.tone != "good"), key=lambda each: each.polarity == POSITIVE)
    good = [each for each in news if each.tone == "good"]
    return [*bad, *costs[:LEADING_DRIVERS], *good, *costs[LEADING_DRIVERS:]]


def worth_listing(findings: list[Finding]) -> list[Finding]:
    """Leave out the later drivers, which say the same of smaller themes, unless there is little else."""
    later = [each for each in findings if each.kind == "driver"][LEADING_DRIVERS:]
    return [each for place, each in enumerate(findings) if place <= LEADING_DRIVERS or each not in later]


def percent(share: float) -> str:
    return f"{100 * share:.1f}%" if 0 < share < 0.0095 else f"{100 * share:.0f}%"


def rating_unit(tally: Tally) -> str:
    return "stars" if np.nanmax(tally.ratings, initial=0) <= 5 else "points"


def _counts(share: Share) -> str:
    return f"({share.hits:,} of {share.reviews:,})"


def _from_contrast(contrast: Contrast, tally: Tally, column: str) -> Finding:
    theme, polarity = tally.themes[contrast.theme], contrast.polarity
    observed, usual = contrast.observed, contrast.usual
    group = None if contrast.group is None else tally.groups[contrast.group]
    # A bare "12" or "(blank)" does not say what it is.
    name = group if group is None or group[0].isalpha() else f"{column} {group}"
    if contrast.since is None or not tally.timeline:
        kind, headline = "group", f"{name} gets more {NOUNS[polarity]} {theme} than the rest"
        detail = f"{percent(observed.rate)} of its reviews {_counts(observed)}, against {percent(usual.rate)}"
        detail += f" of the others {_counts(usual)}"
    else:
        verb = f"{'has' if polarity == POSITIVE else 'have'} {'risen' if contrast.is_higher else 'fallen'}"
        kind, headline = "trend", f"{NOUNS[polarity].capitalize()} {theme} {verb}"
        headline += f" {'at' if _PLACE.search(column) else 'for'} {name}" if name else ""
        headline += f" since {tally.timeline.since(contrast.since)}"
        detail = f"from {percent(usual.rate)} of {'its' if name else 'all'} reviews {_counts(usual)}"
        detail += f" to {percent(observed.rate)} {_counts(observed)}"
    return Finding(kind, theme, polarity, group, "up" if contrast.is_higher else "down", headline, detail, contrast)


def _from_driver(driver: Driver, tally: Tally) -> Finding:
    theme, is_lower = tally.themes[driver.theme], driver.effect < 0
    low, high = sorted((abs(driver.low), abs(driver.high)))
    digits = 1 if low >= 0.05 else 2
    size = f"{abs(driver.effect):.{digits}f} {rating_unit(tally)} {'lower' if is_lower else 'higher'}"
    headline = f"Reviews that {VERBS[driver.polarity]} {theme} are rated {size}"
    detail = f"{driver.reviews:,} reviews, allowing for what else they say"
    detail += f" (likely between {low:.{digits}f} and {high:.{digits}f})"
    return Finding("driver", theme, driver.polarity, None, "down" if is_lower else "up", headline, detail, driver)
