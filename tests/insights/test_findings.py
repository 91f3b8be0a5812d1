import pandas as pd
import pytest

from pst_hf import PSTError, summarize
from pst_hf.cli.main import main
from pst_hf.utils.files import read_json, read_json_lines, write_json_lines
from tests.insights.reviews import collapse, review, year_of_reviews

COLUMNS = {"by": "location", "date": "date", "rating": "stars"}


def told(summary):
    return [tuple(row) for row in summary.findings.drop(columns="text").fillna("all").itertuples(index=False)]


def test_a_collapse_at_one_location_comes_first_with_its_counts_and_is_told_once():
    rows = year_of_reviews(rate=collapse)
    summary = summarize(rows, **COLUMNS)
    assert told(summary) == [
        ("trend", "service", "negative", "Airport", "up"),
        ("driver", "service", "negative", "all", "down"),
    ]
    late = [row for row in rows if row["location"] == "Airport" and row["date"] >= "2025-09"]
    complaints = sum("service was awful" in row["text"] for row in late)
    text = summary.findings.text[0]
    assert text.startswith("Complaints about service have risen at Airport since September 2025")
    assert text.endswith(f"({complaints} of {len(late)}).")


def test_a_rise_everywhere_is_one_finding_about_all_reviews():
    rows = year_of_reviews(rate=lambda topic, _, month: 0.5 if topic == "price" and month > 6 else 0.15)
    assert told(summarize(rows, by="location", date="date")) == [("trend", "price", "negative", "all", "up")]


def test_a_group_that_was_always_worse_is_no_trend():
    rows = year_of_reviews(rate=lambda topic, location, _: 0.45 if (topic, location) == ("food", "Mall") else 0.15)
    assert told(summarize(rows, by="location", date="date")) == [("group", "food", "negative", "Mall", "up")]


def test_dates_and_groups_that_mean_nothing_seldom_give_news():
    summaries = (summarize(year_of_reviews(500, seed), by="location", date="date") for seed in range(20))
    assert sum(not summary.findings.empty for summary in summaries) <= 2


def test_a_complaint_that_only_accompanies_a_costly_one_costs_nothing():
    together = [review(("service", "negative"), ("decor", "negative"), stars=1 + n % 2) for n in range(60)]
    alone = [review(("service", "negative"), stars=1 + n % 2) for n in range(30)]
    harmless = [review(("decor", "negative"), stars=4 + n % 2) for n in range(30)]
    content = [review(stars=4 + n % 2) for n in range(100)]
    (text,) = summarize(together + alone + harmless + content, rating="stars").findings.text
    assert text.startswith("Reviews that complain about service are rated 3.0 stars lower: 90 reviews")


def test_a_handful_of_reviews_gives_no_finding():
    rows = year_of_reviews(300) + [review(("food", "negative"), location="Kiosk") for _ in range(6)]
    assert summarize(rows, by="location").findings.empty


def test_terms_without_polarity_give_findings_about_mentions():
    rows = [review(("queue", None), location="Mall") for _ in range(40)] + [review(location="Docks")] * 40
    assert summarize(rows, by="location").findings.text[0].startswith("Mall gets more mentions of queue")


def test_the_command_writes_findings_and_mentions(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_json_lines(tmp_path / "terms.jsonl", rows := year_of_reviews(rate=collapse))
    flags = ["--date", "date", "--period", "quarter", "--where", "location=airport", "--title", "Airport"]
    assert main(["summarize", "terms.jsonl", *flags, "--mentions", "m.jsonl", "--output", "a.html"]) == 0
    kept = {number: row for number, row in enumerate(rows) if row["location"] == "Airport"}
    stored, mentions = read_json(tmp_path / "a.json"), read_json_lines(tmp_path / "m.jsonl")
    assert stored["format_version"] == 1
    assert stored["themes"][0] == {"name": "service", "terms": ["service"]} | {
        name: sum(f"service was {word}" in row["text"] for row in kept.values())
        for name, word in {"reviews": "", "positive": "great", "negative": "awful"}.items()
    }
    assert (stored["findings"][0]["kind"], stored["findings"][0]["group"]) == ("trend", None)
    assert len(mentions) == sum(len(row["terms"]) for row in kept.values())
    for each in mentions:
        assert kept[each["row"]]["text"][each["start"] : each["end"]] == each["term"]
        assert each["id"] == each["row"]
        assert each["quote"].startswith(f"The {each['term']} was")


def test_reviews_repeated_across_files_count_once_with_an_id_and_are_reported_without(caplog):
    rows = year_of_reviews(30)
    assert repr(summarize([rows[:20], rows[10:]], id="id")).startswith("30 reviews")
    assert "--id" not in caplog.text
    assert repr(summarize([rows[:20], rows[10:]])).startswith("40 reviews")
    assert "10 reviews had the same text as one in an earlier file" in caplog.text


def test_a_where_that_matches_nothing_lists_the_values():
    with pytest.raises(PSTError, match=r"no review matches.*'Docks'"):
        summarize(year_of_reviews(30), where={"location": "Dock"})


def test_a_frame_of_records_with_real_dates_gives_the_same_findings():
    rows = year_of_reviews(600, rate=collapse)
    frame = pd.DataFrame(rows).assign(date=lambda each: pd.to_datetime(each["date"]))
    expected = summarize(rows, **COLUMNS).findings
    assert not expected.empty
    pd.testing.assert_frame_equal(summarize(frame, **COLUMNS).findings, expected)
