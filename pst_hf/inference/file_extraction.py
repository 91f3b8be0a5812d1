"""Extracting from a file of any size, in a way that an interruption does not undo."""

import glob
import json
import logging
import os
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from itertools import islice, takewhile
from pathlib import Path

from tqdm import tqdm

from pst_hf import __version__
from pst_hf.data.files.detect import read_table
from pst_hf.data.files.source import content_hash, input_name, rereadable
from pst_hf.data.files.table import Fields, Reading, ReadOptions, counted
from pst_hf.data.reviews.raw import Row, table_rows
from pst_hf.data.writers import InputColumns, write_records
from pst_hf.errors import PSTError
from pst_hf.inference.extractor import Extractor
from pst_hf.text.language import language_warning, sample_texts
from pst_hf.text.spans import Record, Term
from pst_hf.utils import distributed
from pst_hf.utils.files import digest, sole_writer

logger = logging.getLogger(__name__)

CHUNK_ROWS = 2000
WATCHED_CHUNK_ROWS = 50
CHUNK_CHARACTERS = 1_000_000

FindTerms = Callable[[list[str]], list[list[Term]]]


def extract_file(
    extractor: Extractor,
    path: str | Path,
    output: Path | None,
    options: ReadOptions,
    language: str | None = None,
    on_progress: Callable[[int, int], None] | None = None,
) -> tuple[int, list[str]]:
    """Write one record for each row. Return the number of rows, and the messages that were logged.

    Texts that are not in `language` get a warning. `on_progress` takes the rows done and their total, in place of a
    progress bar. Of several processes only the main one calls this, and the others call `help_main_process`.
    """
    with _with_helpers(extractor) as find_terms, rereadable(path) as local, ExitStack() as stack:
        version, reading = _version_of(local), Reading(input_name(path), options)
        # A first pass meets a broken line now rather than hours in, and finds the columns and the number of rows.
        total, columns, notes = _survey(local, Reading(reading.name, options), language)
        columns.adds_polarities = bool(extractor.task.polarities)
        if output is not None:
            key = digest(repr((content_hash(local), options, extractor.fingerprint, __version__)))[:12]
            find_terms = stack.enter_context(_resumable(find_terms, output, key, total))
        # Records on a terminal show the progress themselves.
        has_bar = not on_progress and (output or not os.isatty(1))
        bar = stack.enter_context(tqdm(total=total, unit="row", disable=None if has_bar else True))
        done = terms_found = 0

        def records() -> Iterator[tuple[Record, Fields]]:
            nonlocal done, terms_found
            rows = table_rows(read_table(local, reading), reading)
            while chunk := _next_chunk(rows, WATCHED_CHUNK_ROWS if on_progress else CHUNK_ROWS):
                if _version_of(local) != version:
                    raise reading.error("the file changed while it was being read")
                if on_progress:
                    on_progress(done, total)
                for row, terms in zip(chunk, find_terms([row.text for row in chunk]), strict=True):
                    terms_found += len(terms)
                    yield {"text": row.text, "terms": terms}, row.fields
                done += len(chunk)
                bar.update(len(chunk))

        write_records(records(), columns, output)
    found = f"Found {counted(terms_found, 'term')} in {counted(total, 'row')}."
    if total and not terms_found:
        found += " Check that the file holds reviews of the kind that the model was trained on."
    logger.info(found)
    return total, [found, *notes]


def help_main_process(extractor: Extractor) -> None:
    while texts := distributed.from_main(list[str]()):
        distributed.sharded(extractor, texts)
    distributed.stop()


@contextmanager
def _with_helpers(extractor: Extractor) -> Iterator[FindTerms]:
    """Yield a function that shares its texts with the other processes. No texts tell them that the work is over."""
    try:
        yield lambda texts: distributed.sharded(extractor, distributed.from_main(texts))
    except (PSTError, OSError):  # After any other failure they may be mid-task, and the launcher ends them.
        distributed.from_main([])
        distributed.stop()
        raise
    distributed.from_main([])
    distributed.stop()


def _version_of(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_size, status.st_mtime_ns


def _survey(path: Path, reading: Reading, language: str | None) -> tuple[int, InputColumns, list[str]]:
    """Read the whole input once. Return its number of rows, its other columns, and the notes logged about it."""
    table = read_table(path, reading)
    columns = InputColumns(table.arrow_schema)
    total = 0

    def texts() -> Iterator[str]:
        nonlocal total
        for row in table_rows(table, reading):
            total += 1
            columns.add(row.fields)
            yield row.text

    sample = sample_texts(texts())
    notes = [reading.describe(counted(total, "row"))]
    logger.info(notes[0])
    if warning := language_warning(sample, language, reading.name):
        logger.warning(warning)
        notes.append(warning)
    return total, columns, notes


def _next_chunk(rows: Iterator[Row], size: int) -> list[Row]:
    chunk, characters = list[Row](), 0
    while len(chunk) < size and characters < CHUNK_CHARACTERS and (row := next(rows, None)):
        chunk.append(row)
        characters += len(row.text)
    return chunk


@contextmanager
def _resumable(find_terms: FindTerms, output: Path, key: str, total: int) -> Iterator[FindTerms]:
    """Keep a journal beside the output, with a line of terms for each row, and replay what it holds already."""

    def replay_or_find(texts: list[str]) -> list[list[Term]]:
        replayed = [json.loads(line) for line in islice(journal, len(texts))]
        found = find_terms(texts[len(replayed) :]) if len(replayed) < len(texts) else []
        journal.writelines(f"{json.dumps(terms)}\n".encode() for terms in found)
        journal.flush()
        return replayed + found

    # The name holds the settings' key, so that a mistyped command cannot destroy the progress of the right one.
    path = output.with_name(f"{output.name}.{key}.progress")
    with sole_writer(output, ".lock"):
        earlier = list(output.parent.glob(f"{glob.escape(output.name)}.{'?' * len(key)}.progress"))
        if earlier and path not in earlier:
            logger.warning("The unfinished %s had another input, model or options; starting from row 1.", output)
        with path.open("ab+") as journal:
            journal.seek(0)
            if sizes := [len(line) for line in takewhile(_is_whole, journal)]:
                logger.info(f"Resuming after row {len(sizes):,} of {total:,}.")
            journal.truncate(sum(sizes))
            journal.seek(0)
            yield replay_or_find
        for finished in (path, *earlier):
            finished.unlink(missing_ok=True)


def _is_whole(line: bytes) -> bool:
    """Check a line of the journal: a crash can cut the last one short, and a power cut can leave zeros."""
    try:
        return line.endswith(b"\n") and isinstance(json.loads(line), list)
    except ValueError:
        return False
