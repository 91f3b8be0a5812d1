"""What `--method auto` stands for, and the encoders that a run takes where the user names none."""

import re
from collections.abc import Iterable, Iterator

from pst_hf.config import PSTConfig
from pst_hf.errors import PSTError

DEFAULT_ENCODER = "sentence-transformers/all-MiniLM-L12-v2"
MULTILINGUAL_ENCODER = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
# The built-in sample is a demonstration, and should be over in minutes.
SAMPLE_ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
DEFAULT_TEACHER = "FacebookAI/roberta-base"
BILSTM = "a BiLSTM"

UNTYPED_QUESTION = 'Is " {term} " an aspect term in the sentence ?'
TYPED_QUESTION = 'Is " {term} " a term of the type {label} in the sentence ?'

PAPERS_SETTINGS = (
    *("architecture", "curriculum_order", "subset_sizes", "subset_increment", "tagger_retraining", "negative_rules"),
    *("discriminator_question", "discriminator_retraining", "discriminator_negatives"),
)


def choose_method(config: PSTConfig, has_pool: bool, own_functions: Iterable[str] = ()) -> str:
    """`auto` distils, unless something is set that only the paper's methods would read."""
    for_paper, for_distill = [*papers_settings(config), *own_functions], list(_distillation_settings(config))
    method = config.method
    if method == "auto":
        method = "pst_dis" if for_paper and not for_distill else "distill"
        if not has_pool and not for_distill:
            return "supervised"
    if method == "distill" and for_paper:
        other = for_distill[0] if for_distill else method
        raise PSTError(f"{for_paper[0]} is for the paper's methods, and cannot go with {other}.")
    if method != "distill" and for_distill:
        raise PSTError(f"{for_distill[0]} is for --method distill or auto, not {method}.")
    if method != "supervised" and not has_pool:
        needy = for_distill[0] if for_distill else f"the method {method}"
        advice = "leave it out" if for_distill else "use --method supervised"
        raise PSTError(f"{needy} needs raw reviews. Give --unlabeled_file, or {advice}.")
    return method


def papers_settings(config: PSTConfig) -> Iterator[str]:
    """Those that are set, and that distillation has no use for."""
    defaults = PSTConfig()
    yield from (name for name in PAPERS_SETTINGS if getattr(config, name) != getattr(defaults, name))
    yield from (f"stages.{name}" for name in ("pretrain", "discriminator") if name in config.stages)


def _distillation_settings(config: PSTConfig) -> Iterator[str]:
    if config.teacher_model_name_or_path:
        yield "teacher_model_name_or_path"
    yield from (f"stages.{name}" for name in ("teacher", "student") if name in config.stages)


def choose_encoder(config: PSTConfig, is_sample: bool, language: str | None) -> str:
    if config.architecture == "bilstm":
        return BILSTM
    if config.model_name_or_path or is_sample:
        return config.model_name_or_path or SAMPLE_ENCODER
    is_ours = config.method in ("auto", "distill")
    return MULTILINGUAL_ENCODER if is_ours and not is_english(language) else DEFAULT_ENCODER


def is_english(language: str | None) -> bool:
    return language_code(language) == "en"


def language_code(language: str | None) -> str | None:
    """The ISO 639 code in a tag such as `pt_BR`, or None where there is none."""
    code = (language or "").strip().lower().replace("_", "-").partition("-")[0]
    return "en" if code in ("eng", "english") else code if re.fullmatch("[a-z]{2,3}", code) else None


def choose_teachers(config: PSTConfig, method: str, encoder: str) -> list[str]:
    """Beside the baseline. Whoever names an encoder may be offline or not in English, and gets only what they name."""
    takes_ours = method == "distill" and encoder == DEFAULT_ENCODER and not config.model_name_or_path
    return config.teacher_model_name_or_path or [DEFAULT_TEACHER] * takes_ours


def choose_question(config: PSTConfig, typed: bool) -> str:
    return config.discriminator_question or (TYPED_QUESTION if typed else UNTYPED_QUESTION)
