import gzip

import pytest

from pst_hf import DataError
from pst_hf.data.files.word_vectors import read_word_vectors

CLEAN = "the 1 2\nCafé 3 4\ncafé 5 6\nat name@domain.com 0 0\nrare 7 8e-1\nunwanted 9 9\nat -1 -2\n"


@pytest.mark.parametrize(
    "content",
    [
        CLEAN.encode(),
        gzip.compress(CLEAN.encode()),
        f"7 2\n{CLEAN}".encode(),
        CLEAN.replace("\n", " \r\n").encode("utf-8-sig"),
        CLEAN.replace(" ", "\t").encode("utf-16"),
    ],
    ids=["clean", "gzip", "header", "windows", "tabs"],
)
def test_the_leading_and_the_wanted_words_are_read_in_lower_case(tmp_path, content):
    (tmp_path / "vectors").write_bytes(content)
    vectors = read_word_vectors(tmp_path / "vectors", wanted={"rare", "at"}, leading=3)
    expected = {"the": [1, 2], "café": [3, 4], "rare": pytest.approx([7, 0.8]), "at": [-1, -2]}
    assert {word: vector.tolist() for word, vector in vectors.items()} == expected


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("a 1 2\nb 1", "line 2: expected a word and 2 numbers"),
        ("a 1 2\nb 1 2 3", "line 2: expected a word and 2 numbers"),
        ("a 1 2\nb 1 nan", "line 2: expected a word and 2 numbers"),
        ("The screen is good", "line 1: expected a word and its numbers"),
        ("\n", "holds no word vectors"),
    ],
)
def test_a_file_that_is_not_vectors_is_refused(tmp_path, content, cause):
    (tmp_path / "vectors").write_text(content)
    with pytest.raises(DataError, match=cause):
        read_word_vectors(tmp_path / "vectors", wanted=(), leading=10)
