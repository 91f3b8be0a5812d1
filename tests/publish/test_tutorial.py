import csv
import re
import shlex
import shutil
from pathlib import Path

from pst_hf.cli.main import main
from pst_hf.data import sample
from pst_hf.files import read_json, read_json_lines, write_json
from pst_hf.labelling.files import label_studio_setup
from pst_hf.methods.distill import Distill
from pst_hf.planning.choices import DEFAULT_ENCODER

TUTORIAL = (Path(__file__).parents[2] / "docs" / "tutorial.md").read_text(encoding="utf-8")
SHORT_TRAINING = """
learning_rate: 5e-3
num_rounds: 1
max_unlabeled_samples: 40
num_threads: 1
stages: {baseline: {max_steps: 60}, teacher: {max_steps: 1}, student: {max_steps: 1}, finetune: {max_steps: 1}}
"""


def blocks(language):
    return re.findall(rf"```{language}\n(.*?)```", TUTORIAL, re.DOTALL)


def write_the_readers_files(encoder):
    for name in (DEFAULT_ENCODER, Distill.default_teacher):
        shutil.copytree(encoder, name)  # a folder of that name is loaded in place of the Hub's
    Path("groups.txt").write_text(blocks("text")[0])
    reviews = sample.UNLABELED_FILE.read_text(encoding="utf-8").splitlines()
    with Path("reviews.csv").open("w", encoding="utf-8", newline="") as file:
        rows = [["AB"[number % 2], 1 + number % 5, review] for number, review in enumerate(reviews)]
        csv.writer(file).writerows([["product", "stars", "review"], *rows])
    tasks = []
    for row in read_json_lines(sample.TRAIN_FILE):
        values = [
            {"start": t["start"], "end": t["end"], "text": t["text"], "labels": ["ASPECT"]} for t in row["terms"]
        ]
        results = [{"from_name": "label", "to_name": "text", "type": "labels", "value": value} for value in values]
        tasks.append({"id": len(tasks), "data": {"text": row["text"]}, "annotations": [{"result": results}]})
    write_json(Path("labels.json"), tasks)


def accept_the_suggestions():
    tasks = read_json(Path("next.json"))
    write_json(Path("labels-2.json"), [task | {"annotations": task["predictions"]} for task in tasks])


def test_the_tutorial_leads_to_a_summary_and_a_pushed_model(hub, tiny_encoder, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_the_readers_files(tiny_encoder)
    Path("short.yaml").write_text(SHORT_TRAINING)
    for line in "".join(blocks("sh")).replace("\\\n", "").splitlines():
        program, command, *flags = shlex.split(line)
        assert (program, main([command, *flags, *["--config", "short.yaml"] * (command == "train")])) == ("pst-hf", 0)
        if command == "suggest":
            accept_the_suggestions()

    assert blocks("xml") == [label_studio_setup(["ASPECT"]) + "\n"]
    first, second = (read_json(Path("out", name, "results.json"))["data"] for name in ("first", "second"))
    assert second["validation"] == first["validation"]
    assert second["train"]["sentences"] == first["train"]["sentences"] + 100
    with Path("summary.csv").open(encoding="utf-8-sig") as file:
        assert "screen" in [row["topic"] for row in csv.DictReader(file)]
    assert hub.repositories["me/laptop-aspects"].files["model.safetensors"] == (
        Path("out/second/model.safetensors").read_bytes()
    )
