"""The wording of clauses: what of it makes the point, and which clause best names many."""

import heapq
from collections import Counter
from collections.abc import Collection, Sequence
from itertools import pairwise

import regex

from pst_hf.insights.remarks import NEGATIVE, POSITIVE, REQUEST, Clause, Corpus
from pst_hf.text.language import load_language_identifier

# The model marks most general clauses. These catch the clusters of those that it misses.
GENERAL_PHRASES = {
    NEGATIVE: (
        "the worst ever", "very bad", "terrible experience", "very disappointed", "never again",
        "avoid them at all costs", "I do not recommend it", "I would give zero stars", "waste of time", "useless",
        "so annoying", "this is ridiculous", "unacceptable", "please fix it", "it has many problems",
        "it used to be good", "I will use another company", "shame on you", "it is a scam",
        "they do not care about their customers",
        "very poor", "it is trash", "not good",
    ),
    REQUEST: (
        "please fix it", "please improve it", "it needs improvement", "please help me", "do better",
    ),
    POSITIVE: (
        "the best ever", "very good", "great experience", "I love it", "highly recommended", "I will come back",
        "five stars", "thank you", "keep it up", "no complaints", "I am very happy with it",
    ),
}  # fmt: skip
GENERAL_WORDING = regex.compile(r"(?i)\b(?:worst|best|recommend\w*|stars?|(?:never|won['’]?t|will not)\b.*\bagain)\b")
# A word names the product if it is in this share of the general clauses, and is often capitalized or follows "this".
MIN_GENERAL_SHARE, MIN_CAPITALIZED, MIN_AFTER_THIS = 0.015, 0.25, 0.1
MIN_KEYWORD_USES, MAX_KEYWORDS = 3, 1500
# A word of the setting is in many complaints, and is not far commoner there than in other clauses.
MIN_SETTING_USES, MIN_SETTING_SHARE, MAX_SETTING_SPECIFICITY = 30, 0.05, 0.7
MAX_PRAISE_WORDS = 5
MIN_CHARACTERS_FOR_A_LANGUAGE = 150
# Of a large cluster twice as many names are read.
NAMES_WEIGHED, NAMES_READ, LARGE_CLUSTER = 100, 5, 25
BEST_NAME_WORDS, MAX_NAME_CHARACTERS = 6, 80

# In a script without spaces, two characters count as a word.
_WORD = regex.compile(r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}]{1,2}|\p{L}[\p{L}\p{M}'’]*")
_OPENING = regex.compile(
    r"(?i)^(?:[\W_]+|\d[.)-]\s|(?:and|but|also|so|then|plus|however|although|though|yet|because|since|as|or|which|oh"
    r"|(?:un)?fortunately|sadly|honestly|overall|finally|lastly|firstly|secondly|anyway|now|that|except|only that|well"
    r"|in addition|on top of that|to top it (?:all )?off|not to mention|even though|while|whereas|et|mais|donc|de plus"
    r"|en plus|par contre|bref|und|aber|[ye](?= )|pero|además|mas|maar|и|но|ama|ve)\b(?!['’-]| (?:is|was)\b))+"
)
_CLOSING = regex.compile(r"(?i)(?r)(?:[^\w%)'\"”’]+|\b(?:and|but|so|too|as well|though|either|also))+$")
_THIS = {"this", "cet", "cette", "diese", "dieser", "dieses", "esta", "este", "questa", "questo", "deze", "dit"}
_NEEDS_CONTEXT = regex.compile(
    r"(?i)\d|•|\b(?:he|she|him|her|his|us|we|our|if|when|yesterday|today)\b|\b(?:it|me|them)$|[()\"“”?!:]|\.\."
)


def set_gists(corpus: Corpus, product_words: list[str] | None) -> None:
    """Give each clause its gist: its words without connectives at their ends, and without the product's names.

    An embedding gives a name such as "Uber" more weight than what is said about it. The names are found, unless
    an earlier analysis gives its `product_words`.
    """
    names = corpus.product_words = _find_product_words(corpus) if product_words is None else product_words
    pattern = regex.compile(r"(?i)\b(?:(?:the|this|your|their|an?) )?(?:\L<names>(?:['’]?s)?\b ?)+", names=names)
    for clause in corpus.clauses:
        words = _trimmed(clause.words.lower() if clause.words.isupper() else clause.words)
        clause.gist = _trimmed(pattern.sub("", words)) if names else words
        clause.is_general |= bool(words) and not _WORD.search(clause.gist)
    # Praise is most of the text, and would take most of the time. Its term and its keywords say nearly all of it.
    weights, terms = weigh_keywords(corpus, POSITIVE), {each.clause: each.term for each in reversed(corpus.mentions)}
    for clause in corpus.clauses:
        if clause.polarity == POSITIVE and len(clause.gist.split()) > MAX_PRAISE_WORDS:
            own, term = words_of(clause.gist), words_of(terms.get(clause, ""))
            others = [word for word in own if word not in term]
            kept = {*term, *heapq.nlargest(2 if term else 4, others, key=lambda word: weights.get(word, 0))}
            clause.gist = " ".join(word for word in own if word in kept)


def weigh_keywords(corpus: Corpus, polarity: str) -> dict[str, float]:
    """Weigh the common words of complaints, or of praise, by how much rarer they are in other clauses, from 0 to 1.

    In reviews of a taxi app, "cancelled" weighs much. "driver" is only the setting, and weighs 0.
    """
    own, others = Counter[str](), Counter[str]()
    for clause in corpus.clauses:
        (own if clause.polarity == polarity and not clause.is_general else others).update(words_of(clause.gist))
    ratio = own.total() / max(1, others.total())
    common = sorted((word for word in own if own[word] >= MIN_KEYWORD_USES), key=lambda word: (-own[word], word))
    shares = {word: own[word] / (own[word] + ratio * others[word] + 3) for word in common[:MAX_KEYWORDS]}
    least = max(MIN_SETTING_USES, MIN_SETTING_SHARE * sum(each.polarity == polarity for each in corpus.clauses))
    setting = {word for word, share in shares.items() if own[word] >= least and share < MAX_SETTING_SPECIFICITY}
    return {word: 0 if word in setting else max(0.01, round(share**2, 2)) for word, share in shares.items()}


def words_of(text: str) -> list[str]:
    return list(dict.fromkeys(_WORD.findall(text.casefold())))


def is_readable(clauses: Sequence[Clause], languages: Collection[str]) -> bool:
    """Tell whether clauses are in one of the languages. Garbled or transliterated text gathers by its looks alone."""
    text = ". ".join(dict.fromkeys(clause.words for clause in clauses[:20])).lower()[:600]
    if len(text) < MIN_CHARACTERS_FOR_A_LANGUAGE or not languages:
        return True
    return any(code in languages and chance > 0.01 for code, chance in load_language_identifier().rank(text))


def best_names(clauses: Sequence[Clause]) -> list[Clause]:
    """List the few clauses that best name these: typical, short, sure, and understood without their reviews."""
    uses = Counter(word for clause in clauses for word in words_of(clause.words))
    pairs = Counter(pair for clause in clauses for pair in pairwise(words_of(clause.words)))

    def merit(clause: Clause) -> tuple[float, str]:
        name = as_name(clause)
        words = _WORD.findall(name.casefold())
        # A word that no other clause has is a detail or a typing error.
        rare = sum(uses[word] == 1 for word in words) if len(clauses) >= 10 else 0
        flaws = 0.02 * max(0, len(words) - BEST_NAME_WORDS) + 0.04 * max(0, 4 - len(words)) + 0.02 * rare
        flaws += 0.06 * len(_NEEDS_CONTEXT.findall(name)) + 0.05 * clause.words.isupper() + 0.3 * (1 - clause.score)
        # Wording that others use too is likely to be well formed.
        usual = sum(pairs[pair] > 1 for pair in pairwise(words)) / max(1, len(words) - 1)
        return clause.fit - flaws + 0.08 * usual, name

    typical = heapq.nlargest(NAMES_WEIGHED, clauses, key=lambda clause: clause.fit)
    distinct = {as_name(clause).casefold(): clause for clause in sorted(typical, key=merit)}
    return heapq.nlargest(NAMES_READ * (1 + (len(clauses) >= LARGE_CLUSTER)), distinct.values(), key=merit)


def as_name(clause: Clause) -> str:
    name = _trimmed(clause.words.lower() if clause.words.isupper() else clause.words)
    if len(name) > MAX_NAME_CHARACTERS:
        name = regex.sub(r" \S{0,20}$", "", name[:MAX_NAME_CHARACTERS]) + "…"
    return name[:1].upper() + name[1:]


def _trimmed(words: str) -> str:
    return _CLOSING.sub("", _OPENING.sub("", words))


def _find_product_words(corpus: Corpus) -> list[str]:
    """Find the words for the product as a whole, such as "app" or its brand."""
    general = [clause for clause in corpus.clauses if clause.is_general]
    counts = Counter(word for clause in general for word in words_of(clause.words) if len(word) > 2 and word.isalpha())
    sample, names = "\n".join(corpus.texts[:: 1 + len(corpus.texts) // 3000]), []
    for word in sorted(word for word, count in counts.items() if count >= max(4, MIN_GENERAL_SHARE * len(general))):
        uses = regex.findall(rf"(?i)\b({word})\b(?<=(\w+) \1)", sample)
        capitalized = sum(spelling.istitle() or spelling.isupper() for spelling, before in uses if before.islower())
        after_this = sum(before.lower() in _THIS for _, before in uses) if word not in ("was", "has") else 0
        if capitalized > MIN_CAPITALIZED * len(uses) or after_this > MIN_AFTER_THIS * len(uses):
            names.append(word)
    return names
