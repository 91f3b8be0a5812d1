"""Count a review once though an export repeats it, while different people who write "Great" stay apart.

Nothing here depends on the order of the rows, or changes when every row is doubled.
"""

import math
import re
import zlib
from collections import Counter, defaultdict
from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple

from pst_hf.data.files.cells import cell_text, is_missing_cell, name_key
from pst_hf.data.files.columns import column_names, is_reply_name
from pst_hf.data.files.table import counted, shown
from pst_hf.data.reviews.review import Review, ReviewRow

# Two people do not write the same dozen words by chance, nor the same four on one day unless it is a stock phrase.
LONG_WORDS, SENTENCE_WORDS = 12, 4
# A column identifies reviews if it has about as many values as texts. Its name must say so if there are few.
IDENTIFYING_SHARE, IDENTIFYING_VALUES = 0.9, 10
# A few ids may have two texts, since people edit reviews. If more do, the column holds no ids of reviews.
EDITED_SHARE = 0.05

_REVIEW_ID = re.compile(r"(?:review|respon(?:se|dent)|comment|feedback|recommendation|submission)?(?:id|uuid|guid)")
_PERSON = re.compile(r".*(?:author|user|reviewer|customer|guest|email).*|name")
# Columns that tell of the export, or that change between two exports of one review.
_VOLATILE = re.compile(
    r".*(?:scrap|crawl|fetch|retriev|download|export|extract|collect|helpful|thumbs|likes|votes).*"
    r"|unnamed\d*|column1|level0|index|idx|(?:row|page|line)(?:no|num|number|index|url)?|position|rank|query|batch"
)
_ROUNDED_ID = re.compile(r"\d(?:[.,]\d+)?E\+\d+", re.IGNORECASE)
_DAY = re.compile(r"\d{1,4}[-/. ]\w{1,9}[-/. ]\d{1,4}(?:[T ]00:00:00)?")
_WORD = re.compile(r"[\u0e00-\u0eff\u3040-\u9fff]{1,2}|[^\s\u0e00-\u0eff\u3040-\u9fff]+")


def without_repeats(copies: Sequence[ReviewRow], notes: list[str]) -> list[ReviewRow]:
    """Keep one row for each review, in an order that depends on the content alone."""
    rows = _group_rows(copies, _trusted_ids(copies, notes))
    # Equal rows with nothing to tell people apart count as often as they occur, less what the export repeated.
    factors: dict[Hashable, int] = {}
    for key, same in rows.items():
        if key.is_one_review:
            factors[key.context] = min(len(same), factors.get(key.context, len(same)))
    common = math.gcd(*map(len, rows.values()))
    common = common if common <= len(rows) else 1  # A hundred rows of two stock phrases are no repeated export.
    kept = []
    for key in sorted(rows, key=lambda key: (_hash(key[:3]), key[:3])):
        same = rows[key]
        if key.is_one_review:
            kept.append(max(same, key=_recency) if len(same) > 1 else same[0])
        else:
            kept += same[: math.ceil(len(same) / factors.get(key.context, common))]
    if repeats := len(copies) - len(kept):
        notes.append(f"Left out {counted(repeats, 'row')} that repeated another row's review.")
    long_texts = Counter(text for row in kept if _count_words(text := cell_text(row.review.text)) >= LONG_WORDS)
    if alike := long_texts.total() - len(long_texts):
        what = f"Kept {counted(alike, 'review')} with the same long text as another"
        notes.append(f"{what}, since the date, the author or another column differs.")
    return kept


class _Key(NamedTuple):
    text: str
    values: str
    others: str
    is_one_review: bool
    # What a row has besides its text and its identity: its day, its group and so on.
    context: str = ""


def _group_rows(copies: Sequence[ReviewRow], trusted_ids: bool) -> dict[_Key, list[ReviewRow]]:
    texts = [cell_text(copy.review.text) for copy in copies]
    names = sorted(filter(_is_stable, column_names(copy.review.fields for copy in copies)), key=name_key)
    cells = [_own_cells(copy.review, names) for copy in copies]
    personal = _identifying_columns(texts, cells)
    ids = {name for name in personal if _REVIEW_ID.fullmatch(name)}
    people = {name for name in personal if _PERSON.fullmatch(name)}
    settings: dict[str, set[Hashable]] = defaultdict(set)
    for text, copy in zip(texts, copies, strict=True):
        settings[text].add(copy.values)
    rows: dict[_Key, list[ReviewRow]] = defaultdict(list)
    for text, row, copy in zip(texts, cells, copies, strict=True):
        values, has_date = repr(copy.values), copy.review.date is not None
        words, own = _count_words(text), ids & row.keys() or personal & row.keys()
        if words >= LONG_WORDS:  # A scraper may have numbered its repeats too.
            own = people & row.keys() or own
        if copy.id and trusted_ids:
            key = _Key("", "", copy.id, True)
        elif own or (has_date and words >= LONG_WORDS):
            key = _Key(text, values, repr([row[name] for name in sorted(own)]), True, values)
        else:
            is_one = words >= LONG_WORDS or (has_date and words >= SENTENCE_WORDS and len(settings[text]) == 1)
            key = _Key(text, values, repr(row), is_one, values)
        rows[key].append(copy)
    return rows


def _trusted_ids(copies: Sequence[ReviewRow], notes: list[str]) -> bool:
    """Decide whether rows with one value of `--id` are one review, whatever else they hold."""
    versions: dict[str, set[Hashable]] = defaultdict(set)
    texts: dict[str, set[str]] = defaultdict(set)
    for copy in copies:
        if copy.id:
            texts[copy.id].add(text := cell_text(copy.review.text))
            versions[copy.id].add((text, copy.values))
    if rounded := sorted(filter(_ROUNDED_ID.fullmatch, texts)):
        notes.append(f"The ids were not used, since a spreadsheet has rounded them to {shown(rounded[0])} and so on.")
        return False
    if (shared := sum(len(each) > 1 for each in texts.values())) > max(1, EDITED_SHARE * len(texts)):
        notes.append(f"The ids were not used, since {shared:,} of them each belong to several different texts.")
        return False
    if edited := sum(len(each) > 1 for each in versions.values()):
        notes.append(f"Kept one version, the latest if dated, of {counted(edited, 'review')} whose rows differ.")
    return True


def _is_stable(name: str) -> bool:
    return not (_VOLATILE.fullmatch(name_key(name)) or is_reply_name(name))


def _own_cells(review: Review, names: Sequence[str]) -> dict[str, str]:
    """Return a row's filled cells, but for the parts of its text and for dates such as "2 weeks ago"."""
    lines = set(map(str.strip, review.text.splitlines()))
    cells = ((name_key(name), cell_text(review.fields.get(name))) for name in names)
    return {name: c for name, c in cells if not (is_missing_cell(c) or c in lines or c.endswith(" ago"))}


def _identifying_columns(texts: Sequence[str], cells: Sequence[dict[str, str]]) -> set[str]:
    """Find the columns of ids, authors or times of day, in which equal values are no chance."""
    pairs: dict[str, set[tuple[str, str]]] = defaultdict(set)
    for text, row in zip(texts, cells, strict=True):
        for name, cell in row.items():
            pairs[name].add((cell, text))
    found = set()
    for name, each in pairs.items():
        values = {cell for cell, _ in each}
        least = 2 if _REVIEW_ID.fullmatch(name) or _PERSON.fullmatch(name) else IDENTIFYING_VALUES
        if len(values) >= max(least, IDENTIFYING_SHARE * len(each)) and not all(map(_DAY.fullmatch, values)):
            found.add(name)
    return found


def _recency(row: ReviewRow) -> tuple[Any, ...]:
    """Prefer the latest row, and otherwise one at random, so that no group is favoured."""
    review = row.review
    return str(review.date or ""), _hash((review.text, review.terms, review.group, review.rating))


def _hash(value: object) -> int:
    return zlib.crc32(ascii(value).encode())


def _count_words(text: str) -> int:
    return len(_WORD.findall(text[:1000]))
