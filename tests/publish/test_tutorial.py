import csv
import re
import shlex
import shutil
from pathlib import Path

import openpyxl

from pst_hf.cli.main import main
from pst_hf.data import sample
from pst_hf.methods.auto import SENTIMENT_TEACHER
from pst_hf.utils.files import read_json

TUTORIAL = (Path(__file__).parents[2] / "docs" / "tutorial.md").read_text(encoding="utf-8")
SHORTEST = ["--time_budget", "0.001", "--num_threads", "1"]


def blocks(language):
    return re.findall(rf"```{language}\n(.*?)```", TUTORIAL, re.DOTALL)


def write_the_readers_files():
    Path("themes.txt").write_text(blocks("text")[0])
    reviews = sample.UNLABELED_FILE.read_text(encoding="utf-8").splitlines()[:60]
    with Path("reviews.csv").open("w", encoding="utf-8", newline="") as file:
        rows = [["AB"[n % 2], f"2025-0{1 + n % 9}-01", 1 + n % 5, review] for n, review in enumerate(reviews)]
        csv.writer(file).writerows([["product", "date", "stars", "review"], *rows])


def check_thirty_rows():
    book = openpyxl.load_workbook("next.xlsx")
    sheet = next(each for each in book if each["A1"].value == "checked")
    for number, row in enumerate(sheet.iter_rows(min_row=2, max_row=31)):
        for cell in row[2:]:
            cell.value = None
        row[0].value, row[2].value = "x", re.search(r"\w+", row[1].value)[0]
        row[3].value = ("negative", "positive")[number % 2]
    book.save("next.xlsx")


def test_the_tutorial_leads_from_reviews_alone_to_findings_and_a_pushed_model(
    hub, tiny_builtin, tiny_judge, tmp_path, monkeypatch, trainings
):
    monkeypatch.chdir(tmp_path)
    # A folder of that name is loaded in place of the Hub's model.
    shutil.copytree(tiny_judge, SENTIMENT_TEACHER)
    write_the_readers_files()
    trained = []
    for line in "".join(blocks("sh")).splitlines():
        program, command, *flags = shlex.split(line)
        may_train = command == "train"
        assert (program, main([command, *flags, *SHORTEST * may_train])) == ("pst-hf", 0)
        trained.append("student-1" in trainings)
        trainings.clear()
        if command == "suggest":
            check_thirty_rows()

    assert trained == [False, False, False, True, False, False]
    for model in ("findings.analysis/model", "out/mine"):
        assert "B-negative" in read_json(Path(model, "config.json"))["label2id"]
    assert read_json(Path("out/mine/results.json"))["data"]["train"]["sentences"] == 30
    assert {"screen", "battery", "price"} <= {each["name"] for each in read_json(Path("findings.json"))["themes"]}
    assert hub.repositories["me/laptop-aspects"].files["model.safetensors"] == (
        Path("out/mine/model.safetensors").read_bytes()
    )
