"""Extracting from a file of any size, in a way that an interruption does not undo."""

import glob
import hashlib
import json
import logging
import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, closing, contextmanager
from itertools import islice
from pathlib import Path
from typing import NamedTuple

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
from pst_hf.utils.files import sole_writer

logger = logging.getLogger(__name__)

CHUNK_ROWS = 2000
WATCHED_CHUNK_ROWS = 50
CHUNK_CHARACTERS = 1_000_000
PROGRESS_SUFFIX = ".progress"
_NO_MORE_TEXTS: list[str] = []

FindTerms = Callable[[list[str]], list[list[Term]]]
OnProgress = Callable[[int, int], None]


class Outcome(NamedTuple):
    """The counts of an extraction, and what it logged about the input."""

    rows: int
    terms: int
    notes: list[str]


def extract_file(
    extractor: Extractor,
    path: str | Path,
    output: Path | None,
    options: ReadOptions,
    *,
    language: str | None = None,
    on_progress: OnProgress | None = None,
) -> Outcome:
    """Write one record for each row, and warn of texts that are not in the model's `language`.

    `on_progress` is called often, with the rows done and their total, in place of a progress bar. Of several
    processes, the main one reads and writes and hands texts to the others, whose outcome is empty.
    """
    if not distributed.is_main():
        while texts := distributed.from_main(_NO_MORE_TEXTS):
            distributed.sharded(extractor, texts)
        distributed.stop()
        return Outcome(0, 0, [])

    def find_terms(texts: list[str]) -> list[list[Term]]:
        return distributed.sharded(extractor, distributed.from_main(texts))

    def dismiss_others() -> None:
        distributed.from_main(_NO_MORE_TEXTS)
        distributed.stop()

    try:
        outcome = _extract(find_terms, extractor, path, output, options, language, on_progress)
    except (PSTError, OSError):  # After any other failure they may be mid-task, and the launcher ends them.
        dismiss_others()
        raise
    dismiss_others()
    return outcome


def _extract(
    find_terms: FindTerms,
    extractor: Extractor,
    path: str | Path,
    output: Path | None,
    options: ReadOptions,
    language: str | None,
    on_progress: OnProgress | None,
) -> Outcome:
    with ExitStack() as stack:
        local = stack.enter_context(rereadable(path))
        version = _version_of(local)
        # A first pass meets a broken line now rather than hours in, and finds the columns and the number of rows.
        total, columns, notes = _survey(local, Reading(input_name(path), options), language)
        columns.adds_polarities = bool(extractor.task.polarities)
        if output is not None:
            settings = repr((content_hash(local), options, extractor.fingerprint, __version__))
            journal = stack.enter_context(_journal_for(output, settings))
            if journal.rows:
                logger.info("Resuming after row %s of %s.", f"{journal.rows:,}", f"{total:,}")
            find_terms = journal.remembering(find_terms)
        # Records on a terminal show the progress themselves.
        has_bar = not on_progress and (output or not os.isatty(1))
        bar = stack.enter_context(tqdm(total=total, unit="row", disable=None if has_bar else True))
        done = terms_found = 0

        def records() -> Iterator[tuple[Record, Fields]]:
            nonlocal done, terms_found
            reading = Reading(input_name(path), options)
            rows = table_rows(read_table(local, reading), reading)
            for chunk in _chunks(rows, WATCHED_CHUNK_ROWS if on_progress else CHUNK_ROWS):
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
    logger.info("Found %s in %s.", counted(terms_found, "term"), counted(total, "row"))
    return Outcome(total, terms_found, notes)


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


def _chunks(rows: Iterable[Row], size: int) -> Iterator[list[Row]]:
    chunk, characters = [], 0
    for row in rows:
        chunk.append(row)
        characters += len(row.text)
        if len(chunk) == size or characters >= CHUNK_CHARACTERS:
            yield chunk
            chunk, characters = [], 0
    if chunk:
        yield chunk


class _Journal:
    """A file of the terms found so far, a line for each row. Resuming writes the output afresh and replays them."""

    def __init__(self, path: Path) -> None:
        self.file = path.open("ab+")
        self.file.seek(0)
        self.rows = size = 0
        for line in self.file:
            if not _is_whole(line):
                break
            self.rows += 1
            size += len(line)
        self.file.truncate(size)
        self.file.seek(0)

    def remembering(self, find_terms: FindTerms) -> FindTerms:
        def replay_or_find(texts: list[str]) -> list[list[Term]]:
            replayed = [json.loads(line) for line in islice(self.file, len(texts))]
            if len(replayed) == len(texts):
                return replayed
            found = find_terms(texts[len(replayed) :])
            self.file.write("".join(json.dumps(terms) + "\n" for terms in found).encode())
            self.file.flush()
            return replayed + found

        return replay_or_find

    def close(self) -> None:
        self.file.close()


def _is_whole(line: bytes) -> bool:
    """Check a line of the journal: a crash can cut the last one short, and a power cut can leave zeros."""
    try:
        return line.endswith(b"\n") and isinstance(json.loads(line), list)
    except ValueError:
        return False


@contextmanager
def _journal_for(output: Path, settings: str) -> Iterator[_Journal]:
    # The name holds the settings, so that a mistyped command cannot destroy the progress of the right one.
    path = output.with_name(f"{output.name}.{hashlib.sha256(settings.encode()).hexdigest()[:12]}{PROGRESS_SUFFIX}")
    with sole_writer(output, ".lock"):
        earlier = list(output.parent.glob(f"{glob.escape(output.name)}.{'?' * 12}{PROGRESS_SUFFIX}"))
        if earlier and path not in earlier:
            logger.warning("The unfinished %s had another input, model or options; starting from row 1.", output)
        with closing(_Journal(path)) as journal:
            yield journal
        for finished in (path, *earlier):
            finished.unlink(missing_ok=True)
