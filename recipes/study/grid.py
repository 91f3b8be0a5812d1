"""Which runs a table is made of, and the settings of each."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from pst_hf.utils.files import read_json_lines

CONFIGS = Path(__file__).parents[1] / "configs"
GRID: dict[str, Any] = yaml.safe_load((CONFIGS / "experiments.yaml").read_bytes())
# The page of each study, in docs/.
PAGES = {"default": "results.md", "paper": "paper.md"}


@dataclass(frozen=True)
class Experiment:
    size: str
    data_set: str
    variant: str
    seed: int

    @property
    def name(self) -> str:
        return f"{self.size}/{self.data_set}/{self.variant}-{self.seed}"

    @property
    def study(self) -> str:
        return next(study_of(table) for table in GRID["tables"].values() if self.variant in table["variants"])

    def settings(self) -> dict[str, Any]:
        """Return the run's settings, which name its files under `data/`."""
        from pst_hf.config import MethodSettings
        from pst_hf.methods import METHODS

        size, variant = GRID["sizes"][self.size], GRID["variants"][self.variant]
        paper = CONFIGS / "paper" / f"{self.data_set}.yaml"
        shared = GRID["other_data_sets"].get(self.data_set) or yaml.safe_load(paper.read_bytes())
        shared = shared | size["settings"] | size["data_sets"].get(self.data_set, {})
        own = variant.get("settings", {}) | variant.get(self.size, {}) | {"seed": self.seed}
        method = METHODS.get((shared | own)["method"], METHODS["distill"])
        dropped = ["output_dir", *method.unread(vars(MethodSettings()))]
        return {name: value for name, value in shared.items() if name not in dropped} | own


def study_of(table: dict[str, Any]) -> str:
    return table.get("study", "paper")


def stored_runs(results: Path) -> dict[str, dict[str, Any]]:
    """Read the runs by name. Each study's file has a line for each run."""
    files = [results / f"{study}.jsonl" for study in PAGES]
    return {run["name"]: run for file in files if file.exists() for run in read_json_lines(file)}


def experiments(table: str, size: str, seeds: list[int]) -> list[Experiment]:
    """List a table's runs by seed, so that a table that is cut short has whole seeds."""
    entry = GRID["tables"][table]
    return [
        Experiment(size, data_set, variant, seed)
        for seed in seeds
        for data_set in entry["data_sets"]
        for variant in entry["variants"]
        if size in entry.get("sizes", GRID["sizes"])
    ]
