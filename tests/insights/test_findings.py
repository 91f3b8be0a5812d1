import pandas as pd
import pytest

from pst_hf import summarize
from pst_hf.cli.main import main
from pst_hf.utils.files import read_json, read_json_lines, write_json_lines
from tests.insights.reviews import collapse, numbered, review, year_of_reviews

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


def test_a_complaint_that_only_accompanies_a_costly_one_costs_nothing():
    together = [review(("service", "negative"), ("decor", "negative"), stars=1 + n % 2) for n in range(60)]
    alone = [review(("service", "negative"), stars=1 + n % 2) for n in range(30)]
    harmless = [review(("decor", "negative"), stars=4 + n % 2) for n in range(30)]
    content = [review(stars=4 + n % 2) for n in range(100)]
    (text,) = summarize(numbered(together + alone + harmless + content), rating="stars").findings.text
    assert text.startswith("Reviews that complain about service are rated 3.0 stars lower: 90 reviews")


def test_a_handful_of_reviews_gives_no_finding():
    rows = year_of_reviews(300) + [review(("food", "negative"), location="Kiosk") for _ in range(3)]
    assert summarize(numbered(rows), by="location").findings.empty


def test_terms_without_polarity_give_findings_about_mentions():
    rows = [review(("queue", None), location="Mall") for _ in range(40)] + [review(location="Docks")] * 40
    assert summarize(numbered(rows), by="location").findings.text[0].startswith("Mall gets more mentions of queue")


def test_the_command_writes_findings_and_mentions(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_json_lines(tmp_path / "terms.jsonl", rows := year_of_reviews(rate=collapse))
    flags = ["--date", "date", "--period", "quarter", "--where", "location=airport", "--title", "Airport"]
    assert main(["summarize", "terms.jsonl", *flags, "--mentions", "m.jsonl", "--output", "a.html"]) == 0
    kept = {number: row for number, row in enumerate(rows) if row["location"] == "Airport"}
    stored, mentions = read_json(tmp_path / "a.json"), read_json_lines(tmp_path / "m.jsonl")
    assert stored["format_version"] == 1
    theme = stored["themes"][0]
    assert (stored["reviews"], theme["name"], theme["terms"]) == (len(kept), "service", ["service"])
    for name, word in {"reviews": "", "positive": "great", "negative": "awful"}.items():
        assert theme[name] == sum(f"service was {word}" in row["text"] for row in kept.values())
    assert (stored["findings"][0]["kind"], stored["findings"][0]["group"]) == ("trend", None)
    assert len(mentions) == sum(len(row["terms"]) for row in kept.values())
    for each in mentions:
        assert kept[each["row"]]["text"][each["start"] : each["end"]] == each["term"]
        assert each["id"] == each["row"]
        assert each["quote"].startswith(f"The {each['term']} was")


def test_a_frame_of_records_with_real_dates_gives_the_same_findings():
    rows = year_of_reviews(600, rate=collapse)
    frame = pd.DataFrame(rows).assign(date=lambda each: pd.to_datetime(each["date"]))
    expected = summarize(rows, **COLUMNS).findings
    assert not expected.empty
    pd.testing.assert_frame_equal(summarize(frame, **COLUMNS).findings, expected)


def branches(**shares):
    """Reviews in which each branch has so many complaints about the queue among so many."""
    return numbered(
        review(("queue", "negative" if number < hits else "neutral"), branch=branch)
        for branch, (hits, size) in shares.items()
        for number in range(size)
    )


@pytest.mark.parametrize(
    ("shares", "expected"),
    [
        ({"A": (800, 2000), "B": (980, 2000)}, [("B", "up")]),
        ({"A": (0, 200), "B": (19, 19)}, [("B", "up")]),
        ({"A": (0, 300), "B": (90, 300), "C": (90, 300), "D": (90, 300)}, [("A", "down")]),
    ],
)
def test_plain_differences_are_reported_once(shares, expected):
    assert [(group, way) for *_, group, way in told(summarize(branches(**shares), by="branch"))] == expected


@pytest.mark.parametrize(
    ("shares", "verdict"),
    [
        ({"A": (3, 4), "B": (0, 4)}, "too few reviews to test"),
        ({"A": (6, 20), "B": (9, 20)}, "too few to rule out one of up to 43 percentage points"),
        ({"A": (50, 1000), "B": (50, 1000)}, "There is no difference between the groups"),
        ({"A": (1900, 2000), "B": (1980, 2000)}, "too small to matter"),
    ],
)
def test_a_page_without_news_says_only_what_was_tested(shares, verdict):
    summary = summarize(branches(**shares), by="branch")
    assert summary.findings.empty
    assert verdict in summary._repr_html_()


def test_an_episode_is_one_finding_that_says_it_has_passed():
    rows = year_of_reviews(rate=lambda topic, _, month: 0.6 if topic == "price" and month in (5, 6) else 0.1)
    (text,) = summarize(rows, date="date").findings.text
    assert text.startswith("Complaints about price were high from May 2025 to June 2025, and have fallen since")


def test_the_order_of_the_rows_changes_nothing():
    rows = year_of_reviews(400, rate=collapse)
    one, other = (summarize(each, **COLUMNS) for each in (rows, rows[::-1]))
    for name in ("findings", "table", "counts", "themes"):
        pd.testing.assert_frame_equal(getattr(one, name), getattr(other, name))


@pytest.mark.parametrize(
    ("file", "columns", "findings"),
    [
        ("quarters.jsonl", {"date": "quarter"}, ["Complaints about queue have risen since July 2024"]),
        ("stars_only_trend.jsonl", {"date": "date"}, []),
        ("pages_repeated.jsonl", {"by": "shop"}, []),
    ],
)
def test_cases(shared, file, columns, findings):
    found = summarize(shared / "cases" / "findings" / file, **columns).findings.query("polarity == 'negative'")
    assert [text.partition(":")[0] for text in found.text] == findings
