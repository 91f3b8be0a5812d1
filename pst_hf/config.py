"""Every setting of a run, as the user gives it. `plan.py` fills in what is left open."""

import difflib
import math
import types
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, field, fields
from os import PathLike, fspath
from typing import Any, Literal, Union, get_args, get_origin

from pst_hf.errors import PSTError

STAGE_NAMES = ("post_training", "baseline", "pretrain", "finetune", "discriminator", "teacher", "student")
STAGE_SETTINGS: dict[str, Any] = {
    "learning_rate": float,
    "head_learning_rate": float,
    "total_batch_size": int,
    "num_train_epochs": float,
    "max_steps": int,
}
READING_QUESTION = "Which aspect terms does the sentence have ?"
# The only numbers that may be zero. None may be negative.
_MAY_BE_ZERO = ("seed", "data_seed", "join_probability", "subset_increment")


def _setting(default: Any, group: str, help: str, *, changes_result: bool = True) -> Any:
    metadata = {"group": group, "help": help, "changes_result": changes_result}
    if isinstance(default, list | dict):
        return field(default_factory=default.copy, metadata=metadata)
    return field(default=default, metadata=metadata)


def _data(default: Any, help: str) -> Any:
    """Where the data is and how it is read. A resumed run compares the data itself."""
    return _setting(default, "data", help, changes_result=False)


def _run(default: Any, help: str, group: str = "run") -> Any:
    return _setting(default, group, help, changes_result=False)


@dataclass(kw_only=True)
class PSTConfig:
    """The settings of a run. Each field is also a flag of `pst-hf train` and a key of its YAML file."""

    train_file: list[str] = _data([], "Labelled files. With no data at all, the built-in sample is used.")
    validation_file: str | None = _data(None, "By default 150 training sentences or 15%, whichever is fewer.")
    test_file: str | None = _data(None, "Labelled data that is scored at the end and chooses nothing.")
    unlabeled_file: list[str] = _data([], "Files of raw reviews.")
    labelled_pool_file: str | None = _data(
        None, "Labelled sentences as the pool. Their labels are hidden, and only score the pseudo-labels."
    )
    dataset_name: str | None = _data(None, "Labelled data from the Hub or a save_to_disk folder.")
    dataset_config_name: str | None = _data(None, "The configuration of dataset_name.")
    dataset_train_split: str = _data("train", "Its training split.")
    dataset_validation_split: str | None = _data(None, "Its validation split. By default `validation`, if it exists.")
    dataset_test_split: str | None = _data(None, "Its test split. By default `test`, if it exists.")
    unlabeled_dataset_name: str | None = _data(None, "Raw reviews from the Hub or a save_to_disk folder.")
    unlabeled_dataset_config_name: str | None = _data(None, "The configuration of unlabeled_dataset_name.")
    unlabeled_dataset_split: str = _data("train", "Its split.")
    text_column: str | None = _data(None, "The text column of labelled data, where it is ambiguous.")
    terms_column: str | None = _data(None, "The column of terms in a labelled spreadsheet, where it is ambiguous.")
    unlabeled_text_column: str | None = _data(None, "The text column of raw reviews, where it is ambiguous.")
    encoding: str | None = _data(None, "For files that are not UTF-8, UTF-16 or Windows-1252.")
    skip_invalid: bool = _data(False, "Count and skip invalid rows instead of stopping.")
    labels: list[str] = _data([], "Keep only terms of these types.")
    untyped: bool = _data(False, "Merge all types into ASPECT.")
    language: str | None = _setting(None, "data", "ISO 639-1 code. By default `en` if the text looks English.")
    restore_apostrophes: bool = _setting(False, "data", "Turn `cant` into `can't` in the pool, as the paper does.")
    max_train_samples: int | None = _setting(None, "data", "Sample this many sentences, besides those for validation.")
    train_fraction: float = _setting(1.0, "data", "Sample this share of the sentences left after validation's.")
    max_unlabeled_samples: int = _setting(10_000, "data", "The size of the pool, in sentences.")
    data_seed: int | None = _setting(None, "data", "Fixes the split and the samples. By default, seed.")

    method: Literal["auto", "distill", "supervised", "st", "st_dis", "pst", "pst_dis"] = _setting(
        "auto", "method", "The best that we have measured, which is distill, or one of the paper's five."
    )
    teacher_model_name_or_path: list[str] = _setting(
        [], "method", "Encoders to train on your labels, to label the pool. RoBERTa-base if you name no encoder."
    )
    time_budget: float | None = _setting(None, "method", "Minutes. The plan is scaled to fit them on this machine.")
    effort: float | None = _setting(None, "method", "Scales the steps, and below 1 what teachers label. By default 1.")
    train_on_validation: bool | None = _setting(
        None, "method", "End by fine-tuning on the validation sentences too. By default if distill held them out."
    )
    num_rounds: int | None = _setting(None, "method", "Rounds of self-training. By default 4, or 1 for distill.")
    select: Literal["best", "last"] = _setting("best", "method", "Deliver the best model on validation, or the last.")
    curriculum_order: Literal["easy_first", "random", "hard_first"] = _setting(
        "easy_first", "method", "The order in which the pool is offered."
    )
    subset_sizes: Literal["growing", "equal", "shrinking"] = _setting(
        "growing", "method", "How the size of a round's subset compares with the last one's."
    )
    subset_increment: int | None = _setting(
        None, "method", "The difference between two subsets, in sentences. By default, the size of the smallest."
    )
    tagger_retraining: Literal["pretrain_finetune", "joint", "pretrain_only"] = _setting(
        "pretrain_finetune",
        "method",
        "On the kept sentences, then the gold ones; on both at once; or on the kept.",
    )
    negative_rules: list[Literal["E1", "E2", "E3", "E4"]] = _setting(
        ["E1", "E2", "E3", "E4"], "method", "Wrong left boundary, wrong right boundary, not an aspect, wrong type."
    )
    discriminator_question: str | None = _setting(None, "method", "With {term} in it, and {label} for typed terms.")
    discriminator_retraining: Literal["continue", "restart", "none"] = _setting(
        "continue", "method", "Go on from the last round with a sample of the data, start anew on all of it, or stop."
    )
    discriminator_negatives: Literal["sample", "all"] = _setting(
        "sample", "method", "An epoch shows one freshly drawn negative for each term, or every one of them."
    )
    join_probability: float = _setting(
        0.1, "method", "How often training sentences are joined, so that the model can read whole reviews."
    )

    model_name_or_path: str | None = _setting(None, "training", "The encoder: a Hub name or a folder.")
    architecture: Literal["tagger", "reading_comprehension", "bilstm"] = _setting(
        "tagger", "training", "B/I/O tags on the encoder, starts and ends in answer to a question, or a BiLSTM tagger."
    )
    reading_question: str = _setting(READING_QUESTION, "training", "What reading_comprehension asks of a sentence.")
    word_vectors_file: str | None = _setting(
        None, "training", "For bilstm, in GloVe's text format. Without it, they are learnt from scratch."
    )
    post_train: bool = _setting(False, "training", "First train the encoder to fill in masked words of the pool.")
    num_train_epochs: float | None = _setting(
        None, "training", "Epochs on the labelled data. By default, by its size."
    )
    learning_rate: float | None = _setting(None, "training", "For the encoder. By default, by its width.")
    head_learning_rate: float | None = _setting(None, "training", "By default ten times learning_rate.")
    total_batch_size: int = _setting(16, "training", "Sentences per optimiser step, whatever the devices.")
    seed: int = _setting(42, "training", "The same seed gives the same result.")
    bf16: bool | None = _setting(None, "training", "Mixed precision. By default on where the GPU or CPU has it.")
    stages: dict[str, dict[str, Any]] = _setting({}, "training", "A stage's own settings, by the stage's name.")
    trainer_settings: dict[str, Any] = _setting({}, "training", "Other fields of TrainingArguments, for every stage.")

    output_dir: str | None = _run(None, "Becomes the finished model; resumed if unfinished. By default out/model.")
    overwrite_output_dir: bool = _run(False, "Start again, deleting only what an earlier run wrote.")
    stage_cache_dir: str | None = _run(
        None, "Keep stages here, unpruned, so that runs share those they have in common."
    )
    use_cpu: bool = _run(False, "Use the CPU even where there is a GPU.")
    num_threads: int | None = _run(None, "CPU threads for each process. By default, its share of the cores.")
    micro_batch_tokens: int | None = _run(None, "Tokens in one forward pass. It shrinks if memory runs out.")
    report_to: list[str] = _run(
        [], "Trackers, as in TrainingArguments. TensorBoard's files go to output_dir/tensorboard."
    )

    push_to_hub: bool = _run(False, "Upload the finished model.", "hub")
    hub_model_id: str | None = _run(None, "The repository. By default, the name of output_dir.", "hub")
    hub_private_repo: bool = _run(True, "Whether a new repository is private.", "hub")
    license: str | None = _run(None, "For the card, as the Hub names it: apache-2.0, cc-by-nc-4.0, other.", "hub")
    data_name: str | None = _run(None, "What the card calls the labelled data.", "hub")
    labelled_by: str | None = _run(None, "Who or what labelled it. By default the card says human-labelled.", "hub")
    widget_examples: list[str] = _run([], "Sentences to publish in the card, for the Hub's widget.", "hub")

    def __post_init__(self) -> None:
        for setting in fields(self):
            setattr(self, setting.name, _coerce(setting.name, getattr(self, setting.name), setting.type))
        self.stages = {name: _check_stage(name, settings) for name, settings in self.stages.items()}
        for name in ("join_probability", "train_fraction"):
            if getattr(self, name) > 1:
                raise PSTError(f"{name} must be at most 1, not {getattr(self, name)}.")
        if self.subset_increment and self.subset_sizes == "equal":
            raise PSTError("equal subsets have no subset_increment. Leave one of the two settings out.")
        if self.architecture != "bilstm" and self.word_vectors_file:
            raise PSTError("word_vectors_file is for --architecture bilstm. Other encoders have their own vectors.")
        if self.architecture == "bilstm" and (self.model_name_or_path or self.post_train):
            raise PSTError("a BiLSTM has no pretrained encoder, so it takes no model_name_or_path or post_train.")
        if self.time_budget and self.effort:
            raise PSTError("time_budget chooses the effort. Leave one of the two settings out.")
        if not self.negative_rules:
            raise PSTError("negative_rules needs at least one rule.")
        if self.discriminator_question is not None and "{term}" not in self.discriminator_question:
            raise PSTError("discriminator_question needs {term} in it, where the term goes.")

    @property
    def names_data(self) -> bool:
        files = [*self.train_file, self.validation_file, self.test_file, *self.unlabeled_file]
        return any([*files, self.dataset_name, self.unlabeled_dataset_name, self.labelled_pool_file])

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)


def unknown_name(kind: str, name: str, known: Iterable[str]) -> PSTError:
    nearest = difflib.get_close_matches(str(name), list(known), n=1, cutoff=0.5)
    return PSTError(f"unknown {kind} {name!r}." + (f" Did you mean {nearest[0]!r}?" if nearest else ""))


def _check_stage(name: str, settings: Any) -> dict[str, Any]:
    if name not in STAGE_NAMES:
        raise unknown_name("stage", name, STAGE_NAMES)
    for key in _coerce(f"stages.{name}", settings, dict[str, Any]):
        if key not in STAGE_SETTINGS:
            raise unknown_name(f"setting of the stage {name}:", key, STAGE_SETTINGS)
    return {key: _coerce(f"stages.{name}.{key}", value, STAGE_SETTINGS[key]) for key, value in settings.items()}


def _coerce(name: str, value: Any, kind: Any) -> Any:
    """The value as its declared type. Flags are strings, and so is `3e-5` in YAML."""
    origin, arguments = get_origin(kind), get_args(kind)
    if origin in (Union, types.UnionType):
        return None if value is None else _coerce(name, value, arguments[0])
    if origin is list:
        values = [] if value is None else value if isinstance(value, list | tuple) else [value]
        return [_coerce(name, each, arguments[0]) for each in values]
    if origin is dict and isinstance(value, Mapping):
        return dict(value)
    if origin is Literal:
        if value not in arguments:
            raise PSTError(f"{name} must be one of {', '.join(arguments)}, not {value!r}.")
        return value
    if kind is bool and str(value).lower() in ("true", "false"):
        return str(value).lower() == "true"
    if kind is str and isinstance(value, str | PathLike):
        return fspath(value)
    if kind in (int, float):
        return _number(name, value, kind)
    wanted = {bool: "true or false", str: "text (quote it in YAML)"}.get(kind, "a mapping of names to values")
    raise PSTError(f"{name} must be {wanted}, not {value!r}.")


def _number(name: str, value: Any, kind: type) -> Any:
    try:
        number = kind(str(value))
    except ValueError:
        raise PSTError(f"{name} must be a {'whole ' if kind is int else ''}number, not {value!r}.") from None
    if not math.isfinite(number) or number < 0 or (number == 0 and name not in _MAY_BE_ZERO):
        raise PSTError(f"{name} must be {'0 or more' if name in _MAY_BE_ZERO else 'above 0'}, not {value}.")
    return number
