import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pst_hf.text.spans import POLARITIES, make_term, word_spans
from pst_hf.text.tags import TagScheme, carry_over, softmax, terms_to_tags

SCHEME = TagScheme.for_labels(["FOOD", "STAFF"])
TAGS = SCHEME.names


def word_probabilities(text, tokens, logits):
    return carry_over(softmax(logits), tokens, word_spans(text))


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
    assert SCHEME.decode(text, word_spans(text), words) == [term | {"score": 1.0} for term in terms]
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
    (term,) = TagScheme.for_labels(["ASPECT"]).decode("the hard drive", word_spans("the hard drive"), words)
    assert (term["text"], term["score"]) == ("hard drive", 0.75)


@given(tagged_texts(), st.data())
def test_labels_and_polarities_survive_tagging(case, data):
    text, terms, *_ = case
    labels = {"FOOD": "ASPECT", "STAFF": "A|B"}
    terms = [t | {"label": labels[t["label"]], "polarity": data.draw(st.sampled_from(POLARITIES))} for t in terms]
    scheme, words = TagScheme.for_labels(labels.values(), POLARITIES), word_spans(text)
    sure = np.eye(len(scheme.names))[scheme.encode(terms, words)]
    assert scheme.decode(text, words, sure) == [term | {"score": 1.0, "polarity_score": 1.0} for term in terms]


def test_a_term_of_doubtful_polarity_is_still_found():
    scheme = TagScheme.for_labels(["ASPECT"], POLARITIES)
    chances = {"O": 0.4, "B-negative": 0.3, "B-neutral": 0.1, "B-positive": 0.2}
    (term,) = scheme.decode("fan", [(0, 3)], np.array([[chances.get(name, 0) for name in scheme.names]]))
    assert (term["label"], term["polarity"], term["score"], term["polarity_score"]) == ("ASPECT", "negative", 0.6, 0.5)


def test_a_label_that_looks_like_a_polarity_stays_a_label():
    (term,) = TagScheme.for_labels(["FOOD|negative"]).decode("rice", [(0, 4)], np.array([[0.0, 1, 0]]))
    assert (term["label"], "polarity" in term) == ("FOOD|negative", False)
