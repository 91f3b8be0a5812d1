"""Read SemEval XML: the `aspectTerm` elements of 2014 and the `Opinion` elements of 2015 and 2016."""

import re
from collections.abc import Iterator
from functools import partial
from typing import Any
from xml.sax import ContentHandler, SAXParseException

from defusedxml import DefusedXmlException

from pst_hf.data.files.source import HEAD_SIZE, Source
from pst_hf.data.files.table import (
    MAX_NESTING,
    MAX_ROW_CHARACTERS,
    SEE_FORMATS,
    TOO_DEEP,
    TOO_LARGE,
    Entry,
    Reading,
    Table,
)

_START = re.compile(r"\s*<(?:\?xml|!DOCTYPE|!--|sentences?[\s>]|Reviews?[\s>])")


def recognises(source: Source) -> bool:
    return source.suffix == ".xml" or bool(_START.match("".join(source.head)))


def read(source: Source) -> Table:
    return Table("SemEval XML", _entries(source), has_fixed_columns=True)


def _entries(source: Source) -> Iterator[Entry]:
    from defusedxml.expatreader import create_parser

    parser = create_parser()
    handler = _Sentences(parser, source.reading)
    parser.setContentHandler(handler)
    unfinished = 0
    try:
        with source.open_text() as file:
            for block in iter(partial(file.read, HEAD_SIZE), ""):
                parser.feed(block)
                unfinished = 0 if handler.finished else unfinished + len(block)
                if unfinished > MAX_ROW_CHARACTERS:
                    raise source.reading.error(TOO_LARGE, handler.where)
                yield from handler.finished
                handler.finished.clear()
            parser.close()
            yield from handler.finished
    except SAXParseException as error:
        raise source.reading.error(f"not valid XML: {error.getMessage()}", f"line {error.getLineNumber()}") from None
    except DefusedXmlException:
        cause = "the file declares an XML entity or an external DTD, which are never expanded or fetched"
        raise source.reading.error(cause, f"line {parser.getLineNumber()}") from None
    if handler.where is None:
        raise source.reading.error(f"the XML has no <sentence> elements, as SemEval's has. {SEE_FORMATS}")


class _Sentences(ContentHandler):
    def __init__(self, parser: Any, reading: Reading) -> None:
        super().__init__()
        self.parser = parser
        self.reading = reading
        self.finished: list[Entry] = []
        self.open_elements: list[str] = []
        self.where: str | None = None
        self.fields: dict[str, Any] = {}
        self.text: list[str] | None = None
        self.terms: list[dict[str, Any]] = []

    def startElement(self, name: str, attrs: Any) -> None:
        self.open_elements.append(name)
        if len(self.open_elements) > MAX_NESTING:
            raise self.reading.error(TOO_DEEP, f"line {self.parser.getLineNumber()}")
        if name == "sentence":
            self.where = f"line {self.parser.getLineNumber()}"
            self.fields, self.text, self.terms = dict(attrs), None, []
        elif name == "text":
            self.text = []
        elif name in ("aspectTerm", "Opinion"):
            # The offsets of a NULL target are sometimes not zero, so only the target tells.
            term = attrs.get("term" if name == "aspectTerm" else "target")
            if name == "Opinion" and term in (None, "NULL"):
                self.reading.count("opinions without a target skipped")
            else:
                start, end, polarity = map(attrs.get, ("from", "to", "polarity"))
                self.terms.append({"start": start, "end": end, "text": term, "polarity": polarity})

    def characters(self, content: str) -> None:
        if self.text is not None and "text" in self.open_elements:
            self.text.append(content)

    def endElement(self, name: str) -> None:
        self.open_elements.pop()
        if name == "sentence" and self.where:
            if self.text is None:
                self.reading.reject("the sentence has no <text>", self.where)
            else:
                fields = {**self.fields, "text": "".join(self.text), "terms": list(self.terms)}
                self.finished.append(Entry(self.where, fields))
