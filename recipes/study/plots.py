"""The plots of the results."""

from pathlib import Path
from statistics import fmean, stdev

import matplotlib
from matplotlib.figure import Figure

from study.tables import Row

CURVE_TITLES = {"lap14": "Laptops", "res14": "Restaurants"}
CURVES = {
    "pst-hf": {0: "no_labels", 50: "labels_50", 450: "auto"},
    "Plain fine-tuning": {50: "plain_50", 450: "default_supervised_450"},
}


def plot_gains(rows: list[Row], path: Path) -> None:
    gains = [(row, row.gain) for row in reversed(rows) if row.gain]
    figure = Figure(figsize=(8, 1.2 + 0.28 * len(gains)), layout="constrained")
    axes = figure.subplots()
    names = [f"{row.data_set}: {row.variant} over {row.against or 'its baseline'}" for row, _ in gains]
    axes.axvline(0, color="grey", linewidth=0.8)
    axes.hlines(names, [gain.low for _, gain in gains], [gain.high for _, gain in gains])
    axes.scatter([gain.mean for _, gain in gains], names, label="here, with its 95% interval")
    published = [(row.published_gain, name) for (row, _), name in zip(gains, names, strict=True)]
    if known := [(gain, name) for gain, name in published if gain is not None]:
        axes.scatter(*zip(*known, strict=True), marker="x", label="the paper, at its own size")
    axes.set_xlabel("Gain in test F1")
    figure.legend(loc="outside upper right", ncols=2, frameon=False)
    _save(figure, path)


def plot_rounds(rows: list[Row], path: Path) -> None:
    rows = [row for row in rows if row.runs[0]["rounds"] and row.data_set == rows[0].data_set]
    figure = Figure(figsize=(8, 2.6), layout="constrained")
    panels = figure.subplots(1, max(1, len(rows)), sharex=True, sharey=True, squeeze=False)[0]
    for axes, row in zip(panels, rows, strict=False):
        for run in row.runs:
            scores = [run["baseline"]["validation_f1"], *(each["validation"] for each in run["rounds"])]
            axes.plot([100 * score for score in scores], marker=".")
        axes.set(title=f"{row.data_set}: {row.variant}", xlabel="Round")
        axes.locator_params(integer=True)
    panels[0].set_ylabel("Validation F1")
    _save(figure, path)


def plot_labels(rows: list[Row], path: Path) -> None:
    """Plot test F1 against all the labelled sentences that a run had, those for validation included."""
    figure = Figure(figsize=(7.5, 2.8), layout="constrained")
    found = {(row.data_set, row.variant): [100 * run["final"]["f1"] for run in row.runs] for row in rows}
    for axes, (data_set, title) in zip(figure.subplots(1, 2, sharey=True), CURVE_TITLES.items(), strict=True):
        for name, variants in CURVES.items():
            points = {size: found[data_set, each] for size, each in variants.items() if (data_set, each) in found}
            spreads = [stdev(scores) if len(scores) > 1 else 0 for scores in points.values()]
            axes.errorbar(list(points), list(map(fmean, points.values())), spreads, marker="o", capsize=3, label=name)
        axes.set(title=title, xlabel="Labelled sentences")
        axes.set_xticks([0, 50, 450], ["0", "50", "300 + 150\nfor validation"])
        axes.margins(x=0.12)
        axes.grid(axis="y", alpha=0.3)
    figure.axes[0].set_ylabel("Test F1 of the terms")
    figure.axes[-1].legend(loc="lower right", frameon=False)
    _save(figure, path)


def _save(figure: Figure, path: Path) -> None:
    """The same results give the same bytes."""
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "pst-hf"}):
        figure.savefig(path, metadata={"Date": None})
