"""Remembering what a model gave for each text, so that it reads no text twice."""

import hashlib
import logging
import sqlite3
from collections.abc import Callable, Sequence
from contextlib import closing, nullcontext, suppress
from itertools import accumulate, groupby
from pathlib import Path

from pst_hf.utils.progress import progress_bar

logger = logging.getLogger(__name__)

# So many characters are read between two saves, which is all that an interruption can lose.
CHUNK_CHARACTERS = 250_000


class Cache:
    """Outputs by a hash of the model and the text. The file holds no text. Without a folder, nothing is kept."""

    def __init__(self, folder: Path | None) -> None:
        self._path = folder / "cache.sqlite" if folder else None

    def outputs(
        self, model: str, texts: Sequence[str], compute: Callable[[list[str]], Sequence[bytes]], activity: str
    ) -> list[bytes]:
        """Return the output for each text, calling `compute` only for those that this `model` has not seen."""
        keys = {text: hashlib.sha256(f"{model}\0{text}".encode(errors="replace")).digest()[:16] for text in texts}
        known = self._load(list(keys.values()))
        # Texts of like length are batched with little padding.
        missing = sorted((text for text, key in keys.items() if key not in known), key=len)
        totals = accumulate(map(len, missing))
        chunks = [list(own) for _, own in groupby(missing, lambda _: next(totals) // CHUNK_CHARACTERS)]
        with progress_bar(activity, len(missing), "text") if len(chunks) > 1 else nullcontext() as bar:
            for chunk in chunks:
                computed = dict(zip(map(keys.__getitem__, chunk), compute(chunk), strict=True))
                self._store(computed)
                known |= computed
                if bar is not None:
                    bar.update(len(chunk))
        return [known[keys[text]] for text in texts]

    def _load(self, keys: list[bytes]) -> dict[bytes, bytes]:
        if self._path and self._path.exists():
            try:
                with closing(sqlite3.connect(self._path)) as database:
                    query = "SELECT key, value FROM outputs WHERE key = ?"
                    return dict(row for key in keys for row in database.execute(query, [key]))
            except sqlite3.DatabaseError as error:
                logger.warning(f"The cache {self._path} cannot be read, so it is made again: {error}")
                with suppress(OSError):
                    self._path.unlink()
        return {}

    def _store(self, outputs: dict[bytes, bytes]) -> None:
        if self._path:
            try:
                self._path.parent.mkdir(parents=True, exist_ok=True)
                with closing(sqlite3.connect(self._path)) as database, database:
                    database.execute("CREATE TABLE IF NOT EXISTS outputs (key BLOB PRIMARY KEY, value BLOB)")
                    database.executemany("INSERT OR REPLACE INTO outputs VALUES (?, ?)", outputs.items())
            except (OSError, sqlite3.DatabaseError) as error:
                logger.warning(f"The cache {self._path} cannot be written, so this run goes on without it: {error}")
                self._path = None
