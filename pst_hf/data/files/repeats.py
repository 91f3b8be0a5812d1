"""Merge the copies of a sentence, in the formats that repeat it once for each of its terms."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

from pst_hf.data.files.table import Entry, Reading


def merge_repeats(entries: Iterable[Entry], reading: Reading) -> Iterator[Entry]:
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
