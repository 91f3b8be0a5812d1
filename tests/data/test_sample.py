import json
import re
from collections import Counter
from itertools import pairwise

import pytest

from pst_hf.data.sample import NEW_SENTENCES, TEST_FILE, TRAIN_FILE, UNLABELED_FILE

labelled_files = pytest.mark.parametrize("path", [TRAIN_FILE, TEST_FILE], ids=lambda path: path.name)


def lines(path):
    return path.read_text(encoding="utf-8").splitlines()


def records(path):
    return [json.loads(line) for line in lines(path)]


def sentences(text):
    return re.split(r"(?<=[.!?])\s+", text)


def test_sizes_are_those_in_the_readme():
    assert [len(lines(path)) for path in (TRAIN_FILE, TEST_FILE, UNLABELED_FILE)] == [320, 100, 164]
    assert all(2 <= len(sentences(review)) <= 5 for review in lines(UNLABELED_FILE))


@labelled_files
def test_offsets_match_the_terms(path):
    for record in records(path):
        for term in record["terms"]:
            assert 0 <= term["start"] < term["end"] <= len(record["text"]), record
            assert record["text"][term["start"] : term["end"]] == term["text"] == term["text"].strip(), record
            assert term["label"] == "ASPECT", record


@labelled_files
def test_terms_are_sorted_and_do_not_overlap(path):
    for record in records(path):
        assert all(left["end"] <= right["start"] for left, right in pairwise(record["terms"])), record


def test_no_sentence_repeats():
    texts = [record["text"] for record in records(TRAIN_FILE) + records(TEST_FILE)]
    texts += [*lines(UNLABELED_FILE), *NEW_SENTENCES]
    counts = Counter(" ".join(re.findall(r"\w+", part.casefold())) for text in texts for part in sentences(text))
    assert [sentence for sentence, count in counts.items() if count > 1] == []
