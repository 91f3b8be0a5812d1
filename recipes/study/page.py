"""Writing the generated part of docs/results.md."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path
from statistics import fmean, stdev
from string import ascii_uppercase

from pst_hf.text.spans import POLARITIES
from pst_hf.utils.files import write_text
from study.grid import GRID
from study.plots import plot_gains, plot_labels, plot_rounds
from study.tables import Result, Row, measured_tables

MARK = "<!-- All that follows is written by `python recipes/experiments.py report`. -->"
WHOLE_REVIEW_VARIANTS = ("auto", "sentiment", "no_labels", "labels_50")


def write_page(page: Path, results: Path) -> None:
    prose = page.read_text(encoding="utf-8").partition(MARK)[0] if page.exists() else ""
    (page.parent / "images").mkdir(parents=True, exist_ok=True)
    parts = [part for size in GRID["sizes"] for part in _size(size, measured_tables(results, size), page.parent)]
    write_text(page, prose + "\n\n".join([MARK, *parts]) + "\n")


def _size(size: str, tables: dict[str, list[Row]], folder: Path) -> Iterator[str]:
    if not (runs := [run for rows in tables.values() for row in rows for run in row.runs]):
        return
    yield f"## At the `{size}` size"
    letters = dict(zip(sorted(set(map(_machine, runs))), ascii_uppercase, strict=False))
    yield "\n".join(f"- Machine {letter}: {name}." for name, letter in letters.items())
    if differs := GRID["sizes"][size].get("differs"):
        yield f"† {differs}"
    plot_gains([row for rows in tables.values() for row in rows], folder / "images" / f"gains-{size}.svg")
    yield f"![Each gain with its interval, beside the paper's](images/gains-{size}.svg)"
    for name, rows in tables.items():
        if rows:
            yield f"### {GRID['tables'][name]['title']}"
            measures: dict[str, Callable[[Row], dict[str, str]]] = {
                "f1": partial(_f1, rows=rows, letters=letters),
                "accuracy": _accuracy,
                "sentiment": partial(_sentiment, letters=letters),
            }
            scores = measures[GRID["tables"][name].get("measure", "f1")]
            yield _table((_names(row, letters) | scores(row) for row in rows), "†" * bool(differs))
            yield from _details(rows)
        if rows and name == "few_labels":
            plot_labels([row for each in tables.values() for row in each], folder / "images" / f"labels-{size}.svg")
        if rows and name == "methods":
            plot_rounds(rows, folder / "images" / f"rounds-{size}.svg")
            yield f"![Validation F1 by round, for each method and seed](images/rounds-{size}.svg)"
    yield from _whole_reviews([row for rows in tables.values() for row in rows])


def _f1(row: Row, rows: list[Row], letters: dict[str, str]) -> dict[str, str]:
    cells = {}
    if not row.against:
        cells["Baseline"] = _spread([run["baseline"]["f1"] for run in row.runs])
    if any(each.trained_on_validation for each in rows):
        before = [run["f1_before_training_on_validation"] for run in row.runs] if row.trained_on_validation else []
        cells["Before the validation sentences"] = _spread(before) if before else ""
    published = [None if row.against else row.published("baseline"), row.published("f1")]
    return cells | {
        "F1": _spread([run["final"]["f1"] for run in row.runs]),
        f"Gain over `{row.against}`" if row.against else "Gain": (
            "{:+.1f} ({:+.1f} to {:+.1f})".format(*row.gain) if row.gain else ""
        ),
        "CPU minutes": _minutes(row, letters),
        "Paper": " → ".join(f"{figure:.1f}" for figure in published if figure),
    }


def _minutes(row: Row, letters: dict[str, str]) -> str:
    """A mean over different machines would be true of none of them."""
    by_machine: dict[str, list[float]] = {}
    for run in row.runs:
        by_machine.setdefault(letters[_machine(run)], []).append(run["cpu_seconds"] / 60)
    return ", ".join(
        _spread(minutes, scale=1) + f" on {letter}" * (len(by_machine) > 1)
        for letter, minutes in sorted(by_machine.items())
    )


def _accuracy(row: Row) -> dict[str, str]:
    found, published = [run["discriminator"] for run in row.runs], row.published("accuracy")
    by_rule = {rule: [each["rejected_by_rule"][rule] for each in found] for rule in found[0]["rejected_by_rule"]}
    return {
        "Terms accepted": _spread([each["terms_accepted"] for each in found]),
        **{f"{rule} rejected": _spread(shares) for rule, shares in by_rule.items()},
        "Accuracy": _spread([each["accuracy"] for each in found]),
        "Paper": f"{published:.1f}" if published else "",
    }


def _sentiment(row: Row, letters: dict[str, str]) -> dict[str, str]:
    scores = [run["final"]["sentiment"] for run in row.runs]
    return {
        "Terms": _spread([run["final"]["f1"] for run in row.runs]),
        "With polarity": _spread([each["joint_f1"] for each in scores]),
        "The same in the stock pipeline": _spread([run["pipeline"]["sentiment"]["joint_f1"] for run in row.runs]),
        **{name.capitalize(): _spread([each["by_polarity"][name]["f1"] for each in scores]) for name in POLARITIES},
        "Accuracy on positive and negative terms": _spread([run["two_way_accuracy"] for run in row.runs]),
        "CPU minutes": _minutes(row, letters),
    }


def _whole_reviews(rows: list[Row]) -> Iterator[str]:
    """Compare the stock pipeline with `extract`, for the runs that scored both on joined sentences."""
    cells = [
        {"Data": row.data_set, "Variant": f"`{row.variant}`", "Seeds": str(len(row.runs))}
        | {"Sentences, `extract`": _spread([run["final"]["f1"] for run in row.runs])}
        | {"Sentences, pipeline": _spread([run["pipeline"]["f1"] for run in row.runs])}
        | {"Joined, `extract`": _spread([run["pipeline"]["joined"]["extract"]["f1"] for run in row.runs])}
        | {"Joined, pipeline": _spread([run["pipeline"]["joined"]["f1"] for run in row.runs])}
        for row in {(each.data_set, each.variant): each for each in rows}.values()
        if row.variant in WHOLE_REVIEW_VARIANTS and all("joined" in (run.get("pipeline") or {}) for run in row.runs)
    ]
    if cells:
        yield "### The stock pipeline on whole reviews"
        yield "F1 of the terms in the test sentences, one at a time and joined into texts of 300 tokens or more."
        yield _table(cells)


def _details(rows: list[Row]) -> Iterator[str]:
    """What only typed terms and a labelled pool have."""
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


def _names(row: Row, letters: dict[str, str]) -> dict[str, str]:
    machines = ", ".join(sorted({letters[_machine(run)] for run in row.runs}))
    return {"Data": row.data_set, "Variant": f"`{row.variant}`", "Seeds": str(len(row.runs)), "Machine": machines}


def _machine(run: Result) -> str:
    machine = run["machine"]
    return f"{machine['cpu']} ({machine['device']}, {'bf16' if machine['bf16'] else 'float32'})"


def _spread(values: Sequence[float], scale: int = 100) -> str:
    return f"{scale * fmean(values):.1f}" + (f" ± {scale * stdev(values):.1f}" if len(values) > 1 else "")


def _table(rows: Iterable[dict[str, str]], paper_mark: str = "") -> str:
    rows = list(rows)
    header = [name + paper_mark * (name == "Paper") for name in rows[0]]
    return "\n".join(
        f"| {' | '.join(cells)} |" for cells in [header, ["---"] * len(header), *(row.values() for row in rows)]
    )
