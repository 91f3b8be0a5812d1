"""The wording of clauses: what of it makes the point, and which clause best names many."""

import heapq
from collections import Counter
from collections.abc import Collection, Sequence
from itertools import pairwise

import numpy as np
import regex

from pst_hf.data.reviews import Reviews
from pst_hf.insights.remarks import POSITIVE, Clause, Corpus, main_language
from pst_hf.text.language import load_language_identifier

# A word names the product if it is in this share of the general clauses, and is often capitalized or follows "this".
MIN_GENERAL_SHARE, MIN_CAPITALIZED, MIN_AFTER_THIS = 0.015, 0.25, 0.1
MAX_PRAISE_WORDS = 5
MIN_CHARACTERS_FOR_A_LANGUAGE = 150
NAMES_WEIGHED, PLAINNESS, SURE_ENOUGH = 200, 0.2, 0.85
BEST_NAME_WORDS, MAX_NAME_CHARACTERS = 6, 80

# In a script without spaces, two characters count as a word.
_WORD = regex.compile(r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}]{1,2}|\p{L}[\p{L}\p{M}'’]*")
_OPENING = regex.compile(
    r"(?i)^(?:[^\w\p{Sc}]|_|\d[.)-]\s|(?:and|but|also|so|then|plus|however|although|though|yet|because|since|as|or|which|oh"
    r"|(?:un)?fortunately|sadly|honestly|overall|finally|lastly|firstly|secondly|anyway|now|that|except|only that|well"
    r"|hence|instead|yes|remember that|what.s more|first(?=,)|second(?=,)|in addition|(?:con|pro)s?(?= ?:| [-–])"
    r"|on top of that|to top it (?:all )?off|not to mention|even though|while|whereas|et|mais|donc|de plus"
    r"|en plus|ensuite|puis|alors|car|bien s[uû]r|par contre|bref|und|aber"
    r"|[ye](?= )|pero|además|mas|maar|и|но|ama|ve)\b(?!['’-]| (?:is|was)\b))+"
)
_CLOSING = regex.compile(r"(?i)(?r)(?:[^\w\p{Sc}%)'\"”’]+|\b(?:and|but|so|too|as well|though|either|also))+$")
_THIS = {"this", "cet", "cette", "diese", "dieser", "dieses", "esta", "este", "questa", "questo", "deze", "dit"}
# Marks of one person's story: questions, figures, and words that point elsewhere.
_NEEDS_CONTEXT = regex.compile(
    r"(?i)^(?:what|why|how|where|who|que?)\b|\d+|•|[()\"“”?!:]|\.\."
    r"|\b(?:he|she|him|her|his|us|we|our|if|when|yesterday|today|also|then|still)\b|\b(?:it|me|them)$"
)
_PROPER_NOUN = regex.compile(r"(?<=\p{Ll} )\p{Lu}\p{Ll}+")


def set_gists(corpus: Corpus, product_words: list[str] | None) -> None:
    """Give each clause its gist: its words without connectives at their ends, and without the product's names.

    An embedding gives a name such as "Uber" more weight than what is said about it. The names are found, unless
    an earlier analysis gives its `product_words`.
    """
    names = corpus.product_words = _find_product_words(corpus) if product_words is None else product_words
    pattern = regex.compile(r"(?i)\b(?:(?:the|this|your|their|an?) )?(?:\L<names>(?:['’]?s)?\b ?)+", names=names)
    for clause in corpus.clauses:
        words = _tidy_words(clause)
        clause.gist = trimmed(pattern.sub("", words)) if names else words
        clause.is_general |= bool(words) and not _WORD.search(clause.gist)
    # Praise is most of the text, and would take most of the time. Its term and its keywords say nearly all of it.
    praise = [clause for clause in corpus.clauses if clause.polarity == POSITIVE and not clause.is_general]
    uses, in_praise = (Counter(w for each in own for w in words_of(each.gist)) for own in (corpus.clauses, praise))
    terms = {each.clause: each.term for each in reversed(corpus.mentions)}
    for clause in praise:
        if len(clause.gist.split()) > MAX_PRAISE_WORDS:
            own, term = words_of(clause.gist), words_of(terms.get(clause, ""))
            others = sorted((w for w in own if w not in term), key=lambda word: -in_praise[word] / (uses[word] + 3))
            clause.gist = " ".join(word for word in own if word in (*term, *others[: 2 if term else 4]))


def words_of(text: str) -> list[str]:
    return list(dict.fromkeys(_WORD.findall(text.casefold())))


def is_readable(clauses: Sequence[Clause], languages: Collection[str]) -> bool:
    """Tell whether clauses are in one of the languages. Garbled or transliterated text gathers by its looks alone."""
    text = ". ".join(dict.fromkeys(clause.words for clause in clauses[:20])).lower()[:600]
    if len(text) < MIN_CHARACTERS_FOR_A_LANGUAGE or not languages:
        return True
    return any(code in languages and chance > 0.01 for code, chance in load_language_identifier().rank(text))


def best_name(clauses: Sequence[Clause], centre: np.ndarray, data: Reviews, taken: Collection[str]) -> str | None:
    """Name clauses after one that is typical, short and sure, in the main language if it can be, and not yet taken."""
    language = main_language(data)
    clauses = [each for each in clauses if data.reviews[each.review].language == language] or clauses
    uses = Counter(word for clause in clauses for word in words_of(clause.words))
    pairs = Counter(pair for clause in clauses for pair in pairwise(words_of(clause.words)))

    def merit(clause: Clause) -> tuple[float, str]:
        name = _as_name(clause)
        words = _WORD.findall(name.casefold())
        flaws = 0.015 * max(0, len(words) - BEST_NAME_WORDS) + 0.1 * max(0, 4 - len(words))
        flaws += 0.08 * len(_NEEDS_CONTEXT.findall(name)) + 0.05 * clause.words.isupper() + 0.5 * (1 - clause.score)
        flaws += 0.03 * (not clause.words[0].isupper())  # It is no sentence of its own.
        # A word that few of the others use is a detail or a typing error, and the name must be true of them all.
        flaws += sum(0.03 / uses[word] ** 0.5 for word in words if uses[word])
        flaws += 0.08 * sum(uses[word.casefold()] == 1 for word in _PROPER_NOUN.findall(name))
        # Wording that others use too is likely to be well formed.
        usual = sum(pairs[pair] > 1 for pair in pairwise(words)) / max(1, len(words) - 1)
        plain = PLAINNESS * clause.meaning.plainness**0.4  # Real clauses seldom get much, so small values count too.
        return clause.meaning.vector @ centre + plain - flaws + 0.06 * usual, name

    # Praise that was misread as a complaint is often plain and typical, but seldom sure.
    least = min(SURE_ENOUGH, np.median([clause.score for clause in clauses]))
    sure = (clause for clause in clauses if clause.score >= least)
    typical = heapq.nlargest(NAMES_WEIGHED, sure, key=lambda clause: clause.meaning.vector @ centre)
    return next((name for _, name in sorted(map(merit, typical), reverse=True) if name.casefold() not in taken), None)


def _as_name(clause: Clause) -> str:
    name = _tidy_words(clause)
    name = name if "(" in name else trimmed(name.rstrip(")"))
    if len(name) > MAX_NAME_CHARACTERS:
        name = regex.sub(r" \S{0,20}$", "", name[:MAX_NAME_CHARACTERS]) + "…"
    return name[:1].upper() + name[1:]


def _tidy_words(clause: Clause) -> str:
    return trimmed(clause.words.lower() if clause.words.isupper() else clause.words)


def trimmed(words: str) -> str:
    return _CLOSING.sub("", _OPENING.sub("", words))


def _find_product_words(corpus: Corpus) -> list[str]:
    """Find the words for the product as a whole, such as "app" or its brand."""
    general = [clause for clause in corpus.clauses if clause.is_general]
    counts = Counter(word for clause in general for word in words_of(clause.words) if len(word) > 2 and word.isalpha())
    sample, names = "\n".join(corpus.texts[:: 1 + len(corpus.texts) // 3000]), list[str]()
    common = [word for word, count in counts.items() if count >= max(4, MIN_GENERAL_SHARE * len(general))]
    for word in sorted(common, key=lambda word: (-counts[word], word)):
        uses = regex.findall(rf"(?i)\b({word})\b(?<=(\w+) \1)", sample)
        # Also after a name, as in "Echo Dot", but not in a heading.
        capitalized = sum(own[0].isupper() for own, before in uses if before.islower() or before.lower() in names)
        after_this = sum(before.lower() in _THIS for _, before in uses) if word not in ("was", "has") else 0
        if capitalized > MIN_CAPITALIZED * len(uses) or after_this > MIN_AFTER_THIS * len(uses):
            names.append(word)
    return names
