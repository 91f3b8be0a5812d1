import json
import subprocess
import sys

import pytest

from pst_hf.cli.main import main

FAN = {"text": "Loud fan", "terms": [{"start": 5, "end": 8, "text": "fan", "label": "ASPECT"}]}
NO_TERMS = {"text": "Oh", "terms": []}


@pytest.fixture
def convert(capsys):
    def convert(*arguments):
        status = main(["convert", *map(str, arguments)])
        output, messages = capsys.readouterr()
        return status, [json.loads(line) for line in output.split("\n")[:-1]], messages

    return convert


@pytest.mark.parametrize(
    ("records", "warning"),
    [([FAN, NO_TERMS], ""), ([FAN], "Every sentence has a term"), ([NO_TERMS], "There are no terms at all")],
)
def test_records_go_to_standard_output_and_the_summary_to_standard_error(convert, write, records, warning):
    status, printed, messages = convert(write(records))
    summary, _, rest = messages.partition("\n")
    assert (status, printed) == (0, records)
    assert f"(JSON Lines, records): {len(records)} sentence" in summary
    assert rest.startswith(warning) and bool(rest) == bool(warning)


def test_a_wrong_offset_exits_with_one_message_and_no_output(convert, write):
    path = write([FAN, {**FAN, "text": "A loud fan"}])
    assert convert(path) == (2, [], f"error: {path}, line 2: the offsets 5 to 8 of 'fan' cover 'd f'\n")
    assert convert(path, "--skip_invalid")[:2] == (0, [FAN])


def test_files_without_labels_are_explained(convert, write, tmp_path):
    assert "no such file" in convert(tmp_path / "absent")[2]
    assert "there are no rows" in convert(write("", "a.jsonl"))[2]
    assert "plain text without labels" in convert(write("Loud fan\n"))[2]


def test_converting_loads_no_heavy_library(write):
    path = write("<sentences><sentence><text>Oh</text></sentence></sentences>")
    script = f"import sys; from pst_hf.cli.main import main; main(['convert', {str(path)!r}]); print(*sys.modules)"
    printed = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout
    assert "defusedxml" in printed.split()
    assert {"torch", "datasets", "pyarrow", "nltk", "openpyxl"}.isdisjoint(printed.split())


@pytest.mark.parametrize(
    ("name", "sentences", "spans"),
    [
        ("semeval/lap14/train.xml", 3045, 2358),
        ("semeval/lap14/test.xml", 800, 654),
        ("semeval/res14/train.xml", 3041, 3693),
        ("semeval/res14/test.xml", 800, 1134),
        ("semeval/res15/train.xml", 1315, 1199),
        ("semeval/res15/test.xml", 685, 542),
        ("semeval/res16/train.xml", 2000, 1743),
        ("semeval/res16/test.xml", 676, 612),
        ("cluener/dev.json", 1343, 3072),
    ],
)
def test_the_published_corpora_give_their_known_counts(convert, shared, name, sentences, spans):
    records = convert(shared / "data" / name)[1]
    assert (len(records), sum(len(record["terms"]) for record in records)) == (sentences, spans)
