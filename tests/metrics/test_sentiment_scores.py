import pytest

from pst_hf.metrics.scores import sentiment_scores


def terms(**polarities):
    return [{"start": ord(at), "end": ord(at) + 1, "label": "ASPECT", "polarity": p} for at, p in polarities.items()]


def test_scores_by_hand():
    gold = terms(a="positive", b="negative", c="negative", d="conflict", e="neutral")
    predicted = terms(a="positive", b="positive", c="negative", d="positive", z="negative")
    scores = sentiment_scores([predicted], [gold])["sentiment"]
    assert (scores["joint_f1"], scores["accuracy"], scores["macro_f1"]) == pytest.approx((2 / 4, 2 / 3, 2 / 3))
    assert scores["by_polarity"]["negative"] == {"precision": 0.5, "recall": 0.5, "f1": 0.5, "support": 2}


def test_there_are_none_unless_both_sides_have_polarities():
    plain = [{"start": 97, "end": 98, "label": "ASPECT"}]
    assert sentiment_scores([plain], [terms(a="positive")]) == sentiment_scores([terms(a="positive")], [plain]) == {}
