"""Counting a corpus and testing its counts: everything that the page and the tables show."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from pst_hf.insights.previous import Previous, find_changes
from pst_hf.insights.remarks import KINDS, NEGATIVE, OTHER, POSITIVE, Corpus, Point, Remark, count_reviews, group_by
from pst_hf.insights.settings import Settings
from pst_hf.insights.statistics.groups import compare_groups
from pst_hf.insights.statistics.periods import timeline_of
from pst_hf.insights.statistics.ratings import estimate_drivers
from pst_hf.insights.statistics.tally import THEME, Subject, Tally
from pst_hf.insights.statistics.trends import OVER, RARE, find_trends, status_of, unseen_change

# The subjects that count what no problem holds.
APART = "apart"
GENERAL, UNSORTED = "General complaints", "One-off complaints"
# Every problem is taken to cost at least this part of the rating scale, so that a common one is never ranked last.
LEAST_COST = 0.1


class Entry:
    """How a point stands. `stars` is the mean rating of its reviews less that of the others.

    `rank` is a problem's place in the order in which to fix them, from 1. One that is over has none.
    """

    def __init__(self, subject: int, point: Point, analysis: "Analysis") -> None:
        self.subject, self.point, self.reviews, tally = subject, point, analysis.counts[subject], analysis.tally
        self.trend = trend = next((trend for trend in analysis.trends if trend.subject == subject), None)
        self.change = next((change for change in analysis.changes if change.subject == subject), None)
        stretch = tally.timeline.lately if tally.timeline else None
        if trend and stretch and trend.now.stretch.start > stretch.start:
            stretch = trend.now.stretch  # What was true before the last change says nothing of today.
        self.lately_stretch, self.lately = stretch, tally.share(subject, stretch)
        self.rating, others = map(tally.mean_rating, (tally.hits[:, subject], ~tally.hits[:, subject]))
        self.stars = None if self.rating is None or others is None else self.rating - others
        self.status = status_of(subject, trend, tally)
        self.rank: int | None = None


class Analysis:
    """`remarks` holds the terms or clauses behind each subject of the tally. The points are its first subjects."""

    def __init__(self, corpus: Corpus, settings: Settings, previous: Previous | None = None) -> None:
        self.corpus, self.settings, self.previous = corpus, settings, previous
        self.polarities: list[str | None] = [NEGATIVE, POSITIVE] if corpus.has_polarity else [None]
        points = sorted(corpus.points, key=lambda point: (-count_reviews(point.clauses), point.name))
        self.themes = self._ranked_themes()
        subjects, self.remarks = self._subjects(points)
        self.tally = tally = _tally(corpus, subjects, self.remarks, settings.period)
        self.counts: list[int] = tally.hits.sum(axis=0).tolist()
        self.place = {(each.kind, each.name, each.polarity): place for place, each in enumerate(subjects)}
        self.trends = find_trends(tally)
        self.unseen_change = unseen_change(tally) if tally.timeline else None
        self.differences, self.unseen_difference = compare_groups(tally, self.trends)
        self.drivers = estimate_drivers(tally)
        self.is_old = np.array([review in corpus.old for review in range(len(corpus.texts))], dtype=bool)
        self.changes, self.unseen_since = find_changes(previous, points, tally, self.is_old)
        self.entries = [Entry(place, point, self) for place, point in enumerate(points)]
        self.to_fix = self._ranked_problems()

    def entries_of(self, kind: str) -> list[Entry]:
        """List the problems, the requests or the strengths, the most mentioned first."""
        return [entry for entry in self.entries if entry.point.kind == kind]

    def describe(self, entry: Entry) -> dict[str, Any]:
        """Give a point as `NAME.json` holds it."""
        trend, timeline, since, until = entry.trend, self.tally.timeline, None, None
        if trend and timeline and entry.status == OVER:
            since, until = timeline.first_day(trend.before.stretch[0]), timeline.last_day(trend.before.stretch[-1])
        elif trend and timeline:
            since = timeline.first_day(trend.now.stretch[0])
        return {
            "name": entry.point.name,
            "theme": entry.point.theme,
            "reviews": entry.reviews,
            "rows": sorted({self.corpus.data.reviews[clause.review].row for clause in entry.point.clauses}),
            "status": entry.status,
            "since": since and since.isoformat(),
            "until": until and until.isoformat(),
            "stars": None if entry.stars is None else round(entry.stars, 2),
            "rank": entry.rank,
            "change": entry.change and entry.change.word,
        }

    def _ranked_themes(self) -> list[str]:
        """List the themes, or without any the commonest topics, by their reviews. What fits none comes last."""
        mentions = group_by(self.corpus.mentions, lambda mention: mention.theme)
        names, rest = self.corpus.themes, [OTHER] * (OTHER in mentions)
        ranked = sorted(
            mentions if names is None else names, key=lambda n: (-count_reviews(mentions[n]), n.casefold())
        )
        return ranked[: self.settings.top] if names is None else ranked + rest

    def _subjects(self, points: list[Point]) -> tuple[list[Subject], list[Sequence[Remark]]]:
        corpus, polarity_of = self.corpus, {kind: polarity for polarity, kind in KINDS.items()}
        found: list[tuple[Subject, Sequence[Remark]]] = [
            (Subject(point.kind, point.name, point.theme, polarity_of[point.kind]), point.clauses) for point in points
        ]
        mentions = group_by(corpus.mentions, lambda mention: mention.theme)
        for name in self.themes:
            for polarity in dict.fromkeys([*self.polarities, None]):
                is_tested = polarity in self.polarities and (name != OTHER or corpus.themes is None)
                own = [each for each in mentions[name] if polarity in (None, each.polarity)]
                found.append((Subject(THEME, name, name, polarity, is_tested), own))
        if complaints := [clause for clause in corpus.clauses if clause.polarity == NEGATIVE]:
            general = [clause for clause in complaints if clause.is_general]
            unsorted = [clause for clause in complaints if not clause.is_general and not clause.point]
            found += [(Subject(APART, GENERAL, None, NEGATIVE, False), general)]
            found += [(Subject(APART, UNSORTED, None, NEGATIVE, False), unsorted)]
        return [subject for subject, _ in found], [remarks for _, remarks in found]

    def _ranked_problems(self) -> list[Entry]:
        """Order the problems by their share of the reviews lately, times the stars that go with them."""
        low, high = self.corpus.data.scale or (0, 1)

        def weight(entry: Entry) -> tuple[float, int]:
            cost = 1 if not self.corpus.data.rating else max(LEAST_COST, -(entry.stars or 0) / ((high - low) or 1))
            return entry.lately.rate * cost, entry.reviews

        problems = (entry for entry in self.entries_of("problem") if entry.reviews)
        current = [entry for entry in problems if entry.status != OVER or entry.lately.rate >= RARE]
        current.sort(key=weight, reverse=True)
        for rank, entry in enumerate(current, 1):
            entry.rank = rank
        return current


def _tally(corpus: Corpus, subjects: list[Subject], remarks: list[Sequence[Remark]], period: str | None) -> Tally:
    reviews, is_mixed = corpus.data.reviews, len(corpus.data.languages) > 1
    hits = np.zeros((len(reviews), len(subjects)), dtype=bool, order="F")
    for place, own in enumerate(remarks):
        hits[[remark.review for remark in own], place] = True
    places = {group: place for place, group in enumerate(corpus.groups)}
    return Tally(
        subjects,
        hits,
        [" / ".join(group) for group in places] if corpus.data.by else [],
        np.array([places[review.group] for review in reviews], dtype=int),
        np.array([np.nan if review.rating is None else review.rating for review in reviews], dtype=float),
        timeline_of([review.date for review in reviews], period, corpus.data.precision),
        np.unique([review.language or "" for review in reviews], return_inverse=True)[1] if is_mixed else None,
    )
