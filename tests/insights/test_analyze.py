import csv
import shutil
from pathlib import Path

import pytest

from pst_hf import Extractor
from pst_hf.cli.main import main
from pst_hf.data import sample
from pst_hf.data.reviews import Review, Reviews
from pst_hf.insights.reading import choose_readers
from pst_hf.utils.files import read_json, write_json

REVIEWS, ADDED = sample.UNLABELED_FILE.read_text(encoding="utf-8").splitlines()[:40], "The keyboard is good."


@pytest.fixture
def analyze(tiny_encoder, tmp_path, monkeypatch, capsys):
    """Gives the status, and keeps what was said."""
    monkeypatch.chdir(tmp_path)
    with Path("reviews.csv").open("w", encoding="utf-8", newline="") as file:
        rows = [["AB"[n % 2], 1 + n % 5, f"0{1 + n % 9}/0{1 + n % 7}/2025", text] for n, text in enumerate(REVIEWS)]
        csv.writer(file).writerows([["shop", "stars", "date", "review"], *rows])

    def run(*flags):
        models = ["--embedding_model", str(tiny_encoder), "--num_threads", "1"]
        status = main(["analyze", "reviews.csv", "--by", "shop", "--rating", "stars", *models, *map(str, flags)])
        run.said = capsys.readouterr().err
        return status

    return run


@pytest.fixture
def texts_read(monkeypatch):
    texts, read = [], Extractor.read

    def watched(self, given):
        texts.extend(text for text in given if text in {*REVIEWS, ADDED})  # The others are names for problems.
        return read(self, given)

    monkeypatch.setattr(Extractor, "read", watched)
    return texts


def test_nothing_is_trained_a_finished_model_is_left_and_no_text_is_read_twice(analyze, texts_read, trainings):
    assert analyze() == 0
    assert (len(texts_read), trainings) == (40, {})
    assert Extractor.from_pretrained("findings.analysis/model")(["The screen is dim."])[0][0]["text"] == "screen"
    with Path("reviews.csv").open("a") as file:
        file.write(f"A,5,01/01/2025,{ADDED}\r\n")
    assert analyze("--themes", "screen", "battery") == 0
    assert texts_read[40:] == [ADDED]
    assert read_json(Path("findings.json"))["reviews"] == 41


def test_adapt_trains_in_place_of_the_built_in_model_and_later_runs_in_its_language_use_that(
    analyze, tiny_builtin, trainings
):
    assert analyze() == 0
    assert analyze("--time_budget", "0.001") == 0
    assert "student-1" in trainings
    trainings.clear()
    assert (analyze(), trainings, "trained earlier" in analyze.said) == (0, {}, True)
    Path("reviews.csv").write_text("shop,stars,review\nA,1,Das Zimmer war leider sehr schmutzig und viel zu laut.\n")
    assert analyze() == 2
    assert "these reviews are in German" in analyze.said


def test_a_changed_config_or_a_damaged_cache_has_the_reviews_read_again(analyze, tiny_tagger, texts_read):
    model = shutil.copytree(tiny_tagger, Path("mine"))
    assert analyze("--model", model) == 0
    assert not Path("findings.analysis/model").exists()
    assert "cannot tell complaints from praise" in Path("findings.html").read_text(encoding="utf-8")
    write_json(model / "config.json", read_json(model / "config.json") | {"hidden_act": "relu"})
    assert (analyze("--model", model), len(texts_read)) == (0, 80)
    Path("findings.analysis/cache.sqlite").write_text("damaged" * 100)
    assert (analyze("--model", model), len(texts_read)) == (0, 120)


@pytest.mark.parametrize(
    ("languages", "readers"),
    [
        ({"en": 97, "de": 3}, {"en": "builtin"}),
        ({"en": 50, "de": 50}, {"en": "builtin", "de": "builtin-multilingual"}),
        ({"en": 3, "fr": 97}, {"en": "builtin-multilingual", "fr": "builtin-multilingual"}),
    ],
)
def test_each_language_is_read_by_its_model_unless_it_is_rare(languages, readers):
    reviews = [Review(0, "Text", language=code) for code, count in languages.items() for _ in range(count)]
    data, chosen = choose_readers(Reviews(reviews))
    assert {review.language: chosen[review.language] for review in data.reviews} == readers
    assert any("Left out 3 reviews" in note for note in data.notes) == (len(readers) == 1)


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--date", "date"], "--date_order dmy"),
        (["--by", "city"], "no column 'city'"),
        (["--where", "shop=C"], "no review matches"),
        (["--themes", "missing.txt"], "missing.txt"),
        (["--output", "reviews.html"], "would replace the input"),
        (["--output", "reviews.csv/page.html"], "cannot write to the folder"),
        (["--embedding_model", "./missing"], "no model folder"),
        (["--model", "builtin", "--adapt"], "exclude --model"),
    ],
)
def test_a_mistake_is_named_before_any_review_is_read(analyze, texts_read, flags, cause):
    assert analyze(*flags) == 2
    assert cause in analyze.said
    assert not texts_read
    assert [path.name for path in Path().iterdir() if path.is_file()] == ["reviews.csv"]


def test_a_language_that_was_never_scored_gets_a_note():
    data, _ = choose_readers(Reviews([Review(0, "Text", language=code) for code in ("fr", "fr", "sv")]))
    assert data.notes == ["The model was never scored on Swedish (1 review), and may miss more there."]
