"""The stored results, gathered into the rows of each table."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pst_hf.utils.files import read_json
from study.gains import Gain, paired_gain
from study.grid import GRID

Result = dict[str, Any]


@dataclass(frozen=True)
class Row:
    data_set: str
    variant: str
    runs: list[Result]
    against: str | None
    gain: Gain | None

    def published(self, figure: str, variant: str | None = None) -> float | None:
        return GRID["variants"][variant or self.variant].get(figure, {}).get(self.data_set)

    @property
    def trained_on_validation(self) -> bool:
        return all(run.get("f1_before_training_on_validation") is not None for run in self.runs)

    @property
    def published_gain(self) -> float | None:
        before = self.published("f1", self.against) if self.against else self.published("baseline")
        after = self.published("f1")
        return after - before if before and after else None


def measured_tables(results: Path, size: str) -> dict[str, list[Row]]:
    """A table has a data set only if that shows some run which no earlier table has."""
    tables: dict[str, list[Row]] = {name: [] for name in GRID["tables"]}
    shown: set[tuple[str, str]] = set()
    for name, table in GRID["tables"].items():
        for data_set in table["data_sets"]:
            rows = list(_rows(table, results / size / data_set))
            if keys := {(data_set, row.variant) for row in rows} - shown:
                tables[name] += rows
                shown |= keys
    return tables


def _rows(table: dict[str, Any], folder: Path) -> Iterator[Row]:
    against = table.get("against")
    others = _by_seed(folder, against) if against else {}
    for variant in table["variants"]:
        # A gain needs both of its runs.
        runs = {seed: run for seed, run in _by_seed(folder, variant).items() if not against or seed in others}
        if runs:
            before = [others[seed]["final"] if against else run["baseline"] for seed, run in runs.items()]
            has_gain = variant != against and "measure" not in table and all(run["rounds"] for run in runs.values())
            gain = paired_gain(before, [run["final"] for run in runs.values()]) if has_gain else None
            yield Row(folder.name, variant, list(runs.values()), against, gain)


def _by_seed(folder: Path, variant: str) -> dict[str, Result]:
    return {path.stem.rpartition("-")[2]: read_json(path) for path in sorted(folder.glob(f"{variant}-*.json"))}
