import pytest

from pst_hf.text.language import SAMPLE_TEXTS, identify_language, language_warning, sample_texts

ENGLISH = "The battery died in a week, and nobody would replace it."
GERMAN = "Der Akku war nach einer Woche leer, und niemand wollte ihn tauschen."


@pytest.mark.parametrize(
    ("texts", "code"),
    [
        (["Great screen. Bad fan."], "en"),
        (["Great screen", "Bad fan", "Nice display"] * 50, "en"),
        ([GERMAN], "de"),
        (["电池很耐用，屏幕也很好。"], "zh"),
        ([ENGLISH] * 90 + ["电池很耐用，屏幕也很好。"] * 10, "en"),
        (
            [ENGLISH * 2] * 9
            + [GERMAN * 2] * 9
            + ["La batería no dura ni una semana, y nadie quiere cambiarla. " * 2] * 9,
            None,
        ),
        (["ok", "12", "😍"], None),
        ([], None),
    ],
)
def test_the_language_of_most_texts_is_named_only_if_it_is_clear(texts, code):
    assert identify_language(texts) == code


def test_a_foreign_minority_is_counted_and_quoted():
    warning = language_warning([ENGLISH] * 17 + ["", GERMAN, GERMAN, GERMAN], "en-US", "reviews.csv")
    assert warning.startswith("reviews.csv: ")
    assert f"3 of 20 checked, mostly in 'de', such as {GERMAN!r}" in warning


@pytest.mark.parametrize(
    ("texts", "expected"),
    [
        (["Good pasta", "Nice tiramisu", "skip dessert.", "Great screen. Bad fan."], "en"),
        ([ENGLISH] * 99 + [GERMAN], "en"),
        ([GERMAN], "de"),
        ([GERMAN], None),
        ([GERMAN], "xx"),
        ([], "en"),
    ],
)
def test_no_warning_without_good_cause(texts, expected):
    assert language_warning(texts, expected, "reviews.csv") is None


def test_the_sample_comes_from_the_whole_input():
    sample = sample_texts(map(str, range(10_000)))
    assert len(sample) == SAMPLE_TEXTS
    assert 60 < sum(int(text) >= 5000 for text in sample) < 140
