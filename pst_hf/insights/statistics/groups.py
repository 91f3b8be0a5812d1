"""Finding the groups whose share of a subject is higher or lower than that of the other groups."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from pst_hf.insights.statistics.tally import (
    GROUP_ALLOWANCE,
    MIN_MENTIONS,
    MIN_REVIEWS,
    RETELLING_LEVEL,
    THEME,
    Share,
    Tally,
    count_by,
    p_higher,
    widest_gap,
)
from pst_hf.insights.statistics.trends import Trend


class Difference(NamedTuple):
    """A subject's share of one group's reviews, against its share of all the others'."""

    subject: int
    group: int
    own: Share
    others: Share

    @property
    def is_higher(self) -> bool:
        return self.own.rate > self.others.rate


def compare_groups(tally: Tally, trends: Sequence[Trend]) -> tuple[list[Difference], float | None]:
    """Test each group against the rest, by Fisher's exact test with Bonferroni's correction.

    Returns the differences that chance does not explain, and the largest difference that is not ruled out, which is
    None if nothing could be tested.
    """
    found: list[Difference] = []
    tested: list[Difference] = []
    # Themes are few and large, so they get as much of the allowance as all the problems do.
    for subjects in (tally.places(THEME), tally.places("problem")):
        hits, sizes = count_by(tally.hits[:, subjects], tally.members, max(1, len(tally.groups)))
        all_hits, total = hits.sum(axis=0), len(tally.members)
        is_tested = (np.minimum(sizes, total - sizes) >= MIN_REVIEWS)[:, None] & (all_hits >= MIN_MENTIONS)
        groups, columns = np.nonzero(is_tested)
        own, sizes, all_hits = hits[groups, columns], sizes[groups], all_hits[columns]
        p_values = p_higher(np.array([own, all_hits - own]), np.array([sizes, total - sizes]), all_hits, total).min(0)
        cells = np.column_stack([np.array(subjects, dtype=int)[columns], groups, own, sizes, all_hits]).tolist()
        each = [Difference(s, g, Share(k, n), Share(every - k, total - n)) for s, g, k, n, every in cells]
        # With two groups, the one's test for more is the other's test for less.
        tests = len(each) * (1 if len(tally.groups) == 2 else 2)
        found += [each[place] for place in np.flatnonzero(p_values * tests <= GROUP_ALLOWANCE / 2)]
        tested += each
    higher = {each: (tally.members == each.group) == each.is_higher for each in found}
    found = [each for each, rows in higher.items() if tally.holds_within_languages(each.subject, rows, ~rows)]
    told = [each for each in _told_once(found) if not _is_only_a_trend(each, trends, tally)]
    return told, widest_gap([(each.own, each.others) for each in tested])


def _told_once(differences: list[Difference]) -> Iterator[Difference]:
    """Leave out a group that differs from the rest only because a more extreme group is among the rest."""
    shares = {(each.subject, each.own, each.others) for each in differences}

    def extremeness(each: Difference) -> tuple[bool, float]:
        has_a_mirror = (each.subject, each.others, each.own) in shares
        overall = Share(*np.add(each.own, each.others))
        return each.is_higher or not has_a_mirror, abs(each.own.rate - overall.rate) * each.own.reviews**0.5

    told: list[Difference] = []
    for each in sorted(differences, key=extremeness, reverse=True):
        opposite = [other.own for other in told if other.subject == each.subject and other.is_higher != each.is_higher]
        rest = Share(*np.subtract(each.others, np.sum([(0, 0), *opposite], axis=0)).tolist())
        if each.own.p_beyond(rest, each.is_higher) <= RETELLING_LEVEL:
            told.append(each)
            yield each


def _is_only_a_trend(difference: Difference, trends: Sequence[Trend], tally: Tally) -> bool:
    """Tell whether a group is like the others outside a change of its own that is reported anyway."""
    for trend in trends:
        if (trend.subject, trend.group) == (difference.subject, difference.group):
            usual = trend.before if trend.is_higher == difference.is_higher else trend.now
            others = tally.share(trend.subject, usual.stretch, tally.members != trend.group)
            return usual.share.p_beyond(others, difference.is_higher) > RETELLING_LEVEL
    return False
