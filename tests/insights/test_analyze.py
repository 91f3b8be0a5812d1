import csv
from pathlib import Path

import pytest

from pst_hf.cli.main import main
from pst_hf.data import sample
from pst_hf.utils.files import read_json


@pytest.fixture
def analyze(tiny_encoder, tiny_judge, tmp_path, monkeypatch, capsys):
    """Gives the status, and keeps what was said."""
    monkeypatch.chdir(tmp_path)
    reviews = sample.UNLABELED_FILE.read_text(encoding="utf-8").splitlines()[:40]
    with Path("reviews.csv").open("w", encoding="utf-8", newline="") as file:
        rows = [["AB"[n % 2], 1 + n % 5, f"0{1 + n % 9}/0{1 + n % 7}/2025", text] for n, text in enumerate(reviews)]
        csv.writer(file).writerows([["shop", "stars", "date", "review"], *rows])

    def run(*flags):
        models = ["--embedding_model", str(tiny_encoder), "--sentiment_model", str(tiny_judge)]
        status = main(["analyze", "reviews.csv", "--by", "shop", "--rating", "stars", *models, *map(str, flags)])
        run.said = capsys.readouterr().err
        return status

    return run


def test_with_a_model_nothing_is_trained_and_terms_are_found_again_only_for_changed_reviews(analyze, tiny_tagger):
    assert analyze("--model", tiny_tagger) == 0
    assert not Path("findings.analysis/model").exists()
    assert "screen" in [term for theme in read_json(Path("findings.json"))["themes"] for term in theme["terms"]]
    assert "cannot tell complaints from praise" in Path("findings.html").read_text(encoding="utf-8")
    assert (analyze("--model", tiny_tagger), "found earlier" in analyze.said) == (0, True)
    with Path("reviews.csv").open("a") as file:
        file.write("A,5,01/01/2025,The keyboard is good.\r\n")
    assert (analyze("--model", tiny_tagger), "found earlier" in analyze.said) == (0, False)
    assert "41 reviews" in Path("findings.html").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--date", "date"], "--date_order dmy"),
        (["--by", "city"], "no column 'city'"),
        (["--where", "shop=C"], "no review matches"),
        (["--themes", "missing.txt"], "missing.txt"),
        (["--output", "reviews.html"], "would replace the input"),
    ],
)
def test_a_mistake_is_named_before_any_training(analyze, flags, cause):
    assert analyze(*flags) == 2
    assert cause in analyze.said
    assert [path.name for path in Path().iterdir()] == ["reviews.csv"]
