import pytest
from hypothesis import given
from hypothesis import strategies as st

from pst_hf.text.sentences import clause_spans, sentence_spans

PIECES = ["but", "the", "fan", "Dr.", ",", "and", ";", "-", "!", ".", "\n", "😍", "好", "。", "1."]
TEXTS = st.lists(st.tuples(st.sampled_from(PIECES), st.sampled_from(["", " "])).map("".join)).map("".join)


@pytest.mark.parametrize(
    "sentences",
    [
        ["Dr. Lee was late.", " Never again!"],
        ["It holds no charge.", "The fan is loud."],
        ["It costs 4.99, e.g. on Mondays...", ' "Why?"', " I asked."],
        ["1. Loud fan", "\n2. Dim screen"],
        ["I give it 10.", " Really."],
        ["服务很好。", "上菜太慢!", "不会再来了！"],
        ["「おいしい！」", "また行きたい。"],
    ],
)
def test_sentences(sentences):
    text = "".join(sentences)
    assert [text[start:end] for start, end in sentence_spans(text)] == [each.strip() for each in sentences]


def test_clauses_turn_at_a_conjunction_and_leave_markup_out():
    text = "<p>It is fast, light and cheap but the fan is loud.</p>Small but fine. 5/5"
    clauses = ["It is fast, light and cheap", "but the fan is loud.", "Small but fine."]
    assert [text[start:end] for start, end in clause_spans(text)] == clauses


@given(TEXTS)
def test_sentences_hold_every_visible_character_once(text):
    assert "".join("".join(text[start:end] for start, end in sentence_spans(text)).split()) == "".join(text.split())


@given(TEXTS)
def test_clauses_hold_every_letter_once(text):
    kept = "".join(text[start:end] for start, end in clause_spans(text))
    assert list(filter(str.isalpha, kept)) == list(filter(str.isalpha, text))
