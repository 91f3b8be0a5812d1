"""Carrying an analysis's problems and themes over to the next one, and finding what has changed since."""

import base64
import hashlib
from collections import Counter, defaultdict
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from pst_hf.data.reviews import Review
from pst_hf.errors import DataError, PSTError
from pst_hf.insights.given import read_summary, themes_of
from pst_hf.insights.remarks import KINDS, MIN_POINT_REVIEWS, Clause, Corpus, Point
from pst_hf.insights.settings import Settings
from pst_hf.insights.statistics.tally import MIN_REVIEWS, Share, Tally, widest_gap
from pst_hf.insights.statistics.trends import ABSENT

CHANGE_ALLOWANCE = 0.05
# Undated files that share no text of this length share no review: only their short texts happen to be equal.
DISTINCTIVE_CHARACTERS = 40


class Earlier(NamedTuple):
    """A point as the previous analysis had it: its `reviews` in all, and its share `lately`."""

    point: Point
    reviews: int
    lately: Share


class Change(NamedTuple):
    """A problem's share before and in the reviews since. `word` is new, worse, better or gone, or None."""

    subject: int
    word: str | None
    before: Share | None
    since: Share


@dataclass
class Previous:
    """A summary's JSON. One from release 0.3.0 has only themes.

    Reviews and clauses are known by hashes. `placed` gives each clause's point, and `themed` its theme.
    """

    path: Path
    themes: dict[str, list[str]]
    earlier: list[Earlier]
    embedding_model: str | None
    product_words: list[str] | None
    keywords: dict[str, float]
    has_dates: bool
    reviews: Counter[str]
    placed: dict[str, Point]
    themed: dict[str, str]

    def check(self, settings: Settings) -> None:
        if self.has_dates and not settings.reviews.date:
            raise PSTError(f"{self.path} was made with dates, so --previous needs --date too.")
        if self.embedding_model and settings.embedding_model not in (None, self.embedding_model):
            raise PSTError(f"{self.path} was made with {self.embedding_model}, so leave --embedding_model out.")

    def mark_old(self, corpus: Corpus) -> np.ndarray:
        """Mark the reviews that the previous analysis counted too."""
        reviews, left = corpus.data.reviews, self.reviews.copy()
        is_old, is_long = (
            np.zeros(len(reviews), bool),
            np.array([len(r.text) >= DISTINCTIVE_CHARACTERS for r in reviews]),
        )
        for place, review in enumerate(reviews):
            key = _review_key(review, self.has_dates)
            is_old[place] = left[key] > 0
            left[key] -= 1
        return is_old & (self.has_dates or is_old[is_long].any() or not is_long.any())

    def restore_themes(self, corpus: Corpus) -> None:
        """Put the old reviews' clauses under the themes that they had, so that the themes' past counts stand."""
        is_old = self.mark_old(corpus)
        for clause in corpus.clauses if self.earlier else []:
            if is_old[clause.review]:
                clause.theme = self.themed.get(clause_key(clause))


def read_previous(path: Path) -> Previous:
    stored = read_summary(path)
    memory, earlier, placed = stored.get("memory", {}), [], dict[str, Point]()
    try:
        for kind in KINDS.values() if memory else ():
            for entry, kept in zip(stored[f"{kind}s"], memory[f"{kind}s"], strict=True):
                centres = np.array([np.frombuffer(base64.b64decode(c), np.float16) for c in kept["centres"]], "f")
                point = Point(kind, str(entry["name"]), centres, entry["theme"])
                earlier.append(Earlier(point, int(entry["reviews"]), Share(*map(int, kept["lately"]))))
                placed |= dict.fromkeys(kept["clauses"].split(), point)
        themed = {key: theme for theme, keys in memory.get("themes", {}).items() for key in keys.split()}
        keywords = {word: float(weight) for word, weight in memory.get("keywords", {}).items()}
        reviews = Counter(memory.get("reviews", "").split())
    except (AttributeError, LookupError, TypeError, ValueError):
        raise DataError(
            str(path), "its problems are not as they were written. Only their names may be edited"
        ) from None
    model, has_dates = memory.get("embedding_model"), memory.get("has_dates", False)
    return Previous(
        path,
        themes_of(stored),
        earlier,
        model,
        memory.get("product_words"),
        keywords,
        has_dates,
        reviews,
        placed,
        themed,
    )


def memory_of(corpus: Corpus, embedding_model: str, lately: dict[Point, Share]) -> dict[str, Any]:
    """Give what `read_previous` needs besides a summary's own keys. The points are in the order of `lately`."""
    themes, has_dates = defaultdict(set), bool(corpus.data.date)
    for clause in corpus.clauses:
        if clause.theme:
            themes[clause.theme].add(clause_key(clause))
    memory: dict[str, Any] = {
        "embedding_model": embedding_model,
        "product_words": corpus.product_words,
        "keywords": corpus.keywords,
        "has_dates": has_dates,
        "reviews": " ".join(_review_key(review, has_dates) for review in corpus.data.reviews),
        "themes": {theme: " ".join(sorted(keys)) for theme, keys in themes.items()},
    }
    for kind in KINDS.values():
        memory[f"{kind}s"] = [
            {
                "lately": list(share),
                "centres": [base64.b64encode(each.tobytes()).decode() for each in point.centres.astype(np.float16)],
                "clauses": " ".join(sorted(set(map(clause_key, point.clauses)))),
            }
            for point, share in lately.items()
            if point.kind == kind
        ]
    return memory


def find_changes(
    previous: Previous, points: list[Point], tally: Tally, is_old: np.ndarray
) -> tuple[list[Change], float | None]:
    """Compare each problem's share of the reviews that have come since with its share in the previous analysis.

    `points` are the tally's first subjects. A problem that the previous analysis lacks may have been in a few of
    its reviews all the same. Also returns the largest change that is not ruled out.
    """
    befores = {each.point: each.lately for each in previous.earlier}
    problems, total = tally.places("problem"), previous.reviews.total()
    if not previous.earlier or np.count_nonzero(~is_old) < MIN_REVIEWS:
        return [], None
    changes, pairs = [], []
    for place in problems:
        since, before = tally.share(place, among=~is_old), befores.get(points[place])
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
    return _hash(f"{clause.polarity} {clause.words}")


def _review_key(review: Review, with_date: bool) -> str:
    return _hash(f"{review.date if with_date else ''} {' '.join(review.text.split())}")


def _hash(text: str) -> str:
    return base64.b64encode(hashlib.blake2b(text.encode(), digest_size=6).digest()).decode()
