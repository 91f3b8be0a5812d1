"""Read SemEval XML: the `aspectTerm` elements of 2014 and the `Opinion` elements of 2015 and 2016."""

import re
from functools import partial
from typing import Any
from xml.sax import ContentHandler, SAXParseException

from pst_hf.data.files.source import HEAD_SIZE, Source
from pst_hf.data.files.table import MAX_NESTING, SEE_FORMATS, TOO_DEEP, Entry, Reading, Table

_START = re.compile(r"\s*<(?:\?xml|!DOCTYPE|!--|sentences?[\s>]|Reviews?[\s>])")


def read(source: Source) -> Table | None:
    if source.suffix != ".xml" and not _START.match("".join(source.head)):
        return None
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
    return Table("SemEval XML", iter(handler.entries), has_fixed_columns=True)


class _Sentences(ContentHandler):
    def __init__(self, parser: Any, reading: Reading) -> None:
        super().__init__()
        self.parser, self.reading = parser, reading
        self.entries: list[Entry] = []
        self.open_elements: list[str] = []
        # The place and the fields of the latest sentence.
        self.where = ""
        self.fields: dict[str, Any] = {"terms": []}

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
