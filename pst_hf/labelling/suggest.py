"""From a model and reviews to the sentences that are most worth labelling next."""

import logging
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pst_hf.data.files.source import Data, input_name
from pst_hf.data.files.table import ReadOptions, counted
from pst_hf.data.pool import build_pool
from pst_hf.data.reviews.raw import read_rows
from pst_hf.errors import DataError, PSTError
from pst_hf.inference.discriminator import Discriminator
from pst_hf.inference.extractor import Extractor
from pst_hf.labelling.checklist import Checklist
from pst_hf.labelling.doubt import assess, choose
from pst_hf.labelling.files import checked_format, write
from pst_hf.models.folder import DISCRIMINATOR, SPLITS, RunFolder, data_file
from pst_hf.run.results import Results
from pst_hf.text.spans import ASPECT, without_surrogates

if TYPE_CHECKING:
    from pandas import DataFrame

logger = logging.getLogger(__name__)


def suggest(
    model: Extractor | str | Path,
    reviews: Data,
    *,
    num_sentences: int = 200,
    output: str | Path | None = None,
    exclude: "Data | Sequence[Data]" = (),
    text_column: str | Sequence[str] | None = None,
    encoding: str | None = None,
    skip_invalid: bool = False,
    max_unlabeled_samples: int = 10_000,
    seed: int = 42,
    **loading: Any,
) -> "DataFrame":
    """Return the sentences that are most worth labelling, best first, with the model's terms filled in.

    The columns are `checked`, `sentence`, `term 1`, `polarity 1` and so on. Correct a row and set its `checked` to
    True, and the table can be given as `train_dataset`. Rows that are not checked are not labels.

    Args:
        model: An `Extractor`, or a folder or Hub name to load with `loading`: see `Extractor.from_pretrained`.
        reviews: Raw reviews, as a DataFrame, a `datasets.Dataset` or a path.
        output: A new `.xlsx` or `.csv` file to write the table to as well, with instructions for a person.
        exclude: Data, or a list of them, with sentences not to suggest, besides those that the run had labelled.
        num_sentences, text_column, encoding, skip_invalid, max_unlabeled_samples, seed: As the flags of
            `pst-hf suggest`.
    """
    path = Path(output).expanduser() if output else None
    tool = checked_format(path, None)
    options = ReadOptions(text_column=text_column, encoding=encoding, skip_invalid=skip_invalid)
    excluded = exclude if isinstance(exclude, list | tuple) else [exclude]
    settings = {"num_sentences": num_sentences, "max_unlabeled_samples": max_unlabeled_samples, "seed": seed}
    checklist = find_suggestions(model, reviews, options, excluded, **settings, **loading)
    if path:
        write(checklist, tool, path)
    return checklist.to_frame()


def find_suggestions(
    model: Extractor | str | Path,
    reviews: Data,
    options: ReadOptions,
    exclude: Sequence[Data],
    *,
    num_sentences: int,
    max_unlabeled_samples: int,
    seed: int,
    **loading: Any,
) -> Checklist:
    """Choose the sentences that the model is least sure of and that are not labelled yet."""
    for name, number in {"num_sentences": num_sentences, "max_unlabeled_samples": max_unlabeled_samples}.items():
        if number < 1:
            raise PSTError(f"{name} must be at least 1, not {number}.")
    if isinstance(model, Extractor) and loading:
        raise TypeError(f"the model is loaded already, so it takes no {', '.join(loading)}")
    extractor = model if isinstance(model, Extractor) else Extractor.from_pretrained(model, **loading)
    folder = RunFolder(extractor.name_or_path) if extractor.name_or_path else None
    results = Results.read(folder) if folder and folder.finished else None
    splits = [folder.path / data_file(split) for split in SPLITS] if folder else []
    labelled = [*filter(Path.is_file, splits), *exclude]
    if not labelled:
        which = extractor.name_or_path or "The model"
        logger.warning(f"{which} does not hold its labelled sentences. Name their files with --exclude_file.")
    pool = build_pool(
        (without_surrogates(row.text) for row in read_rows(reviews, options)),
        size=max_unlabeled_samples,
        seed=seed,
        exclude=[text for each in labelled for text in _texts(each)],
        language=(results and results.data.language) or "und",
    )
    logger.info(f"Read {pool.describe()}.")
    if not pool.sentences:
        raise PSTError(f"{input_name(reviews)} holds no sentence that is not labelled already.")
    discriminator = None
    if folder and (folder.path / DISCRIMINATOR).is_dir() and not (results and results.filter_failed):
        discriminator = Discriminator.from_pretrained(folder.path / DISCRIMINATOR, loading.get("use_cpu", False))
    chosen = choose(assess(pool.sentences, extractor, discriminator), num_sentences)
    disputed = sum(bool(each.disputed) for each in chosen)
    why = f". The discriminator disputes a term in {disputed:,}" if discriminator else ", by the model's doubt"
    logger.info(f"Chose {len(chosen):,} of {counted(len(pool.sentences), 'sentence')}{why}.")
    task = extractor.task
    return Checklist(chosen, bool(task.polarities), [] if task.labels == [ASPECT] else task.labels)


def _texts(data: Data) -> Iterator[str]:
    try:
        yield from (without_surrogates(row.text) for row in read_rows(data))
    except DataError as error:
        raise PSTError(f"{error}. The reading flags skip --exclude_file: `pst-hf convert` the file first.") from error
