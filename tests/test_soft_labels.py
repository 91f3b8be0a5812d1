import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pst_hf.soft_labels import carry_over, likeliest_terms, word_probabilities
from pst_hf.spans import make_term, tag_names, terms_to_tags, word_spans

TAGS = tag_names(["FOOD", "STAFF"])


def one_hot(tags):
    return np.eye(len(TAGS))[[TAGS.index(tag) for tag in tags]]


@st.composite
def tagged_texts(draw):
    """A text, its terms, and two tokenizations that cut its words apart and keep some of its spaces."""
    text = draw(st.text("ab1 .'电", max_size=24))
    words, terms, index = word_spans(text), [], 0
    while index < len(words):
        after = min(len(words), index + draw(st.integers(1, 3)))
        if label := draw(st.sampled_from([None, "FOOD", "STAFF"])):
            terms.append(make_term(text, words[index][0], words[after - 1][1], label))
        index = after

    def tokens():
        spans = [(at, at + 1) for at, character in enumerate(text) if character == " " and draw(st.booleans())]
        for start, end in words:
            cut = draw(st.integers(start + 1, end))
            spans += [(start, cut), (cut, end)][: 1 + (cut < end)]
        return sorted(spans)

    return text, terms, tokens(), tokens()


@given(tagged_texts())
def test_a_sure_teacher_gives_a_student_with_other_tokens_the_gold_tags(case):
    text, terms, teachers, students = case
    words = word_probabilities(text, teachers, 50 * one_hot(terms_to_tags(terms, teachers)))
    assert likeliest_terms(text, words, TAGS) == [term | {"score": 1.0} for term in terms]
    carried = carry_over(words, word_spans(text), students)
    np.testing.assert_allclose(carried, one_hot(terms_to_tags(terms, students)), atol=1e-6)


@given(tagged_texts(), st.integers(0, 99))
def test_every_row_stays_a_distribution(case, seed):
    text, _, teachers, students = case
    words = word_probabilities(text, teachers, np.random.default_rng(seed).normal(0, 3, (len(teachers), len(TAGS))))
    for rows in (words, carry_over(words, word_spans(text), students)):
        assert (rows >= 0).all()
        np.testing.assert_allclose(rows.sum(axis=1), 1, atol=1e-5)


def test_a_token_that_spans_two_words_begins_only_one_term():
    words = carry_over(np.array([[0.3, 0.6, 0.1]]), [(0, 2)], word_spans("'s"))
    assert words == pytest.approx(np.array([[0.3, 0.6, 0.1], [0.3, 0, 0.7]]))


def test_a_terms_score_is_the_mean_probability_of_its_tags():
    words = np.array([[0.9, 0.1, 0], [0.1, 0.9, 0], [0.2, 0.2, 0.6]])
    (term,) = likeliest_terms("the hard drive", words, tag_names(["ASPECT"]))
    assert (term["text"], term["score"]) == ("hard drive", 0.75)
