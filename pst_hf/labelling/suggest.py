"""Finding the sentences that are most worth labelling next, and writing them for a spreadsheet or a tool."""

import json
import logging
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any
from xml.sax.saxutils import quoteattr

from pst_hf.data.files.source import Data, input_name
from pst_hf.data.files.table import ReadOptions, counted
from pst_hf.data.pool import build_pool
from pst_hf.data.reviews.raw import read_rows
from pst_hf.data.writers import print_csv, write_table
from pst_hf.errors import DataError, PSTError
from pst_hf.inference.discriminator import Discriminator
from pst_hf.inference.extractor import Extractor
from pst_hf.labelling.checklist import Checklist
from pst_hf.labelling.doubt import Candidate, assess, choose
from pst_hf.models.folder import DISCRIMINATOR, SPLITS, RunFolder, data_file
from pst_hf.run.results import Results
from pst_hf.text.spans import ASPECT, without_surrogates
from pst_hf.text.tags import term_class
from pst_hf.utils.files import write_text

if TYPE_CHECKING:
    from pandas import DataFrame

logger = logging.getLogger(__name__)

# Each tool goes by the file's extension.
SUFFIXES = {"records": ".jsonl", "label-studio": ".json", "doccano": ".jsonl", "xlsx": ".xlsx", "csv": ".csv"}
CHECKLISTS = ("xlsx", "csv")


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
    if not labelled and not extractor.finds_clauses:  # A built-in model has learnt none of the user's sentences.
        which = extractor.name_or_path or "The model"
        logger.warning(f"{which} does not hold its labelled sentences. Name their files with --exclude_file.")
    pool = build_pool(
        (row.text for row in read_rows(reviews, options)),
        size=max_unlabeled_samples,
        seed=seed,
        exclude=[text for each in labelled for text in _texts(each)],
        language=(results and results.data.language) or "und",
    )
    logger.info(f"Read {pool.description}.")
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


def checked_format(output: Path | None, named: str | None) -> str:
    """Return the format that the user named or that the output's name ends in, and refuse an output that exists."""
    if not output:
        if named == "xlsx":
            raise PSTError("a workbook cannot go to standard output. Add --output next.xlsx.")
        return named or "records"
    by_suffix = {SUFFIXES[tool]: tool for tool in ([named] if named else [*CHECKLISTS, "records"])}
    if output.suffix.lower() not in by_suffix:
        advice = f"for --format {named}" if named else "or add --format"
        raise PSTError(f"the output {output} needs a name that ends in {', '.join(by_suffix)}, {advice}.")
    if output.exists():
        raise PSTError(f"{output} exists, and may hold corrections. Delete it, or choose another --output.")
    output.parent.mkdir(parents=True, exist_ok=True)
    return by_suffix[output.suffix.lower()]


def write(checklist: Checklist, tool: str, output: Path | None) -> None:
    """Write a file that appears whole or not at all, or to standard output."""
    if tool == "xlsx" and output:
        from pst_hf.labelling.workbook import write_workbook  # openpyxl is slow to import

        write_workbook(checklist, output)
    elif tool == "csv" and output:
        write_table(*checklist.with_instructions(), output)
    elif tool == "csv":
        print_csv(*checklist.with_instructions(), sys.stdout)
    elif output:
        write_text(output, serialize(checklist.chosen, tool))
    else:
        sys.stdout.write(serialize(checklist.chosen, tool))


def serialize(chosen: Sequence[Candidate], tool: str) -> str:
    if tool == "label-studio":
        return json.dumps([_label_studio_task(each) for each in chosen], indent=2, ensure_ascii=False) + "\n"
    rows = map(_doccano_row if tool == "doccano" else _record, chosen)
    return "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows)


def label_studio_setup(labels: Sequence[str]) -> str:
    """Return a labelling interface with our names and labels, without which Label Studio shows no predictions."""
    choices = "".join(f"<Label value={quoteattr(label)}/>" for label in labels)
    return f'<View><Labels name="label" toName="text">{choices}</Labels><Text name="text" value="$text"/></View>'


def _record(candidate: Candidate) -> dict[str, Any]:
    why = {"doubt": round(candidate.doubt(), 4), "disputed": [term["text"] for term in candidate.disputed]}
    return {"text": candidate.text, "terms": candidate.terms, **why}


def _label_studio_task(candidate: Candidate) -> dict[str, Any]:
    results = [
        {
            "id": f"term-{number}",
            "from_name": "label",
            "to_name": "text",
            "type": "labels",
            "value": {"start": term["start"], "end": term["end"], "text": term["text"], "labels": [term_class(term)]},
        }
        for number, term in enumerate(candidate.terms, start=1)
    ]
    prediction = {"model_version": "pst-hf", "score": round(1 - candidate.doubt(), 4), "result": results}
    return {"data": {"text": candidate.text}, "predictions": [prediction]}


def _doccano_row(candidate: Candidate) -> dict[str, Any]:
    def units(offset: int) -> int:
        """Count as doccano and JavaScript do, an emoji as two. Label Studio counts as Python does."""
        return len(candidate.text[:offset].encode("utf-16-le")) // 2

    spans = [[units(term["start"]), units(term["end"]), term_class(term)] for term in candidate.terms]
    return {"text": candidate.text, "label": spans}
