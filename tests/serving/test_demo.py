"""The demo, in a real browser and through its handlers."""

import csv
import os
import shutil
import socket
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from pst_hf import Extractor, PSTError
from pst_hf.cli.main import main
from tests.publish.conftest import SCRIPT
from tests.tiny import record

os.environ["GRADIO_ANALYTICS_ENABLED"] = "False"
gr = pytest.importorskip("gradio", reason="needs the extra `demo`")

from pst_hf.serving.demo import FileJobs, describe_review, launch  # noqa: E402

LINK = "https://shop.example/" + "a1b2c3d4" * 12
# It keeps every value that the box of notes is given, however briefly.
RECORD_NOTES = """() => {
    const box = document.querySelector("#notes textarea");
    const own = Object.getOwnPropertyDescriptor(HTMLTextAreaElement.prototype, "value");
    window.notes = [];
    Object.defineProperty(box, "value", {get: own.get, set(note) { notes.push(note); own.set.call(box, note); }});
}"""


def test_the_demo_highlights_a_review_and_extracts_a_file(page, tiny_tagger, tmp_path):
    review = f"The screen is bright 😀 {SCRIPT} ${{1 + 1}} {{{{value}}}} {LINK} and the keyboard is loud."
    expected = [term["text"] for term in Extractor.from_pretrained(tiny_tagger)([review])[0]]
    assert "screen" in expected
    (scratch := tmp_path / "scratch").mkdir()
    # The user's environment must not open the page to the network.
    variables = os.environ | {"TMPDIR": str(scratch), "GRADIO_SERVER_NAME": "127.0.0.2"}
    del variables["GRADIO_ANALYTICS_ENABLED"]
    model = shutil.copytree(tiny_tagger, tmp_path / "model")
    (model / "README.md").write_text("---\nlanguage: en\n---\n")
    command = [sys.executable, "-m", "pst_hf", "demo", str(model)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=variables) as demo:
        try:
            address = demo.stdout.readline().strip()
            assert {each.laddr.ip for each in psutil.Process(demo.pid).net_connections()} == {"127.0.0.1"}
            page.set_viewport_size({"width": 360, "height": 800})
            page.goto(address)
            assert page.request.get(f"{address}config").json()["analytics_enabled"] is False
            page.get_by_role("textbox", name="Review").fill(review)
            page.locator("#terms", has_text="loud").wait_for()
            assert "".join(review.split()) in "".join(page.inner_text("#terms").split())
            assert [text.strip() for text in page.locator("#terms .highlighted").all_inner_texts()] == expected
            assert page.title() == "pst-hf demo"
            assert page.locator("#terms .text").first.evaluate("e => getComputedStyle(e).wordBreak") == "normal"
            assert (
                max(
                    box["x"] + box["width"]
                    for box in (each.bounding_box() for each in page.locator("#terms .text").all())
                )
                <= 360
            )
            page.evaluate(RECORD_NOTES)
            page.get_by_role("textbox", name="Review").fill("这台电脑的屏幕很好，但是电池不耐用。")
            page.wait_for_function("notes.some(note => note.includes('not seem to be in English'))")
            assert "Reading the review…" in page.evaluate("notes")

            with (tmp_path / "reviews.csv").open("w", encoding="utf-8", newline="") as file:
                csv.writer(file).writerows([["id", "review"], ["007", review]])
            page.get_by_role("tab", name="A file").click()
            page.locator("#upload input[type=file]").set_input_files(tmp_path / "reviews.csv")
            page.locator("#upload a[download]").wait_for()
            page.get_by_label("Text columns").fill("<b>body</b>")
            page.get_by_role("button", name="Extract").click()
            page.wait_for_function("[...document.querySelectorAll('textarea')].some(e => e.value.includes('.csv'))")
            assert page.get_by_label("Status").input_value().startswith("reviews.csv: there is no column '<b>body")
            page.get_by_label("Text columns").fill("")
            page.get_by_role("button", name="Extract").click()
            with page.expect_download() as download:
                page.locator("#results a[download]").click()
            with download.value.path().open(encoding="utf-8-sig", newline="") as file:
                (row,) = csv.DictReader(file)
            assert (row["id"], row["text"], row["term_list"]) == ("007", review, "; ".join(expected))
            assert "in 1 row.\nreviews.csv (CSV): 1 row" in page.get_by_label("Status").input_value()

            page.locator("#upload").get_by_label("Clear").click()
            page.locator("#results a[download]").wait_for(state="detached")
            assert page.get_by_label("Status").input_value() == ""
            assert [url for url in page.requested if not url.removeprefix("blob:").startswith(address)] == []
            assert list(scratch.rglob("reviews*"))
        finally:
            page.close()
            demo.terminate()
    assert demo.returncode == 0
    assert not list(scratch.rglob("reviews*"))


@pytest.fixture
def upload(tiny_tagger, tmp_path):
    """Sends a file to the file tab's handler. `upload.on_progress` runs at each report of progress."""
    jobs, request = FileJobs(Extractor.from_pretrained(tiny_tagger), "en", tmp_path), gr.Request(session_hash="a")

    def send(name, content, skip_invalid=False, columns=""):
        (tmp_path / name).write_text(content, encoding="utf-8")
        return jobs.run(str(tmp_path / name), columns, "", skip_invalid, "CSV", request, send.on_progress)

    send.on_progress = lambda *_, **__: None
    send.abandon = lambda: jobs.abandon(request)
    return send


def test_the_demo_shows_the_commands_notes_and_names_its_own_controls(upload):
    results, status = upload("empty.csv", "")
    assert (results, "in 0 rows" in status) == (None, True)
    assert "invalid rows skipped: 1" in upload("a.csv", "id,review\n1,Good screen\n2,bad, fan\n3,Fine\n", True)[1]
    assert "mostly in 'de'" in upload("b.txt", "Der Akku ist schwach, und der Lüfter ist zu laut.\n")[1]
    status = upload("c.csv", "a,b\nthe fan is loud,the screen is good\n")[1]
    assert ("“Text columns”" in status, "--" in status) == (True, False)


@pytest.mark.parametrize(
    ("typed", "text"),
    [("pros, cons", "Good screen\nLoud fan"), ("pros\ncons\n", "Good screen\nLoud fan"), ("So, overall?", "Fine")],
)
def test_commas_separate_text_columns_unless_a_name_has_one(upload, typed, text):
    results, _ = upload("a.csv", 'id,pros,cons,"So, overall?"\n1,Good screen,Loud fan,Fine\n', columns=typed)
    with Path(results).open(encoding="utf-8-sig", newline="") as file:
        (row,) = csv.DictReader(file)
    assert (row["text"], row["id"], row["pros"], row["cons"]) == (text, "1", "Good screen", "Loud fan")


def test_a_review_says_when_nothing_is_found_and_when_a_polarity_is_unsure():
    text = "The fan and the keys are what they are."
    assert describe_review(text, [], "en") == ({"text": text, "entities": []}, "Found no terms in this review.")
    assert describe_review(" ", [], "en")[1] == ""
    fan, keys = record(text, "fan", "keys")["terms"]
    terms = [
        fan | {"polarity": "positive", "polarity_score": 0.51},
        keys | {"polarity": "negative", "polarity_score": 0.9},
    ]
    shown, notes = describe_review(text, terms, "en")
    assert [each["entity"] for each in shown["entities"]] == ["positive?", "negative"]
    assert notes == "Found 2 terms.\nThe polarity of “fan” is unsure: 51% positive."


def test_the_demo_reports_progress_and_stops_when_the_file_is_changed(upload, tmp_path):
    seen = []

    def watch(progress, **_):
        seen.append(progress)
        if progress == (50, 200):
            upload.abandon()

    upload.on_progress = watch
    upload("many.txt", "The fan is loud.\n" * 200)
    assert seen == [0, (0, 200), (50, 200)]
    assert not list(tmp_path.rglob("many-terms.csv"))


def test_the_demo_names_a_port_that_is_taken(tiny_tagger, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken, pytest.raises(PSTError, match="Choose another --port"):
        launch(Extractor.from_pretrained(tiny_tagger), "model", None, tmp_path, taken.getsockname()[1])


def test_without_gradio_the_demo_says_what_to_install(monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, "gradio", None)
    assert main(["demo", "any-model"]) == 2
    assert "extra `demo`" in capsys.readouterr().err
