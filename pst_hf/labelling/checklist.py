"""Suggested sentences as a table for a person to correct. `data/labels/layouts/checklist.py` reads it back."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain
from typing import TYPE_CHECKING

from pst_hf.data.files import own_tables
from pst_hf.data.files.own_tables import CHECKED, CODE, INSTRUCTIONS, POLARITY, SENTENCE, TERM, TYPE
from pst_hf.data.labels.layouts.term_lists import Words
from pst_hf.labelling.doubt import Candidate
from pst_hf.text.spans import ASPECT, POLARITIES
from pst_hf.text.tags import TagScheme, term_class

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

    @property
    def kinds(self) -> list[str]:
        """The columns that each term has."""
        return [TERM, *[POLARITY] * self.has_polarities, *[TYPE] * bool(self.types)]

    @property
    def classes(self) -> list[str]:
        """The labels that a labelling tool offers: each type with each polarity."""
        return TagScheme.for_labels(self.types or [ASPECT], POLARITIES if self.has_polarities else ()).classes

    @property
    def header(self) -> list[str]:
        room = max([LEAST_TERMS, *(len(list(_listed(each))) + SPARE_TERMS for each in self.chosen)])
        return [CHECKED, SENTENCE, *(f"{kind} {n}" for n in range(1, room + 1) for kind in self.kinds), CODE]

    def rows(self) -> Iterator[list[str]]:
        width = len(self.header) - 3
        for candidate in self.chosen:
            cells = [term[kind] for term in _listed(candidate) for kind in self.kinds]
            code = own_tables.row_code(candidate.text, cells)
            yield ["", candidate.text, *cells, *[""] * (width - len(cells)), code]

    def instructions(self) -> dict[str, list[str]]:
        return _instructions(self.has_polarities, self.types)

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
    return cell if own_tables.unguard(cell) == cell else own_tables.guard(cell)


def _listed(candidate: Candidate) -> Iterator[dict[str, str]]:
    """Yield the cells of each term once, or with the number of its occurrence where the occurrences differ."""
    words = Words(candidate.text)
    classes = {(term["start"], term["end"]): term_class(term) for term in candidate.terms}
    for term in candidate.terms:
        place, places = (term["start"], term["end"]), words.find(term["text"])
        cells = {TERM: term["text"], POLARITY: term.get("polarity", ""), TYPE: term["label"]}
        if place in places and any(classes.get(other) != classes[place] for other in places):
            yield cells | {TERM: f"{term['text']} ({_ordinal(places.index(place) + 1)})"}
        elif place not in places[1:]:
            yield cells


def _ordinal(number: int) -> str:
    return f"{number}{'th' if number % 100 in (11, 12, 13) else {1: 'st', 2: 'nd', 3: 'rd'}.get(number % 10, 'th')}"


def _instructions(has_polarities: bool, types: list[str]) -> dict[str, list[str]]:
    """Tell a person who has never labelled anything what to do, in paragraphs under headings."""
    steps = [
        "Each row has a sentence from a review, and the terms that a model found in it. Your corrections teach it.",
        f'Correct the terms, one to a cell ("{TERM} 1", "{TERM} 2", …). Copy each as the sentence spells it, add '
        "those that are missing, and delete those that are wrong. Their order and gaps do not matter.",
    ]
    if has_polarities:
        steps.append(
            f'Under "{POLARITY}", give the writer\'s feeling about each term: positive, negative, or neutral for a '
            "mention without one, or a lukewarm one."
        )
    if types:
        steps.append(f'Under "{TYPE}", give each term its type: {", ".join(types)}.')
    steps += [
        f'When the whole row is right, put an x under "{CHECKED}", also if you changed nothing or the sentence has '
        "no terms. Rows without an x are not used, so skip any that you are unsure of.",
        "Stop when you like: the most useful rows come first. Save the file as xlsx or CSV.",
    ]
    example = "battery life (negative) and screen (positive)" if has_polarities else "battery life and screen"
    return {
        "What to do": steps,
        "What is a term?": [
            "If your project has its own rules for what a term is, follow those. Otherwise follow these.",
            "A term names an aspect of what is reviewed: a part, feature, dish, service, member of staff (by role) "
            "or the setting. List each one, with or without an opinion.",
            'Take the whole name ("usb c charging port"), without "the", "my", quantities or words of opinion. '
            'Things joined by "and" are separate terms, unless they are one name.',
            'A verb counts only where it names the aspect: "use" in "easy to use". Adjectives ("cheap") and '
            "pronouns never do.",
            'The reviewed thing as a whole ("laptop", "hotel"), its maker, shops and people\'s names are not terms.',
            f'"Short battery life, but I love the screen on this laptop" has the terms {example}. '
            '"Would buy again" has none.',
        ],
        "Good to know": [
            'A term that stands twice in its sentence counts both times. To mean only one, write "screen (2nd)".',
            f'You may sort, add and delete rows, and add columns such as "notes". Keep the headings, and "{CODE}", '
            "which tells which rows were changed.",
        ],
    }
