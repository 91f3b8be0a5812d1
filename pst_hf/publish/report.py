"""A run's `report.html`: one page with no scripts. It quotes the user's data, so it is never pushed."""

import math
import random
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined

from pst_hf.inference.discriminator import ACCEPT_AT
from pst_hf.methods import METHODS
from pst_hf.metrics.scores import find_errors
from pst_hf.models.folder import REPORT, RunFolder, data_file, predictions_file, round_file
from pst_hf.publish.wording import BUILTIN_DATA, BUILTIN_DATA_URLS, count, points, used_builtin, used_pool
from pst_hf.run.results import Results
from pst_hf.run.verdict import cautions, verdict
from pst_hf.text.spans import ASPECT, POLARITIES, Term
from pst_hf.text.tags import term_class
from pst_hf.utils.files import write_text

EXAMPLES_SHOWN = 8
# Further errors of each kind are listed in a section that the reader opens.
MAX_MORE_ERRORS = 1000
HISTOGRAM_BINS = 30

Row = dict[str, Any]


@dataclass(frozen=True)
class Axis:
    """A chart's axis, with ticks at round numbers."""

    ticks: list[float]

    @classmethod
    def around(cls, values: Sequence[float], least_step: float) -> "Axis":
        span = max(max(values) - min(values), 4 * least_step)
        unit = 10 ** math.floor(math.log10(span / 4))
        step = next(unit * factor for factor in (1, 2, 5, 10) if span / (unit * factor) <= 5)
        first = math.floor(min(values) / step)
        return cls([index * step for index in range(first, max(math.ceil(max(values) / step), first + 1) + 1)])

    def place(self, value: float) -> float:
        """Place a value from 0 at the first tick to 100 at the last."""
        return round(100 * (value - self.ticks[0]) / (self.ticks[-1] - self.ticks[0]), 2)


class Highlight(NamedTuple):
    """A marked span of a text. `kind` is a CSS class, and `note` follows the text in small print."""

    start: int
    end: int
    kind: str
    note: str


class Examples(NamedTuple):
    total: int
    shown: list[Row]
    more: list[Row]


def write_report(folder: RunFolder) -> None:
    results = Results.read(folder)
    rounds = [folder.read_rows(round_file(each.round)) for each in results.rounds]
    scores = [results.baseline.validation, *(each.validation for each in results.rounds)]
    f1 = [100 * each["f1"] for each in scores if each]
    gain = results.gain
    split = results.split
    jinja = Environment(loader=PackageLoader("pst_hf.publish"), autoescape=True, undefined=StrictUndefined)
    jinja.trim_blocks = jinja.lstrip_blocks = True
    jinja.filters |= {"points": points, "count": count, "pieces": _pieces}
    page = jinja.get_template("report.html").render(
        results=results,
        name=folder.path.resolve().name,
        method=METHODS[results.plan.method].title,
        verdict=verdict(results) if rounds else None,
        cautions=cautions(results),
        used_pool=used_pool(results),
        builtin_data=used_builtin(results) and BUILTIN_DATA.format(**{name: name for name in BUILTIN_DATA_URLS}),
        refitted=results.refitted,
        split=split,
        rejects=results.discriminator or any(each.kept < each.offered for each in results.rounds),
        f1=f1 if len(f1) > 1 else [],
        # The axis has a margin, so that noise of one point does not look like a large change.
        f1_axis=f1 and Axis.around([max(0, min(f1) - 2), min(100, max(f1) + 2)], least_step=2),
        gain=gain,
        gain_axis=gain and Axis.around([0, 100 * gain.low, 100 * gain.f1, 100 * gain.high], least_step=1),
        rounds=[_round_counts(rows) for rows in rounds],
        histogram=_histogram(folder.read_rows(data_file("pool")), rounds) if rounds else None,
        pseudo_labels={kept: _pseudo_labels(rounds, kept) for kept in (True, False)},
        errors=split and _errors(folder.read_rows(predictions_file(split)), folder.read_rows(data_file(split))),
    )
    write_text(folder.path / REPORT, page)


def _round_counts(rows: list[Row]) -> dict[str, int]:
    kept = [row for row in rows if row["kept"]]
    return {"offered": len(rows), "kept": len(kept), "with_terms": sum(bool(row["terms"]) for row in kept)}


def _histogram(pool: list[Row], rounds: list[list[Row]]) -> dict[str, Any] | None:
    """Count each round's sentences by their ease, which only a curriculum scores."""
    ease = {row["text"]: row["ease"] for row in pool if row["ease"] is not None and math.isfinite(row["ease"])}
    if not ease:
        return None
    edges = np.histogram_bin_edges(list(ease.values()), HISTOGRAM_BINS)
    by_round = [np.histogram([ease[row["text"]] for row in rows if row["text"] in ease], edges)[0] for rows in rounds]
    counts = np.stack(by_round, axis=1)
    return {"edges": edges.tolist(), "bins": counts.tolist(), "tallest": int(counts.sum(axis=1).max())}


def _pseudo_labels(rounds: list[list[Row]], kept: bool) -> Examples:
    def highlights(row: Row) -> list[Highlight]:
        if not row["acceptance"]:
            return [_highlight(term) for term in row["terms"]]
        return [
            _highlight(term, "" if acceptance >= ACCEPT_AT else "wrong", f"{math.floor(100 * acceptance)}%")
            for term, acceptance in zip(row["terms"], row["acceptance"], strict=True)
        ]

    return _sample(
        [
            {"round": number, "text": row["text"], "highlights": highlights(row)}
            for number, rows in enumerate(rounds, start=1)
            for row in rows
            if row["kept"] == kept and (row["terms"] or not kept)
        ]
    )


def _errors(predictions: list[Row], references: list[Row]) -> dict[str, Examples]:
    found = defaultdict(list)
    for predicted, gold in zip(predictions, references, strict=True):
        for kind, term in (*find_errors(predicted["terms"], gold["terms"]), *_wrong_polarities(predicted, gold)):
            touched = [each for each in gold["terms"] if each["start"] < term["end"] and term["start"] < each["end"]]
            found[kind].append(
                {
                    "text": gold["text"],
                    "highlights": [_highlight(term, "missed" if kind == "missed" else "wrong")],
                    "right": [] if kind == "missed" else [_highlight(each) for each in touched],
                }
            )
    return {kind: _sample(rows) for kind, rows in found.items()}


def _wrong_polarities(predicted: Row, gold: Row) -> list[tuple[str, Term]]:
    right = {(term["start"], term["end"]): term.get("polarity") for term in gold["terms"]}
    judged = [(term, right.get((term["start"], term["end"]))) for term in predicted["terms"]]
    return [("polarity", term) for term, polarity in judged if polarity in POLARITIES and polarity != term["polarity"]]


def _highlight(term: Term, kind: str = "", note: str = "") -> Highlight:
    label = "" if term_class(term) == ASPECT else term_class(term)
    return Highlight(term["start"], term["end"], kind, f"{label} {note}".strip())


def _pieces(text: str, highlights: list[Highlight]) -> Iterator[tuple[str, Highlight | None]]:
    """Split a text into parts, each with its highlight if it has one. Highlights must not overlap."""
    done = 0
    for highlight in sorted(highlights):
        yield text[done : highlight.start], None
        yield text[highlight.start : highlight.end], highlight
        done = highlight.end
    yield text[done:], None


def _sample(rows: list[Row]) -> Examples:
    """Choose examples at random, so that they are representative."""
    chosen = random.Random(0).sample(range(len(rows)), min(EXAMPLES_SHOWN, len(rows)))
    more = [row for index, row in enumerate(rows) if index not in chosen]
    return Examples(len(rows), [rows[index] for index in sorted(chosen)], more[:MAX_MORE_ERRORS])
