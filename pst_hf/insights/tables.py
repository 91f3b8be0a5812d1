"""A summary's tables, which hold every number of its page."""

import heapq
import zlib
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from statistics import fmean
from typing import Any, NamedTuple

import numpy as np

from pst_hf.data.files.cells import name_key
from pst_hf.data.reviews import ALL
from pst_hf.data.writers import INPUT_PREFIX, InputColumns
from pst_hf.insights.analysis import APART, Analysis, Entry
from pst_hf.insights.findings import NOUNS
from pst_hf.insights.given import TERM_SEPARATOR
from pst_hf.insights.remarks import NEGATIVE, POSITIVE, Mention, count_reviews, group_by, quote_of
from pst_hf.insights.statistics.periods import Stretch
from pst_hf.insights.statistics.tally import THEME
from pst_hf.insights.topics import usual_spelling

QUOTES = 3
MENTION_COLUMNS = ("term", "start", "end", "topic", "theme", "polarity", "quote", "problem")
POINT_COLUMNS = (
    *("name", "theme", "reviews", "rows", "status", "since", "until", "stars", "rank", "change"),
    *("share", "mean_rating", "lately_since", "lately_reviews", "lately_of", "lately_share"),
    *("previous_reviews", "previous_of", "added_reviews", "added_of"),
)
COUNT_COLUMNS = ("kind", "name", "theme", "period", "group", "reviews", "of", "share", "mean_rating")
THEME_COLUMNS = ("name", "reviews", "positive", "negative", "stars", "stars_low", "stars_high", "terms")


class Table(NamedTuple):
    header: Sequence[str]
    rows: Iterable[Sequence[Any]]


def rounded(table: Table) -> Table:
    """Write shares with four digits, and ratings with two decimals."""
    forms = [".4g" if name.endswith("share") else ".2f" if name.startswith("mean_") else "" for name in table.header]

    def cell(value: Any, form: str) -> Any:
        return format(value, form) if form and isinstance(value, float) else value

    return Table(table.header, (list(map(cell, row, forms)) for row in table.rows))


def topic_table(analysis: Analysis) -> Table:
    """Give a row for each topic among all reviews, and then among those of each group, the largest first."""
    corpus, data = analysis.corpus, analysis.corpus.data
    sides = [POSITIVE, NEGATIVE] * corpus.has_polarity
    has_themes = corpus.themes is not None
    own = ["topic", "reviews", "share", *([f"mean_{data.rating}", "rated"] if data.rating else []), "terms"]
    own += [*(f"quote_{number + 1}" for number in range(QUOTES)), *["theme"] * has_themes, *sides]
    own += [f"theme_{name}" for name in ("reviews", *sides) if has_themes]
    taken = set(map(name_key, own))
    names = {key: usual_spelling(spellings) for key, spellings in corpus.spellings().items()}
    # The quotes are those of lowest hash: a sample at random that is the same each time.
    ranks = [zlib.crc32(text.encode()) for text in corpus.texts]

    def rows(group: Sequence[str], size: int, mentions: Sequence[Mention]) -> Iterator[list[Any]]:
        topics = group_by((each for each in mentions if each.key), lambda mention: mention.topic)
        counts = {topic: count_reviews(own) for topic, own in topics.items()}
        themes = {theme: _reviews(own, [None, *sides]) for theme, own in group_by(mentions, lambda m: m.theme).items()}
        for topic in sorted(counts, key=lambda topic: (-counts[topic], topic.casefold())):
            own = topics[topic]
            row: list[Any] = [*group, topic, counts[topic], counts[topic] / size]
            if data.rating:
                ratings = [r for each in {m.review for m in own} if (r := data.reviews[each].rating) is not None]
                row += [fmean(ratings) if ratings else None, len(ratings)]
            terms = Counter(key for key, _ in {(mention.key, mention.review) for mention in own})
            keys = sorted(terms, key=lambda key: (-terms[key], key))
            # So that the cell reads back as the same terms when it serves as a groups file.
            row.append("; ".join(" ".join(TERM_SEPARATOR.sub(" ", names[key]).split()) for key in keys))
            by_rank = {ranks[mention.review]: mention for mention in reversed(own)}
            drawn = [by_rank[rank] for rank in heapq.nsmallest(QUOTES, by_rank)]
            row += [quote_of(corpus.texts[each.review], each.start, each.end).text for each in drawn]
            row += [""] * (QUOTES - len(drawn)) + [own[0].theme] * has_themes
            yield row + _reviews(own, sides) + themes[own[0].theme] * has_themes

    sizes = Counter(review.group for review in data.reviews)
    by_group = group_by(corpus.mentions, lambda mention: data.reviews[mention.review].group)
    parts = [rows([ALL] * len(data.by), len(data.reviews), corpus.mentions)]
    parts += [rows(group, sizes[group], by_group[group]) for group in corpus.groups if data.by]
    return Table([INPUT_PREFIX + each if name_key(each) in taken else each for each in data.by] + own, chain(*parts))


def _reviews(mentions: Sequence[Mention], polarities: Sequence[str | None]) -> list[int]:
    return [count_reviews(each for each in mentions if polarity in (None, each.polarity)) for polarity in polarities]


def point_table(analysis: Analysis, entries: Iterable[Entry]) -> Table:
    """Give a row for each problem, request or strength. It starts with the keys of `NAME.json`."""
    timeline, total = analysis.tally.timeline, len(analysis.corpus.texts)

    def row(entry: Entry) -> list[Any]:
        since = str(timeline.first_day(entry.lately_stretch[0])) if timeline and entry.lately_stretch else None
        before, added = (entry.change.before, entry.change.since) if entry.change else (None, None)
        lately = [since, *entry.lately, entry.lately.rate]
        own = [entry.reviews / total, entry.rating, *lately, *(before or [None] * 2), *(added or [None] * 2)]
        return [*analysis.describe(entry).values(), *own]

    return Table(POINT_COLUMNS, map(row, entries))


def problem_table(analysis: Analysis) -> Table:
    """Give the problems in the page's order, then the requests and the strengths, without their lists of rows."""
    entries = sorted(analysis.entries, key=lambda each: (each.point.kind, each.rank is None, each.rank or 0))
    header, rows = point_table(analysis, entries)
    gap = header.index("rows")
    cells = ([entry.point.kind, *row[:gap], *row[gap + 1 :]] for entry, row in zip(entries, rows, strict=True))
    return Table(["kind", *header[:gap], *header[gap + 1 :]], cells)


def theme_table(analysis: Analysis) -> Table:
    """Give a row for each theme. `stars` is the difference in rating that goes with a complaint about it."""
    spellings, topics = analysis.corpus.spellings(), analysis.corpus.topics()
    drivers = {each.subject: [round(n, 2) for n in (each.effect, each.low, each.high)] for each in analysis.drivers}

    def row(name: str) -> list[Any]:
        places = (analysis.place.get((THEME, name, polarity)) for polarity in (None, POSITIVE, NEGATIVE))
        counts = [None if place is None else analysis.counts[place] for place in places]
        stars = drivers.get(analysis.place[THEME, name, analysis.polarities[0]], [None] * 3)
        terms = Counter(mention.key for own in topics[name].values() for mention in own)
        return [name, *counts, *stars, [usual_spelling(spellings[key]) for key, _ in terms.most_common()]]

    return Table(THEME_COLUMNS, map(row, analysis.themes))


def count_table(analysis: Analysis) -> Table:
    """Count every problem and theme by period and by group, in the long form that a pivot table takes."""
    tally, timeline = analysis.tally, analysis.tally.timeline
    labels = [["reviews", ALL, None]] + [
        [NOUNS[each.polarity].split()[0] if each.kind == THEME else each.kind, each.name, each.theme]
        for each in tally.subjects
    ]
    is_main = np.array([True] + [each.kind in ("problem", THEME, APART) for each in tally.subjects])
    is_rated, ratings = ~np.isnan(tally.ratings), np.nan_to_num(tally.ratings)
    stretches: list[Stretch | None] = [None]
    if timeline:
        periods = [range(each, each + 1) for each in np.unique(timeline.periods).tolist() if each >= 0]
        stretches += dict.fromkeys([*periods, *timeline.bars])

    def rows() -> Iterator[list[Any]]:
        for stretch in stretches:
            within = np.flatnonzero(timeline.within(stretch)) if timeline and stretch else np.arange(len(ratings))
            period = timeline.label(stretch) if timeline and stretch else ALL
            members = tally.members[within]
            for group in [None, *(np.unique(members).tolist() if tally.groups else [])] if len(within) else []:
                own = within if group is None else within[members == group]
                hits = np.column_stack([np.ones(len(own), dtype=bool), tally.hits[own]])
                sums, rated = (np.einsum("i,ij->j", each[own], hits, dtype=float) for each in (ratings, is_rated))
                counts, name = hits.sum(axis=0), ALL if group is None else tally.groups[group]
                # Rows of zero would be most of the file, so only a chart's are written.
                for place in np.flatnonzero((counts > 0) | (is_main & (group is None or stretch is None))).tolist():
                    count, mean = int(counts[place]), float(sums[place] / rated[place]) if rated[place] else None
                    yield [*labels[place], period, name, count, len(own), count / len(own), mean]

    return Table(COUNT_COLUMNS, rows())


def mention_table(analysis: Analysis) -> Table:
    """Give a row for each mention, in the order of the input."""
    corpus, reviews, columns = analysis.corpus, analysis.corpus.data.reviews, InputColumns()
    for review in reviews:
        columns.add(review.fields)
    names = columns.output_names(["row", *MENTION_COLUMNS])

    def row(each: Mention) -> list[Any]:
        review, text, point = reviews[each.review], corpus.texts[each.review], each.clause and each.clause.point
        term, quote = text[each.start : each.end] if each.key else "", quote_of(text, each.start, each.end).text
        own = [term, each.start, each.end, each.topic, each.theme, each.polarity, quote, point.name if point else ""]
        return [review.row, *map(review.fields.get, names), *own]

    mentions = sorted(corpus.mentions, key=lambda each: (reviews[each.review].row, each.start))
    return Table(["row", *names.values(), *MENTION_COLUMNS], map(row, mentions))
