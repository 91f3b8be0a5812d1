"""Caching stages. Each is a function of its inputs that commits a folder by rename, and is skipped if that exists."""

import time
from collections.abc import Callable, Container
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from filelock import FileLock

from pst_hf.run.migrations import ANY_KEY
from pst_hf.training.running import remove_checkpoints
from pst_hf.utils import distributed, files

# Raise it when a stage would give another result for the same inputs, so that a shared cache is not misread.
STAGE_VERSION = 1
RECEIPT = "stage.json"
ROWS = "rows.jsonl"


@dataclass(frozen=True)
class Stage:
    folder: Path
    key: str
    seconds: float
    cpu_seconds: float


@dataclass
class StageStore:
    """The folder of finished stages. A `shared` one serves several runs, so nothing in it is pruned."""

    root: Path
    shared: bool
    visited: list[Stage] = field(default_factory=list)

    @property
    def seconds(self) -> float:
        return sum(stage.seconds for stage in self.visited)

    def run(self, name: str, inputs: Any, build: Callable[[Path], None]) -> Stage:
        """Have every process call `build` on one folder, unless a stage with this name and these inputs is done."""
        key = files.digest([STAGE_VERSION, name, inputs])
        folder = self.root / f"{name}-{key}"
        partial = folder.with_name(folder.name + files.PARTIAL_SUFFIX)
        with ExitStack() as stack:

            def begin() -> bool:
                self.root.mkdir(parents=True, exist_ok=True)
                if self.shared:
                    stack.enter_context(FileLock(folder.with_name(folder.name + ".lock")))
                for target in (folder, partial):
                    if (migrated := target.with_name(target.name.replace(key, ANY_KEY))).exists():
                        migrated.rename(target)
                if not folder.exists():
                    partial.mkdir(exist_ok=True)
                return folder.exists()

            if not distributed.on_main(begin):
                clock, cpu = time.perf_counter(), time.process_time()
                build(partial)
                receipt = {"seconds": time.perf_counter() - clock, "cpu_seconds": time.process_time() - cpu}
                distributed.on_main(lambda: _commit(partial, folder, receipt))
        stage = Stage(folder, key, **distributed.on_main(lambda: files.read_json(folder / RECEIPT)))
        if stage not in self.visited:
            self.visited.append(stage)
        return stage

    def run_on_main(self, name: str, inputs: Any, build: Callable[[Path], None]) -> Stage:
        return self.run(name, inputs, lambda folder: distributed.on_main(lambda: build(folder)))

    def rows(self, name: str, inputs: Any, compute: Callable[[], list[Any]]) -> list[Any]:
        """Run a stage whose result is a list that JSON can hold, and return that list."""

        def build(folder: Path) -> None:
            rows = compute()
            distributed.on_main(lambda: files.write_json_lines(folder / ROWS, rows))

        stage = self.run(name, inputs, build)
        return distributed.on_main(lambda: files.read_json_lines(stage.folder / ROWS))

    def prune(self, keep: Container[str]) -> None:
        """Delete the weights of the stages so far whose keys are not in `keep`. What reads them must be done."""
        spent = [] if self.shared else [stage.folder for stage in self.visited if stage.key not in keep]

        def delete() -> None:
            for weights in [file for folder in spent for file in folder.glob("*.safetensors")]:
                weights.unlink()

        distributed.on_main(delete)


def _commit(partial: Path, folder: Path, receipt: dict[str, float]) -> None:
    remove_checkpoints(partial)
    files.write_json(partial / RECEIPT, receipt)
    files.sync_tree(partial)
    partial.rename(folder)
