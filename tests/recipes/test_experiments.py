"""The recipes of the paper's experiments, their runner, and the page that is made of their results."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from pst_hf import ProgressiveSelfTrainer, PSTConfig
from pst_hf.data import sample
from pst_hf.run.data import load_run_data
from pst_hf.utils.files import read_json
from study.gains import paired_gain
from study.grid import GRID, Experiment, experiments
from study.page import write_page
from study.running import local_settings
from tests.tiny import planned

ROOT = Path(__file__).parents[2]
EVERY_RUN = {each for table in GRID["tables"] for size in GRID["sizes"] for each in experiments(table, size, [0])}
# Each variant, each data set, and whatever has settings of its own for a size.
DISTINCT_RUNS = [
    each
    for each in sorted(EVERY_RUN, key=str)
    if each.variant == "pst_dis"
    or (each.data_set == "lap14" and (each.size == "cpu" or "paper" in GRID["variants"][each.variant]))
]


def test_every_recipe_parses_into_a_plan_whose_rounds_have_sentences():
    assert {each.variant for each in EVERY_RUN} == set(GRID["variants"])
    for experiment in EVERY_RUN:
        config = PSTConfig(**experiment.settings())
        method = planned(config)
        assert min(method.round_sizes(config.max_unlabeled_samples), default=1) > 0, experiment.name


def test_the_variants_of_a_table_differ():
    for table in GRID["tables"]:
        for size in GRID["sizes"]:
            configs = [
                str([PSTConfig(**each.settings()), GRID["variants"][each.variant].get("polarities")])
                for each in experiments(table, size, [0])
            ]
            assert len(set(configs)) == len(configs), table


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    """Every file that a recipe names, filled from the built-in sample. A format is known by its content."""
    folder = tmp_path_factory.mktemp("data")
    sentences = sample.UNLABELED_FILE.read_text("utf-8").splitlines()
    contents = {
        "train_file": sample.TRAIN_FILE.read_text("utf-8"),
        "test_file": sample.TEST_FILE.read_text("utf-8"),
        "unlabeled_file": "".join(json.dumps({"text": text}) + "\n" for text in sentences),
        "word_vectors_file": "the 1 2 3\n",
    }
    for experiment in EVERY_RUN:
        for name, path in local_settings(experiment, folder).items():
            if name in contents and path:
                Path(path).parent.mkdir(parents=True, exist_ok=True)
                Path(path).write_text(contents[name], "utf-8")
    return folder


class Started(Exception):
    pass


@pytest.mark.parametrize("experiment", DISTINCT_RUNS, ids=lambda each: each.name)
def test_a_recipe_starts(experiment, data, tiny_encoder, tiny_judge, tmp_path, monkeypatch):
    def stop(*_, **__):
        raise Started

    monkeypatch.setattr("transformers.Trainer.train", stop)
    settings = local_settings(experiment, data)
    # The sample is too small for their sizes.
    smaller = {"max_train_samples": 100, "subset_increment": settings.get("subset_increment") and 10}
    encoder = {} if settings.get("architecture") == "bilstm" else {"model_name_or_path": tiny_encoder}
    if settings.get("student_layers"):
        encoder["student_layers"] = 1  # all that the tiny encoder has
    if settings.get("sentiment"):
        encoder["sentiment_model_name_or_path"] = str(tiny_judge)
    with pytest.raises(Started):
        ProgressiveSelfTrainer(PSTConfig(**settings | smaller | encoder, output_dir=tmp_path, use_cpu=True)).train()


def test_slices_share_stages_resume_and_make_a_page(data, tiny_encoder, tmp_path):
    def run(*flags):
        table = ["run", "methods", "--data_sets", "lap14", "--variants", "supervised", "pst", "--seeds", "5"]
        places = ["--data", data, "--work_dir", tmp_path, "--results_dir", tmp_path / "results"]
        quick = ["--model_name_or_path", tiny_encoder, "--num_rounds", "1", "--num_train_epochs", "1", "--use_cpu"]
        command = [sys.executable, ROOT / "recipes" / "experiments.py", *table, *places, *quick, *flags]
        done = subprocess.run([*command, "--max_unlabeled_samples", "20"], capture_output=True, encoding="utf-8")
        assert done.returncode == 0, done.stderr
        return [line for line in done.stdout.splitlines() if line.startswith("cpu/")]

    assert run("--slice", "2/2") == ["cpu/lap14/pst-5"]
    assert run() == ["cpu/lap14/supervised-5"]
    assert run() == []
    assert len([each for each in (tmp_path / "stages").glob("baseline-*") if each.is_dir()]) == 1
    result = read_json(tmp_path / "results" / f"{Experiment('cpu', 'lap14', 'pst', 5).name}.json")
    right, predicted, gold = (sum(map(int, row.split())) for row in result["final"]["counts"])
    assert (result["final"]["f1"], gold > 0) == (2 * right / (predicted + gold), True)
    write_page(tmp_path / "page.md", tmp_path / "results")
    page = (tmp_path / "page.md").read_text("utf-8")
    assert f"| lap14 | `pst` | 1 | A | {100 * result['final']['f1']:.1f} |" in page


def test_a_gain_is_paired_and_seeds_that_disagree_widen_its_interval():
    def model(right):
        return {"counts": [" ".join(str(int(index < right)) for index in range(100)), *["1 " * 100] * 2]}

    assert paired_gain([model(50)], [model(50)]) == (0, 0, 0)
    agreeing, disagreeing = (paired_gain([model(50)] * 2, [model(a), model(b)]) for a, b in [(60, 60), (40, 80)])
    assert agreeing.mean == disagreeing.mean == 10
    assert disagreeing.low < 0 < agreeing.low < 10 < agreeing.high < disagreeing.high


def test_minutes_are_not_averaged_over_different_machines(tmp_path):
    result = read_json(ROOT / "recipes" / "results" / "cpu" / "lap14" / "auto_without_starter-0.json")
    folder = tmp_path / "cpu" / "lap14"
    folder.mkdir(parents=True)
    for seed, (cpu, minutes) in enumerate([("fast", 10), ("slow", 30), ("slow", 32)]):
        changed = {"machine": result["machine"] | {"cpu": cpu}, "cpu_seconds": 60 * minutes}
        (folder / f"auto-{seed}.json").write_text(json.dumps(result | changed), "utf-8")
    write_page(tmp_path / "results.md", tmp_path)
    assert "| 10.0 on A, 31.0 ± 1.4 on B |" in (tmp_path / "results.md").read_text("utf-8")


def test_the_committed_page_shows_the_committed_results(tmp_path):
    committed = (ROOT / "docs" / "results.md").read_text("utf-8")
    (tmp_path / "results.md").write_text(committed, "utf-8")
    write_page(tmp_path / "results.md", ROOT / "recipes" / "results")
    assert (tmp_path / "results.md").read_text("utf-8") == committed, "run `python recipes/experiments.py report`"


@pytest.mark.parametrize(("flag", "cause"), [("--seed=1", "See --seeds"), ("--num_rounds=1", "another --results_dir")])
def test_a_flag_that_would_mislabel_a_result_is_refused(flag, cause):
    command = [sys.executable, ROOT / "recipes" / "experiments.py", "run", "methods", "--dry_run", flag]
    done = subprocess.run(command, capture_output=True, text=True)
    assert (done.returncode, cause in done.stderr) == (2, True)


@pytest.mark.parametrize("data_set", ["lap14", "res14", "res15", "res16", "cluener"])
def test_the_real_labelled_files_are_read_as_a_recipe_says(shared, data_set):
    settings = local_settings(Experiment("cpu", data_set, "supervised", 0), shared / "data")
    assert len(load_run_data(PSTConfig(**settings), {}).train) == 300
