"""The stored results, gathered into the rows of each table."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from study.gains import Gain, paired_gain
from study.grid import GRID, study_of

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
    def published_gain(self) -> float | None:
        before = self.published("f1", self.against) if self.against else self.published("baseline")
        after = self.published("f1")
        return after - before if before and after else None


def measured_tables(runs: dict[str, Result], study: str, size: str) -> dict[str, list[Row]]:
    """Gather a study's tables. Each leaves out a data set whose runs all stand in earlier tables."""
    tables: dict[str, list[Row]] = {name: [] for name, table in GRID["tables"].items() if study_of(table) == study}
    shown: set[tuple[str, str]] = set()
    for name in tables:
        for data_set in GRID["tables"][name]["data_sets"]:
            rows = list(_rows(GRID["tables"][name], runs, size, data_set))
            if keys := {(data_set, row.variant) for row in rows} - shown:
                tables[name] += rows
                shown |= keys
    return tables


def _rows(table: dict[str, Any], stored: dict[str, Result], size: str, data_set: str) -> Iterator[Row]:
    def by_seed(variant: str) -> dict[str, Result]:
        prefix = f"{size}/{data_set}/{variant}-"
        return {name.removeprefix(prefix): stored[name] for name in sorted(stored) if name.startswith(prefix)}

    against = table.get("against")
    others = by_seed(against) if against else {}
    for variant in table["variants"]:
        # A gain needs both of its runs.
        runs = {seed: run for seed, run in by_seed(variant).items() if not against or seed in others}
        if runs:
            before = [others[seed]["final"] if against else run["baseline"] for seed, run in runs.items()]
            has_gain = variant != against and "measure" not in table and all(run["rounds"] for run in runs.values())
            gain = paired_gain(before, [run["final"] for run in runs.values()]) if has_gain else None
            yield Row(data_set, variant, list(runs.values()), against, gain)
