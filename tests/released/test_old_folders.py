"""Folders that release 0.2.0 wrote still open, resume, and end with the weights that they ended with then."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

from pst_hf import Discriminator, Extractor, ProgressiveSelfTrainer, PSTConfig, PSTError
from pst_hf.cli.main import main
from pst_hf.data import sample
from pst_hf.utils.files import read_json
from tests.released.write_folders import SETTINGS

pytestmark = pytest.mark.parametrize("method", SETTINGS)


@pytest.fixture(autouse=True)
def _in_the_archive(tmp_path, monkeypatch):
    shutil.unpack_archive(Path(__file__).with_name("0.2.0.zip"), tmp_path)
    monkeypatch.chdir(tmp_path)


def logits(folder):
    """Weights are compared by what they compute, which another CPU's rounding hardly moves."""
    predictions = Extractor.from_pretrained(folder).predict(sample.NEW_SENTENCES)
    return np.concatenate([each.logits for each in predictions])


def test_a_finished_folder_opens_whole(method, trainings, capsys):
    folder = Path(f"{method}-finished")
    stored = read_json(folder / "results.json")
    old_card = (folder / "README.md").read_text("utf-8")
    for name in ("README.md", "report.html"):
        (folder / name).unlink()
    trainer = ProgressiveSelfTrainer(PSTConfig(**SETTINGS[method], output_dir=folder))
    assert (trainer.train(), trainings) == (stored, {})
    assert f"Test F1 {100 * stored['final']['test']['f1']:.1f}" in trainer.summary()
    assert (folder / "report.html").is_file()
    card = (folder / "README.md").read_text("utf-8")
    assert (stage_table(card), "--long_text_probability 0" in card) == (stage_table(old_card), True)
    assert main(["evaluate", str(folder), str(sample.TEST_FILE)]) == 0
    assert json.loads(capsys.readouterr().out)["f1"] == pytest.approx(stored["final"]["test"]["f1"], abs=0.05)
    if method == "pst_dis":
        assert Discriminator.from_pretrained(folder / "discriminator")(["Fine."], [[]]) == [[]]


def stage_table(card):
    return sorted(card.partition("| Stage |")[2].partition("\n\n")[0].splitlines())


def test_an_unfinished_folder_resumes_under_its_own_stage_keys(method, trainings, monkeypatch):
    monkeypatch.setattr("pst_hf.run.folder.RunFolder.remove_stages", lambda self: None)
    settings = SETTINGS[method] | {"output_dir": f"{method}-unfinished", "export_onnx": False}
    with pytest.raises(PSTError, match=r"long_text_probability was not set and is 0\.5"):
        ProgressiveSelfTrainer(PSTConfig(**settings, long_text_probability=0.5)).train()
    ProgressiveSelfTrainer(PSTConfig(**settings, effort=1)).train()  # which spells out a default
    left = {"pst_dis": ["finetune-2"], "distill": ["student-1", "finetune-1", "finetune-all"]}
    assert list(trainings) == left[method]
    stages = {path.name for path in Path(f"{method}-unfinished/stages").iterdir()}
    old_stages = Path(f"{method}-stages.txt").read_text().split()
    assert stages >= {name for name in old_stages if not name.startswith("pipeline")}, "which has new arguments"
    assert logits(f"{method}-unfinished") == pytest.approx(logits(f"{method}-finished"), abs=0.02)


def test_a_new_run_with_the_same_seed_trains_the_same_baseline(method):
    (old,) = Path(f"{method}-unfinished/stages").glob("baseline-*")
    own = ("teacher", "student") if method == "distill" else ("pretrain", "discriminator")
    stages = SETTINGS[method]["stages"] | {name: {"max_steps": 1} for name in ("finetune", *own)}
    settings = SETTINGS[method] | {"stages": stages, "stage_cache_dir": "cache", "output_dir": "new"}
    results = ProgressiveSelfTrainer(PSTConfig(**settings, long_text_probability=0, export_onnx=False)).train()
    (new,) = (path for path in Path("cache").glob("baseline-*") if path.is_dir())
    assert logits(new) == pytest.approx(logits(old), abs=0.05)
    assert results["plan"].keys() >= read_json(Path(f"{method}-finished/results.json"))["plan"].keys()
