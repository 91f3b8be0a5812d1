from itertools import pairwise

from hypothesis import given
from hypothesis import strategies as st

from pst_hf.text.spans import make_term, strip_span, word_spans
from pst_hf.text.tags import TagScheme, tag_runs, terms_to_tags

PIECES = [
    *"ab7-.' \t\n\xa0\u2003\u3000\x1f\x85\u200b\u00ad电池かー한😀\u0301",
    "e\u0301",
    "👩\u200d💻",
    "❤\ufe0f",
    "कि",
]
texts = st.lists(st.sampled_from(PIECES) | st.characters(codec="utf-8"), max_size=25).map("".join)


@st.composite
def labelled_texts(draw):
    """A text, terms made of its words, and tokens that cut those words anywhere."""
    text = draw(texts)
    terms, tokens = [], []
    is_open = False
    for start, end in word_spans(text):
        cuts = draw(st.sets(st.integers(start, end)))
        tokens += pairwise(sorted({start, end} | cuts))
        step = draw(st.sampled_from(["outside", "FOOD", "ASPECT", "continue"]))
        if step == "continue" and is_open:
            terms[-1] = make_term(text, terms[-1]["start"], end, terms[-1]["label"])
        elif is_open := step.isupper():
            terms.append(make_term(text, start, end, step))
    return text, terms, tokens


def tags_to_terms(text, tags, tokens):
    runs = [(tokens[first][0], tokens[after - 1][1], label) for first, after, label in tag_runs(tags)]
    return [make_term(text, *strip_span(text, start, end), label) for start, end, label in runs]


@given(labelled_texts())
def test_terms_survive_tagging(labelled):
    text, terms, tokens = labelled
    tags = terms_to_tags(terms, tokens)
    assert set(tags) <= set(TagScheme.for_labels(["FOOD", "ASPECT"]).names)
    assert tags_to_terms(text, tags, tokens) == terms


@given(labelled_texts())
def test_terms_survive_tokens_that_include_the_space_before_them(labelled):
    text, terms, tokens = labelled
    untrimmed = list(pairwise([0, *(end for _, end in tokens)]))
    assert tags_to_terms(text, terms_to_tags(terms, untrimmed), untrimmed) == terms


@given(texts)
def test_words_cover_everything_but_white_space_once(text):
    assert "".join(text[start:end] for start, end in word_spans(text)) == "".join(text.split())


@given(texts, st.data())
def test_stripping_a_span_strips_its_text(text, data):
    start, end = sorted(data.draw(st.tuples(*[st.integers(0, len(text))] * 2)))
    assert text[slice(*strip_span(text, start, end))] == text[start:end].strip()


def test_marks_stay_with_their_letter_and_chinese_characters_stand_alone():
    text = "Cafe\u0301's 4K屏幕"
    assert [text[start:end] for start, end in word_spans(text)] == ["Cafe\u0301", "'", "s", "4K", "屏", "幕"]


def test_a_stray_inside_tag_opens_a_term():
    terms = tags_to_terms("a b c d", ["O", "I-X", "I-X", "I-Y"], word_spans("a b c d"))
    assert [(term["text"], term["label"]) for term in terms] == [("b c", "X"), ("d", "Y")]
