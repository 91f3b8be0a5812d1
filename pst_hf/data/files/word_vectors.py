"""Read word vectors in GloVe's text format, as a stream: the largest such file is over 5 GB."""

from collections.abc import Container
from pathlib import Path

import numpy as np

from pst_hf.data.files.source import Source, input_name, rereadable
from pst_hf.data.files.table import Reading


def read_word_vectors(path: str | Path, wanted: Container[str], leading: int) -> dict[str, np.ndarray]:
    """Read the vectors of the `wanted` words and of the file's `leading` ones, which are its commonest.

    Words are lower-cased, and the first spelling wins. A header as word2vec and fastText write it is allowed.
    """
    reading = Reading(input_name(path))
    vectors: dict[str, np.ndarray] = {}
    size = 0
    with rereadable(path) as local:
        for number, line in Source(local, reading).lines():
            word, _, rest = line.replace("\t", " ").partition(" ")
            word = word.lower()
            if word in vectors or not line.strip() or (number > leading and word not in wanted):
                continue
            fields = rest.split()
            if number == 1 and word.isdecimal() and len(fields) == 1:
                continue
            size = size or len(fields)
            if len(fields) > size and not _is_number(fields[0]):  # a phrase, which no token can equal
                continue
            if not fields or len(fields) != size or not all(map(_is_number, fields)):
                expected = f"a word and {size} numbers" if vectors else "a word and its numbers, as in GloVe's files"
                raise reading.error(f"expected {expected}", f"line {number}")
            vectors[word] = np.array(fields, dtype=np.float32)
    if not vectors:
        raise reading.error("it holds no word vectors")
    return vectors


def _is_number(field: str) -> bool:
    try:
        return abs(float(field)) < 1e30
    except ValueError:
        return False
