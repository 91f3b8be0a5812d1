"""Suggested sentences as a table for a person to correct. `data/labels/layouts/checklist.py` reads it back."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain
from typing import TYPE_CHECKING, Self

from pst_hf.data.files.own_tables import (
    CHECKED,
    CODE,
    INSTRUCTIONS,
    POLARITY,
    SENTENCE,
    TERM,
    TYPE,
    guard,
    row_code,
    unguard,
)
from pst_hf.data.labels.marks import Words
from pst_hf.labelling.doubt import Candidate, Suggestions
from pst_hf.labelling.instructions import instructions
from pst_hf.text.spans import ASPECT, Term
from pst_hf.text.tags import term_class

if TYPE_CHECKING:
    from pandas import DataFrame

SPARE_TERMS = 2
LEAST_TERMS = 5


@dataclass(frozen=True)
class Checklist:
    chosen: list[Candidate]
    has_polarities: bool
    # Empty where the model does not tell types of terms apart.
    types: list[str]

    @classmethod
    def of(cls, suggestions: Suggestions) -> Self:
        task = suggestions.task
        return cls(suggestions.chosen, bool(task.polarities), [] if task.labels == [ASPECT] else task.labels)

    @property
    def kinds(self) -> list[str]:
        """The columns that each term has."""
        return [TERM, *[POLARITY] * self.has_polarities, *[TYPE] * bool(self.types)]

    @property
    def header(self) -> list[str]:
        room = max([LEAST_TERMS, *(len(list(_listed(each))) + SPARE_TERMS for each in self.chosen)])
        return [CHECKED, SENTENCE, *(f"{kind} {n}" for n in range(1, room + 1) for kind in self.kinds), CODE]

    def rows(self) -> Iterator[list[str]]:
        width = len(self.header) - 3
        for candidate in self.chosen:
            terms = (
                {TERM: name, POLARITY: term.get("polarity", ""), TYPE: term["label"]}
                for name, term in _listed(candidate)
            )
            cells = [term[kind] for term in terms for kind in self.kinds]
            yield ["", candidate.text, *cells, *[""] * (width - len(cells)), row_code(candidate.text, cells)]

    def instructions(self) -> dict[str, list[str]]:
        return instructions(self.has_polarities, self.types)

    def with_instructions(self) -> tuple[list[str], list[list[str]]]:
        """Put the instructions in a last column, so that the header stays first and any program can sort the rows."""
        lines = [f"{n}. {line}" for n, line in enumerate(chain(*self.instructions().values()), 1)]
        lines += [""] * (len(self.chosen) - len(lines))
        beside = [*lines[: len(self.chosen) - 1], " ".join(lines[len(self.chosen) - 1 :])]
        return [*self.header, INSTRUCTIONS], [[*row, line] for row, line in zip(self.rows(), beside, strict=True)]

    def to_frame(self) -> "DataFrame":
        import pandas as pd

        frame = pd.DataFrame([list(map(as_stored, row)) for row in self.rows()], columns=self.header)
        # Of any type, or pandas would refuse either True or "x".
        return frame.assign(**{CHECKED: pd.Series(False, frame.index, dtype=object)})


def as_stored(cell: str) -> str:
    """Add an apostrophe to a cell such as `'=1`, because the reader removes one from it in any format."""
    return cell if unguard(cell) == cell else guard(cell)


def _listed(candidate: Candidate) -> Iterator[tuple[str, Term]]:
    """Name each term once, or with the number of its occurrence where the occurrences differ."""
    words = Words(candidate.text)
    classes = {(term["start"], term["end"]): term_class(term) for term in candidate.terms}
    for term in candidate.terms:
        place, places = (term["start"], term["end"]), words.find(term["text"])
        if place in places and any(classes.get(other) != classes[place] for other in places):
            yield f"{term['text']} ({_ordinal(places.index(place) + 1)})", term
        elif place not in places[1:]:
            yield term["text"], term


def _ordinal(number: int) -> str:
    return f"{number}{'th' if number % 100 in (11, 12, 13) else {1: 'st', 2: 'nd', 3: 'rd'}.get(number % 10, 'th')}"
