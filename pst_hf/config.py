"""Every setting of a run, as the user gives it. `methods.planning` fills in those that are left open."""

import math
import types
from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from functools import partial
from os import PathLike, fspath
from typing import Any, Literal, Union, get_args, get_origin

from pst_hf.errors import PSTError, unknown_name
from pst_hf.utils.licenses import hub_license

PAPERS_GROUP = "the paper's methods"
# The kinds of stage that every method may train.
COMMON_STAGES = ("post_training", "starter", "polarity", "baseline", "finetune")
STAGE_SETTINGS: dict[str, Any] = {
    "learning_rate": float,
    "head_learning_rate": float,
    "total_batch_size": int,
    "num_train_epochs": float,
    "max_steps": int,
}
READING_QUESTION = "Which aspect terms does the sentence have ?"
# The only numbers that may be zero. None may be negative.
_MAY_BE_ZERO = (
    *("seed", "data_seed", "subset_increment"),
    *("join_probability", "long_text_probability", "min_discriminator_accuracy"),
)


def _setting(default: Any, help: str, *, group: str, changes_result: bool = True) -> Any:
    """Declare a dataclass field that is also a flag. A run refuses to resume if one that `changes_result` differs."""
    metadata = {"group": group, "help": help, "changes_result": changes_result}
    if isinstance(default, list | dict):
        return field(default_factory=default.copy, metadata=metadata)
    return field(default=default, metadata=metadata)


def coerce(name: str, value: Any, kind: Any) -> Any:
    """Convert a value to its declared type. Flags are strings, and so is `3e-5` in YAML."""
    origin, arguments = get_origin(kind), get_args(kind)
    if origin in (Union, types.UnionType):
        if list[str] in arguments and isinstance(value, list | tuple):  # one text, or a list of several
            return coerce(name, value, list[str]) if len(value) > 1 else coerce(name, next(iter(value), None), kind)
        return None if value is None else coerce(name, value, arguments[0])
    if origin is list:
        values = [] if value is None else value if isinstance(value, list | tuple) else [value]
        return [coerce(name, each, arguments[0]) for each in values]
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


_method, _training, _papers = (partial(_setting, group=group) for group in ("method", "training", PAPERS_GROUP))
_data_use = partial(_setting, group="data")
# A resumed run compares the data itself, and not where it is or how it is read.
_data, _run, _hub = (partial(_setting, group=group, changes_result=False) for group in ("data", "run", "hub"))


@dataclass(kw_only=True)
class MethodSettings:
    """The settings that only some methods read. Each method lists its own in `reads`, and refuses the others."""

    architecture: Literal["tagger", "reading_comprehension", "bilstm"] = _training(
        "tagger", "B/I/O tags on the encoder, starts and ends in answer to a question, or a BiLSTM tagger."
    )
    num_rounds: int | None = _method(None, "Rounds of self-training. By default 4, or 1 for distill.")
    teacher_model_name_or_path: list[str] = _method(
        [], "Encoders to train on your labels, to label the pool. RoBERTa or XLM-R if you name no encoder."
    )
    student_layers: int | None = _method(None, "Deliver a faster model, with only this many layers.")
    curriculum_order: Literal["easy_first", "random", "hard_first"] = _papers(
        "easy_first", "The order in which the pool is offered."
    )
    subset_sizes: Literal["growing", "equal", "shrinking"] = _papers(
        "growing", "How the size of a round's subset compares with the last one's."
    )
    subset_increment: int | None = _papers(
        None, "The difference between two subsets, in sentences. By default, the size of the smallest."
    )
    tagger_start: Literal["last", "new"] = _papers(
        "last", "Whether a round's tagger goes on from the last one, or starts anew from the encoder."
    )
    tagger_retraining: Literal["pretrain_finetune", "joint", "pretrain_only"] = _papers(
        "pretrain_finetune", "Train on kept, then labelled sentences; on both; or skip the last fine-tuning."
    )
    negative_rules: list[Literal["E1", "E2", "E3", "E4"]] = _papers(
        ["E1", "E2", "E3", "E4"], "Wrong left boundary, wrong right boundary, not an aspect, wrong type."
    )
    discriminator_question: str | None = _papers(None, "With {term} in it, and {label} for typed terms.")
    discriminator_retraining: Literal["continue", "restart", "none"] = _papers(
        "continue", "Go on from the last round with a sample of the data, start anew on all of it, or stop."
    )
    discriminator_negatives: Literal["sample", "all"] = _papers(
        "sample", "An epoch shows one freshly drawn negative for each term, or every one of them."
    )
    min_discriminator_accuracy: float = _papers(
        0.6, "A discriminator with less on validation never filters. 0 turns the check off, as in the paper."
    )


@dataclass(kw_only=True)
class PSTConfig(MethodSettings):
    """The settings of a run. Each field is also a flag of `pst-hf train` and a key of its YAML file."""

    train_file: list[str] = _data([], "Labelled sentences, if any. Labels that disagree between files are reported.")
    validation_file: str | None = _data(None, "By default 150 training sentences or 15%, whichever is fewer.")
    test_file: str | None = _data(None, "Labelled data that is scored at the end and chooses nothing.")
    unlabeled_file: list[str] = _data([], "Files of raw reviews. With no data at all, the built-in sample is used.")
    labelled_pool_file: str | None = _data(None, "Labelled data as the pool. Its labels only score the pseudo-labels.")
    dataset_name: str | None = _data(None, "Labelled data from the Hub or a save_to_disk folder.")
    dataset_config_name: str | None = _data(None, "The configuration of dataset_name.")
    dataset_train_split: str = _data("train", "Its training split.")
    dataset_validation_split: str | None = _data(None, "Its validation split. By default `validation`, if it exists.")
    dataset_test_split: str | None = _data(None, "Its test split. By default `test`, if it exists.")
    unlabeled_dataset_name: str | None = _data(None, "Raw reviews from the Hub or a save_to_disk folder.")
    unlabeled_dataset_config_name: str | None = _data(None, "The configuration of unlabeled_dataset_name.")
    unlabeled_dataset_split: str = _data("train", "Its split.")
    text_column: str | list[str] | None = _data(None, "The text column of labelled data. Several are joined.")
    terms_column: str | None = _data(None, "The column of terms in a labelled spreadsheet, where it is ambiguous.")
    unlabeled_text_column: str | list[str] | None = _data(None, "The text column of raw reviews. Several are joined.")
    unlabeled_rating_column: str | None = _data(None, "With sentiment, the column of the raw reviews' stars.")
    encoding: str | None = _data(None, "The files' encoding, such as cp1250. By default it is detected.")
    skip_invalid: bool = _data(False, "Count and skip invalid rows instead of stopping.")
    labels: list[str] = _data([], "Keep only terms of these types.")
    untyped: bool = _data(False, "Merge all types into ASPECT.")
    language: str | None = _data_use(None, "ISO 639-1 code. By default, identified from the labelled text.")
    restore_apostrophes: bool = _data_use(False, "Turn `cant` into `can't` in the pool, as the paper does.")
    max_train_samples: int | None = _data_use(None, "Sample this many sentences, besides those for validation.")
    train_fraction: float = _data_use(1.0, "Sample this share of the sentences left after validation's.")
    max_unlabeled_samples: int = _data_use(10_000, "The size of the pool, in sentences.")
    data_seed: int | None = _data_use(None, "Fixes the split and the samples. By default, seed.")

    method: str = _method("auto", "distill, supervised, st, st_dis, pst or pst_dis. auto picks the best.")
    starter: bool | None = _method(
        None, "Start from the built-in models, as auto does, or teach a named encoder the starter corpus."
    )
    sentiment: bool | None = _method(
        None, "Give each term a polarity. By default if the model starts with them, as a built-in one does."
    )
    sentiment_model_name_or_path: str | None = _method(
        None, "A classifier that teaches polarity on the pool. Without the starter, DistilBERT on SST-2."
    )
    time_budget: float | None = _method(None, "Minutes. The plan is scaled to fit them on this machine.")
    effort: float | None = _method(None, "Scales the steps, and below 1 what teachers label. By default 1.")
    train_on_validation: bool | None = _method(
        None, "End by fine-tuning on the validation sentences too. By default if distill held them out."
    )
    select: Literal["best", "last"] = _method("best", "Deliver the best model on validation, or the last.")
    join_probability: float = _method(0.1, "How often sentences are joined, to teach reading whole reviews.")
    long_text_probability: float | None = _method(
        None, "How often a batch is read as one long review. By default 0.3, or 0 if join_probability is."
    )

    model_name_or_path: str | None = _training(None, "A Hub name or a folder. By default, a built-in model.")
    reading_question: str = _training(READING_QUESTION, "What reading_comprehension asks of a sentence.")
    word_vectors_file: str | None = _training(None, "For bilstm, in GloVe's text format. By default, none.")
    vocabulary_size: int | None = _training(
        None, "Cut a multilingual vocabulary to this many pieces. With a large pool, auto keeps 70,000."
    )
    post_train: bool = _training(False, "First train the encoder to fill in masked words of the pool.")
    num_train_epochs: float | None = _training(None, "Epochs on the labelled data. By default, by its size.")
    learning_rate: float | None = _training(None, "For the encoder. By default, by its width.")
    head_learning_rate: float | None = _training(None, "By default ten times learning_rate.")
    total_batch_size: int = _training(16, "Sentences per optimiser step, whatever the devices.")
    seed: int = _training(42, "The same seed gives the same result.")
    bf16: bool | None = _training(None, "Mixed precision. By default on where the GPU or CPU has it.")
    stages: dict[str, dict[str, Any]] = _training({}, "A stage's own settings, by the stage's name.")
    trainer_settings: dict[str, Any] = _training({}, "Other fields of TrainingArguments, for every stage.")

    output_dir: str | None = _run(None, "Becomes the finished model; resumed if unfinished. By default out/model.")
    overwrite_output_dir: bool = _run(False, "Start again, deleting only what an earlier run wrote.")
    stage_cache_dir: str | None = _run(None, "Keep stages here, so that runs share those they have in common.")
    use_cpu: bool = _run(False, "Use the CPU even where there is a GPU.")
    num_threads: int | None = _run(None, "CPU threads for each process. By default, its share of the cores.")
    micro_batch_tokens: int | None = _run(None, "Tokens in one forward pass. It shrinks if memory runs out.")
    export_onnx: bool | None = _run(None, "Add ONNX graphs to the finished model. By default with the extra onnx.")
    report_to: list[str] = _run([], "Trackers, as in TrainingArguments. TensorBoard writes to output_dir/tensorboard.")

    push_to_hub: bool = _hub(False, "Upload the finished model.")
    hub_model_id: str | None = _hub(None, "The repository. By default, the name of output_dir.")
    hub_private_repo: bool = _hub(True, "Whether the repository must be private.")
    license: str | None = _hub(None, "For the card, as the Hub names it: apache-2.0, cc-by-nc-4.0, other.")
    data_name: str | None = _hub(None, "What the card calls the labelled data.")
    labelled_by: str | None = _hub(None, "Who or what labelled it. By default the card says human-labelled.")
    widget_examples: list[str] = _hub([], "Sentences to publish in the card, for the Hub's widget.")

    def __post_init__(self) -> None:
        for each in fields(self):
            setattr(self, each.name, coerce(each.name, getattr(self, each.name), each.type))
        self.license = self.license and hub_license(self.license)
        self.stages = {name: _check_stage(name, settings) for name, settings in self.stages.items()}
        for name in ("join_probability", "long_text_probability", "train_fraction", "min_discriminator_accuracy"):
            if (getattr(self, name) or 0) > 1:
                raise PSTError(f"{name} must be at most 1, not {getattr(self, name)}.")
        if self.subset_increment and self.subset_sizes == "equal":
            raise PSTError("equal subsets have no subset_increment. Leave one of the two settings out.")
        if not self.negative_rules:
            raise PSTError("negative_rules needs at least one rule.")
        if self.discriminator_question is not None and "{term}" not in self.discriminator_question:
            raise PSTError("discriminator_question needs {term} in it, where the term goes.")
        if self.architecture != "reading_comprehension" and self.reading_question != READING_QUESTION:
            raise PSTError("reading_question is for --architecture reading_comprehension.")
        if self.architecture != "bilstm" and self.word_vectors_file:
            raise PSTError("word_vectors_file is for --architecture bilstm. Other encoders have their own vectors.")
        if self.architecture == "bilstm" and (self.model_name_or_path or self.post_train):
            raise PSTError("a BiLSTM has no pretrained encoder, so it takes no model_name_or_path or post_train.")
        if self.architecture == "bilstm" and self.export_onnx:
            raise PSTError("a BiLSTM cannot be exported, so it takes no export_onnx.")
        for name in ("sentiment_model_name_or_path", "unlabeled_rating_column"):
            if getattr(self, name) and self.sentiment is False:
                raise PSTError(f"{name} teaches polarity, so it cannot go with --sentiment false.")
        if self.asks_for_sentiment and self.architecture == "reading_comprehension":
            raise PSTError("reading_comprehension gives no polarity, so it cannot go with --sentiment.")
        if self.time_budget and self.effort:
            raise PSTError("time_budget chooses the effort. Leave one of the two settings out.")

    @property
    def names_data(self) -> bool:
        files = [*self.train_file, self.validation_file, self.test_file, *self.unlabeled_file]
        return any([*files, self.dataset_name, self.unlabeled_dataset_name, self.labelled_pool_file])

    @property
    def asks_for_sentiment(self) -> bool:
        return bool(self.sentiment or self.sentiment_model_name_or_path or self.unlabeled_rating_column)

    def method_settings(self) -> list[str]:
        """Name the settings that only some methods read, and that are not at their defaults."""
        given = [name for name, default in vars(MethodSettings()).items() if getattr(self, name) != default]
        return given + [f"stages.{kind}" for kind in self.stages if kind not in COMMON_STAGES]


def _check_stage(name: str, settings: Any) -> dict[str, Any]:
    for key in coerce(f"stages.{name}", settings, dict[str, Any]):
        if key not in STAGE_SETTINGS:
            raise unknown_name(f"setting of the stage {name}:", key, STAGE_SETTINGS)
    return {key: coerce(f"stages.{name}.{key}", value, STAGE_SETTINGS[key]) for key, value in settings.items()}
