"""Read the formats of research corpora: SemEval XML, CoNLL, PyABSA, `sentence####labels` and `$T$` lines."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import groupby
from statistics import multimode
from typing import Any, NamedTuple
from xml.sax import ContentHandler, SAXParseException

from pst_hf.data.files.cells import parse_list, polarity_of
from pst_hf.data.files.source import HEAD_SIZE, Source
from pst_hf.data.files.table import MAX_NESTING, SEE_FORMATS, TOO_DEEP, Entry, Fields, Reading, RowError, Table, shown
from pst_hf.data.files.tokens import TAG, read_tags, tagged_record
from pst_hf.text.spans import make_term

_NO_POLARITY = ("-100", "-999")
_SEPARATOR = "####"
_TRIPLETS = re.compile(r"####\s*\[\s*[(\[\]]")
_LISTS = {"quads": re.compile(r"""####\s*\[\s*[(\[]\s*['"]"""), "ASTE": _TRIPLETS}
_TAGGED = re.compile(r"####\s*\S+=(?:O|[BIEST](?:-\S+)?)(?:\s|$)")
_PLACEHOLDER = "$T$"
_NUMBERS = {"-1": "negative", "0": "neutral", "1": "positive"}
_XML_START = re.compile(r"\s*<(?:\?xml|!DOCTYPE|!--|sentences?[\s>]|Reviews?[\s>])")


class _Columns(NamedTuple):
    width: int
    token: int
    tag: int
    has_polarity: bool


def read(source: Source) -> Table | None:
    reading, head = source.reading, [line.strip() for line in source.head if line.strip()]
    if source.suffix == ".xml" or _XML_START.match("".join(source.head)):
        name, entries = "SemEval XML", _semeval_entries(source)
    elif sum(bool(_TRIPLETS.search(line) or _TAGGED.search(line)) for line in head) >= len(head) / 2:
        name = next((name for name, pattern in _LISTS.items() if any(map(pattern.search, head))), "word=TAG lines")
        entries = _hash_entries(source, name)
    elif len(head) >= 3 and _PLACEHOLDER in head[0] and (head[2] in _NUMBERS or polarity_of(head[2])):
        name, entries = "$T$ lines", _merge_repeats(_placeholder_entries(source), reading)
    elif not (columns := _find_columns(source)):
        return None
    elif columns.has_polarity:
        name, entries = "PyABSA", _merge_repeats(_conll_entries(source, columns), reading)
    else:
        name, entries = "CoNLL", _conll_entries(source, columns)
    return Table(name, entries, has_fixed_columns=True)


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


def _find_columns(source: Source) -> _Columns | None:
    """Recognise CoNLL: a token to a line, and a blank line between sentences. PyABSA adds a column of polarities."""
    if not (rows := [_cells(line) for line in source.head if not _is_break(line) and not line.startswith("#")]):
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
            break
    else:
        return None
    if wanted := source.reading.options.terms_column:
        if wanted not in map(str, range(2, width + 1)):
            raise source.reading.error(f"--terms_column should be a column's number here, from 2 to {width}")
        return _Columns(width, token, int(wanted) - 1, False)
    ends_in_polarity = all(polarity_of(cells[-1]) or cells[-1].lstrip("-").isdigit() for cells in regular)
    return _Columns(width, token, tag, (width, tag) == (3, 1) and ends_in_polarity)


def _conll_entries(source: Source, columns: _Columns) -> Iterator[Entry]:
    blocks = groupby(source.lines(), key=lambda numbered: _is_break(numbered[1]))
    for lines in (list(lines) for is_break, lines in blocks if not is_break):
        sentence = []
        for number, line in lines:
            cells = _with_whole_label(_cells(line), columns.width)
            if len(cells) == columns.width and TAG.fullmatch(cells[columns.tag]):
                sentence.append(cells)
            elif cells[0].startswith("#"):
                source.reading.count("comment lines skipped")
            else:
                cause = f"expected {columns.width} columns with a tag such as O or B-ASP in column {columns.tag + 1}"
                source.reading.reject(f"{cause}, not {shown(' '.join(cells))}", f"line {number}")
                sentence = []
                break
        if sentence:
            yield Entry(f"line {lines[0][0]}", _conll_record(sentence, columns))


def _conll_record(sentence: list[list[str]], columns: _Columns) -> Fields:
    tags = [cells[columns.tag] for cells in sentence]
    record = tagged_record([cells[columns.token] for cells in sentence], tags)
    if columns.has_polarity:
        # Older files write -1 for "none", which shows on the tokens outside the terms.
        blanks = {*_NO_POLARITY, *(cells[-1] for cells in sentence if cells[columns.tag] == "O")}
        for term, (first, _, _) in zip(record["terms"], read_tags(tags), strict=True):
            term["polarity"] = None if sentence[first][-1] in blanks else sentence[first][-1]
    return record


def _hash_entries(source: Source, kind: str) -> Iterator[Entry]:
    """Read lines of `sentence####labels`, where the labels are quads, ASTE's triplets or `word=TAG` pairs."""
    for number, line in source.lines():
        sentence, separator, labels = line.rpartition(_SEPARATOR)
        with source.reading.at(where := f"line {number}"):
            if separator and kind in _LISTS:
                terms = parse_list(labels) if kind == "quads" else list(_triplet_terms(sentence, labels))
                yield Entry(where, {"text": sentence, "terms": terms})
            elif separator:
                yield Entry(where, _tagged(sentence, labels, source.reading))
            elif line.strip():
                raise RowError(f"the line has no {_SEPARATOR} between the sentence and its labels")


def _tagged(sentence: str, labels: str, reading: Reading) -> Fields:
    if labels.startswith("=") and sentence.endswith("#"):  # The first word is "#" itself.
        sentence, labels = sentence[:-1], f"#{labels}"
    pairs = [pair.rpartition("=") for pair in labels.split()]
    record = tagged_record([word for word, _, _ in pairs], [tag for _, _, tag in pairs], sentence)
    reading.count("sentences rebuilt from their tagged words, which differ", record["text"] != sentence)
    return record


def _triplet_terms(sentence: str, labels: str) -> Iterator[Fields]:
    words = [match.span() for match in re.finditer(r"\S+", sentence)]
    for triplet in parse_list(labels):
        match triplet:
            case [[] | [-1], _, str()]:  # An opinion about nothing that the sentence names.
                continue
            case [[*positions], _, str(polarity)] if all(type(position) is int for position in positions):
                if positions != sorted(positions) or positions[0] < 0 or positions[-1] >= len(words):
                    raise RowError(f"the word numbers {shown(positions)} do not fit a sentence of {len(words)} words")
                yield {**make_term(sentence, words[positions[0]][0], words[positions[-1]][1]), "polarity": polarity}
            case _:
                raise RowError(f"{shown(triplet)} is not a triplet such as ([1, 2], [4], 'POS')")


def _placeholder_entries(source: Source) -> Iterator[Entry]:
    """Read groups of three lines: a sentence with `$T$` in place of a term, the term, and its polarity."""
    groups: list[tuple[str, list[str]]] = []
    for number, line in source.lines():
        if _PLACEHOLDER in line:  # Each sentence opens a group, so a missing line harms only its own.
            groups.append((f"line {number}", []))
        if line.strip():
            groups[-1][1].append(line.strip())
    for where, (sentence, *below) in groups:
        if len(below) != 2 or not (polarity := _NUMBERS.get(below[1]) or polarity_of(below[1])):
            source.reading.reject(f"a term and its polarity should follow the sentence, not {shown(below)}", where)
            continue
        text, *rests = sentence.split(_PLACEHOLDER)
        terms = []
        for rest in rests:
            start, text = len(text), text + below[0] + rest
            terms.append({**make_term(text, start, start + len(below[0])), "polarity": polarity})
        yield Entry(where, {"text": text, "terms": terms})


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


def _semeval_entries(source: Source) -> Iterator[Entry]:
    """Read the `aspectTerm` elements of 2014 and the `Opinion` elements of 2015 and 2016."""
    from defusedxml import DefusedXmlException, expatreader

    parser, reading = expatreader.create_parser(), source.reading
    parser.setContentHandler(handler := _Sentences(parser, reading))
    try:
        with source.open_text() as file:
            for block in iter(partial(file.read, HEAD_SIZE), ""):
                parser.feed(block)
        parser.close()
    except SAXParseException as error:
        raise reading.error(f"not valid XML: {error.getMessage()}", f"line {error.getLineNumber()}") from None
    except DefusedXmlException:
        cause = "the file declares an XML entity or an external DTD, which are never expanded or fetched"
        raise reading.error(cause, f"line {parser.getLineNumber()}") from None
    if not handler.where:
        raise reading.error(f"the XML has no <sentence> elements, as SemEval's has. {SEE_FORMATS}")
    return iter(handler.entries)


class _Sentences(ContentHandler):
    def __init__(self, parser: Any, reading: Reading) -> None:
        super().__init__()
        self.parser, self.reading = parser, reading
        self.entries: list[Entry] = []
        self.open_elements: list[str] = []
        # The place and the fields of the latest sentence.
        self.where = ""
        self.fields: Fields = {"terms": []}

    def startElement(self, name: str, attrs: Any) -> None:
        self.open_elements.append(name)
        if len(self.open_elements) > MAX_NESTING:
            raise self.reading.error(TOO_DEEP, f"line {self.parser.getLineNumber()}")
        if name == "sentence":
            self.where, self.fields = f"line {self.parser.getLineNumber()}", {**attrs, "text": None, "terms": []}
        elif name == "text":
            self.fields["text"] = []
        # The offsets of a NULL target are sometimes not zero, so only the target tells.
        elif name == "Opinion" and attrs.get("target") in (None, "NULL"):
            self.reading.count("opinions without a target skipped")
        elif name in ("aspectTerm", "Opinion"):
            start, end, polarity = map(attrs.get, ("from", "to", "polarity"))
            term = attrs.get("term" if name == "aspectTerm" else "target")
            self.fields["terms"].append({"start": start, "end": end, "text": term, "polarity": polarity})

    def characters(self, content: str) -> None:
        if "text" in self.open_elements and self.fields["text"] is not None:
            self.fields["text"].append(content)

    def endElement(self, name: str) -> None:
        if self.open_elements.pop() != "sentence":
            return
        if self.fields["text"] is None:
            self.reading.reject("the sentence has no <text>", self.where)
        else:
            text, terms = "".join(self.fields["text"]), list(self.fields["terms"])
            self.entries.append(Entry(self.where, self.fields | {"text": text, "terms": terms}))
