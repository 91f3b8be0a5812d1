"""Putting trends, differences and drivers into plain sentences, with the worst news first."""

import math
import re
from dataclasses import dataclass
from typing import Any

from pst_hf.insights.analysis import Analysis
from pst_hf.insights.remarks import NEGATIVE, POSITIVE
from pst_hf.insights.statistics.groups import Difference
from pst_hf.insights.statistics.ratings import Driver
from pst_hf.insights.statistics.tally import MIN_GAP, THEME, Share, Subject
from pst_hf.insights.statistics.trends import NEW, OVER, Trend

FIELDS = ("kind", "theme", "polarity", "group", "direction", "text")
# So many drivers come before the good news. The rest come after it, since the page charts them all.
LEADING_DRIVERS = 2

NOUNS = {NEGATIVE: "complaints about", POSITIVE: "praise for", None: "mentions of"}
VERBS = {NEGATIVE: "complain about", POSITIVE: "praise", None: "mention"}
# The drivers that are told in words.
_COSTS = {(NEGATIVE, "down"), (None, "down"), (None, "up")}
_POINT_NOUNS = {"problem": "reports of", "request": "requests like", "strength": "praise like"}
_PLACE = re.compile(r"(?i)(?:location|branch|store|shop|site|restaurant|hotel|venue|outlet|clinic)(?:.?name)?$")


@dataclass(frozen=True)
class Finding:
    """One thing to report: a `headline` in words, and a `detail` with the counts behind it."""

    kind: str
    subject: Subject
    group: str | None
    direction: str
    headline: str
    detail: str
    evidence: Trend | Difference | Driver
    is_current: bool = True

    @property
    def text(self) -> str:
        return f"{self.headline}: {self.detail}."

    @property
    def tone(self) -> str:
        """Say whether this is `bad` news or `good`, or `plain` where it is neither."""
        if self.kind == "driver":
            return "bad" if self.direction == "down" else "good"
        if self.subject.polarity not in (NEGATIVE, POSITIVE):
            return "plain"
        return "bad" if (self.subject.polarity == NEGATIVE) == (self.direction == "up") else "good"

    def to_dict(self) -> dict[str, Any]:
        values = (self.kind, self.subject.theme, self.subject.polarity, self.group, self.direction, self.text)
        return dict(zip(FIELDS, values, strict=True))


class Findings:
    """`news` lists what matters. `slight` lists what chance does not explain, and yet is too small to matter."""

    def __init__(self, analysis: Analysis) -> None:
        self._analysis, self._tally = analysis, analysis.tally
        trends = [trend for trend in analysis.trends if not self._only_repeats_a_point(trend)]
        compared = [(self._of_trend(each), each.now.share, each.before.share) for each in trends]
        compared += [(self._of_difference(each), each.own, each.others) for each in analysis.differences]
        # A change in a small part of the reviews ranks by how many it adds, and not by its share.
        compared.sort(key=lambda each: (each[0].kind != "trend", -abs(each[1].rate - each[2].rate) * each[1].reviews))
        self.slight = [finding for finding, one, other in compared if not one.matters_against(other)]
        news = [finding for finding, one, other in compared if one.matters_against(other)]
        drivers = sorted((each for each in analysis.drivers if each.is_clear), key=lambda d: d.effect * d.reviews)
        costs = [f for f in map(self._of_driver, drivers) if (f.subject.polarity, f.direction) in _COSTS]
        bad = [each for each in news if each.is_current and each.tone != "good"]
        bad.sort(key=lambda each: (each.subject.polarity != NEGATIVE, each.subject.kind == THEME))
        good = [each for each in news if each.is_current and each.tone == "good"]
        old = [each for each in news if not each.is_current]
        self.news = [*bad, *costs[:LEADING_DRIVERS], *good, *costs[LEADING_DRIVERS:], *old]

    def verdict(self, kind: str) -> str | None:
        """Say what the tests of a `trend`, a `group` or a `change` showed, if they gave no news."""
        analysis = self._analysis
        has_changed = kind == "change" and any(change.word for change in analysis.changes)
        if has_changed or any(each.kind == kind for each in self.news):
            return None
        what, gap = {
            "trend": ("change over time", analysis.unseen_change),
            "group": ("difference between the groups", analysis.unseen_difference),
            "change": ("change since the previous analysis", analysis.unseen_since),
        }[kind]
        if slight := next((each for each in self.slight if each.kind == kind), None):
            return f"There is a {what} that chance does not explain, but it is too small to matter. {slight.text}"
        if gap is None:
            return f"There are too few reviews to test for a {what}."
        if self._tally.languages is not None:
            return f"No {what} stands out from chance. Only reviews in the same language are compared with each other."
        points = f"{math.ceil(100 * gap)} percentage points"
        if gap <= MIN_GAP:
            return f"There is no {what}: none stands out from chance, and any is likely to be under {points}."
        return f"No {what} stands out from chance, but the reviews are too few to rule out one of up to {points}."

    def _only_repeats_a_point(self, trend: Trend) -> bool:
        """Tell whether a theme's trend is mostly that of one problem or strength under it."""
        theme, change = self._tally.subjects[trend.subject], trend.now.share.hits + trend.before.share.hits
        return (theme.kind, trend.group) == (THEME, None) and any(
            (point.theme, point.polarity, other.is_higher) == (theme.name, theme.polarity, trend.is_higher)
            and other.now.stretch == trend.now.stretch
            and 3 * (other.now.share.hits + other.before.share.hits) >= 2 * change
            for other in self._analysis.trends
            if (point := self._tally.subjects[other.subject]).kind != THEME
        )

    def _group(self, group: int | None) -> tuple[str | None, str]:
        """Give a group's value, and its name in a sentence. A bare "12" or "(blank)" does not say what it is."""
        if group is None:
            return None, ""
        value = self._tally.groups[group]
        return value, value if value[0].isalpha() else f"{' / '.join(self._analysis.corpus.data.by)} {value}"

    def _of_trend(self, trend: Trend) -> Finding:
        subject, timeline = self._tally.subjects[trend.subject], self._tally.timeline
        assert timeline
        (group, name), noun, now, before = self._group(trend.group), _noun(subject), trend.now, trend.before
        place = f" {'at' if _PLACE.search(self._analysis.corpus.data.by[-1]) else 'for'} {name}" if name else ""
        has, was = ("has", "was") if subject.polarity == POSITIVE else ("have", "were")
        since = timeline.name(now.stretch.start)
        if trend.base:
            told = f"{place} {was} high {timeline.describe(before.stretch)}, and {has} fallen since"
        elif trend.is_recent:
            verb = {NEW: "appeared", OVER: "all but stopped"}.get(trend.status if subject.kind != THEME else "")
            told = f" {has} {verb or ('risen' if trend.is_higher else 'fallen')}{place} since {since}"
        else:
            told = f" {'rose' if trend.is_higher else 'fell'}{place} around {since}"
        first = (trend.base or before).share
        detail = f"from {percent(first.rate)} of {'its' if name else 'all'} reviews {counts(first)}"
        detail += f" up to {percent(before.share.rate)} {counts(before.share)}, and down" if trend.base else ""
        detail += f" to {percent(now.share.rate)} {counts(now.share)}"
        headline, direction = f"{noun[0].upper()}{noun[1:]}{told}", "up" if trend.is_higher else "down"
        return Finding("trend", subject, group, direction, headline, detail, trend, trend.is_recent)

    def _of_difference(self, difference: Difference) -> Finding:
        subject, (group, name) = self._tally.subjects[difference.subject], self._group(difference.group)
        fewer = "less" if subject.polarity == POSITIVE else "fewer"
        headline = f"{name} gets {'more' if difference.is_higher else fewer} {_noun(subject)} than the rest"
        detail = f"{percent(difference.own.rate)} of its reviews {counts(difference.own)},"
        detail += f" against {percent(difference.others.rate)} of the others {counts(difference.others)}"
        return Finding("group", subject, group, "up" if difference.is_higher else "down", headline, detail, difference)

    def _of_driver(self, driver: Driver) -> Finding:
        subject, is_lower = self._tally.subjects[driver.subject], driver.effect < 0
        low, high = sorted((abs(driver.low), abs(driver.high)))
        digits = 1 if low >= 0.05 else 2
        size = f"{abs(driver.effect):.{digits}f} {rating_unit(self._analysis)} {'lower' if is_lower else 'higher'}"
        headline = f"Reviews that {VERBS[subject.polarity]} {subject.name} are rated {size}"
        detail = f"{driver.reviews:,} reviews, allowing for what else they say"
        detail += f" (likely between {low:.{digits}f} and {high:.{digits}f})"
        return Finding("driver", subject, None, "down" if is_lower else "up", headline, detail, driver)


def percent(share: float) -> str:
    if 0 < share < 0.0005:
        return "<0.1%"
    return f"{100 * share:.1f}%" if 0 < share < 0.0995 else f"{100 * share:.0f}%"


def counts(share: Share) -> str:
    return f"({share.hits:,} of {share.reviews:,})"


def rating_unit(analysis: Analysis) -> str:
    scale = analysis.corpus.data.scale
    return "stars" if scale and scale[1] == 5 else "points"


def _noun(subject: Subject) -> str:
    if subject.kind == THEME:
        return f"{NOUNS[subject.polarity]} {subject.name}"
    return f"{_POINT_NOUNS[subject.kind]} “{subject.name}”"
