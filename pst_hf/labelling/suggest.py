"""From a model and a file of reviews to the sentences that are most worth labelling next."""

import logging
from collections.abc import Iterator, Sequence
from pathlib import Path

from pst_hf.data.options import DEFAULT_OPTIONS, ReadOptions
from pst_hf.data.pool import build_pool
from pst_hf.data.raw import read_rows
from pst_hf.data.table import counted
from pst_hf.errors import DataError, PSTError
from pst_hf.inference.discriminator import Discriminator
from pst_hf.inference.extractor import Extractor
from pst_hf.labelling.doubt import Candidate, assess, choose
from pst_hf.metrics.cautions import filter_failed
from pst_hf.run_folder import DISCRIMINATOR, SPLITS, RunFolder, data_file
from pst_hf.spans import without_surrogates

logger = logging.getLogger(__name__)


def suggest(
    model: str | Path,
    file: str | Path,
    options: ReadOptions = DEFAULT_OPTIONS,
    *,
    num_sentences: int,
    max_unlabeled_samples: int,
    seed: int,
    exclude_files: Sequence[str | Path] = (),
    use_cpu: bool = False,
) -> tuple[list[Candidate], list[str]]:
    """Return the sentences that the model is least sure of and that are not labelled yet, and the model's classes."""
    extractor, folder = Extractor.from_pretrained(model, use_cpu=use_cpu), RunFolder(model)
    labelled = [*filter(Path.is_file, (folder.path / data_file(split) for split in SPLITS)), *exclude_files]
    if not labelled:
        logger.warning(f"{model} does not hold its labelled sentences. Name their files with --exclude_file.")
    pool = build_pool(
        (without_surrogates(row.text) for row in read_rows(file, options)),
        size=max_unlabeled_samples,
        seed=seed,
        exclude=[text for each in labelled for text in _texts(each)],
        language=(folder.finished and folder.results()["data"]["language"]) or "und",
    )
    logger.info(f"Read {pool.describe()}.")
    if not pool.sentences:
        raise PSTError(f"{file} holds no sentence that is not labelled already.")
    judge = folder.path / DISCRIMINATOR
    can_judge = judge.is_dir() and not (folder.finished and filter_failed(folder.results()))
    discriminator = Discriminator.from_pretrained(judge, use_cpu) if can_judge else None
    chosen = choose(assess(pool.sentences, extractor, discriminator), num_sentences)
    disputed = sum(bool(each.disputed) for each in chosen)
    why = f". The discriminator disputes a term in {disputed:,}" if discriminator else ", by the model's doubt"
    logger.info(f"Chose {len(chosen):,} of {counted(len(pool.sentences), 'sentence')}{why}.")
    return chosen, extractor.task.classes


def _texts(file: str | Path) -> Iterator[str]:
    try:
        yield from (without_surrogates(row.text) for row in read_rows(file))
    except DataError as error:
        raise PSTError(f"{error}. The reading flags skip --exclude_file: `pst-hf convert` the file first.") from error
