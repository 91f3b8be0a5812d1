"""A summary's files never take the place of the user's own."""

import errno
from pathlib import Path

import pytest

from pst_hf.cli.main import main
from pst_hf.insights import files
from pst_hf.utils.files import write_json_lines
from tests.insights.reviews import year_of_reviews


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """Gives the message of a run that fails, and None for one that works."""
    monkeypatch.chdir(tmp_path)
    write_json_lines(Path("terms.jsonl"), year_of_reviews(20))

    def run(*flags):
        status = main(["summarize", "terms.jsonl", "--output", "s.html", *flags])
        return capsys.readouterr().err if status else None

    return run


def contents():
    return {path.name: path.read_bytes() for path in Path().iterdir()}


@pytest.mark.parametrize("name", ["s.html", "s.csv", "s.json", "s.problems.csv", "s.counts.csv", "raw.csv"])
def test_a_file_that_is_no_summary_is_not_replaced(run, name):
    Path(name).write_text("text\nMy only copy.\n")
    before = contents()
    assert f"{name}, which is no summary" in run("--mentions", "raw.csv")
    assert contents() == before


@pytest.mark.parametrize("name", ["s.csv", "s.json", "s.problems.csv", "m.jsonl"])
def test_a_summary_is_replaced_until_it_is_edited(run, name):
    assert run("--mentions", "m.jsonl") is None
    assert run("--mentions", "m.jsonl", "--by", "location") is None
    Path(name).write_bytes(Path(name).read_bytes().replace(b"service", b"staff").replace(b"rank", b"order"))
    before = contents()
    assert f"{name} has been edited" in run("--mentions", "m.jsonl")
    assert contents() == before
    Path(name).rename(f"my-{name}")
    assert run("--mentions", "m.jsonl") is None


@pytest.mark.parametrize("name", ["m.csv", "m.parquet"])
def test_earlier_mentions_are_replaced_without_an_output_too(run, name):
    assert [main(["summarize", "terms.jsonl", "--mentions", name]) for _ in range(2)] == [0, 0]
    assert set(contents()) == {"terms.jsonl", name}


def test_a_table_of_an_earlier_release_is_copied_before_it_is_replaced(run):
    Path("s.csv").write_text(table := "topic,reviews,share,terms\nmy name,3,0.5,service\n")
    assert run() is None
    assert Path("s.old-1.csv").read_text() == table
    assert "my name" not in Path("s.csv").read_text("utf-8")


def test_an_input_is_not_replaced(run):
    assert "would replace" in run("--mentions", "terms.jsonl")
    assert run() is None
    assert "would replace the input" in run("--groups", "s.csv")


def test_a_full_disk_leaves_the_earlier_run_whole(run, monkeypatch):
    assert run() is None
    before = contents()

    def fill_the_disk(stored):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(files, "_as_json", fill_the_disk)  # The JSON is written last.
    assert "No space left" in run("--by", "location")
    assert contents() == before
