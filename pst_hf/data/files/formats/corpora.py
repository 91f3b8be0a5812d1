"""Read the line formats of research corpora: CoNLL, PyABSA, `sentence####labels` and `$T$` lines."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import groupby
from statistics import multimode
from typing import Any, NamedTuple

from pst_hf.data.files.cells import parse_list, polarity_of
from pst_hf.data.files.source import Source
from pst_hf.data.files.table import Entry, Reading, RowError, Table, shown
from pst_hf.data.files.tokens import TAG, read_tags, tagged_record
from pst_hf.text.spans import make_term

_NO_POLARITY = ("-100", "-999")
_SEPARATOR = "####"
_TRIPLETS = re.compile(r"####\s*\[\s*[(\[\]]")
_QUADS = re.compile(r"""####\s*\[\s*[(\[]\s*['"]""")
_TAGGED = re.compile(r"####\s*\S+=(?:O|[BIEST](?:-\S+)?)(?:\s|$)")
_PLACEHOLDER = "$T$"
_NUMBERS = {"-1": "negative", "0": "neutral", "1": "positive"}


class _Columns(NamedTuple):
    width: int
    token: int
    tag: int
    has_polarity: bool


def is_conll(source: Source) -> bool:
    return _find_columns(source.head) is not None


def read_conll(source: Source) -> Table:
    """Read one token to a line, with a blank line between sentences. PyABSA adds a column of polarities."""
    columns = _find_columns(source.head)
    assert columns is not None
    if wanted := source.reading.options.terms_column:
        if wanted not in map(str, range(2, columns.width + 1)):
            raise source.reading.error(f"--terms_column should be a column's number here, from 2 to {columns.width}")
        columns = columns._replace(tag=int(wanted) - 1, has_polarity=False)
    entries = _conll_entries(source, columns)
    if columns.has_polarity:
        return Table("PyABSA", _merge_repeats(entries, source.reading), has_fixed_columns=True)
    return Table("CoNLL", entries, has_fixed_columns=True)


def _cells(line: str) -> list[str]:
    line = line.strip(" \t\r\n")
    return re.split(r" *\t[ \t]*" if "\t" in line else " +", line)


def _with_whole_label(cells: list[str], width: int) -> list[str]:
    """Put a label such as `B-Battery life` in the last column together again."""
    if len(cells) > width > 1 and (tag := TAG.fullmatch(cells[width - 1])) and tag[2]:
        return [*cells[: width - 1], " ".join(cells[width - 1 :])]
    return cells


def _is_break(line: str) -> bool:
    return line.isspace() or line.startswith("-DOCSTART-")


def _find_columns(head: Iterable[str]) -> _Columns | None:
    if not (rows := [_cells(line) for line in head if not _is_break(line) and not line.startswith("#")]):
        return None
    # A label may hold spaces, so the rows outside the terms tell the width.
    width = min(multimode([len(cells) for cells in rows if "O" in cells[1:]] or map(len, rows)))
    regular = [cells for row in rows if len(cells := _with_whole_label(row, width)) == width]
    is_numbered = width > 2 and all(cells[0].isdigit() for cells in regular)
    token = int(is_numbered)
    if sum(" " in cells[token] for cells in regular) > len(regular) / 2:  # Sentences with a grade, not tokens.
        return None
    # The last column of tags: in CoNLL-2003 the one before it holds phrase chunks.
    for tag in range(width - 1, token, -1):
        tags = [cells[tag] for cells in regular if TAG.fullmatch(cells[tag])]
        # "Nice T-shirt" is a review, and no line alone is a corpus.
        if len(tags) > max(1, len(rows) * 0.6) and any(name == "O" or name.startswith("B-") for name in tags):
            last = [cells[-1] for cells in regular]
            has_polarity = (width, tag) == (3, 1) and all(polarity_of(v) or v.lstrip("-").isdigit() for v in last)
            return _Columns(width, token, tag, has_polarity)
    return None


def _conll_entries(source: Source, columns: _Columns) -> Iterator[Entry]:
    for is_break, lines in groupby(source.lines(), key=lambda numbered: _is_break(numbered[1])):
        if is_break:
            continue
        rows = [(number, _with_whole_label(_cells(line), columns.width)) for number, line in lines]
        faults = [
            (n, cells) for n, cells in rows if len(cells) != columns.width or not TAG.fullmatch(cells[columns.tag])
        ]
        comments = {number for number, cells in faults if cells[0].startswith("#")}
        source.reading.count("comment lines skipped", len(comments))
        if fault := next((fault for fault in faults if fault[0] not in comments), None):
            cause = f"expected {columns.width} columns with a tag such as O or B-ASP in column {columns.tag + 1}"
            source.reading.reject(f"{cause}, not {shown(' '.join(fault[1]))}", f"line {fault[0]}")
        elif sentence := [cells for number, cells in rows if number not in comments]:
            yield Entry(f"line {rows[0][0]}", _record(sentence, columns))


def _record(sentence: list[list[str]], columns: _Columns) -> dict[str, Any]:
    tags = [cells[columns.tag] for cells in sentence]
    record = tagged_record([cells[columns.token] for cells in sentence], tags)
    if columns.has_polarity:
        # Older files write -1 for "none", which shows on the tokens outside the terms.
        blanks = {*_NO_POLARITY, *(cells[-1] for cells in sentence if cells[columns.tag] == "O")}
        for term, (first, _, _) in zip(record["terms"], read_tags(tags), strict=True):
            term["polarity"] = None if sentence[first][-1] in blanks else sentence[first][-1]
    return record


def has_hash_lines(source: Source) -> bool:
    lines = [line for line in source.head if line.strip()]
    return sum(bool(_TRIPLETS.search(line) or _TAGGED.search(line)) for line in lines) >= len(lines) / 2


def read_hash_lines(source: Source) -> Table:
    """Read lines of `sentence####labels`, where the labels are `word=TAG` pairs, ASTE's triplets, or quads."""
    if any(map(_QUADS.search, source.head)):
        return Table("quads", _hash_entries(source, _quads), has_fixed_columns=True)
    if any(map(_TRIPLETS.search, source.head)):
        return Table("ASTE", _hash_entries(source, _triplets), has_fixed_columns=True)
    return Table(
        "word=TAG lines", _hash_entries(source, partial(_tagged, reading=source.reading)), has_fixed_columns=True
    )


def _hash_entries(source: Source, fields_of: Callable[[str, str], dict[str, Any]]) -> Iterator[Entry]:
    for number, line in source.lines():
        if line.strip():
            with source.reading.at(f"line {number}"):
                sentence, separator, labels = line.rpartition(_SEPARATOR)
                if not separator:
                    raise RowError(f"the line has no {_SEPARATOR} between the sentence and its labels")
                yield Entry(f"line {number}", fields_of(sentence, labels))


def _quads(sentence: str, labels: str) -> dict[str, Any]:
    return {"text": sentence, "terms": parse_list(labels)}


def _tagged(sentence: str, labels: str, reading: Reading) -> dict[str, Any]:
    if labels.startswith("=") and sentence.endswith("#"):  # The first word is "#" itself.
        sentence, labels = sentence[:-1], f"#{labels}"
    pairs = [pair.rpartition("=") for pair in labels.split()]
    record = tagged_record([word for word, _, _ in pairs], [tag for _, _, tag in pairs], sentence)
    reading.count("sentences rebuilt from their tagged words, which differ", record["text"] != sentence)
    return record


def _triplets(sentence: str, labels: str) -> dict[str, Any]:
    words = [match.span() for match in re.finditer(r"\S+", sentence)]
    terms = []
    for triplet in parse_list(labels):
        match triplet:
            case [[*positions], _, str(polarity)] if all(type(position) is int for position in positions):
                if positions in ([], [-1]):  # An opinion about nothing that the sentence names.
                    continue
                if positions != sorted(positions) or positions[0] < 0 or positions[-1] >= len(words):
                    raise RowError(f"the word numbers {shown(positions)} do not fit a sentence of {len(words)} words")
                terms.append(
                    {**make_term(sentence, words[positions[0]][0], words[positions[-1]][1]), "polarity": polarity}
                )
            case _:
                raise RowError(f"{shown(triplet)} is not a triplet such as ([1, 2], [4], 'POS')")
    return {"text": sentence, "terms": terms}


def has_placeholders(source: Source) -> bool:
    lines = [line.strip() for line in source.head if line.strip()]
    return len(lines) >= 3 and _PLACEHOLDER in lines[0] and (lines[2] in _NUMBERS or bool(polarity_of(lines[2])))


def read_placeholders(source: Source) -> Table:
    """Read groups of three lines: a sentence with `$T$` in place of a term, the term, and its polarity."""
    return Table("$T$ lines", _merge_repeats(_placeholder_entries(source), source.reading), has_fixed_columns=True)


def _placeholder_entries(source: Source) -> Iterator[Entry]:
    for number, lines in _groups(source):
        with source.reading.at(f"line {number}"):
            yield Entry(f"line {number}", _fields(lines))


def _groups(source: Source) -> Iterator[tuple[int, list[str]]]:
    """Yield each sentence with the lines under it, so that a missing line harms only its own group."""
    first, group = 0, list[str]()
    for number, line in source.lines():
        if _PLACEHOLDER in line and group:
            yield first, group
            group = []
        if line.strip():
            first = first if group else number
            group.append(line.strip())
    yield first, group


def _fields(lines: list[str]) -> dict[str, Any]:
    if len(lines) != 3 or not (polarity := _NUMBERS.get(lines[2]) or polarity_of(lines[2])):
        raise RowError(f"a term and its polarity should follow the sentence, not {shown(lines[1:])}")
    text, *rests = lines[0].split(_PLACEHOLDER)
    terms = []
    for rest in rests:
        start, text = len(text), text + lines[1] + rest
        terms.append({**make_term(text, start, start + len(lines[1])), "polarity": polarity})
    return {"text": text, "terms": terms}


def _merge_repeats(entries: Iterable[Entry], reading: Reading) -> Iterator[Entry]:
    """Merge the copies of a sentence, in the formats that repeat it once for each of its terms."""
    by_text = defaultdict(list)
    for entry in entries:
        by_text[entry.fields["text"]].append(entry)
    for text, copies in by_text.items():
        reading.count("repeats of a sentence merged", len(copies) - 1)
        terms = [term for copy in copies for term in copy.fields["terms"]]
        # A copy may tag every term, and give the polarity of only one.
        with_polarity = {(term["start"], term["end"]) for term in terms if term["polarity"]}
        terms = [term for term in terms if term["polarity"] or (term["start"], term["end"]) not in with_polarity]
        yield Entry(copies[0].where, {"text": text, "terms": terms})
