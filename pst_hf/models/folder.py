"""The folder that a run turns into a model: its paths, and which files are ours. docs/runs.md has the format."""

import re
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from pst_hf.errors import PSTError
from pst_hf.utils import files

FORMAT_VERSION = 1

MANIFEST = "run.json"
RESULTS = "results.json"
CARD = "README.md"
REPORT = "report.html"
# It lands last, so a folder that has it is finished, and no library loads one that has not.
MODEL_CONFIG = "config.json"
WEIGHTS, TOKENIZER = "model.safetensors", "tokenizer.json"
STAGES = "stages"
DISCRIMINATOR = "discriminator"
TENSORBOARD = "tensorboard"
SPLITS = ("train", "validation", "test")
# Folders that are ours with all that they hold.
_WHOLE_FOLDERS = (STAGES, DISCRIMINATOR, TENSORBOARD)


def hub_name(name: str | None) -> str | None:
    """Return the name if it names a Hub repository or a built-in model, and None for a local path."""
    return name if name and re.fullmatch(r"\w[\w.-]*(/[\w.-]+)?", name) and not Path(name).exists() else None


def check_holds_model(folder: str | Path) -> None:
    if not Path(folder).is_dir():
        raise PSTError(f"there is no model folder {folder}.")
    if not Path(folder, MODEL_CONFIG).is_file():
        advice = " Its run is unfinished: the same train command resumes it." if RunFolder(folder).started else ""
        raise PSTError(f"{folder} holds no model: it has no {MODEL_CONFIG}.{advice}")


def model_files(architecture: str) -> list[str]:
    """List all the files that loading the model takes."""
    code = ["bilstm.py"] if architecture == "bilstm" else []
    return [MODEL_CONFIG, WEIGHTS, TOKENIZER, "tokenizer_config.json", *code]


def data_file(split: str) -> str:
    return f"data/{split}.jsonl"


def predictions_file(split: str) -> str:
    return f"predictions/{split}.jsonl"


def round_file(number: int) -> str:
    return f"rounds/{number}.jsonl"


class RunFolder:
    """A run's folder. `run.json` lists each file before it is written, so that only our own are ever replaced."""

    def __init__(self, path: str | Path) -> None:
        self.path = Path(path)

    @property
    def started(self) -> bool:
        return (self.path / MANIFEST).is_file()

    @property
    def finished(self) -> bool:
        return self.started and (self.path / MODEL_CONFIG).is_file()

    def manifest(self) -> dict[str, Any]:
        return self._read_versioned(MANIFEST)

    def stored_results(self) -> dict[str, Any]:
        """Return `results.json` as it is. `run.results.Results.read` gives it typed."""
        return self._read_versioned(RESULTS)

    def read_rows(self, name: str) -> list[Any]:
        return files.read_json_lines(self.path / name)

    def texts(self, split: str) -> list[str]:
        """Return the texts of a split or of the `pool`, if the run is finished and has any."""
        has_file = self.finished and (self.path / data_file(split)).is_file()
        return [row["text"] for row in self.read_rows(data_file(split))] if has_file else []

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Keep other runs out of the folder. The operating system frees the lock however the process ends."""
        lock = FileLock(self.path / ".lock", timeout=0)
        try:
            self.path.mkdir(parents=True, exist_ok=True)
            held = lock.acquire()
        except Timeout:
            raise PSTError(f"another run is using {self.path}. Wait for it, or choose another --output_dir.") from None
        except OSError as error:
            raise PSTError(f"cannot write to the output_dir {self.path}: {error.strerror}.") from error
        with held:
            yield

    def start(self, identity: dict[str, Any], names: Iterable[str]) -> None:
        """Begin a run that will write `names`, among others."""
        self._write_manifest({"format_version": FORMAT_VERSION, **identity, "files": []}, names)

    def update_manifest(self, changes: dict[str, Any]) -> None:
        files.write_json(self.path / MANIFEST, self.manifest() | changes)

    def claim(self, *names: str) -> None:
        """Record that these files, given relative to the folder, are about to be ours."""
        self._write_manifest(self.manifest(), names)

    def write_rows(self, name: str, rows: Iterable[Any]) -> None:
        files.write_json_lines(self._claimed_path(name), rows)

    def copy_in(self, source: Path, name: str) -> None:
        with files.replacing(self._claimed_path(name)) as partial:
            shutil.copyfile(source, partial)

    def _claimed_path(self, name: str) -> Path:
        self.claim(name)
        (self.path / name).parent.mkdir(exist_ok=True)
        return self.path / name

    def remove_stages(self) -> None:
        if (self.path / STAGES).exists():
            shutil.rmtree(self.path / STAGES)

    def clear(self) -> None:
        """Delete what the run wrote. If this is interrupted, `discarded` tells the next run to go on with it."""
        manifest = self.manifest()
        (self.path / MODEL_CONFIG).unlink(missing_ok=True)
        self.update_manifest({"discarded": True})
        for name in manifest["files"]:
            path = self.path / name
            if name in _WHOLE_FOLDERS and path.is_dir():
                shutil.rmtree(path)
            elif ".." not in Path(name).parts and not Path(name).anchor:
                path.unlink(missing_ok=True)
                for suffix in (files.PARTIAL_SUFFIX, files.PARTIAL_LOCK_SUFFIX):
                    path.with_name(path.name + suffix).unlink(missing_ok=True)
                if path.parent != self.path:
                    with suppress(OSError):  # it holds more
                        path.parent.rmdir()
        (self.path / MANIFEST).unlink()

    def _write_manifest(self, manifest: dict[str, Any], names: Iterable[str]) -> None:
        ours = manifest["files"]
        new = [name for name in dict.fromkeys(names) if name not in ours and Path(name).parts[0] not in ours]
        if foreign := [name for name in new if (self.path / name).exists()]:
            raise PSTError(
                f"{self.path} holds {', '.join(foreign)}, which the run would replace and which no run of pst-hf "
                "wrote. Move what is there, or choose another --output_dir."
            )
        if new:
            files.write_json(self.path / MANIFEST, manifest | {"files": [*ours, *new]})

    def _read_versioned(self, name: str) -> dict[str, Any]:
        try:
            stored = files.read_json(self.path / name)
            newer = stored["format_version"] > FORMAT_VERSION
        except (ValueError, KeyError, TypeError) as error:
            raise PSTError(f"{self.path / name} is damaged, or no run of pst-hf wrote it.") from error
        if newer:
            raise PSTError(f"{self.path} has format {stored['format_version']}, from a newer pst-hf. Upgrade to it.")
        return stored
