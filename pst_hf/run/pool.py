"""Reading a run's raw reviews into its pool."""

import logging
from collections.abc import Iterator, Sequence
from itertools import islice

from datasets import Dataset

from pst_hf.config import PSTConfig
from pst_hf.data.files.formats.arrow import load_split
from pst_hf.data.files.options import ReadOptions
from pst_hf.data.files.table import Reading
from pst_hf.data.pool import Stars, build_pool
from pst_hf.data.reviews.raw import read_rows
from pst_hf.errors import PSTError
from pst_hf.text.language import language_warning
from pst_hf.text.spans import Record, without_surrogates

logger = logging.getLogger(__name__)

TEXTS_FOR_LANGUAGE = 500


def read_pool(
    config: PSTConfig, dataset: Dataset | None, held_out: Sequence[Record], language: str | None, seed: int
) -> tuple[list[str], dict[str, float]]:
    """Return the pool's sentences, and the rating from 0 to 1 of those whose review has one."""
    stars = Stars(config.unlabeled_rating_column) if config.unlabeled_rating_column else None
    pool = build_pool(
        map(without_surrogates, _raw_texts(config, dataset, stars)),
        size=config.max_unlabeled_samples,
        seed=seed,
        exclude=[record["text"] for record in held_out],
        restore_apostrophes=config.restore_apostrophes,
        language=language or "und",
    )
    logger.info(f"Read the pool: {pool.describe()}.")
    if not pool.sentences:
        raise PSTError("the raw reviews hold no sentence to learn from. To train without them, leave them out.")
    if warning := language_warning(pool.sentences, language, "The raw reviews"):
        logger.warning(warning)
    return pool.sentences, stars.shares(dict(zip(pool.sentences, pool.reviews, strict=True))) if stars else {}


def first_texts(config: PSTConfig, dataset: Dataset | None) -> list[str]:
    """Return enough raw reviews to tell their language by."""
    return list(islice(_raw_texts(config, dataset, None), TEXTS_FOR_LANGUAGE))


def _raw_texts(config: PSTConfig, dataset: Dataset | None, stars: Stars | None) -> Iterator[str]:
    options = ReadOptions(
        text_column=config.unlabeled_text_column, encoding=config.encoding, skip_invalid=config.skip_invalid
    )
    sources = [(file, read_rows(file, options)) for file in config.unlabeled_file]
    if dataset is not None:
        sources.append(("unlabeled_dataset", read_rows(dataset, options, "unlabeled_dataset")))
    if name := config.unlabeled_dataset_name:
        split = load_split(name, config.unlabeled_dataset_config_name, config.unlabeled_dataset_split)
        sources.append((name, read_rows(split, options, name)))
    for name, rows in sources:
        yield from (row.text for row in (stars.note(rows, Reading(name, options)) if stars else rows))
