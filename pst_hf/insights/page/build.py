"""The summary as one self-contained page: findings first, and then their evidence."""

import datetime
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from pst_hf.data.files.table import counted
from pst_hf.data.reviews.dates import month_name, written
from pst_hf.insights.findings import NOUNS, Finding, percent, rating_unit, worth_listing
from pst_hf.insights.page.charts import MIN_REVIEWS_DRAWN, Chart, ceiling_for, draw, series_of, steady_width
from pst_hf.insights.page.quotes import Example, QuotePicker
from pst_hf.insights.reviews import Corpus, Mention
from pst_hf.insights.settings import Settings
from pst_hf.insights.statistics.comparisons import MIN_REVIEWS, Contrast, Share, elsewhere, share_of
from pst_hf.insights.statistics.drivers import Driver
from pst_hf.insights.statistics.tally import NEGATIVE, POSITIVE, Polarity, Tally
from pst_hf.insights.topics import usual_spelling
from pst_hf.publish.pages import Highlight, render

TITLE = "What the reviews talk about"
FINDINGS_FIRST, FINDINGS_WITH_EVIDENCE = 5, 20
GROUPS_SHOWN, GROUP_COLUMNS = 40, 10
QUOTES_FIRST, QUOTES_IN_ALL = 2, 7
TERMS_SHOWN = 6


class TopicLine(NamedTuple):
    name: str
    counts: dict[Polarity, int]
    terms: list[str]


@dataclass(frozen=True)
class ThemeView:
    """A theme with its numbers of reviews, its commonest topics, and quotes, by polarity."""

    place: int
    name: str
    counts: dict[Polarity, int]
    rating: float | None
    topics: list[TopicLine]
    more_topics: int
    without_term: int
    quotes: dict[Polarity, list[Example]]


class Evidence(NamedTuple):
    """What is shown for a trend or a group's difference.

    Each point of the chart stands for `width` periods, and `rest` is the same trend in the other groups.
    """

    contrast: Contrast
    chart: Chart | None
    width: int
    rest: Contrast | None
    quotes: list[Example]


class Cell(NamedTuple):
    """A group's share for a theme, and the others'. `finding` is its number among the findings, or 0."""

    share: Share
    others: Share
    finding: int


class GroupRow(NamedTuple):
    name: str
    reviews: int
    rating: float | None
    cells: dict[Polarity, list[Cell]]


class Page:
    """Gathers what the template shows."""

    def __init__(
        self, corpus: Corpus, tally: Tally, drivers: list[Driver], findings: list[Finding], settings: Settings
    ) -> None:
        self._corpus, self._tally, self._settings = corpus, tally, settings
        self._drivers, self._findings = drivers, worth_listing(findings)
        self._pick = QuotePicker(corpus)
        self._mentions: dict[str, list[Mention]] = defaultdict(list)
        for mention in corpus.mentions:
            self._mentions[mention.theme].append(mention)
        self._spellings = corpus.spellings()

    def html(self, is_embedded: bool = False) -> str:
        corpus, tally, lead = self._corpus, self._tally, self._tally.polarities[0]
        columns = self._group_columns()
        return render(
            "summary.html",
            is_embedded=is_embedded,
            heading=self._settings.title or TITLE,
            scope=self._scope(),
            corpus=corpus,
            tally=tally,
            noun="theme" if self._settings.themes else "topic",
            all_topics=len(self._mentions),
            lead=lead,
            has_polarity=lead is not None,
            rating=_mean(tally.ratings),
            unit=rating_unit(tally),
            findings=self._findings[:FINDINGS_WITH_EVIDENCE],
            kinds={finding.kind for finding in self._findings},
            has_group_news=any(finding.group for finding in self._findings),
            findings_left=max(0, len(self._findings) - FINDINGS_WITH_EVIDENCE),
            evidence=[self._evidence(finding) for finding in self._findings[:FINDINGS_WITH_EVIDENCE]],
            themes=[self._theme(place) for place in range(len(tally.themes))],
            drivers=sorted((each for each in self._drivers if each.polarity == lead), key=lambda each: each.effect),
            columns=columns,
            groups=list(self._groups(columns)),
            histories=self._histories(),
            notes=self._notes(),
            limits={
                "findings": FINDINGS_FIRST,
                "quotes": QUOTES_FIRST,
                "few": MIN_REVIEWS,
                "drawn": MIN_REVIEWS_DRAWN,
            },
            nouns=NOUNS,
            percent=percent,
            day=self._day,
            highlight=Highlight,
        )

    def _day(self, day: datetime.date) -> str:
        return written(day) if self._corpus.has_days else f"{month_name(day)} {day.year}"

    def _scope(self) -> list[str]:
        """Say which reviews these are, in a few phrases."""
        corpus, phrases = self._corpus, []
        for column, values in self._settings.where.items():
            phrases.append(f"{column}: {' or '.join(map(str, values))}")
        if days := [review.day for review in corpus.reviews if review.day]:
            phrases.append(f"{self._day(min(days))} to {self._day(max(days))}")
        if files := [Path(name).name for name in corpus.sources if re.search(r"\.\w+$", name)]:
            phrases.append(f"from {', '.join(files)}" if len(files) <= 3 else f"from {len(files)} files")
        return phrases

    def _theme(self, place: int) -> ThemeView:
        tally, name = self._tally, self._tally.themes[place]
        mentions, by_topic = self._mentions[name], defaultdict(list)
        for mention in mentions:
            if mention.key:
                by_topic[mention.topic].append(mention)
        sizes = {topic: len({mention.review for mention in own}) for topic, own in by_topic.items()}
        shown = sorted(sizes, key=lambda topic: (-sizes[topic], topic))[: self._settings.top]
        return ThemeView(
            place,
            name,
            {kind: int(hits[:, place].sum()) for kind, hits in tally.hits.items()},
            _mean(tally.ratings[tally.hits[None][:, place]]),
            [self._topic(topic, by_topic[topic]) for topic in shown],
            len(sizes) - len(shown),
            len({mention.review for mention in mentions if not mention.key}),
            {kind: self._pick(_of_kind(mentions, kind), QUOTES_IN_ALL) for kind in tally.polarities},
        )

    def _topic(self, name: str, mentions: list[Mention]) -> TopicLine:
        counts = {kind: len({mention.review for mention in _of_kind(mentions, kind)}) for kind in self._tally.hits}
        keys = Counter(mention.key for mention in mentions).most_common(TERMS_SHOWN)
        return TopicLine(name, counts, [usual_spelling(self._spellings[key]) for key, _ in keys])

    def _evidence(self, finding: Finding) -> Evidence | None:
        contrast, tally = finding.evidence, self._tally
        if not isinstance(contrast, Contrast):
            return None
        is_own = tally.members == contrast.group if contrast.group is not None else np.ones(len(tally.members), bool)
        is_quoted, chart, width, rest = is_own, None, 1, None
        if contrast.since is not None and tally.timeline:
            hits, periods = tally.hits[contrast.polarity][:, contrast.theme], tally.timeline.periods
            width = steady_width(periods[is_own])
            series, others = (
                series_of(hits[rows], periods[rows], width, contrast.since) for rows in (is_own, ~is_own)
            )
            ceiling = ceiling_for([*series.values(), *others.values(), contrast.usual, contrast.observed])
            chart = draw(tally.timeline, series, ceiling, others, (contrast.usual, contrast.since, contrast.observed))
            # What has fallen is quoted from the time when it was common.
            is_quoted = is_own & ((periods >= contrast.since) == contrast.is_higher)
            rest = None if contrast.group is None else elsewhere(contrast, tally, [contrast.group])
        mentions = _of_kind(self._mentions[finding.theme], contrast.polarity)
        return Evidence(
            contrast, chart, width, rest, self._pick((each for each in mentions if is_quoted[each.review]), 3)
        )

    def _differences(self) -> dict[tuple[int | None, int, Polarity], int]:
        """Number the findings that mark a cell of the groups' table, by its group, theme and polarity."""
        return {
            (each.group, each.theme, each.polarity): number
            for number, finding in reversed(list(enumerate(self._findings, 1)))
            if isinstance(each := finding.evidence, Contrast) and each.group is not None and each.is_higher
        }

    def _group_columns(self) -> list[int]:
        """Choose the themes that the groups' table has room for: those with a finding, and then the largest."""
        tally, marked = self._tally, {theme for _, theme, _ in self._differences()}
        sizes = tally.hits[tally.polarities[0]].sum(axis=0)
        chosen = sorted(tally.real_themes, key=lambda theme: (theme not in marked, -sizes[theme]))[:GROUP_COLUMNS]
        return sorted(chosen, key=lambda theme: -sizes[theme])

    def _groups(self, columns: list[int]) -> Iterator[GroupRow]:
        tally, numbers = self._tally, self._differences()
        marked = {group for group, _, _ in numbers}
        chosen = sorted(range(len(tally.groups)), key=lambda group: group not in marked)[:GROUPS_SHOWN]
        for group in sorted(chosen):
            is_own = tally.members == group
            cells = {
                kind: [
                    Cell(share_of(hits[is_own]), share_of(hits[~is_own]), numbers.get((group, theme, kind), 0))
                    for theme in columns
                    for hits in [tally.hits[kind][:, theme]]
                ]
                for kind in tally.polarities
            }
            yield GroupRow(tally.groups[group], int(is_own.sum()), _mean(tally.ratings[is_own]), cells)

    def _histories(self) -> dict[Polarity, dict[int, Chart]]:
        """Chart each theme over time. The charts of one polarity share their axis, so that they can be compared."""
        tally, histories = self._tally, {}
        if timeline := tally.timeline:
            for kind in tally.polarities:
                series = {
                    theme: series_of(tally.hits[kind][:, theme], timeline.periods) for theme in tally.real_themes
                }
                ceiling = ceiling_for(share for each in series.values() for share in each.values())
                charts = {theme: draw(timeline, each, ceiling) for theme, each in series.items()}
                by_size = sorted(charts, key=lambda theme: -tally.hits[kind][:, theme].sum())
                histories[kind] = {theme: chart for theme in by_size if (chart := charts[theme])}
        return {kind: charts for kind, charts in histories.items() if charts}

    def _notes(self) -> list[str]:
        corpus, notes = self._corpus, list(self._corpus.notes)
        if corpus.rating and (unrated := sum(review.rating is None for review in corpus.reviews)):
            notes.append(f"{counted(unrated, 'review')} had no rating, and only the ratings leave them out.")
        if self._settings.date and (undated := sum(review.day is None for review in corpus.reviews)):
            notes.append(f"{counted(undated, 'review')} had no date, and only the trends leave them out.")
        return notes


def _of_kind(mentions: list[Mention], kind: Polarity) -> list[Mention]:
    return [mention for mention in mentions if mention.polarity == kind] if kind in (NEGATIVE, POSITIVE) else mentions


def _mean(ratings: np.ndarray) -> float | None:
    known = ratings[~np.isnan(ratings)]
    return float(known.mean()) if len(known) else None
