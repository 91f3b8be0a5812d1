"""Writing the tables of docs/results.md and docs/paper.md."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from statistics import fmean, stdev

from pst_hf.utils.files import write_text
from study.grid import GRID, PAGES, stored_runs
from study.plots import plot_gains, plot_labels, plot_rounds
from study.tables import Result, Row, measured_tables

START = "<!-- From here, `python recipes/experiments.py report` writes the page. -->"
END = "<!-- It writes up to here. -->"
WHOLE_REVIEW_VARIANTS = ("auto",)


def write_pages(docs: Path, results: Path) -> None:
    """Replace the part of each page that lies between the two marks."""
    runs = stored_runs(results)
    (docs / "images").mkdir(parents=True, exist_ok=True)
    for study, name in PAGES.items():
        text = (docs / name).read_text(encoding="utf-8") if (docs / name).exists() else ""
        parts = [part for size in GRID["sizes"] for part in _sections(study, size, runs, docs / "images")]
        write_text(
            docs / name,
            text.partition(START)[0] + "\n\n".join([START, *parts, END]) + (text.partition(END)[2] or "\n"),
        )


def _sections(study: str, size: str, runs: dict[str, Result], images: Path) -> Iterator[str]:
    tables = {name: rows for name, rows in measured_tables(runs, study, size).items() if rows}
    all_rows, level = [row for rows in tables.values() for row in rows], "###" if study == "paper" else "##"
    if study == "paper" and tables:
        yield from (f"## At the `{size}` size", GRID["sizes"][size]["differs"])
        if len(all_rows) > 1:
            plot_gains(all_rows, images / f"gains-{size}.svg")
            yield f"![Each gain with its interval, beside the paper's](images/gains-{size}.svg)"
    measures: dict[str, Callable[[Row], dict[str, str]]] = {"f1": _f1, "accuracy": _accuracy}
    for name, rows in tables.items():
        measure = GRID["tables"][name].get("measure", "f1")
        # A mean time over different machines would be true of none of them.
        machine = Counter(_machine(run) for row in rows for run in row.runs).most_common(1)[0][0]
        timed = study == "paper" and measure == "f1"
        yield f"{level} {GRID['tables'][name]['title']}"
        yield _table(_names(row) | measures[measure](row) | (_minutes(row, machine) if timed else {}) for row in rows)
        if timed:
            yield f"Minutes are those of the seeds that ran on {machine}."
            yield from _details(rows)
        if name == "few_labels":
            plot_labels(all_rows, images / f"labels-{size}.svg")
        if name == "methods":
            plot_rounds(rows, images / f"rounds-{size}.svg")
            yield f"![Validation F1 by round, for each method and seed](images/rounds-{size}.svg)"
    yield from _whole_reviews(all_rows)


def _f1(row: Row) -> dict[str, str]:
    published = [None if row.against else row.published("baseline"), row.published("f1")]
    with_polarity = [run["final"]["sentiment"]["joint_f1"] for run in row.runs if "sentiment" in run["final"]]
    return {
        "Baseline": "" if row.against else _spread([run["baseline"]["f1"] for run in row.runs]),
        "F1": _spread([run["final"]["f1"] for run in row.runs]),
        f"Gain over `{row.against}`" if row.against else "Gain": (
            "{:+.1f} ({:+.1f} to {:+.1f})".format(*row.gain) if row.gain else ""
        ),
        "F1 with polarity": _spread(with_polarity) if with_polarity else "",
        "Paper": " → ".join(f"{figure:.1f}" for figure in published if figure),
    }


def _minutes(row: Row, machine: str) -> dict[str, str]:
    minutes = [run["cpu_seconds"] / 60 for run in row.runs if _machine(run) == machine]
    return {"CPU minutes": _spread(minutes, scale=1) if minutes else ""}


def _accuracy(row: Row) -> dict[str, str]:
    found, published = [run["discriminator"] for run in row.runs], row.published("accuracy")
    by_rule = {rule: [each["rejected_by_rule"][rule] for each in found] for rule in found[0]["rejected_by_rule"]}
    return {
        "Terms accepted": _spread([each["terms_accepted"] for each in found]),
        **{f"{rule} rejected": _spread(shares) for rule, shares in by_rule.items()},
        "Accuracy": _spread([each["accuracy"] for each in found]),
        "Paper": f"{published:.1f}" if published else "",
    }


def _whole_reviews(rows: list[Row]) -> Iterator[str]:
    """Compare the stock pipeline with `extract`, for the runs that scored both on joined sentences."""
    cells = [
        _names(row)
        | {"Sentences, `extract`": _spread([run["final"]["f1"] for run in row.runs])}
        | {"Sentences, pipeline": _spread([run["pipeline"]["f1"] for run in row.runs])}
        | {"Joined, `extract`": _spread([run["pipeline"]["joined"]["extract"]["f1"] for run in row.runs])}
        | {"Joined, pipeline": _spread([run["pipeline"]["joined"]["f1"] for run in row.runs])}
        for row in {(each.data_set, each.variant): each for each in rows}.values()
        if row.variant in WHOLE_REVIEW_VARIANTS and all("joined" in (run.get("pipeline") or {}) for run in row.runs)
    ]
    if cells:
        yield "## The stock pipeline on whole reviews"
        yield "F1 of the terms in the test sentences, one at a time and joined into texts of 300 tokens or more."
        yield _table(cells)


def _details(rows: list[Row]) -> Iterator[str]:
    """Add the tables for typed terms and for a labelled pool."""
    for row in rows:
        if len(labels := row.runs[0]["final"]["f1_by_label"]) > 1:
            yield _table(
                {f"F1 by type, `{row.variant}`": model}
                | {label: _spread([run[model]["f1_by_label"].get(label, 0) for run in row.runs]) for label in labels}
                for model in ("baseline", "final")
            )
        rounds = list(zip(*(run["rounds"] for run in row.runs), strict=False))
        if len(rounds) > 1 and "pseudo_labels" in rounds[0][0]:
            yield _table(
                {f"Pseudo-labels, `{row.variant}`": f"round {seeds[0]['round']}"}
                | {"Share kept": _spread([each["kept"] / each["offered"] for each in seeds])}
                | {
                    f"{score.capitalize()}, {which}": _spread([each["pseudo_labels"][which][score] for each in seeds])
                    for score in ("precision", "recall")
                    for which in ("offered", "kept")
                }
                for seeds in rounds
            )


def _names(row: Row) -> dict[str, str]:
    return {"Data": row.data_set, "Variant": f"`{row.variant}`", "Seeds": str(len(row.runs))}


def _machine(run: Result) -> str:
    machine = run["machine"]
    return f"{machine['cpu']} ({machine['device']}, {'bf16' if machine['bf16'] else 'float32'})"


def _spread(values: Sequence[float], scale: int = 100) -> str:
    return f"{scale * fmean(values):.1f}" + (f" ± {scale * stdev(values):.1f}" if len(values) > 1 else "")


def _table(rows: Iterable[dict[str, str]]) -> str:
    rows = list(rows)
    header = [name for name in rows[0] if any(row[name] for row in rows)]
    lines = [header, ["---"] * len(header), *([row[name] for name in header] for row in rows)]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)
