"""Gathering terms into topics. It needs no dictionary: the other terms are the guide."""

import logging
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from functools import lru_cache

import regex

from pst_hf.data.files.table import listed
from pst_hf.insights.vectors import Embed
from pst_hf.text.spans import word_spans

logger = logging.getLogger(__name__)

# A stray "hard" must not swallow "hard drive".
MIN_SHARE_TO_GATHER = 0.1
# Cosines. "battery life" is far more about a battery than about life, but "service animal" is as much about animals.
JOINS, LEAD_OVER_LAST_WORD = 0.6, 0.15
MayJoin = Callable[[str, str], bool]

_FUNCTION_WORDS = {"a", "an", "and", "at", "but", "by", "for", "from", "in", "of", "on", "or", "the", "to", "with"}
# "C#" is not "C".
_PUNCTUATION = regex.compile(r"[[\p{P}\p{Cf}]--#]", regex.V1)
_PLURAL = {r"(?<=\w[^s])s": [""], "(?<=[sxzo]|[cs]h)es": [""], "ies": ["y"], "ves": ["f", "fe"], "men": ["man"]}
_PLURAL |= {"mice": ["mouse"], "feet": ["foot"]}
_PLURAL_RULES = [(regex.compile(f"{plural}$"), ending) for plural, endings in _PLURAL.items() for ending in endings]


@lru_cache(maxsize=2**16)
def term_key(term: str) -> str:
    """Reduce a term to a key that its spellings share: "Wi-Fi", "wi fi" and "wifi" all give "wifi"."""
    return "".join(_words(term)) or term.strip()


def is_function_word(term: str) -> bool:
    """Tell whether a term is only an English article, preposition or conjunction, as a model's slip may be."""
    return (term.islower() or term.istitle()) and term.lower() in _FUNCTION_WORDS


def gather(
    spellings: Mapping[str, Counter[str]],
    groups: Mapping[str, Sequence[str]],
    exclude: Sequence[str] = (),
    may_join: MayJoin = lambda longer, shorter: True,
) -> dict[str, list[str]]:
    """List the keys of each topic's terms, commonest first. `spellings` counts the reviews of each spelling.

    A term joins a shorter one that it contains only if `may_join` allows it, given the two.
    """
    named = {term_key(topic): topic for topic in groups}
    named |= {term_key(term): topic for topic, terms in groups.items() for term in terms}
    singular = _singulars({*spellings, *named, *map(term_key, exclude)})
    # Either number stands for both, unless the user has placed the two apart.
    named = {singular[key]: topic for key, topic in named.items()} | named
    excluded = {singular[term_key(term)] for term in exclude}
    known = {singular[key] for key in spellings}
    topic_keys = {singular[term_key(topic)] for topic in groups}
    in_groups = [term for terms in groups.values() for term in terms]
    for flag, terms, present in (("--exclude", exclude, known | topic_keys), ("--groups", in_groups, known)):
        if absent := [term for term in terms if singular[term_key(term)] not in present]:
            logger.warning(f"No review has these terms of {flag}: {listed(absent)}.")

    keys = sorted(
        (key for key in spellings if singular[key] not in excluded), key=lambda k: (-spellings[k].total(), k)
    )
    forms: dict[str, Counter[str]] = defaultdict(Counter)
    for key in keys:
        forms[singular[key]] += spellings[key]

    def topic_of(key: str) -> str:
        term = singular.get(key, key)
        if topic := named.get(key) or named.get(term):
            return topic
        name, least = usual_spelling(forms[term]), MIN_SHARE_TO_GATHER * forms[term].total()
        parts = [singular[part] for part in _parts(name) if part in singular]
        wider = [part for part in parts if len(part) < len(term) and part in forms and forms[part].total() >= least]
        wider = [part for part in wider if may_join(name, usual_spelling(forms[part]))]
        return topic_of(max(wider, key=lambda part: forms[part].total())) if wider else name

    topics = defaultdict(list)
    for key in keys:
        topics[topic_of(key)].append(key)
    dropped = {topic for topic in groups if singular[term_key(topic)] in excluded}
    return {topic: members for topic, members in topics.items() if topic not in dropped}


def by_meaning(embed: Embed, spellings: Iterable[Counter[str]], given: Mapping[str, Sequence[str]]) -> MayJoin:
    """Let a term join a shorter one only if they are close in meaning, and the `given` themes do not part them."""
    theme_of = {term_key(term): theme for theme, terms in given.items() for term in terms}
    terms = list(map(usual_spelling, spellings))
    embed([*terms, *(term.split()[-1] for term in terms)])  # All at once is far faster.

    def may_join(longer: str, shorter: str) -> bool:
        own, wider = (theme_of.get(term_key(each)) for each in (longer, shorter))
        words = longer.split()
        is_a_name = len(words) > 1 and all(word[0].isupper() for word in words)
        whole, part, last_word = embed([longer, shorter, words[-1]])
        is_its_end = len(words) == 1 or term_key(longer).rstrip("s").endswith(term_key(shorter).rstrip("s"))
        least = JOINS if is_its_end else max(JOINS, whole @ last_word + LEAD_OVER_LAST_WORD)
        return own in (None, wider) and not is_a_name and whole @ part >= least

    return may_join


def usual_spelling(spellings: Counter[str]) -> str:
    """Choose the commonest spelling, and in a tie the one in lower case: a capital may only have begun a sentence."""
    by_key: Counter[str] = Counter()
    for spelling, reviews in spellings.items():
        by_key[term_key(spelling)] += reviews
    return min(spellings, key=lambda each: (-by_key[term_key(each)], -spellings[each], not each.islower(), each))


def _words(term: str) -> list[str]:
    plain = _PUNCTUATION.sub(" ", unicodedata.normalize("NFKC", term).casefold())
    return [plain[start:end] for start, end in word_spans(plain)]


def _singulars(keys: Collection[str]) -> dict[str, str]:
    """Map each key to its singular if that is a key too, so that "lens" and "graphics" stay whole."""

    def singular(key: str) -> str:
        candidates = (plural.sub(ending, key) for plural, ending in _PLURAL_RULES)
        return next((singular(each) for each in candidates if each != key and each in keys), key)

    return {key: singular(key) for key in keys}


def _parts(term: str) -> Iterator[str]:
    """Yield the keys of every shorter run of a term's words, also in the singular: "usb ports" holds "port"."""
    words = _words(term)[:20]
    for length in range(len(words) - 1, 0, -1):
        for start in range(len(words) - length + 1):
            part = "".join(words[start : start + length])
            yield from (part, f"{part}s", *(plural.sub(ending, part) for plural, ending in _PLURAL_RULES))
