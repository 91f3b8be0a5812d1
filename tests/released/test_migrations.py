"""What releases 0.2.0 and 0.3.0 stored still opens, and an unfinished run goes on from the stages that it has."""

import json
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import openpyxl
import pytest
import torch

from pst_hf import Discriminator, Extractor, ProgressiveSelfTrainer, PSTConfig, PSTError, summarize
from pst_hf.cli.main import main
from pst_hf.data import sample
from pst_hf.data.labels.labelled import read_labelled
from pst_hf.run.data import load_run_data
from pst_hf.run.encoders import Encoder
from pst_hf.utils.files import read_json, read_json_lines, write_json
from tests.released.write_folders import SETTINGS
from tests.tiny import quick_run

RUNS = [("0.2.0", "pst_dis"), ("0.2.0", "distill"), ("0.3.0", "pst_dis"), ("0.3.0", "distill")]


@pytest.fixture
def unpack(tmp_path, monkeypatch):
    """Enter a release's archive, and get a function that makes the trainer of one of its runs."""
    monkeypatch.chdir(tmp_path)

    def unpack(release):
        shutil.unpack_archive(Path(__file__).with_name(f"{release}.zip"), tmp_path)

        def trainer(name, state, **changes):
            unchecked = {"min_discriminator_accuracy": 0} if (release, name) == ("0.3.0", "pst_dis") else {}
            settings = SETTINGS[name] | unchecked | changes
            return ProgressiveSelfTrainer(PSTConfig(**settings, output_dir=f"{name}-{state}"))

        return trainer

    return unpack


def use_pool(monkeypatch, pool):
    """Stand in for the way that this release splits reviews into sentences."""
    monkeypatch.setattr("pst_hf.trainer.load_run_data", lambda *given: replace(load_run_data(*given), pool=pool))


def stored_pool(name):
    return [row["text"] for row in read_json_lines(Path(f"{name}-finished/data/pool.jsonl"))]


def logits(folder):
    """Weights are compared by what they compute, which another CPU's rounding hardly moves."""
    predictions = Extractor.from_pretrained(folder).predict(sample.NEW_SENTENCES)
    return np.concatenate([each.logits for each in predictions])


def stage_table(card):
    rows = card.partition("| Stage |")[2].partition("\n\n")[0].splitlines()[2:]
    assert rows
    return sorted(rows)


@pytest.mark.parametrize(("release", "name"), [*RUNS, ("0.3.0", "no_labels"), ("0.3.0", "few_labels")])
def test_a_finished_folder_opens_whole(unpack, release, name, trainings, capsys):
    trainer, folder = unpack(release)(name, "finished"), Path(f"{name}-finished")
    stored, old_card = read_json(folder / "results.json"), (folder / "README.md").read_text("utf-8")
    for document in ("README.md", "report.html"):
        (folder / document).unlink()
    assert (trainer.train(), trainings) == (stored, {})
    assert (folder / "report.html").is_file()
    card = (folder / "README.md").read_text("utf-8")
    assert stage_table(card) == stage_table(old_card)
    assert ("--long_text_probability 0" in card) == (release == "0.2.0")
    assert "pipeline(" in trainer.summary()
    if scores := stored["final"].get("test"):
        assert f"Test F1 {100 * scores['f1']:.1f}" in trainer.summary()
        assert main(["evaluate", str(folder), str(sample.TEST_FILE)]) == 0
        assert json.loads(capsys.readouterr().out)["f1"] == pytest.approx(scores["f1"], abs=0.05)
    if name == "pst_dis":
        assert Discriminator.from_pretrained(folder / "discriminator")(["Fine."], [[]]) == [[]]


@pytest.mark.parametrize(("release", "name"), RUNS)
def test_an_unfinished_run_keeps_all_its_stages(unpack, release, name, trainings, monkeypatch, caplog):
    trainer = unpack(release)
    use_pool(monkeypatch, stored_pool(name))
    with pytest.raises(PSTError, match=r"long_text_probability was not set and is 0\.5"):
        trainer(name, "unfinished", long_text_probability=0.5).train()
    trainer(name, "unfinished").train()
    left = {"pst_dis": ["finetune-2"], "distill": ["student-1", "finetune-all"]}
    assert list(trainings) == left[name]
    assert "An earlier release began this run. It keeps" in caplog.text
    if name == "pst_dis":  # Those releases' students had one more fine-tuning.
        assert logits(f"{name}-unfinished") == pytest.approx(logits(f"{name}-finished"), abs=0.02)
    ours, theirs = (read_json(Path(f"{name}-{state}/results.json")) for state in ("unfinished", "finished"))
    assert ours["final"]["test"]["f1"] == pytest.approx(theirs["final"]["test"]["f1"], abs=0.1)


def test_a_student_whose_weights_were_pruned_after_its_fine_tuning_is_trained_again(unpack, trainings, monkeypatch):
    trainer, stages = unpack("0.3.0"), Path("distill-unfinished/stages")
    use_pool(monkeypatch, stored_pool("distill"))
    (student,) = stages.glob("student-1-*")
    shutil.copytree(*stages.glob("language-head-*"), student.with_suffix(""))
    shutil.move(student, stages / "finetune-1-0123456789abcdef.partial")
    assert trainer("distill", "unfinished").train()["final"]["round"] == 1
    assert ("baseline" in trainings, "student-1" in trainings) == (False, True)


@pytest.mark.parametrize("release", ["0.2.0", "0.3.0"])
def test_with_another_pool_an_unfinished_run_keeps_its_baseline(unpack, release, trainings, monkeypatch, caplog):
    trainer = unpack(release)
    use_pool(monkeypatch, stored_pool("pst_dis")[5:])
    assert trainer("pst_dis", "unfinished").train()["data"]["pool"]["sentences"] == 40
    assert ("baseline" in trainings, "pretrain-1" in trainings) == (False, True)
    assert "The pool is not the one that it began with" in caplog.text


def test_a_finished_run_takes_a_slightly_different_pool_but_not_other_reviews(unpack, monkeypatch, caplog):
    trainer = unpack("0.3.0")("pst_dis", "finished")
    use_pool(monkeypatch, stored_pool("pst_dis")[1:])
    trainer.train()
    assert "slightly different pool" in caplog.text
    use_pool(monkeypatch, [f"Review {number}." for number in range(45)])
    with pytest.raises(PSTError, match="the pool's sentences"):
        trainer.train()


def test_a_new_run_with_the_same_seed_gives_the_same_weights(unpack, monkeypatch):
    trainer = unpack("0.3.0")
    use_pool(monkeypatch, stored_pool("pst_dis"))
    results = trainer("pst_dis", "new", tagger_start="new").train()
    assert logits("pst_dis-new") == pytest.approx(logits("pst_dis-finished"), abs=0.05)
    old = read_json(Path("pst_dis-finished/results.json"))
    for part in ("config", "plan", "data", "final", "pipeline", "environment"):
        assert results[part].keys() >= old[part].keys()


def test_a_folder_from_when_auto_was_pst_dis_goes_on_as_that(tiny_encoder, tmp_path, monkeypatch):
    """The first release wrote this `run.json`. Its hashes of the data stand, but random weights vary by machine."""
    monkeypatch.chdir(tmp_path)
    shutil.copytree(tiny_encoder, "encoder")
    stored = read_json(Path(__file__).with_name("run_of_0.1.json"))
    stored["inputs"]["encoder"] = Encoder.load("encoder", torch.device("cpu"), ["Fine."]).key
    Path("old").mkdir()
    write_json(Path("old/run.json"), stored)
    settings = {"stages": {}, "num_train_epochs": 0.1, "num_rounds": 1, "max_unlabeled_samples": 20}
    assert "discriminator" in quick_run("encoder", "old", **settings, language="xx")["trained"]


def test_a_summary_is_replaced_by_the_next_and_its_themes_are_kept(unpack):
    unpack("0.3.0")
    old = read_json(Path("findings.json"))
    shutil.copy("findings.themes.txt", "kept.themes.txt")
    summarize("terms.jsonl", themes="kept.themes.txt", embedding_model="encoder").save("findings.html")
    new = read_json(Path("findings.json"))
    assert {theme["name"] for theme in new["themes"]} >= {theme["name"] for theme in old["themes"]} != set()
    assert new.keys() >= old.keys()


def test_checklists_are_read_once_they_are_checked(unpack):
    unpack("0.3.0")
    book = openpyxl.load_workbook("checklist.xlsx", rich_text=True)
    (sheet,) = (each for each in book if each["A1"].value == "checked")
    for row in range(2, 10):
        sheet.cell(row, 1, "x")
    book.save("checked.xlsx")
    header, *rows = Path("checklist.csv").read_text("utf-8-sig").splitlines()
    Path("checked.csv").write_text("\n".join([header, *(f"x{row}" for row in rows)]), "utf-8")
    workbook, table = (read_labelled(name).records for name in ("checked.xlsx", "checked.csv"))
    assert workbook == table
    assert len(workbook) == 8
    assert any(term["polarity"] for record in workbook for term in record["terms"])
