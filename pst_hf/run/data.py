"""All the data of one run: read, split, sampled and checked."""

import logging
import random
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, fields, replace
from itertools import islice

from datasets import Dataset

from pst_hf.config import PSTConfig
from pst_hf.data import sample
from pst_hf.data.files.formats.arrow import load_split
from pst_hf.data.files.source import check_exists
from pst_hf.data.files.table import Reading, ReadOptions, counted
from pst_hf.data.labels.labelled import Labelled, disagreements, read_labelled
from pst_hf.data.pool import Stars, build_pool, count_learnt, sentence_key
from pst_hf.data.reviews.raw import read_rows
from pst_hf.errors import PSTError
from pst_hf.models.folder import SPLITS
from pst_hf.run.plan import Plan
from pst_hf.text.language import identify_language, language_warning
from pst_hf.text.spans import ASPECT, POLARITIES, Record, Term, bare_record, without_surrogates

logger = logging.getLogger(__name__)

MAX_VALIDATION_SENTENCES = 150
VALIDATION_SHARE = 0.15
TEXTS_FOR_LANGUAGE = 500


@dataclass(frozen=True)
class RunData:
    train: list[Record]
    validation: list[Record]
    test: list[Record]
    pool: list[str]
    language: str | None
    is_sample: bool
    # Whether the user gave the validation sentences, rather than the run holding them out.
    own_validation: bool = False
    # Whether a training file is a checklist from `suggest` in which a person has checked polarities.
    has_checked_polarities: bool = False
    # Those that the model will give. `for_plan` sets them.
    polarities: list[str] = field(default_factory=list)
    # The terms of each pool sentence, where the pool is labelled. No training reads them.
    hidden_terms: dict[str, list[Term]] | None = None
    # For the pool's sentences whose review has a rating, that rating from 0 to 1.
    stars: dict[str, float] = field(default_factory=dict)

    @property
    def labelled(self) -> int:
        return len(self.train) + len(self.validation)

    @property
    def terms_with_polarity(self) -> int:
        return sum(term.get("polarity") in POLARITIES for record in self.train for term in record["terms"])

    @property
    def is_typed(self) -> bool:
        return self.labels != [ASPECT]

    @property
    def labels(self) -> list[str]:
        return sorted({term["label"] for record in self.train for term in record["terms"]}) or [ASPECT]

    @property
    def held_out(self) -> dict[str, list[Record]]:
        splits = {"validation": self.validation, "test": self.test}
        return {split: records for split, records in splits.items() if records}

    def for_plan(self, plan: Plan) -> "RunData":
        """Return the data that a run uses. With cross-validation, the validation sentences are training ones too."""
        train, validation = ([*self.train, *self.validation], []) if plan.folds else (self.train, self.validation)
        train, validation, test = (
            [bare_record(record["text"], record["terms"], plan.sentiment) for record in records]
            for records in (train, validation, self.test)
        )
        # Labelled polarities decide whether `neutral` is one. Without any, a model keeps it if it knows it already.
        labelled = {term.get("polarity") for record in train for term in record["terms"]} & {*POLARITIES}
        has_neutral = "neutral" in labelled if labelled else plan.is_prepared
        polarities = [each for each in POLARITIES if plan.sentiment and (has_neutral or each != "neutral")]
        return replace(self, train=train, validation=validation, test=test, polarities=polarities)

    def count_learnt(self, earlier: Sequence[str]) -> dict[str, int]:
        """Count for each held-out split, if any, its texts that the run trains on or that were learnt `earlier`."""
        learnt, counts = [*earlier, *(record["text"] for record in self.train)], {}
        for split, records in self.held_out.items():
            texts = [record["text"] for record in records]
            counts[split] = count_learnt(texts, learnt)
            learnt += texts  # The last fine-tuning may learn the validation sentences.
        return {split: count for split, count in counts.items() if count}


def load_run_data(config: PSTConfig, datasets: dict[str, Dataset]) -> RunData:
    """Read a run's data. `datasets` are those passed from Python: `train`, `validation`, `test` and `unlabeled`."""
    labelled_files = [*config.train_file, config.validation_file, config.test_file, config.labelled_pool_file]
    for file in filter(None, [*labelled_files, *config.unlabeled_file, config.word_vectors_file]):
        check_exists(file)
    is_sample = not datasets and not config.names_data
    if is_sample:
        logger.info("No data was given, so this run uses the built-in sample (model-written and model-labelled).")
        paths = {"train_file": sample.TRAIN_FILE, "test_file": sample.TEST_FILE}
        config = replace(config, **paths, unlabeled_file=sample.UNLABELED_FILE)  # type: ignore[arg-type]
    seed = config.seed if config.data_seed is None else config.data_seed
    has_labels = "train" in datasets or bool(config.train_file or config.dataset_name)
    has_raw = "unlabeled" in datasets or bool(config.unlabeled_file or config.unlabeled_dataset_name)
    parts = [_read(config, datasets, split) for split in SPLITS]
    labelled, validation, test = map(_records, parts)
    if not labelled and (has_labels or not (has_raw or config.labelled_pool_file)):
        raise PSTError("there is no labelled data to train on. Give --train_file, or only --unlabeled_file.")
    own_validation = bool(validation)
    train, validation = _split(labelled, validation, config, seed) if labelled else ([], validation)
    texts = (record["text"] for record in labelled or [*validation, *test])
    first_reviews = islice(_raw_texts(config, datasets.get("unlabeled"), None), TEXTS_FOR_LANGUAGE)
    language = config.language or identify_language(list(texts) or list(first_reviews))
    if language and not re.fullmatch("[a-z]{2}", language):
        logger.warning(f"The language {language!r} is no code like `en`, so it gets no sentence splitter of its own.")
    checked = _records([part for part in parts[0] if part.is_checklist])
    has_checked = any("polarity" in term for record in checked for term in record["terms"])
    without_pool = RunData(train, validation, test, [], language, is_sample, own_validation, has_checked)
    _check_labelled(without_pool)
    if config.unlabeled_rating_column and not has_raw:
        raise PSTError("unlabeled_rating_column needs raw reviews. Give --unlabeled_file, or leave it out.")
    if has_raw and config.labelled_pool_file:
        raise PSTError("the pool is either raw reviews or labelled_pool_file, not both.")
    if not has_raw and not config.labelled_pool_file:
        if config.method == "auto":
            logger.info("Without raw reviews (--unlabeled_file) there is no self-training, only the baseline.")
        return without_pool
    if config.method == "supervised" and has_labels and not config.post_train and not config.asks_for_sentiment:
        logger.info("The method is supervised, so the raw reviews are not read.")
        return without_pool
    if config.labelled_pool_file:
        hidden = _read_labelled_pool(config, config.labelled_pool_file, [*train, *validation, *test], seed)
        return replace(without_pool, pool=list(hidden), hidden_terms=hidden)
    pool, stars = _read_pool(config, datasets.get("unlabeled"), [*validation, *test], language, seed)
    return replace(without_pool, pool=pool, stars=stars)


def _labelled_options(config: PSTConfig) -> ReadOptions:
    return ReadOptions(**{each.name: getattr(config, each.name) for each in fields(ReadOptions)})


def _read(config: PSTConfig, datasets: dict[str, Dataset], split: str) -> list[Labelled]:
    options = _labelled_options(config)
    files = config.train_file if split == "train" else filter(None, [getattr(config, f"{split}_file")])
    parts = [read_labelled(file, options) for file in files]
    if split in datasets:
        parts.append(read_labelled(datasets[split], options, f"{split}_dataset"))
    named = getattr(config, f"dataset_{split}_split")
    if config.dataset_name and (named or not parts):
        dataset = load_split(config.dataset_name, config.dataset_config_name, named or split, required=bool(named))
        if dataset is not None:
            parts.append(read_labelled(dataset, options, f"{config.dataset_name}, split {named or split}"))
    for part in parts:
        logger.info(f"Read {part.describe()}")
    if warning := disagreements(parts):
        logger.warning(warning)
    return parts


def _records(parts: Sequence[Labelled]) -> list[Record]:
    records = (record for part in parts for record in part.records if record["text"].strip())
    return [bare_record(without_surrogates(record["text"]), record["terms"], True) for record in records]


def _split(
    labelled: list[Record], validation: list[Record], config: PSTConfig, seed: int
) -> tuple[list[Record], list[Record]]:
    train = random.Random(seed).sample(labelled, len(labelled))
    if not validation:
        size = min(MAX_VALIDATION_SENTENCES, max(1, round(VALIDATION_SHARE * len(train))))
        validation, train = train[:size], train[size:]
    held_out = _keys(validation)
    unseen = [record for record in train if sentence_key(record["text"]) not in held_out]
    if repeats := len(train) - len(unseen):
        logger.info(f"Left out of training, for repeating a validation sentence: {counted(repeats, 'sentence')}.")
    if not unseen:
        raise PSTError("no sentence is left to train on once the validation sentences are held out.")
    train = unseen[: max(1, round(config.train_fraction * len(unseen)))][: config.max_train_samples]
    if len(train) < len(unseen):
        logger.info(f"Sampled {len(train):,} of the {len(unseen):,} training sentences.")
    return train, validation


def _check_labelled(data: RunData) -> None:
    if data.train and not any(record["terms"] for record in data.train):
        raise PSTError("the training sentences have no terms at all, so there is nothing to learn.")
    if data.train and all(record["terms"] for record in data.train):
        logger.warning("Every training sentence has a term, so the model will invent terms. Add sentences without.")
    for split, records in data.held_out.items():
        labels = {term["label"] for record in records for term in record["terms"]}
        if not labels:
            logger.warning(f"The {split} sentences have no terms at all, so every F1 on them will be 0.")
        if unknown := ", ".join(sorted(labels.difference(data.labels))):
            logger.warning(
                f"No training term has the label {unknown}, so the {split} terms that have it will all be missed. "
                "--untyped merges all labels."
            )


def _keys(records: list[Record]) -> set[str]:
    return {sentence_key(record["text"]) for record in records} - {""}


def _read_labelled_pool(config: PSTConfig, file: str, used: list[Record], seed: int) -> dict[str, list[Term]]:
    """Take as the pool the sentences of a labelled file that the run does not use, with their texts unchanged."""
    labelled, excluded = read_labelled(file, _labelled_options(config)), _keys(used) | {""}
    logger.info(f"Read {labelled.describe()}")
    distinct = {sentence_key(record["text"]): record for record in _records([labelled])}
    unused = [record for key, record in distinct.items() if key not in excluded]
    if not unused:
        raise PSTError(f"every sentence of {file} is in use already, so no pool is left. Set --max_train_samples.")
    pool = random.Random(seed).sample(unused, len(unused))[: config.max_unlabeled_samples]
    logger.info(f"The pool is {len(pool):,} of its {len(unused):,} distinct unused sentences, with labels hidden.")
    return {record["text"]: record["terms"] for record in pool}


def _read_pool(
    config: PSTConfig, dataset: Dataset | None, held_out: Sequence[Record], language: str | None, seed: int
) -> tuple[list[str], dict[str, float]]:
    """Return the pool's sentences, and the rating from 0 to 1 of those whose review has one."""
    stars = Stars(config.unlabeled_rating_column) if config.unlabeled_rating_column else None
    pool = build_pool(
        _raw_texts(config, dataset, stars),
        size=config.max_unlabeled_samples,
        seed=seed,
        exclude=[record["text"] for record in held_out],
        restore_apostrophes=config.restore_apostrophes,
        language=language or "und",
    )
    logger.info(f"Read the pool: {pool.description}.")
    if not pool.sentences:
        raise PSTError("the raw reviews hold no sentence to learn from. To train without them, leave them out.")
    if warning := language_warning(pool.sentences, language, "The raw reviews"):
        logger.warning(warning)
    return pool.sentences, stars.shares(dict(zip(pool.sentences, pool.reviews, strict=True))) if stars else {}


def _raw_texts(config: PSTConfig, dataset: Dataset | None, stars: Stars | None) -> Iterator[str]:
    options = ReadOptions(config.unlabeled_text_column, encoding=config.encoding, skip_invalid=config.skip_invalid)
    sources = [(file, read_rows(file, options)) for file in config.unlabeled_file]
    if dataset is not None:
        sources.append(("unlabeled_dataset", read_rows(dataset, options, "unlabeled_dataset")))
    if name := config.unlabeled_dataset_name:
        split = load_split(name, config.unlabeled_dataset_config_name, config.unlabeled_dataset_split)
        sources.append((name, read_rows(split, options, name)))
    for name, rows in sources:
        yield from (row.text for row in (stars.note(rows, Reading(name, options)) if stars else rows))
