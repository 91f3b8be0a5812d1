"""What `--method auto` stands for, and the models that a run takes where the user names none."""

import logging
from collections.abc import Iterable

from pst_hf.config import COMMON_STAGES, PSTConfig
from pst_hf.data.files.cells import CONFLICT
from pst_hf.data.files.table import counted, listed
from pst_hf.errors import PSTError, unknown_name
from pst_hf.methods import METHODS, Method
from pst_hf.models import builtin
from pst_hf.models.layers import can_be_trimmed
from pst_hf.run.data import RunData
from pst_hf.run.encoders import Encoder
from pst_hf.run.plan import BILSTM
from pst_hf.text.language import is_english
from pst_hf.text.spans import POLARITIES

logger = logging.getLogger(__name__)

# The plain encoders, for a named method and for `--starter false`. Other runs start from the built-in models.
DEFAULT_ENCODER = "sentence-transformers/all-MiniLM-L12-v2"
DEFAULT_TEACHER = "FacebookAI/roberta-base"
MULTILINGUAL_ENCODER = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
MULTILINGUAL_TEACHER = "FacebookAI/xlm-roberta-base"
# With so many of its 250,000 pieces, the multilingual encoder has 48M parameters instead of 118M.
MULTILINGUAL_VOCABULARY = 70_000
# Fewer raw sentences show too few of the words that a model will meet.
LEAST_POOL_TO_TRIM = 2000
# The built-in sample is a demonstration, and should be over in minutes.
SAMPLE_ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
MULTILINGUAL = (builtin.MULTILINGUAL, MULTILINGUAL_ENCODER)
# With fewer labelled sentences, holding some out costs more than it tells.
LEAST_LABELS_TO_HOLD_OUT = 100
# A built-in model that scores this F1 on the user's labels follows their rule, and fast training would only unlearn.
# Its rates rise to the usual ones as it falls `UNFAMILIAR_F1_GAP` below that, or as the labels reach `MANY_LABELS`.
FAMILIAR_F1, UNFAMILIAR_F1_GAP, MANY_LABELS, GENTLEST = 0.85, 0.45, 1500, 0.25
SENTENCES_TO_SCORE = 300
SENTIMENT_TEACHER = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"


def choose_method(config: PSTConfig, has_pool: bool, custom_functions: Iterable[str] = ()) -> type[Method]:
    """Return the method to run. For `auto` that is the best one which reads all of the user's settings."""
    if config.method not in ("auto", *METHODS):
        raise PSTError(f"method must be one of auto, {', '.join(METHODS)}, not {config.method!r}.")
    own = [name.removeprefix("stages.") for each in METHODS.values() for name in each.reads if "." in name]
    if unknown := config.stages.keys() - {*COMMON_STAGES, *own}:
        raise unknown_name("stage", unknown.pop(), [*COMMON_STAGES, *own])
    given = [*config.method_settings(), *custom_functions]
    best_first = ["distill", "pst_dis"] if has_pool else ["supervised", "distill", "pst_dis"]
    best, *others = [METHODS[name] for name in (best_first if config.method == "auto" else [config.method])]
    method = next((each for each in (best, *others) if not each.unread(given)), best)
    if unread := method.unread(given):
        readers = {name: each for name, each in METHODS.items() if not each.unread(unread[:1])}
        clashes = [name for name in given if others and all(each.unread([name]) for each in readers.values())]
        clash = clashes[0] if clashes else best.name
        raise PSTError(f"{unread[0]} is for --method {', '.join(readers)}, and cannot go with {clash}.")
    implied_by = best.unread(given)
    if method.default_rounds and not has_pool:
        needy, advice = (implied_by[0], "leave it out") if implied_by else (method.name, "use --method supervised")
        raise PSTError(f"{needy} needs raw reviews. Give --unlabeled_file, or {advice}.")
    if config.post_train and not has_pool:
        raise PSTError("post_train needs raw reviews. Give --unlabeled_file.")
    if implied_by:
        logger.info(f"{best.name} does not read {implied_by[0]}, so the method is {method.name}.")
    return method


def needs_head_start(config: PSTConfig, data: RunData, method: type[Method]) -> bool:
    """Tell whether taggers must start as a built-in model or learn the starter corpus, since the run demands it."""
    if config.starter is False and not data.train:
        raise PSTError("without labels, only the starter corpus can teach. Give --train_file, or leave --starter out.")
    if not data.train and method.needs_validation:
        raise PSTError(f"{method.name} needs labelled sentences. Give --train_file, or leave the method to auto.")
    is_needed = bool(config.starter or not data.train)
    if (is_needed or builtin.is_builtin(config.model_name_or_path or "")) and not _is_plain_tagger(config):
        setting = "post_train" if config.post_train else f"--architecture {config.architecture}"
        raise PSTError(f"{setting} cannot start from a built-in model or the starter corpus, so it needs labels.")
    return is_needed


def _is_plain_tagger(config: PSTConfig) -> bool:
    return not config.post_train and config.architecture == "tagger"


def choose_encoder(config: PSTConfig, data: RunData, method: type[Method], head_start: bool) -> str:
    if config.architecture == "bilstm" or config.model_name_or_path:
        return config.model_name_or_path or BILSTM
    is_default = config.method == "auto" and not method.needs_validation and _is_plain_tagger(config)
    from_builtin = head_start or (is_default and config.starter is None)
    if is_english(data.language):
        return builtin.ENGLISH if from_builtin else SAMPLE_ENCODER if data.is_sample else DEFAULT_ENCODER
    if not from_builtin and config.method != "auto" and not method.adapts_to_language:
        logger.warning("The default encoder knows only English. Name another with --model_name_or_path.")
        return DEFAULT_ENCODER
    doubt = "" if config.language else " If it is English after all, give --language en."
    level = logging.WARNING if doubt else logging.INFO
    logger.log(level, f"The text is taken not to be English, so the encoder is a multilingual one.{doubt}")
    return builtin.MULTILINGUAL if from_builtin else MULTILINGUAL_ENCODER


def choose_teachers(config: PSTConfig, data: RunData, method: type[Method], encoder: str) -> list[str]:
    """Name the teachers. A run with a named encoder gets no default one, since its user may be offline."""
    if config.teacher_model_name_or_path or config.model_name_or_path or data.is_sample or not method.has_teachers:
        return config.teacher_model_name_or_path
    if encoder == builtin.MULTILINGUAL:  # XLM-R starts from nothing, so it teaches only once validation can judge it.
        return [MULTILINGUAL_TEACHER] if data.labelled >= LEAST_LABELS_TO_HOLD_OUT and data.train else []
    if encoder == MULTILINGUAL_ENCODER:
        return [MULTILINGUAL_TEACHER]
    return [builtin.TEACHER if encoder == builtin.ENGLISH else DEFAULT_TEACHER]


def choose_rate_share(config: PSTConfig, data: RunData, encoder: Encoder) -> float:
    """Return the share of the usual learning rates at which the delivered encoder trains."""
    if not encoder.is_builtin or config.learning_rate or choose_student_layers(config, encoder):
        return 1.0
    f1 = encoder.f1_as_shipped(data.train[:SENTENCES_TO_SCORE]) if data.train else FAMILIAR_F1
    share = (FAMILIAR_F1 - f1) / UNFAMILIAR_F1_GAP + len(data.train) / MANY_LABELS
    return round(min(1.0, max(GENTLEST, share)), 2)


def choose_student_layers(config: PSTConfig, encoder: Encoder) -> int | None:
    """Return the depth that the student is cut to, or None if it stays whole."""
    if config.student_layers is None:
        return None
    if not encoder.can_be_cut:
        raise PSTError(f"{encoder.name} has no separate layers to drop. Leave student_layers out.")
    if config.student_layers > encoder.layers:
        raise PSTError(f"student_layers must be at most {encoder.layers}, the depth of {encoder.name}.")
    return config.student_layers if config.student_layers < encoder.layers else None


def choose_vocabulary_size(config: PSTConfig, data: RunData, encoder: Encoder) -> int | None:
    """Return the size that the delivered vocabulary is cut to, or None if it stays whole."""
    if config.vocabulary_size is None:
        is_autos = encoder.name in MULTILINGUAL and config.method == "auto" and not config.model_name_or_path
        return MULTILINGUAL_VOCABULARY if is_autos and len(data.pool) >= LEAST_POOL_TO_TRIM else None
    if config.vocabulary_size >= len(encoder.tokenizer):
        return None
    if not can_be_trimmed(encoder.tokenizer):
        raise PSTError(f"vocabulary_size needs a SentencePiece tokenizer, and {encoder.name} has another kind.")
    return config.vocabulary_size


def choose_sentiment(config: PSTConfig, data: RunData, is_prepared: bool) -> bool:
    """Tell whether the model gives polarities: by default if it starts with them, or if a person has checked some."""
    is_checked = data.has_checked_polarities and data.terms_with_polarity > 0
    is_default = (is_prepared or is_checked) and config.architecture != "reading_comprehension"
    sentiment = config.asks_for_sentiment or (config.sentiment is None and is_default)
    terms = [term for record in (*data.train, *data.validation, *data.test) for term in record["terms"]]
    unknown = [term["polarity"] for term in terms if term.get("polarity", CONFLICT) not in (*POLARITIES, CONFLICT)]
    if sentiment and unknown:
        logger.warning(
            f"{counted(len(unknown), 'term')} with the polarity {listed(sorted(set(unknown)))} will count as "
            "having none. Write positive, negative or neutral."
        )
    if not sentiment and data.terms_with_polarity:
        logger.info("The labelled terms have polarities, which this run ignores. --sentiment learns them too.")
    return sentiment


def choose_sentiment_teacher(config: PSTConfig, data: RunData, is_prepared: bool = False) -> str | None:
    """Name the classifier that teaches polarity. With a named encoder, the default one is only a last resort."""
    if config.sentiment_model_name_or_path and not data.pool:
        raise PSTError("sentiment_model_name_or_path needs raw reviews. Give --unlabeled_file, or leave it out.")
    if is_prepared or config.sentiment_model_name_or_path:  # A prepared start knows more than the default one does.
        return config.sentiment_model_name_or_path
    is_needed = not data.terms_with_polarity and not data.stars
    if data.pool and is_english(data.language) and (is_needed or not config.model_name_or_path):
        return SENTIMENT_TEACHER
    if is_needed:
        raise PSTError(
            "nothing here teaches polarity: the labelled terms have none. Add it to them, or give raw reviews with "
            "--unlabeled_rating_column or --sentiment_model_name_or_path. English raw reviews need neither."
        )
    return None
