"""The plots of docs/results.md."""

from pathlib import Path

import matplotlib
from matplotlib.figure import Figure

from study.tables import Row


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


def _save(figure: Figure, path: Path) -> None:
    """The same results give the same bytes."""
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "pst-hf"}):
        figure.savefig(path, metadata={"Date": None})
