"""The report and the summary, in a real browser."""

import html

from pst_hf.cli.main import main
from pst_hf.models.folder import RunFolder
from pst_hf.publish.report import write_report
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


def test_the_report_explains_f1_and_lists_every_error(page, model):
    gold = read_json_lines(model / "data" / "test.jsonl")
    write_json_lines(model / "predictions" / "test.jsonl", [record(row["text"]) for row in gold])
    write_report(RunFolder(model))
    page.goto((model / "report.html").as_uri())
    assert "F1 is their harmonic mean" in page.inner_text("#scores")
    assert page.locator("#errors mark:visible").count() == 8
    page.click("#more-missed summary")
    terms = [term["text"] for row in gold for term in row["terms"]]
    assert sorted(page.locator("#errors mark:visible").all_text_contents()) == sorted(terms)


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


def test_a_summary_of_topics_alone_gives_its_counts_and_keeps_markup_as_text(page, tmp_path):
    rows = [record(f"{n}: the fan {SCRIPT}", "fan") | {"product": SCRIPT, "stars": n} for n in range(1, 5)]
    escaped = html.escape(SCRIPT)  # A quote decodes it, and the page must escape it again.
    rows += [record(f"My {escaped} broke", escaped) | {"product": "B", "stars": None}, record("Fine.")]
    write_json_lines(tmp_path / "terms.jsonl", rows)
    flags = ["--by", "product", "--rating", "stars", "--output", str(tmp_path / "summary.html")]
    assert main(["summarize", str(tmp_path / "terms.jsonl"), *flags]) == 0
    page.goto((tmp_path / "summary.html").as_uri())
    assert SCRIPT in page.inner_text("body")
    assert (page.title() != "ran", page.locator("img").count()) == (True, 0)
    assert page.requested == [(tmp_path / "summary.html").as_uri()]
    assert page.locator(".theme h3").first.inner_text().split() == ["fan", "4", "reviews"]
    assert set(page.locator(".theme mark").all_text_contents()) == {"fan", SCRIPT}
