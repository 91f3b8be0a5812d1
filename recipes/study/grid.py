"""Which runs a table is made of, and the settings of each."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

CONFIGS = Path(__file__).parents[1] / "configs"
GRID: dict[str, Any] = yaml.safe_load((CONFIGS / "experiments.yaml").read_bytes())


@dataclass(frozen=True)
class Experiment:
    size: str
    data_set: str
    variant: str
    seed: int

    @property
    def name(self) -> str:
        return f"{self.size}/{self.data_set}/{self.variant}-{self.seed}"

    def settings(self) -> dict[str, Any]:
        """Its files are under `data/`."""
        size, variant = GRID["sizes"][self.size], GRID["variants"][self.variant]
        paper = CONFIGS / "paper" / f"{self.data_set}.yaml"
        settings = dict(GRID["other_data_sets"].get(self.data_set) or yaml.safe_load(paper.read_bytes()))
        settings.pop("output_dir", None)
        settings |= size["settings"] | size["data_sets"].get(self.data_set, {})
        return settings | variant.get("settings", {}) | variant.get(self.size, {}) | {"seed": self.seed}


def experiments(table: str, size: str, seeds: list[int]) -> list[Experiment]:
    """By seed, so that a table that is cut short has whole seeds."""
    entry = GRID["tables"][table]
    return [
        Experiment(size, data_set, variant, seed)
        for seed in seeds
        for data_set in entry["data_sets"]
        for variant in entry["variants"]
        if size in entry.get("sizes", GRID["sizes"])
    ]
