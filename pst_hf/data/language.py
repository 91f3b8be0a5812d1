"""What depends on the language: sentence splitting and parts of speech, both from NLTK."""

import io
import logging
import re
import socket
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

import regex

logger = logging.getLogger(__name__)

DOWNLOAD_TIMEOUT_SECONDS = 5

_PUNKT_LANGUAGES = {
    "cs": "czech", "da": "danish", "de": "german", "el": "greek", "en": "english", "es": "spanish",
    "et": "estonian", "fi": "finnish", "fr": "french", "it": "italian", "ml": "malayalam", "nb": "norwegian",
    "nl": "dutch", "no": "norwegian", "pl": "polish", "pt": "portuguese", "ru": "russian", "sl": "slovene",
    "sv": "swedish", "tr": "turkish",
}  # fmt: skip
_TAGGER_LANGUAGES = {"en": "eng", "ru": "rus"}
_ABBREVIATIONS = {"approx", "dr", "e.g", "i.e", "mr", "mrs", "ms", "st", "vs"}
# Frequent in English and rare in its neighbours, which is why "a", "in", "is" and "was" are missing.
_ENGLISH_WORDS = frozenset(
    re.findall(r"\w+", "the and it this that with but not very you they are were have has my for great good too")
)
# Where Punkt sees no end: a line break, the full stops of other scripts, and a missing space ("charge.The").
_SENTENCE_END = regex.compile(
    r"[\n\r\u2028\u2029]+|[。！？।؟]+[”’」』）]*\K|(?<=\p{Ll}{2}|\))[.!?]++\K(?=\p{Lu}\p{Ll}|I[ '’])"
)


def looks_english(texts: Sequence[str]) -> bool:
    sample = texts[:: max(1, len(texts) // 500)]
    words = [word for text in sample for word in re.findall(r"[^\W\d]+", text[:1000].lower())]
    return sum(word in _ENGLISH_WORDS for word in words) > 0.06 * len(words)


def is_english(language: str | None) -> bool:
    return language_code(language) == "en"


def language_code(language: str | None) -> str | None:
    """Return the ISO 639 code in a tag such as `pt_BR`, or None where there is none."""
    code = (language or "").strip().lower().replace("_", "-").partition("-")[0]
    return "en" if code in ("eng", "english") else code if re.fullmatch("[a-z]{2,3}", code) else None


def load_sentence_splitter(language: str) -> Callable[[str], list[str]]:
    punkt = _load_punkt(language)

    def split(text: str) -> list[str]:
        return [sentence.strip() for part in _SENTENCE_END.split(text) for sentence in punkt.tokenize(part)]

    return split


def load_pos_tagger(language: str) -> Callable[[list[str]], list[str]] | None:
    """A function from words to their parts of speech, or None where there can be none."""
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


def _load_punkt(language: str) -> Any:
    from nltk.tokenize.punkt import PunktParameters, PunktSentenceTokenizer, PunktTokenizer

    if language in _PUNKT_LANGUAGES:
        if punkt := _load("tokenizers/punkt_tab", lambda: PunktTokenizer(_PUNKT_LANGUAGES[language])):
            return punkt
        logger.warning("NLTK's punkt_tab cannot be had; splitting sentences by their punctuation.")
    parameters = PunktParameters()
    parameters.abbrev_types = set(_ABBREVIATIONS)
    return PunktSentenceTokenizer(parameters)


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
