"""Hashing files, and writing them so that they appear whole or not at all."""

import hashlib
import json
import os
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path
from typing import Any, NamedTuple

PARTIAL_SUFFIX = ".partial"
PARTIAL_LOCK_SUFFIX = ".partial.lock"


class _Batch(NamedTuple):
    cleanup: ExitStack
    written: dict[Path, Path]


_batch: ContextVar[_Batch | None] = ContextVar("batch", default=None)


def sync(path: Path) -> None:
    """Put a file's bytes on the disk, so that a rename after it cannot outlive them in a power cut."""
    with path.open("rb+") as file:
        os.fsync(file.fileno())


def digest(value: Any) -> str:
    """Compute a short hash of anything that JSON can hold."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:16]


def file_hash(path: str | Path) -> str:
    """Compute the SHA-256 of a file's bytes, in hexadecimal."""
    with Path(path).open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def sync_tree(folder: Path) -> None:
    for path in folder.rglob("*"):
        if path.is_file():
            sync(path)


@contextmanager
def sole_writer(path: Path, lock_suffix: str) -> Iterator[None]:
    """Raise `BlockingIOError` if another process or thread is writing `path`.

    The system frees the lock however a process ends, and the next writer removes the file that a killed one left.
    """
    from filelock import FileLock, Timeout  # slow to import, and `--help` needs none

    lock = FileLock(path.with_name(path.name + lock_suffix), blocking=False)
    try:
        lock.acquire()
    except Timeout:
        raise BlockingIOError(f"another command is writing {path}. Wait for it, or choose another output.") from None
    try:
        yield
    finally:
        # Before the release, or it could be the next writer's lock by then. Windows refuses, and filelock removes it.
        with suppress(OSError):
            Path(lock.lock_file).unlink()
        lock.release()


@contextmanager
def together() -> Iterator[None]:
    """Hold back the files that `replacing` writes in the block, and rename them only once all are on the disk."""
    with ExitStack() as cleanup:
        token = _batch.set(batch := _Batch(cleanup, {}))
        cleanup.callback(_batch.reset, token)
        yield
        for partial, path in batch.written.items():
            partial.replace(path)


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a neighbouring path to write to, which becomes `path` if the block ends without an error."""
    if path.is_dir():  # The rename would fail only after the other files of a batch had been renamed.
        raise IsADirectoryError(f"the output {path} is a folder")
    partial = path.with_name(path.name + PARTIAL_SUFFIX)
    with ExitStack() as own:
        batch = _batch.get()
        cleanup = batch.cleanup if batch else own
        cleanup.enter_context(sole_writer(path, PARTIAL_LOCK_SUFFIX))
        cleanup.callback(partial.unlink, missing_ok=True)
        yield partial
        sync(partial)
        if batch:
            batch.written[partial] = path
        else:
            partial.replace(path)


def write_text(path: Path, text: str) -> None:
    with replacing(path) as partial:
        # Half an emoji cannot be UTF-8; escaped, it reads back from JSON unchanged.
        partial.write_text(text, encoding="utf-8", errors="backslashreplace", newline="\n")


def write_json(path: Path, value: Any) -> None:
    write_text(path, json.dumps(value, indent=2, ensure_ascii=False) + "\n")


def read_json(path: Path) -> Any:
    return json.loads(path.read_text(encoding="utf-8"))


def write_json_lines(path: Path, rows: Iterable[Any]) -> None:
    write_text(path, "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows))


def read_json_lines(path: Path) -> list[Any]:
    """Read back a file that `write_json_lines` wrote. Users' files go through `pst_hf.data`."""
    with path.open(encoding="utf-8", newline="\n") as file:
        return [json.loads(line) for line in file]
