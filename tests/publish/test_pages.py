"""The report, the summary and the demo, in a real browser."""

import csv
import html
import os
import socket
import subprocess
import sys

import psutil
import pytest

from pst_hf import Extractor, PSTError
from pst_hf.cli.main import main
from pst_hf.models.folder import RunFolder
from pst_hf.publish.report import write_report
from pst_hf.serving.demo import serving
from pst_hf.utils.files import read_json, read_json_lines, write_json_lines
from tests.publish.conftest import SCRIPT
from tests.tiny import record


def assert_markup_is_text(page, path):
    assert SCRIPT in page.inner_text("body")
    assert page.title() != "ran"
    assert page.locator("script, img").count() == 0
    assert page.requested == [path.as_uri()]


def test_the_report_shows_the_runs_figures(page, finished_run):
    results = read_json(finished_run / "results.json")
    page.goto((finished_run / "report.html").as_uri())
    assert f"{100 * results['final']['test']['f1']:.1f} F1" in page.inner_text("#verdict")
    gain = {name: f"{100 * results['gain'][name]:+.1f}" for name in ("f1", "low", "high")}
    assert page.text_content("#gain .value") == "{f1} ({low} to {high})".format(**gain)

    scores = [each["validation"]["f1"] for each in (results["baseline"], *results["rounds"])]
    assert page.locator("#f1 .value").all_text_contents() == [f"{100 * score:.1f}" for score in scores]
    tops = [point.bounding_box()["y"] for point in page.locator("#f1 circle").all()]
    assert tops[scores.index(max(scores))] < tops[scores.index(min(scores))]
    rounds = [row.split()[:3] for row in page.locator("#rounds tr").all_inner_texts()[1:]]
    assert rounds == [[str(each[name]) for name in ("round", "offered", "kept")] for each in results["rounds"]]

    bins = [each.get_attribute("title") for each in page.locator("#difficulty .histogram div").all()]
    assert sum(int(title.rpartition(" ")[2]) for title in bins) == results["data"]["pool"]["sentences"]
    for rule, share in results["discriminator"]["rejected_by_rule"].items():
        assert f"{100 * share:.1f}%" in page.locator("#discriminator tr", has_text=rule).inner_text()
    for kind in ("missed", "spurious", "boundary"):
        assert page.locator(f"#{kind} li").count() == min(8, results["final"]["test"]["errors"][kind])
    gold = {term["text"] for row in read_json_lines(finished_run / "data/test.jsonl") for term in row["terms"]}
    assert set() < set(page.locator("#missed mark").all_text_contents()) <= gold


def test_the_report_shows_why_a_sentence_was_rejected(page, model):
    kept = record("The fan hums.", "fan") | {"acceptance": [0.9], "kept": True}
    rejected = record("The cat sat on the lid.", "cat", "lid") | {"acceptance": [0.499, 0.8], "kept": False}
    write_json_lines(model / "rounds" / "1.jsonl", [kept])
    write_json_lines(model / "rounds" / "2.jsonl", [rejected])
    write_report(RunFolder(model))
    page.goto((model / "report.html").as_uri())
    assert page.locator("#kept bdi").all_text_contents() == [kept["text"]]
    assert page.locator("#rejected bdi").all_text_contents() == [rejected["text"]]
    wrong = page.locator("#rejected mark.wrong")
    assert (wrong.text_content(), wrong.get_attribute("data-note")) == ("cat", "49%")


def test_markup_in_the_report_stays_text(page, own_run):
    page.goto((own_run / "report.html").as_uri())
    assert_markup_is_text(page, own_run / "report.html")


def test_the_summary_draws_its_counts_and_keeps_markup_as_text(page, tmp_path):
    rows = [record(f"{n}: the fan {SCRIPT}", "fan") | {"product": SCRIPT, "stars": n} for n in range(1, 5)]
    escaped = html.escape(SCRIPT)  # A quote decodes it, and the page must escape it again.
    rows += [record(f"My {escaped} broke", escaped) | {"product": "B", "stars": None}, record("Fine.")]
    write_json_lines(tmp_path / "terms.jsonl", rows)
    flags = ["--by", "product", "--rating", "stars", "--output", str(tmp_path / "summary.html")]
    assert main(["summarize", str(tmp_path / "terms.jsonl"), *flags]) == 0
    page.goto((tmp_path / "summary.html").as_uri())
    assert_markup_is_text(page, tmp_path / "summary.html")
    assert page.locator("#ranking tr").nth(1).inner_text().split() == ["fan", "4", "67%", "2.5"]
    longest, shortest = (bar.bounding_box()["width"] for bar in page.locator("#ranking .side i").all())
    assert longest == pytest.approx(4 * shortest, abs=1)
    assert page.locator("#segments tr").nth(1).locator("td").all_inner_texts() == ["4 of 4", "0 of 4"]
    assert page.locator("#quotes mark").all_text_contents() == ["fan"] * 4 + [SCRIPT]


def test_the_demo_highlights_a_review_and_extracts_a_file(page, finished_run, tmp_path):
    pytest.importorskip("gradio", reason="needs the extra `demo`")
    review = f"The screen is bright 😀 {SCRIPT} ${{1 + 1}} {{{{value}}}} and the keyboard is loud."
    expected = [term["text"] for term in Extractor.from_pretrained(finished_run)([review])[0]]
    assert "screen" in expected
    (scratch := tmp_path / "scratch").mkdir()
    # The user's environment must not open the page to the network.
    environment = os.environ | {"TMPDIR": str(scratch), "GRADIO_SERVER_NAME": "127.0.0.2"}
    command = [sys.executable, "-m", "pst_hf", "demo", str(finished_run)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=environment) as demo:
        try:
            address = demo.stdout.readline().strip()
            assert {each.laddr.ip for each in psutil.Process(demo.pid).net_connections()} == {"127.0.0.1"}
            page.goto(address)
            assert page.request.get(f"{address}config").json()["analytics_enabled"] is False
            page.get_by_role("textbox", name="Review").fill(review)
            page.locator("#terms", has_text="loud").wait_for()
            assert "".join(review.split()) in "".join(page.inner_text("#terms").split())
            assert [text.strip() for text in page.locator("#terms .highlighted").all_inner_texts()] == expected
            assert page.title() == "pst-hf demo"
            assert page.locator("#terms .text").first.evaluate("e => getComputedStyle(e).wordBreak") == "normal"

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
def upload(finished_run, tmp_path):
    """Sends a file to the file tab's handler. `upload.on_progress` runs at each report of progress."""
    gr = pytest.importorskip("gradio", reason="needs the extra `demo`")
    from pst_hf.serving.demo_page import FileJobs

    jobs, request = FileJobs(Extractor.from_pretrained(finished_run), "en", tmp_path), gr.Request(session_hash="a")

    def send(name, content, skip_invalid=False):
        (tmp_path / name).write_text(content, encoding="utf-8")
        return jobs.run(str(tmp_path / name), "", "", skip_invalid, "CSV", request, send.on_progress)

    send.on_progress = lambda *_, **__: None
    send.abandon = lambda: jobs.abandon(request)
    return send


def test_the_demo_shows_the_commands_notes_and_names_its_own_controls(upload):
    results, status = upload("empty.csv", "")
    assert (results, "has no rows" in status) == (None, True)
    assert "invalid rows skipped: 1" in upload("a.csv", "id,review\n1,Good screen\n2,bad, fan\n3,Fine\n", True)[1]
    assert "mostly in 'de'" in upload("b.txt", "Der Akku ist schwach, und der Lüfter ist zu laut.\n")[1]
    status = upload("c.csv", "a,b\nthe fan is loud,the screen is good\n")[1]
    assert ("“Text columns”" in status, "--" in status) == (True, False)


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


def test_the_demo_names_a_port_that_is_taken_and_leaves_the_environment_alone(finished_run):
    pytest.importorskip("gradio", reason="needs the extra `demo`")
    before = dict(os.environ)
    with socket.create_server(("127.0.0.1", 0)) as taken, pytest.raises(PSTError, match="Choose another --port"):
        serving(Extractor.from_pretrained(finished_run), "model", taken.getsockname()[1]).__enter__()
    assert dict(os.environ) == before


def test_without_gradio_the_demo_says_what_to_install(monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, "gradio", None)
    assert main(["demo", "any-model"]) == 2
    assert "extra `demo`" in capsys.readouterr().err
