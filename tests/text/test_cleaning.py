from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pst_hf.text.cleaning import plain_text, without_markup
from pst_hf.text.spans import word_spans

WORDS = ["screen", "Café", "4", "电"]
NOISE = [" ", "\n", ".", "😍", "❤️", "👨‍👩‍👧", "<b>", "</b>", "<br />", "&amp;", "&nbsp;", "&#128525;", "<", "**"]


@pytest.mark.parametrize(
    ("typed", "plain"),
    [
        ("Love the screen😍", "Love the screen"),
        ("😍 Love it 👍🏽 👍🏽, and the fan❤️too 🇩🇪!", "Love it, and the fan too!"),
        ("1️⃣ screen‼️\n✔ fan &#128525;", "screen\nfan"),
        ('<P class="x">The <b>battery</b>&nbsp;life</P>', "\nThe battery life\n"),
        ("caf&eacute; &amp;amp; bar&lt;br /&gt;it&#39;s", "café & bar\nit's"),
        ("**battery** life, [b]fan[/b]", "battery life, fan"),
    ],
)
def test_markup_and_emoji_are_removed(typed, plain):
    assert plain_text(typed).text == plain


@pytest.mark.parametrize(
    "text",
    [
        "the <Enter> key <3",
        "a <b and c> d",
        "R&B&notes; AT&T",
        "sh** and f**k, 2*3",
        "Core™ i5® 90° C♯ #1",
        "می\u200dخ",
    ],
)
def test_text_that_only_looks_like_markup_stays(text):
    assert plain_text(text).text == text


def test_people_still_see_the_emoji():
    assert without_markup("<i>screen</i> 😍").text == "screen 😍"


@given(st.lists(st.sampled_from(WORDS + NOISE), max_size=20).map("".join))
def test_words_map_back_to_where_they_stood(text):
    plain = plain_text(text)
    words = word_spans(plain.text)
    spans = plain.original_spans(words)
    assert all(first[1] <= second[0] for first, second in pairwise(spans))
    for word, span in zip(words, spans, strict=True):
        assert plain_text(text[slice(*span)]).text.replace("**", "") == plain.text[slice(*word)]


@pytest.mark.parametrize("text", ["I don’t like the café 😔", "₹461", "جيد جدا"])
def test_utf_8_that_was_read_as_windows_1252_is_repaired(text):
    garbled = "".join(bytes([byte]).decode("cp1252", "ignore") or chr(byte) for byte in text.encode())
    readable = without_markup(f"{garbled} ok")
    assert readable.text == f"{text} ok"
    assert readable.cleaned_span(len(garbled) + 1, len(garbled) + 3) == (len(text) + 1, len(text) + 3)


@pytest.mark.parametrize("text", ["«\xa0un bel été\xa0»", "«CAFÉ»", "Spaß…"])
def test_real_accents_before_punctuation_are_left_alone(text):
    assert without_markup(text).text == text
