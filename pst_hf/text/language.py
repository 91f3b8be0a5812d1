"""Identifying the language of texts with py3langid, and loading NLTK's sentence splitter and tagger for it."""

import io
import logging
import random
import socket
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from functools import cache
from typing import Any

import regex

from pst_hf.text.cleaning import plain_text
from pst_hf.text.sentences import ABBREVIATIONS, sentence_spans

logger = logging.getLogger(__name__)

DOWNLOAD_TIMEOUT_SECONDS = 5

SAMPLE_TEXTS = 200
SAMPLE_CHARACTERS = 300
# Short texts are joined up to this length, since two words say little about their language.
PASSAGE_CHARACTERS = 100
# Probabilities of a language. Terse English is full of borrowed words, so less is asked of it.
CERTAIN, SURE, SURE_OF_ENGLISH, FAINT, UNLIKELY = 0.9, 0.7, 0.3, 0.1, 0.05
MIN_FOREIGN_SHARE = 0.05
NO_LANGUAGE = "zxx"  # numbers, identifiers and code

_PUNKT_LANGUAGES = {
    "cs": "czech", "da": "danish", "de": "german", "el": "greek", "en": "english", "es": "spanish",
    "et": "estonian", "fi": "finnish", "fr": "french", "it": "italian", "ml": "malayalam", "nb": "norwegian",
    "nl": "dutch", "no": "norwegian", "pl": "polish", "pt": "portuguese", "ru": "russian", "sl": "slovene",
    "sv": "swedish", "tr": "turkish",
}  # fmt: skip
_NAMES = _PUNKT_LANGUAGES | {
    "af": "afrikaans", "am": "amharic", "ar": "arabic", "bg": "bulgarian", "bn": "bengali", "ca": "catalan",
    "fa": "persian", "he": "hebrew", "hi": "hindi", "hr": "croatian", "hu": "hungarian", "id": "indonesian",
    "ja": "japanese", "ko": "korean", "lt": "lithuanian", "lv": "latvian", "ms": "malay", "om": "oromo",
    "ro": "romanian", "sk": "slovak", "so": "somali", "sr": "serbian", "sw": "swahili", "ta": "tamil", "th": "thai",
    "tl": "tagalog", "uk": "ukrainian", "ur": "urdu", "vi": "vietnamese", "zh": "chinese",
}  # fmt: skip
_TAGGER_LANGUAGES = {"en": "eng", "ru": "rus"}


def sample_texts(texts: Iterable[str]) -> list[str]:
    """Draw the beginnings of a few hundred texts, in one pass and the same each time. Blank texts are left out."""
    rng = random.Random(0)
    sample: list[str] = []
    for seen, text in enumerate(filter(str.strip, texts)):
        if seen < SAMPLE_TEXTS:
            sample.append(text)
        elif (place := rng.randrange(seen + 1)) < SAMPLE_TEXTS:
            sample[place] = text
    return [plain_text(text[:SAMPLE_CHARACTERS]).text for text in sample]


def identify_language(texts: Iterable[str]) -> str | None:
    """Return the ISO 639-1 code of the language that most of the texts are in, or None where that is not clear."""
    passages = [""]
    for text in sample_texts(texts):
        if len(passages[-1]) >= PASSAGE_CHARACTERS:
            passages.append("")
        passages[-1] += f"{text} "
    if len(passages) > 1:  # The last may be too short to have a vote of its own.
        passages[-2:] = ["".join(passages[-2:])]
    guesses = map(load_language_identifier().classify, passages)
    votes = Counter(code for code, odds in guesses if odds >= (SURE_OF_ENGLISH if code == "en" else SURE))
    return next((code for code, count in votes.items() if count > len(passages) / 2 and code != NO_LANGUAGE), None)


def languages_of(texts: Sequence[str]) -> list[str | None]:
    """Identify each text's language. A short one is taken to be in the main language, unless a rival fits better."""
    rank = load_language_identifier().rank
    odds = {text: dict(rank(plain_text(text.strip()[:SAMPLE_CHARACTERS]).text)[:10]) for text in set(texts)}
    sure = Counter(sorted(c for text in texts for c, odd in odds[text].items() if odd >= SURE and c != NO_LANGUAGE))
    # The short texts vote too, or one long foreign review would outweigh a file of "Good app".
    if not (main := identify_language(texts) or next((code for code, _ in sure.most_common(1)), None)):
        return [None] * len(texts)
    weights = sure + Counter({main: len(texts)})

    def language(odds: dict[str, float]) -> str:
        best = max(odds, key=lambda code: odds[code] * weights[code])
        is_clear = odds[best] >= FAINT and odds[best] * weights[best] > odds.get(main, 0.01) * weights[main]
        certain = (code for code in odds if sure[code] and odds[code] >= (SURE if sure[code] > 1 else CERTAIN))
        return next(certain, best if is_clear else main)

    found = {text: language(each) for text, each in odds.items()}
    return [found[text] for text in texts]


def language_name(code: str) -> str:
    return _NAMES[code].title() if code in _NAMES else f"the language {code!r}"


def language_warning(texts: Iterable[str], expected: str | None, name: str) -> str | None:
    """Word a warning if many of the texts of the input `name` are not in the `expected` language; else return None."""
    code = language_code(expected)
    sample = sample_texts(texts) if code else []
    if not sample or code not in (identifier := load_language_identifier()).labels:
        return None
    overall = identify_language(sample) or code
    foreign = []
    for text in sample:
        ranking = identifier.rank(text)
        best, odds = ranking[0]
        # A few words are never sure, but count if the texts together are foreign. Close neighbours stay likely.
        if dict(ranking)[code] < UNLIKELY and (odds >= SURE or overall != code):
            foreign.append((best if odds >= SURE else overall, text))
    if len(foreign) < MIN_FOREIGN_SHARE * len(sample):
        return None
    commonest = Counter(best for best, _ in foreign).most_common(1)[0][0]
    example = next(text for best, text in foreign if best == commonest)
    found = "not prose" if commonest == NO_LANGUAGE else f"in {commonest!r}"
    return (
        f"{name}: texts that are not in the model's language, {code!r}: {len(foreign):,} of {len(sample):,} checked, "
        f"mostly {found}, such as {example[:80]!r}. The terms found in them may be wrong."
    )


@cache
def load_language_identifier() -> Any:
    """Load py3langid's model. It is an instance of our own, since the library's default one belongs to the host."""
    from py3langid.langid import MODEL_FILE, LanguageIdentifier

    identifier = LanguageIdentifier.from_model_file(MODEL_FILE, norm_probs=True)
    # Those without a two-letter code, such as Nigerian Pidgin and Wu, take short texts from English and Chinese.
    identifier.set_languages([code for code in identifier.labels if len(code) == 2 or code == NO_LANGUAGE])
    return identifier


def is_english(language: str | None) -> bool:
    return language_code(language) == "en"


def language_code(language: str | None) -> str | None:
    """Return the ISO 639 code in a tag such as `pt_BR`, or None where there is none."""
    code = (language or "").strip().lower().replace("_", "-").partition("-")[0]
    return "en" if code in ("eng", "english") else code if regex.fullmatch("[a-z]{2,3}", code) else None


def load_sentence_splitter(language: str) -> Callable[[str], list[str]]:
    """Load a function from a text to its sentences. Without Punkt's data, it knows only a few abbreviations."""
    from nltk.tokenize.punkt import PunktParameters, PunktSentenceTokenizer, PunktTokenizer

    name = _PUNKT_LANGUAGES.get(language)
    if not (punkt := _load("tokenizers/punkt_tab", lambda: PunktTokenizer(name)) if name else None):
        if name:
            logger.warning("NLTK's punkt_tab cannot be had; splitting sentences by their punctuation.")
        parameters = PunktParameters()
        parameters.abbrev_types = set(ABBREVIATIONS)
        punkt = PunktSentenceTokenizer(parameters)
    return lambda text: [text[start:end] for start, end in sentence_spans(text, punkt.span_tokenize)]


def load_pos_tagger(language: str) -> Callable[[list[str]], list[str]] | None:
    """Load a function from words to their parts of speech, or return None where NLTK has none."""
    if language not in _TAGGER_LANGUAGES:
        logger.info("NLTK has no part-of-speech tagger for the language %r; going on without one.", language)
        return None
    from nltk.tag import PerceptronTagger

    code = _TAGGER_LANGUAGES[language]
    tagger = _load(f"taggers/averaged_perceptron_tagger_{code}", lambda: PerceptronTagger(lang=code))
    if tagger is None:
        logger.warning("NLTK's averaged_perceptron_tagger_%s cannot be had; going on without parts of speech.", code)
        return None
    return lambda words: [tag for _, tag in tagger.tag(words)]


def _load(resource: str, build: Callable[[], Any]) -> Any:
    """Build something from NLTK's data, fetching the data if it is missing; None if it cannot be had."""
    import nltk

    try:
        nltk.data.find(f"{resource}/")
    except LookupError:
        _download(resource.rpartition("/")[2])
    try:
        return build()
    except (LookupError, OSError, ValueError):
        return None


@cache
def _download(package: str) -> None:
    import nltk

    # NLTK takes no timeout, and would wait for minutes behind a firewall that drops packets.
    previous = socket.getdefaulttimeout()
    socket.setdefaulttimeout(DOWNLOAD_TIMEOUT_SECONDS)
    try:
        nltk.download(package, quiet=True, print_error_to=io.StringIO())
    except (OSError, SyntaxError, ValueError) as error:  # SyntaxError: a captive portal's page in place of the index
        logger.debug("Could not download %s: %s", package, error)
    finally:
        socket.setdefaulttimeout(previous)
