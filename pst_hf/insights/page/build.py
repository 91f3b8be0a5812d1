"""The summary as one self-contained page: what to fix first, and then the evidence."""

import base64
import datetime
import hashlib
import re
from collections import defaultdict
from collections.abc import Sequence
from importlib.resources import files
from pathlib import Path
from typing import Any, NamedTuple

from jinja2 import Environment, PackageLoader, StrictUndefined

from pst_hf.data.reviews.dates import month_name, written
from pst_hf.insights.analysis import APART, Analysis, Entry
from pst_hf.insights.findings import NOUNS, Finding, Findings, percent, rating_unit
from pst_hf.insights.page.evidence import Examples, pick_quotes, reader_data
from pst_hf.insights.remarks import Remark, count_reviews
from pst_hf.insights.statistics.groups import Difference
from pst_hf.insights.statistics.periods import Stretch
from pst_hf.insights.statistics.tally import EVERY, MIN_REVIEWS, THEME, Share
from pst_hf.insights.statistics.trends import STEADY, Trend

TITLE = "What the reviews say"
# How many are shown of each thing. The files beside the page have all.
LIMITS = {"first": 10, "problems": 30, "points": 10, "cards": 6, "findings": 12, "groups": 40, "columns": 6}

_environment = Environment(
    loader=PackageLoader(__package__), autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
)
_environment.globals |= {"limits": LIMITS, "few": MIN_REVIEWS, "every": EVERY}
_environment.filters |= {"count": "{:,}".format, "percent": percent}
_environment.policies["json.dumps_kwargs"] = {"ensure_ascii": False, "separators": (",", ":")}


class Bar(NamedTuple):
    """A stretch of time in a chart. Its `year` is empty where the bar before it has the same."""

    stretch: Stretch
    share: Share
    label: str
    year: str
    is_long: bool
    is_stressed: bool


class Page:
    """What the template asks for. A subject and a group go by their places in the tally."""

    def __init__(self, analysis: Analysis, findings: Findings) -> None:
        self.analysis, self.findings = analysis, findings
        self.corpus, self.tally = analysis.corpus, analysis.tally
        self.names = [self._name(place) for place in range(len(self.tally.subjects))]
        self._sets: list[Sequence[Remark]] = list(analysis.remarks)
        self.topics = self._topics()

    def html(self, stem: str | None) -> str:
        """Render the page. `stem` names the files beside it, and is None for a page inside a notebook."""
        analysis, corpus, tally = self.analysis, self.corpus, self.tally
        script = files(__package__).joinpath("templates", "reader.js").read_text(encoding="utf-8")
        periods = tally.timeline.periods.tolist() if tally.timeline else [0] * len(corpus.texts)
        facts = [
            (self.facts(review), group, period)
            for review, group, period in zip(corpus.data.reviews, tally.members.tolist(), periods, strict=True)
        ]
        reviews, marks = reader_data(corpus, self._sets, facts)
        page = _environment.get_template("summary.html").render(
            vars(self) | {"page": self, "timeline": tally.timeline, "stem": stem, "script": script},
            heading=analysis.settings.title or TITLE,
            unit=rating_unit(analysis),
            apart=[place for place, subject in enumerate(tally.subjects) if subject.kind == APART],
            script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
            reader={"reviews": reviews, "marks": marks, "names": self.names, "groups": tally.groups},
        )
        return re.sub(r"(?m)^ +", "", page[: (cut := page.index("<script"))]) + page[cut:]

    def scope(self) -> list[str]:
        """Say which reviews these are, in a few phrases."""
        data, where = self.corpus.data, self.analysis.settings.reviews.where
        phrases = [f"{column}: {' or '.join(map(str, values))}" for column, values in where.items()]
        if days := [review.date for review in data.reviews if review.date]:
            phrases.append(f"{self._day(min(days))} to {self._day(max(days))}")
        if names := [Path(path).name for path in data.paths]:
            phrases.append(f"from {', '.join(names)}" if len(names) <= 3 else f"from {len(names)} files")
        return phrases

    def facts(self, review: Any) -> str:
        rating = None if review.rating is None else self.rating(review.rating, "g")
        return " · ".join(filter(None, [rating, review.date and self._day(review.date), " / ".join(review.group)]))

    def rating(self, value: float, form: str = ".1f") -> str:
        top = (self.corpus.data.scale or (1, 5))[1]
        form = ".2f" if top == 1 and form != "g" else form
        return f"{value:{form}}\u00a0★" if top == 5 else f"{value:{form}} of {top:g}"

    def share(self, subject: int, group: int | None = None, stretch: Stretch | None = None) -> Share:
        return self.tally.share(subject, stretch, self.tally.rows(EVERY, group))

    def quotes(self, subject: int, count: int, group: int | None = None, stretch: Stretch | None = None) -> Examples:
        """Pick quotes of a subject from one group and stretch of time, or from any time if that has none."""
        quotes = pick_quotes(self.corpus, self._sets[subject], self.tally.rows(subject, group, stretch), count)
        return quotes or (self.quotes(subject, count, group) if stretch else [])

    def stressed(self, trend: Trend | None, otherwise: Stretch | None = None) -> Stretch | None:
        """Give the time at which a subject was high: its chart stresses it, and its quotes come from it."""
        if not trend or (otherwise and not trend.is_recent):
            return otherwise
        return (trend.now if trend.is_higher else trend.before).stretch

    def bars(self, subject: int, group: int | None, stressed: Stretch | None) -> list[Bar]:
        timeline, bars, last_year = self.tally.timeline, [], ""
        assert timeline
        step = max(map(len, timeline.bars[-2:]))
        for stretch in timeline.bars:
            first, last = timeline.first_day(stretch[0]), timeline.last_day(stretch[-1])
            is_long, year = len(stretch) > step, str(first.year)
            if timeline.unit == "year" or step > 3 or (is_long and (first.year != last.year or first.month == 1)):
                label, year = year, f"–{last.year % 100:02}" if last.year != first.year else ""
            elif timeline.unit == "week":
                label, year = str(first.day), month_name(first)[:3]
            elif timeline.unit == "quarter" or step > 1:
                label = f"Q{(first.month + 2) // 3}"
            else:
                label = month_name(first)[:3]
            year = f"’{year[2:]}" if year.isdigit() and len(timeline.bars) > 9 else year
            is_stressed = not stressed or (stretch.start < stressed.stop and stressed.start < stretch.stop)
            share = self.share(subject, group, stretch)
            bars.append(Bar(stretch, share, label, "" if year == last_year else year, is_long, is_stressed))
            last_year = year
        return bars

    def cards(self) -> list[Entry]:
        """List the problems that get a chart and quotes: the first ones, and a few more that have changed lately."""
        first = self.analysis.to_fix[: LIMITS["first"]]
        changed = [
            e for e in self.analysis.entries_of("problem") if e.trend and e.trend.is_recent and e.status != STEADY
        ]
        return first + [entry for entry in changed if entry not in first][: LIMITS["cards"]]

    def news(self, kind: str) -> list[Finding]:
        """List the findings of a kind, but for the trends that a problem's card has told already."""
        told = [entry.trend for entry in self.cards()]
        return [each for each in self.findings.news if each.kind == kind and each.evidence not in told]

    def differences(self, subject: int | None = None) -> dict[tuple[int, int], Difference]:
        found = (each.evidence for each in self.findings.news if isinstance(each.evidence, Difference))
        return {(each.subject, each.group): each for each in found if subject in (None, each.subject)}

    def compared(self, subjects: Sequence[int]) -> tuple[list[int], list[int]]:
        """Choose the subjects and the groups that a table has room for, first those with a finding."""
        marked, groups = self.differences(), range(len(self.tally.groups))
        room = LIMITS["columns"] if len(groups) > LIMITS["columns"] else 2 * LIMITS["columns"]
        rows, columns = ({pair[side] for pair in marked} for side in (0, 1))
        chosen = sorted(subjects[: 2 * room], key=lambda subject: subject not in rows)[:room]
        shown = sorted(groups, key=lambda group: group not in columns)[: LIMITS["groups"]]
        return [subject for subject in subjects if subject in chosen], sorted(shown)

    def _day(self, day: datetime.date) -> str:
        parts = {"month": f"{month_name(day)} ", "quarter": f"Q{(day.month + 2) // 3} ", "year": ""}
        return f"{parts[unit]}{day.year}" if (unit := self.corpus.data.precision or "") in parts else written(day)

    def _name(self, place: int) -> str:
        subject = self.tally.subjects[place]
        if subject.kind == THEME:
            return f"{NOUNS[subject.polarity].capitalize()} {subject.name}"
        return subject.name if subject.kind == APART else f"“{subject.name}”"

    def _topics(self) -> dict[str, list[tuple[int, str, int]]]:
        """Add each theme's commonest topics to the reader's sets, and list their places, names and reviews."""
        topics = defaultdict(list)
        for theme, own in self.corpus.topics().items() if self.corpus.themes is not None else []:
            for topic, mentions in list(own.items())[: self.analysis.settings.top]:
                topics[theme].append((len(self._sets), topic, count_reviews(mentions)))
                self._sets.append(mentions)
                self.names.append(f"Mentions of {topic}")
        return topics
