"""`pst-hf extract`: one record for each row, whatever the row holds and however the command ends."""

import csv
import io
import json
import os
import shutil
import subprocess
import sys
import time

import pyarrow.parquet as pq
import pytest
from filelock import FileLock

from pst_hf.cli.main import main
from pst_hf.inference import file_extraction
from pst_hf.inference.extractor import Extractor

BATTERY = "The battery life is great."
REVIEWS = [BATTERY, "", "NA", BATTERY, "=2*3 but the\nkeyboard is loud", "  \t"]
FILLER = "We took it with us on the train and it was there when we came home. "

# The command in a process of its own, with chunks so small that a few rows make several.
IN_SMALL_CHUNKS = """
import sys
from pst_hf.cli.main import main
from pst_hf.inference import file_extraction
file_extraction.CHUNK_ROWS = 5
{}
sys.exit(main(sys.argv[1:]))
"""
STALL_IN_THE_THIRD_CHUNK = """
import pathlib, time
from pst_hf.inference.extractor import Extractor
call, chunks = Extractor.__call__, []
def stall(self, texts):
    chunks.append(texts)
    if len(chunks) == 3:
        pathlib.Path("stalled").touch()
        time.sleep(600)
    return call(self, texts)
Extractor.__call__ = stall
"""
LOG_EACH_SHARE = """
import os
from pst_hf.inference.extractor import Extractor
call = Extractor.__call__
def logged(self, texts):
    with open(f"shares-{os.environ['RANK']}-of-{os.environ['WORLD_SIZE']}", "a") as file:
        print(len(texts), file=file)
    return call(self, texts)
Extractor.__call__ = logged
"""
LOG_THREADS_AT_EXIT = """
import atexit, os, pathlib
@atexit.register
def log_threads():
    names = [file.read_text() for file in pathlib.Path("/proc/self/task").glob("*/comm")]
    pathlib.Path(f"threads-{os.environ['RANK']}").write_text("".join(names))
"""


def save_csv(path, reviews):
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([("id", "review"), *((f"{n:03}", text) for n, text in enumerate(reviews, 1))])
    return path


def parse(lines):
    return [json.loads(line) for line in lines.split("\n")[:-1]]


def without_scores(records):
    """The last digit of a score may depend on the batch."""
    return [record | {"terms": [term | {"score": None} for term in record["terms"]]} for record in records]


def found(record):
    assert all(record["text"][term["start"] : term["end"]] == term["text"] for term in record["terms"])
    return [term["text"] for term in record["terms"]]


@pytest.fixture
def extract(tiny_tagger, capsys):
    def extract(*arguments):
        capsys.readouterr()
        status = main(["extract", str(tiny_tagger), *map(str, arguments), "--use_cpu", "--num_threads", "1"])
        output, messages = capsys.readouterr()
        return status, parse(output), messages

    return extract


@pytest.fixture
def reviews(tmp_path):
    return save_csv(tmp_path / "reviews.csv", REVIEWS)


@pytest.fixture
def numbered(tmp_path):
    """Rows whose terms all lie at different offsets, so that terms given to the wrong row would show."""
    return save_csv(tmp_path / "numbered.csv", [" " * n + BATTERY for n in range(16)])


@pytest.fixture
def chunks(monkeypatch):
    """The size of each chunk that reaches the model. Setting `chunks.before` runs that first."""

    class Chunks(list):
        before = staticmethod(lambda: None)

    sizes, call = Chunks(), Extractor.__call__

    def watched(self, texts):
        sizes.before()
        sizes.append(len(texts))
        return call(self, texts)

    monkeypatch.setattr(file_extraction, "CHUNK_ROWS", 5)
    monkeypatch.setattr(Extractor, "__call__", watched)
    return sizes


@pytest.mark.parametrize("chunk_rows", [1, 4, 100])
def test_each_row_gives_one_record_in_order_whatever_its_batch(extract, reviews, monkeypatch, chunk_rows):
    monkeypatch.setattr(file_extraction, "CHUNK_ROWS", chunk_rows)
    status, records, messages = extract(reviews)
    assert status == 0
    assert [record["text"] for record in records] == REVIEWS
    assert [record["id"] for record in records] == ["001", "002", "003", "004", "005", "006"]
    assert [found(records[row]) for row in (0, 1, 3, 5)] == [["battery life"], [], ["battery life"], []]
    assert "(CSV): 6 rows; rows without text: 2" in messages


def test_csv_holds_no_formula_and_offsets_in_the_original_text(extract, reviews, tmp_path):
    assert extract(reviews, "--output", tmp_path / "terms.csv")[:2] == (0, [])
    with (tmp_path / "terms.csv").open(encoding="utf-8-sig", newline="") as file:
        row = list(csv.DictReader(file))[4]
    assert (row["id"], row["text"]) == ("005", f"'{REVIEWS[4]}")
    assert "keyboard" in found({"text": REVIEWS[4], "terms": json.loads(row["terms"])})


def test_parquet_holds_what_standard_output_does(extract, reviews, tmp_path):
    extract(reviews, "--output", tmp_path / "new" / "terms.parquet")
    rows = pq.read_table(tmp_path / "new" / "terms.parquet").to_pylist()
    assert [(row["id"], found(row)) for row in rows] == [(row["id"], found(row)) for row in extract(reviews)[1]]
    assert [path.name for path in (tmp_path / "new").iterdir()] == ["terms.parquet"]


@pytest.mark.parametrize("filler", [FILLER, FILLER.replace(".", "")], ids=["sentences", "no full stop"])
def test_a_review_longer_than_the_encoder_is_read_to_its_end(extract, monkeypatch, filler):
    review = filler * 80 + BATTERY
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(f"{review}\n".encode())))
    (record,) = extract("-")[1]
    assert record["text"] == review
    assert (found(record)[-1], record["terms"][-1]["start"]) == ("battery life", review.index("battery life"))


@pytest.mark.parametrize(
    ("files", "is_warned"),
    [
        ({"README.md": "---\nlanguage: en\n---\n# A: b: *c"}, True),
        ({"README.md": "---\nlanguage:\n- de\n- en\n---\n"}, False),
        ({"README.md": "My notes", "results.json": '{"data": {"language": "en"}}'}, True),
        ({"results.json": "{"}, False),
    ],
)
def test_texts_in_another_language_than_the_models_get_a_warning(tiny_tagger, tmp_path, capsys, files, is_warned):
    model = shutil.copytree(tiny_tagger, tmp_path / "model")
    for name, content in files.items():
        (model / name).write_text(content)
    file = save_csv(tmp_path / "reviews.csv", [BATTERY, "Der Akku ist schwach, und der Lüfter ist zu laut."])
    assert main(["extract", str(model), str(file), "--use_cpu", "--num_threads", "1"]) == 0
    assert ("1 of 2 checked, mostly in 'de'" in capsys.readouterr().err) == is_warned


def test_the_term_list_of_a_csv_shows_no_markup(extract, tmp_path):
    file = save_csv(tmp_path / "reviews.csv", [BATTERY.replace("battery ", "<b>battery</b>&nbsp;")])
    extract(file, "--output", tmp_path / "terms.csv")
    (row,) = csv.DictReader(io.StringIO((tmp_path / "terms.csv").read_text(encoding="utf-8-sig")))
    assert (row["term_list"], json.loads(row["terms"])[0]["text"]) == ("battery life", "battery</b>&nbsp;life")


def test_a_file_without_rows_gives_an_empty_output(extract, tmp_path):
    assert extract(save_csv(tmp_path / "none.csv", []), "--output", tmp_path / "terms.jsonl")[0] == 0
    assert (tmp_path / "terms.jsonl").read_bytes() == b""


def test_the_output_never_replaces_the_input(extract, reviews, tmp_path):
    content = reviews.read_bytes()
    os.link(reviews, tmp_path / "alias.csv")
    for source, output in [(reviews, reviews), (reviews, tmp_path / "alias.csv"), (tmp_path, tmp_path / "a.csv")]:
        status, _, messages = extract(source, "--output", output)
        assert (status, "the input" in messages) == (2, True)
    assert reviews.read_bytes() == content


def test_a_broken_line_stops_the_command_before_any_extraction(extract, numbered, chunks, tmp_path):
    numbered.write_bytes(numbered.read_bytes() + b"017,good, cheap\r\n018,fine\r\n")
    output = tmp_path / "terms.jsonl"
    output.write_text("earlier")
    status, _, messages = extract(numbered, "--output", output)
    assert (status, chunks, output.read_text()) == (2, [], "earlier")
    assert "numbered.csv, line 18: the row has 3 cells" in messages
    _, records, messages = extract(numbered, "--skip_invalid")
    assert [record["id"] for record in records[-2:]] == ["016", "018"]
    assert "invalid rows skipped: 1 (line 18" in messages


def test_an_input_that_changes_meanwhile_gives_no_output(extract, numbered, chunks, tmp_path):
    chunks.before = lambda: save_csv(numbered, [BATTERY] * 17)
    status, _, messages = extract(numbered, "--output", tmp_path / "terms.jsonl")
    assert (status, "changed while it was being read" in messages) == (2, True)
    assert not (tmp_path / "terms.jsonl").exists()


def test_two_commands_cannot_write_one_output(extract, reviews, tmp_path):
    with FileLock(tmp_path / "terms.csv.lock"):
        assert "another command is writing" in extract(reviews, "--output", tmp_path / "terms.csv")[2]


def test_progress_is_not_reused_for_another_input(extract, numbered, chunks, tmp_path):
    def interrupt():
        if chunks:
            raise KeyboardInterrupt

    output = tmp_path / "out" / "terms.jsonl"
    chunks.before = interrupt
    assert extract(numbered, "--output", output)[0] == 130
    del chunks.before
    messages = extract(save_csv(numbered, REVIEWS[::-1]), "--output", output)[2]
    assert "starting from row 1" in messages
    assert found(parse(output.read_text())[0]) == []
    assert list(output.parent.iterdir()) == [output]


def test_the_same_command_finishes_what_a_killed_one_began(extract, tiny_tagger, numbered, chunks, tmp_path):
    output = tmp_path / "out" / "terms.jsonl"
    script = IN_SMALL_CHUNKS.format(STALL_IN_THE_THIRD_CHUNK)
    arguments = ["extract", tiny_tagger, numbered, "--output", output, "--use_cpu", "--num_threads", "1"]
    with subprocess.Popen([sys.executable, "-c", script, *arguments], cwd=tmp_path) as process:
        try:
            while not (tmp_path / "stalled").exists():
                assert process.poll() is None
                time.sleep(0.05)
        finally:
            process.kill()
    assert not output.exists()
    (progress,) = output.parent.glob("*.progress")
    progress.write_bytes(progress.read_bytes()[:-9])  # As if it had died in the middle of a line.

    assert "Resuming after row 9 of 16" in extract(numbered, "--output", output)[2]
    assert chunks == [1, 5, 1]
    assert without_scores(parse(output.read_text())) == without_scores(extract(numbered)[1])
    assert list(output.parent.iterdir()) == [output]


@pytest.mark.skipif(sys.platform != "linux", reason="names Linux's loopback interface")
def test_two_processes_share_the_rows_even_when_one_gets_none(extract, tiny_tagger, numbered, tmp_path):
    (tmp_path / "script.py").write_text(IN_SMALL_CHUNKS.format(LOG_EACH_SHARE + LOG_THREADS_AT_EXIT))
    launch = ["accelerate.commands.launch", "--multi_gpu", "--num_processes", "2", "--main_process_port", "0"]
    arguments = ["extract", tiny_tagger, numbered, "--output", "terms.jsonl", "--num_threads", "1"]
    environment = os.environ | {"ACCELERATE_USE_CPU": "true", "GLOO_SOCKET_IFNAME": "lo"}
    subprocess.run([sys.executable, "-m", *launch, "script.py", *arguments], cwd=tmp_path, env=environment, check=True)
    assert (tmp_path / "shares-0-of-2").read_text().split() == ["3", "3", "3", "1"]
    assert (tmp_path / "shares-1-of-2").read_text().split() == ["2", "2", "2"]
    assert "gloo" not in (tmp_path / "threads-0").read_text() + (tmp_path / "threads-1").read_text(), "it could abort"
    assert without_scores(parse((tmp_path / "terms.jsonl").read_text())) == without_scores(extract(numbered)[1])
