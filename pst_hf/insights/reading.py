"""Choosing the model that reads the reviews, training it on request, and running it."""

import json
import logging
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

from pst_hf import __version__
from pst_hf.data.reviews import Review, Reviews
from pst_hf.errors import PSTError
from pst_hf.inference.extractor import Extractor
from pst_hf.inference.model_files import find_file, model_languages
from pst_hf.insights.cache import Cache
from pst_hf.insights.remarks import NEGATIVE, NEUTRAL, POSITIVE, main_language
from pst_hf.insights.settings import ModelChoice, Settings
from pst_hf.models import builtin
from pst_hf.models.folder import CARD, RunFolder
from pst_hf.text.language import language_code, language_name
from pst_hf.text.sentences import clause_spans
from pst_hf.utils.files import digest, write_text

logger = logging.getLogger(__name__)

# Stands beside a model folder that is only a copy of a built-in model, and so may be replaced.
COPY_MARK = "model.builtin"
# A second model is a large download, so the reviews that need it must be more than this share of all.
MIN_SHARE_FOR_A_MODEL = 0.05
SETTINGS_FILES = ("config.json", "tokenizer.json", "tokenizer_config.json")
# A sentiment classifier knows no neutral, so only its surest answers count.
SURE_OF_POLARITY = 0.95

# The model for each language, and under None for a review whose language is not known.
Readers = dict[str | None, str]
Clauses = list[dict[str, Any]]


def is_in_english(data: Reviews) -> bool:
    """Tell whether too few reviews are in another language to be worth the multilingual models."""
    languages = data.languages
    others = languages.total() - languages["en"]
    if main_language(data) == "en" and others > MIN_SHARE_FOR_A_MODEL * languages.total():
        others = sum(languages[code] for code in model_languages(builtin.MULTILINGUAL) if code != "en")
    return others <= MIN_SHARE_FOR_A_MODEL * languages.total()


def choose_readers(data: Reviews, model: str | None = None, revision: str | None = None) -> tuple[Reviews, Readers]:
    """Name the model for each language: this `model`, or else a built-in one. Reviews that none knows are left out."""
    languages, main = data.languages, main_language(data) or "en"
    if model:
        known = [code for each in model_languages(model, revision) if (code := language_code(each))]
        return data.in_languages(known) if known else data, dict.fromkeys([None, *languages], model)
    least, readers = MIN_SHARE_FOR_A_MODEL * languages.total(), Readers()
    if not is_in_english(data):
        known = model_languages(builtin.MULTILINGUAL)
        if main not in known:
            raise PSTError(f"no built-in model knows {language_name(main)}. --adapt trains one on these reviews.")
        readers = {code: builtin.MULTILINGUAL for code in languages if code in known}
    if main == "en" or languages["en"] > least:
        readers["en"] = builtin.ENGLISH
    return data.in_languages(list(map(str, readers))), readers | {None: readers[main]}


class Reader:
    """Reads reviews with the models for their languages, each of which it loads once. `folder` keeps the models."""

    def __init__(self, settings: Settings, folder: Path | None, cache: Cache) -> None:
        self._settings, self._folder, self._cache = settings, folder, cache
        self._loaded: dict[str, tuple[Extractor, str]] = {}
        # The model that found the clauses in the main language, if one did.
        self.clause_model: str | None = None

    def read_terms(self, data: Reviews, choice: ModelChoice) -> tuple[Reviews, list[Clauses] | None]:
        """Give the reviews their terms. Returns those that a model can read, and their clauses if it finds any."""
        model = choice.model or _trained_model(data, choice, self._settings, self._folder)
        data, readers = choose_readers(data, model, choice.revision)
        extractor, key = self._load(readers[None], choice)
        found = self._read_all(data, readers)
        if self._folder and not model:
            _keep_a_copy(readers[None], key, self._folder)
        for review, each in zip(data.reviews, found, strict=True):
            review.terms = each["terms"]
        if not extractor.finds_clauses or self._settings.sentiment_model:
            return data, None
        self.clause_model = readers[None]
        return data, [each["clauses"] for each in found]

    def read_clauses(self, data: Reviews) -> tuple[Reviews, list[Clauses]]:
        """Find the clauses of reviews that have their terms already.

        The built-in models read them if they know the language. Otherwise a clause takes the polarity of its terms.
        """
        terms, language = [term for review in data.reviews for term in review.terms], main_language(data) or "en"
        has_polarity = not terms or any(term.get("polarity") for term in terms)
        is_known = language == "en" or language in model_languages(builtin.MULTILINGUAL)
        if has_polarity and is_known and not self._settings.sentiment_model:
            data, readers = choose_readers(data)
            self.clause_model = readers[None]
            return data, [each["clauses"] for each in self._read_all(data, readers)]
        clauses = list(map(_clauses_by_terms, data.reviews))
        if has_polarity and self._settings.sentiment_model:
            _judge(data, clauses, self._settings, self._cache)
        return data, clauses

    def read_phrases(self, phrases: Sequence[str], polarity: str) -> list[tuple[float, bool]]:
        """Tell how sure the model is that all of each phrase, on its own, has this polarity, and if it is general."""
        return [
            (min((c["score"] * (c["polarity"] == polarity) for c in own), default=0), all(c["general"] for c in own))
            for own in (found["clauses"] for found in self._read(str(self.clause_model), phrases))
        ]

    def _load(self, model: str, choice: ModelChoice | None = None) -> tuple[Extractor, str]:
        """Give a model, and a hash of all that decides its outputs."""
        if model not in self._loaded:
            choice, settings = choice or ModelChoice(), self._settings
            extractor = Extractor.from_pretrained(
                model, choice.backend, settings.use_cpu, num_threads=settings.num_threads, revision=choice.revision
            )
            files = filter(None, (find_file(model, name, choice.revision) for name in SETTINGS_FILES))
            key = digest([extractor.fingerprint, [path.read_text("utf-8") for path in files], __version__])
            self._loaded[model] = extractor, key
        return self._loaded[model]

    def _read_all(self, data: Reviews, readers: Readers) -> list[dict[str, Any]]:
        found: dict[int, dict[str, Any]] = {}
        for model in sorted({readers[review.language] for review in data.reviews}):
            own = {place: each.text for place, each in enumerate(data.reviews) if readers[each.language] == model}
            found.update(zip(own, self._read(model, list(own.values())), strict=True))
        return [found[place] for place in range(len(found))]

    def _read(self, model: str, texts: Sequence[str]) -> list[dict[str, Any]]:
        extractor, key = self._load(model)
        return list(map(json.loads, self._cache.outputs(key, texts, partial(_without_text, extractor), "Reading")))


def _trained_model(data: Reviews, choice: ModelChoice, settings: Settings, folder: Path | None) -> str | None:
    """Take the model that was trained in the folder earlier, or train one if that is asked for."""
    language = main_language(data)
    if folder and RunFolder(earlier := folder / "model").finished and not choice.overwrite_output_dir:
        known = list(map(language_code, model_languages(earlier)))
        if known and language and language not in known:
            cause = f"{earlier} was trained on another language, and these reviews are in {language_name(language)}"
            raise PSTError(f"{cause}. Choose another --output_dir, or train anew with --overwrite_output_dir.")
        logger.info(f"Using the model that was trained earlier, in {earlier}. --overwrite_output_dir trains anew.")
        return str(earlier)
    if not choice.asks_for_training:
        return None
    if not folder:
        raise PSTError("training a model needs an output_dir to keep it in.")
    logger.info(f"Training a model on these reviews, in {folder / 'model'}. The same command resumes it.")
    from datasets import Dataset

    from pst_hf.config import PSTConfig
    from pst_hf.trainer import ProgressiveSelfTrainer

    if (folder / COPY_MARK).exists() and not RunFolder(folder / "model").started:
        for name in (*SETTINGS_FILES, "model.safetensors", CARD):
            (folder / "model" / name).unlink(missing_ok=True)
    (folder / COPY_MARK).unlink(missing_ok=True)
    config = PSTConfig(
        output_dir=str(folder / "model"),
        time_budget=choice.time_budget,
        overwrite_output_dir=choice.overwrite_output_dir,
        use_cpu=settings.use_cpu,
        num_threads=settings.num_threads,
    )
    # The ratings teach nothing here, since they are what the polarities are to explain.
    texts = [review.text for review in data.reviews if review.language in (language, None)]
    ProgressiveSelfTrainer(config, unlabeled_dataset=Dataset.from_dict({"text": texts})).train()
    return str(folder / "model")


def _keep_a_copy(model: str, key: str, folder: Path) -> None:
    """Leave the built-in model in the folder as a finished one, unless the folder has a model of the user's."""
    copy, mark = folder / "model", folder / COPY_MARK
    if copy.exists() and (not mark.exists() or RunFolder(copy).started or mark.read_text() == key):
        return
    folder.mkdir(parents=True, exist_ok=True)
    write_text(mark, "")  # An interrupted copy is ours too.
    builtin.export(model, copy, overwrite=True)
    write_text(mark, key)


def _without_text(extractor: Extractor, texts: list[str]) -> list[bytes]:
    found = extractor.read(texts)
    return [json.dumps(each | {"terms": [term | {"text": ""} for term in each["terms"]]}).encode() for each in found]


def _clauses_by_terms(review: Review) -> Clauses:
    clauses = []
    for start, end in clause_spans(review.text):
        terms = [term for term in review.terms if start <= term["start"] < end]
        sides = {term.get("polarity") for term in terms} - {NEUTRAL, None}
        polarity = sides.pop() if len(sides) == 1 else NEUTRAL if any(t.get("polarity") for t in terms) else None
        score = min((term.get("polarity_score", 1) for term in terms), default=1)
        clauses.append({"start": start, "end": end, "polarity": polarity, "score": score, "general": False})
    return clauses


def _judge(data: Reviews, clauses: list[Clauses], settings: Settings, cache: Cache) -> None:
    """Ask the user's sentiment classifier about the clauses that name no term."""
    from pst_hf.inference.clause_sentiment import ClauseSentiment
    from pst_hf.utils import distributed

    classifier = ClauseSentiment(str(settings.sentiment_model), distributed.device(settings.use_cpu))

    def judge(texts: list[str]) -> list[bytes]:
        found = classifier({"text": texts})["positive_probability"]
        return [b"%f" % (sum(words) / len(words) if words else 0.5) for words in found]

    asked = [(r.text, c) for r, own in zip(data.reviews, clauses, strict=True) for c in own if not c["polarity"]]
    texts = [text[clause["start"] : clause["end"]] for text, clause in asked]
    answers = map(float, cache.outputs(classifier.backend.fingerprint, texts, judge, "Judging"))
    for (_, clause), chance in zip(asked, answers, strict=True):
        score, side = max((chance, POSITIVE), (1 - chance, NEGATIVE))
        clause |= {"score": score, "polarity": side if score >= SURE_OF_POLARITY else NEUTRAL}
