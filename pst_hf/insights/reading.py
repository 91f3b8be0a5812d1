"""Choosing the model that reads the reviews, training it on request, and running it."""

import json
import logging
from functools import cache as memoized
from functools import partial
from pathlib import Path
from typing import Any

from pst_hf import __version__
from pst_hf.data.files.table import counted
from pst_hf.data.reviews import Review, Reviews
from pst_hf.errors import PSTError
from pst_hf.inference.extractor import Extractor
from pst_hf.inference.model_files import find_file, model_languages
from pst_hf.insights.cache import Cache
from pst_hf.insights.remarks import NEGATIVE, NEUTRAL, POSITIVE, group_by, main_language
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
# The languages that the built-in models have been scored on.
SCORED_LANGUAGES = ("en", "es", "fr", "ru", "tr")
SETTINGS_FILES = ("config.json", "tokenizer.json", "tokenizer_config.json")
# A sentiment classifier knows no neutral, so only its surest answers count.
SURE_OF_POLARITY = 0.95

# The model for each language, and under None for a review whose language is not known.
Readers = dict[str | None, str]
Clauses = list[dict[str, Any]]


def is_in_english(data: Reviews) -> bool:
    """Tell whether too few reviews are in another language to be worth the multilingual models."""
    others = sum(data.languages[code] for code in model_languages(builtin.MULTILINGUAL) if code != "en")
    return main_language(data) in ("en", None) and others <= MIN_SHARE_FOR_A_MODEL * data.languages.total()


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
    data = data.in_languages(list(map(str, readers)))
    if unscored := [code for code, _ in data.languages.most_common() if code and code not in SCORED_LANGUAGES]:
        count, names = sum(map(data.languages.__getitem__, unscored)), ", ".join(map(language_name, unscored))
        data.notes.append(
            f"The model was never scored on {names} ({counted(count, 'review')}), and may miss more there."
        )
    return data, readers | {None: readers[main]}


class Reader:
    """Reads reviews with the models for their languages, each of which it loads once. `folder` keeps the models."""

    def __init__(self, settings: Settings, choice: ModelChoice | None, folder: Path | None, cache: Cache) -> None:
        self._settings, self._choice, self._folder, self._cache = settings, choice, folder, cache
        self._load = memoized(self._load_model)

    def read(self, data: Reviews) -> tuple[Reviews, list[Clauses]]:
        """Give the reviews that can be read, and their clauses. With a choice of model, it finds their terms too.

        Where that model finds no clauses, the built-in ones do. Failing that, a clause takes its terms' polarity.
        """
        sentiment_model, language = self._settings.sentiment_model, main_language(data) or "en"
        if choice := self._choice:
            model = choice.model or _trained_model(data, choice, self._settings, self._folder)
            data, readers = choose_readers(data, model, choice.revision)
            (extractor, key), found = self._load(readers[None], choice), self._read_with(data, readers, choice)
            if self._folder and not model:
                _keep_a_copy(readers[None], key, self._folder)
            for review, each in zip(data.reviews, found, strict=True):
                review.terms = each["terms"]
            if extractor.finds_clauses and not sentiment_model:
                return data, [each["clauses"] for each in found]
        terms = [term for review in data.reviews for term in review.terms]
        has_polarity = not terms or any(term.get("polarity") for term in terms)
        if has_polarity and not sentiment_model and language in ("en", *model_languages(builtin.MULTILINGUAL)):
            data, readers = choose_readers(data)
            return data, [each["clauses"] for each in self._read_with(data, readers, ModelChoice())]
        clauses = list(map(_clauses_by_terms, data.reviews))
        if has_polarity and sentiment_model:
            _judge(data, clauses, self._settings, self._cache)
        return data, clauses

    def _load_model(self, model: str, choice: ModelChoice) -> tuple[Extractor, str]:
        """Give a model, and a hash of all that decides its outputs."""
        options: dict[str, Any] = {"num_threads": self._settings.num_threads, "revision": choice.revision}
        extractor = Extractor.from_pretrained(model, choice.backend, self._settings.use_cpu, **options)
        files = filter(None, (find_file(model, name, choice.revision) for name in SETTINGS_FILES))
        return extractor, digest([extractor.fingerprint, [path.read_text("utf-8") for path in files], __version__])

    def _read_with(self, data: Reviews, readers: Readers, choice: ModelChoice) -> list[dict[str, Any]]:
        found: dict[str, dict[str, bytes]] = {}
        for model, own in group_by(data.reviews, lambda review: readers[review.language]).items():
            (extractor, key), texts = self._load(model, choice), [review.text for review in own]
            outputs = self._cache.outputs(key, texts, partial(_without_text, extractor), "Reading")
            found[model] = dict(zip(texts, outputs, strict=True))
        return [json.loads(found[readers[review.language]][review.text]) for review in data.reviews]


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
