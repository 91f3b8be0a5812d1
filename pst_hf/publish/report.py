"""A run's `report.html`: one page with no scripts. It quotes the user's data, so it is never pushed."""

import math
import random
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined

from pst_hf.inference.discriminator import ACCEPT_AT
from pst_hf.metrics.scores import find_errors
from pst_hf.models.folder import REPORT, RunFolder, data_file, predictions_file, round_file
from pst_hf.publish.wording import shared_variables, used_pool
from pst_hf.run.results import Results
from pst_hf.text.tags import term_class
from pst_hf.utils.files import write_text

HISTOGRAM_BINS = 30

Row = dict[str, Any]


class Axis:
    """A chart's axis around some values, with ticks at round numbers."""

    def __init__(self, values: Sequence[float], least_step: float) -> None:
        span = max(max(values) - min(values), 4 * least_step)
        unit = 10 ** math.floor(math.log10(span / 4))
        step = next(unit * factor for factor in (1, 2, 5, 10) if span / (unit * factor) <= 5)
        first = math.floor(min(values) / step)
        self.ticks = [index * step for index in range(first, max(math.ceil(max(values) / step), first + 1) + 1)]

    def place(self, value: float) -> float:
        """Place a value from 0 at the first tick to 100 at the last."""
        return round(100 * (value - self.ticks[0]) / (self.ticks[-1] - self.ticks[0]), 2)


def write_report(folder: RunFolder) -> None:
    results = Results.read(folder)
    offered = [row | {"round": r.round} for r in results.rounds for row in folder.read_rows(round_file(r.round))]
    scores = [results.baseline.validation, *(each.validation for each in results.rounds)]
    jinja = Environment(loader=PackageLoader("pst_hf.publish"), autoescape=True, undefined=StrictUndefined)
    jinja.trim_blocks = jinja.lstrip_blocks = True
    page = jinja.get_template("report.html").render(
        shared_variables(results),
        name=folder.path.resolve().name,
        used_pool=used_pool(results),
        f1=[100 * each["f1"] for each in scores if each],
        kept=[row for row in offered if row["kept"] and row["terms"]],
        rejected=[row for row in offered if not row["kept"]],
        histogram=offered and _histogram(folder.read_rows(data_file("pool")), offered),
        errors=results.split and _errors(folder, results.split),
        ACCEPT_AT=ACCEPT_AT,
        Axis=Axis,
        term_class=term_class,
        shuffled=lambda rows: random.Random(0).sample(rows, len(rows)),
    )
    write_text(folder.path / REPORT, page)


def _histogram(pool: list[Row], offered: list[Row]) -> dict[str, Any] | None:
    """Count each round's sentences by their ease, which only a curriculum scores."""
    ease = {row["text"]: row["ease"] for row in pool if row["ease"] is not None and math.isfinite(row["ease"])}
    if not (scored := [(ease[row["text"]], row["round"]) for row in offered if row["text"] in ease]):
        return None
    edges = np.histogram_bin_edges(list(ease.values()), HISTOGRAM_BINS)
    counts, _ = np.histogramdd(np.array(scored), [edges, np.arange(offered[-1]["round"] + 1) + 0.5])
    return {"edges": edges.tolist(), "bins": counts.astype(int).tolist(), "tallest": counts.sum(axis=1).max()}


def _errors(folder: RunFolder, split: str) -> dict[str, list[Row]]:
    """List by kind each wrong or missed term, with its text and the right terms that it overlaps."""
    found = defaultdict(list)
    for row, gold in zip(folder.read_rows(predictions_file(split)), folder.read_rows(data_file(split)), strict=True):
        for kind, term, right in find_errors(row["terms"], gold["terms"]):
            found[kind].append({"text": gold["text"], "term": term, "right": right})
    return dict(found)
