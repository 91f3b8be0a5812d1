"""Carrying an analysis's problems and themes over to the next one, and finding what has changed since."""

import base64
from collections import Counter
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from pst_hf.data.reviews import Review
from pst_hf.errors import DataError, PSTError
from pst_hf.insights.given import read_summary
from pst_hf.insights.remarks import KINDS, MIN_POINT_REVIEWS, Clause, Corpus, Point, group_by
from pst_hf.insights.settings import Settings
from pst_hf.insights.statistics.tally import MIN_REVIEWS, Share, Tally, widest_gap
from pst_hf.insights.statistics.trends import ABSENT
from pst_hf.utils.files import digest

CHANGE_ALLOWANCE, KEY_DIGITS = 0.05, 12
# Undated files that share no text of this length share no review: only their short texts happen to be equal.
DISTINCTIVE_CHARACTERS = 40


class Change(NamedTuple):
    """A problem's share before and in the reviews since. `word` is new, worse, better or gone, or None."""

    subject: int
    word: str | None
    before: Share | None
    since: Share


class Previous:
    """A summary's JSON. One from release 0.3.0 has only themes.

    `lately` gives each point's share lately. Reviews and clauses are known by hashes: `placed` gives each clause's
    point, and `themed` its theme.
    """

    def __init__(self, path: Path) -> None:
        stored, self.themes = read_summary(path)
        memory, self.path = stored.get("memory", {}), path
        self.lately: dict[Point, Share] = {}
        self.placed: dict[str, Point] = {}
        try:
            for kind in KINDS.values() if memory else ():
                for entry, kept in zip(stored[f"{kind}s"], memory[f"{kind}s"], strict=True):
                    centre = np.frombuffer(base64.b64decode(kept["centre"]), np.float16).astype(np.float32)
                    point = Point(kind, str(entry["name"]), centre, entry["theme"])
                    self.lately[point] = Share(*map(int, kept["lately"]))
                    self.placed |= dict.fromkeys(kept["clauses"].split(), point)
            self.themed = {key: theme for theme, keys in memory.get("themes", {}).items() for key in keys.split()}
            self.reviews = Counter(memory.get("reviews", "").split())
        except (AttributeError, LookupError, TypeError, ValueError):
            cause = "its problems are not as they were written. Only their names may be edited"
            raise DataError(str(path), cause) from None
        self.embedding_model, self.product_words = memory.get("embedding_model"), memory.get("product_words")
        self.has_dates = memory.get("has_dates", False)

    def check(self, settings: Settings) -> None:
        if self.has_dates and not settings.reviews.date:
            raise PSTError(f"{self.path} was made with dates, so --previous needs --date too.")
        if self.embedding_model and settings.embedding_model not in (None, self.embedding_model):
            raise PSTError(f"{self.path} was made with {self.embedding_model}, so leave --embedding_model out.")

    def find_old(self, reviews: list[Review]) -> set[int]:
        """Give the places of the reviews that the previous analysis counted too."""
        alike = group_by(range(len(reviews)), lambda place: _review_key(reviews[place], self.has_dates))
        old = {place for key, places in alike.items() for place in places[: self.reviews[key]]}
        long = {place for place, review in enumerate(reviews) if len(review.text) >= DISTINCTIVE_CHARACTERS}
        return old if self.has_dates or old & long or not long else set()


def memory_of(corpus: Corpus, lately: dict[Point, Share]) -> dict[str, Any]:
    """Give what `Previous` needs besides a summary's own keys. The points are in the order of `lately`."""
    if not corpus.embedding_model:
        return {}
    themes, has_dates = group_by(corpus.clauses, lambda clause: clause.theme), bool(corpus.data.date)
    memory: dict[str, Any] = {
        "embedding_model": corpus.embedding_model,
        "product_words": corpus.product_words,
        "has_dates": has_dates,
        "reviews": " ".join(_review_key(review, has_dates) for review in corpus.data.reviews),
        "themes": {theme: _clause_keys(clauses) for theme, clauses in themes.items() if theme},
    }
    for kind in KINDS.values():
        memory[f"{kind}s"] = [
            {
                "lately": list(share),
                "centre": base64.b64encode(point.centre.astype(np.float16).tobytes()).decode(),
                "clauses": _clause_keys(point.clauses),
            }
            for point, share in lately.items()
            if point.kind == kind
        ]
    return memory


def find_changes(
    previous: Previous | None, points: list[Point], tally: Tally, is_old: np.ndarray
) -> tuple[list[Change], float | None]:
    """Compare each problem's share of the reviews that have come since with its share in the previous analysis.

    `points` are the tally's first subjects. A problem that the previous analysis lacks may have been in a few of
    its reviews all the same. Also returns the largest change that is not ruled out.
    """
    if not previous or not previous.lately or np.count_nonzero(~is_old) < MIN_REVIEWS:
        return [], None
    problems, total, changes, pairs = tally.places("problem"), previous.reviews.total(), [], []
    for place in problems:
        since, before = tally.share(place, among=~is_old), previous.lately.get(points[place])
        seen = tally.share(place, among=is_old)
        usual = before or (seen if 2 * seen.reviews >= total else Share(min(MIN_POINT_REVIEWS, total), total))
        is_higher = since.rate > usual.rate
        is_clear = 2 * len(problems) * since.p_beyond(usual, is_higher) <= CHANGE_ALLOWANCE
        is_gone = (since.hits + 1) / since.reviews <= ABSENT * usual.rate or not since.hits
        word = ("worse" if before else "new") if is_higher else "gone" if is_gone else "better"
        changes.append(Change(place, word if is_clear and since.matters_against(usual) else None, before, since))
        pairs.append((since, usual))
    return changes, widest_gap(pairs)


def clause_key(clause: Clause) -> str:
    return digest([clause.polarity, clause.words])[:KEY_DIGITS]


def _clause_keys(clauses: list[Clause]) -> str:
    return " ".join(sorted(set(map(clause_key, clauses))))


def _review_key(review: Review, with_date: bool) -> str:
    return digest([str(review.date) if with_date else "", review.text.split()])[:KEY_DIGITS]
