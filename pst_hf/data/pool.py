"""Build the pool: a seeded sample of the distinct sentences in raw reviews, with their ratings if asked for."""

import hashlib
import heapq
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import regex

from pst_hf.data.files.columns import require_column
from pst_hf.data.files.table import Reading, RowError
from pst_hf.data.reviews.ratings import Rating, on_one_scale, parse_rating
from pst_hf.data.reviews.raw import Row
from pst_hf.errors import PSTError
from pst_hf.text.cleaning import without_markup
from pst_hf.text.language import load_sentence_splitter
from pst_hf.text.spans import without_surrogates

# Splitting is the slow step, so only a sample of a large file's reviews is split.
REVIEWS_PER_SENTENCE = 5
MIN_REVIEWS_SPLIT = 20_000

_NOT_ALPHANUMERIC = regex.compile(r"[^\p{L}\p{M}\p{N}]+")
# Each pair of groups is the word before and after its apostrophe. "Its", "were", "well" and "ill" are words too.
_CONTRACTION = re.compile(
    r"\b(?:(ain|aren|can|couldn|didn|doesn|don|hadn|hasn|haven|isn|shouldn|wasn|weren|won|wouldn)(t)"
    r"|(i|you|they|could|should|would)(ve)|(you|they)(re|ll)|(that|there|what)(s)|(i)(m))\b",
    re.IGNORECASE,
)
# A sentence with fewer letters is a stock phrase or a word or two, which any long review may hold by chance.
MIN_LETTERS_INSIDE = 20


@dataclass(frozen=True)
class Pool:
    sentences: list[str]
    reviews: list[str]  # the one that each sentence comes from
    description: str


def sentence_key(text: str) -> str:
    """Reduce a sentence to its letters and digits in one case, so that its repeats get the same key."""
    return _NOT_ALPHANUMERIC.sub("", unicodedata.normalize("NFKC", text).casefold())


def build_pool(
    texts: Iterable[str],
    *,
    size: int,
    seed: int,
    exclude: Iterable[str] = (),
    restore_apostrophes: bool = False,
    language: str = "en",
) -> Pool:
    """Sample `size` distinct sentences, none of which repeats a text in `exclude` or a sentence of one."""
    most = max(MIN_REVIEWS_SPLIT, REVIEWS_PER_SENTENCE * size)
    reviews, read = _sample_reviews(map(without_surrogates, texts), most, seed)
    split = load_sentence_splitter(language)
    excluded = {sentence_key(part) for text in exclude for part in (text, *split(without_markup(text).text))}
    distinct: dict[str, tuple[str, str]] = {}
    found = held_out = wordless = 0
    for review, copies in reviews.items():
        for sentence in split(without_markup(review).text):
            found += copies
            key = sentence_key(sentence)
            if not any(map(str.isalpha, key)):
                wordless += copies
            elif key in excluded:
                held_out += copies
            else:
                distinct.setdefault(key, (sentence, review))
    chosen = [distinct[key] for key in heapq.nsmallest(size, distinct, key=lambda key: _rank(key, seed))]
    sentences, sources = [sentence for sentence, _ in chosen], [review for _, review in chosen]
    if restore_apostrophes:
        sentences = [_CONTRACTION.sub(lambda match: "'".join(filter(None, match.groups())), s) for s in sentences]
    part = f" (a sample of {reviews.total():,} split)" if reviews.total() < read else ""
    description = (
        f"{read:,} reviews{part}, {found:,} sentences; dropped {found - held_out - wordless - len(distinct):,} "
        f"repeated, {held_out:,} that repeat a held-out sentence and {wordless:,} without a word; "
        f"sampled {len(sentences):,}"
    )
    return Pool(sentences, sources, description)


def _sample_reviews(texts: Iterable[str], size: int, seed: int) -> tuple[Counter[str], int]:
    """Sample `size` distinct texts. Return how often each came, and the number of texts read."""
    copies: Counter[str] = Counter()
    highest_first: list[tuple[int, str]] = []
    read = 0
    for text in texts:
        read += 1
        copies[text] += 1
        if copies[text] == 1:
            heapq.heappush(highest_first, (-_rank(text, seed), text))
        if len(highest_first) > size:
            del copies[heapq.heappop(highest_first)[1]]
    return copies, read


def _rank(text: str, seed: int) -> int:
    """Give a text a random rank that depends on nothing but the text and the seed."""
    return int.from_bytes(hashlib.blake2b(f"{seed} {text}".encode(errors="replace"), digest_size=8).digest())


def count_learnt(held_out: Iterable[str], learnt: Iterable[str]) -> int:
    """Count the held-out texts of which at least half stands in a learnt text, whatever the case and punctuation."""
    keys, split = set(map(sentence_key, learnt)) - {""}, load_sentence_splitter("und")
    joined = " ".join(keys)

    def is_learnt(text: str) -> bool:
        parts = [sentence_key(sentence) for sentence in split(text)]
        known = [part for part in parts if part in keys or (len(part) >= MIN_LETTERS_INSIDE and part in joined)]
        return sentence_key(text) in keys or 0 < sum(map(len, parts)) <= 2 * sum(map(len, known))

    return sum(map(is_learnt, held_out)) if keys else 0


class Stars:
    """Notes the rating of each row that passes through it. Only a hash of the text is kept, since files are large."""

    def __init__(self, column: str) -> None:
        self._column = column
        self._ratings: dict[int, Rating] = {}

    def note(self, rows: Iterable[Row], reading: Reading) -> Iterable[Row]:
        column = None
        for number, row in enumerate(rows, start=1):
            column = column or require_column(list(row.fields), self._column, reading)
            try:
                if rating := parse_rating(row.fields.get(column)):
                    self._ratings[hash(without_surrogates(row.text))] = rating
            except RowError as error:
                raise reading.error(str(error), f"review {number}") from error
            yield row

    def shares(self, reviews: Mapping[str, str]) -> dict[str, float]:
        """Place each sentence, given its review, from 0 at the lowest rating seen to 1 at the highest."""
        values = on_one_scale(self._ratings, [], None, [])[0] if self._ratings else {}
        low, high = min(values.values(), default=0), max(values.values(), default=0)
        if low == high:
            raise PSTError(f"the column {self._column!r} has fewer than two different ratings, so it teaches nothing.")
        ratings = {sentence: values.get(hash(review)) for sentence, review in reviews.items()}
        return {sentence: (rating - low) / (high - low) for sentence, rating in ratings.items() if rating is not None}
