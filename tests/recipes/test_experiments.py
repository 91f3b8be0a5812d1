"""The recipes of the paper's experiments, their runner, and the page that is made of their results."""

import json
import shutil
from pathlib import Path
from types import SimpleNamespace

import pytest

from experiments import main
from pst_hf import ProgressiveSelfTrainer, PSTConfig
from pst_hf.cli.main import main as pst_hf_main
from pst_hf.data import sample
from pst_hf.run.data import load_run_data
from pst_hf.utils.files import write_json_lines
from study.gains import paired_gain
from study.grid import GRID, PAGES, Experiment, experiments, stored_runs
from study.page import write_pages
from study.running import local_settings
from tests.tiny import planned

ROOT = Path(__file__).parents[2]
EVERY_RUN = {each for table in GRID["tables"] for size in GRID["sizes"] for each in experiments(table, size, [0])}
# Those that read another kind of file, or build another kind of model. The others are only planned.
DISTINCT_RUNS = [
    Experiment("paper", "cluener", "pst_dis", 0),
    Experiment("paper", "lap14", "bilstm", 0),
    Experiment("cpu", "hotel", "auto", 0),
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
                str([PSTConfig(**each.settings()), GRID["variants"][each.variant].get("labels")])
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
    for experiment in [*DISTINCT_RUNS, Experiment("cpu", "lap14", "pst", 0)]:
        for name, path in local_settings(experiment, folder).items():
            if name in contents and path:
                Path(path).parent.mkdir(parents=True, exist_ok=True)
                Path(path).write_text(contents[name], "utf-8")
    return folder


class Started(Exception):
    pass


@pytest.mark.parametrize("experiment", DISTINCT_RUNS, ids=lambda each: each.name)
def test_a_recipe_starts(experiment, data, tiny_encoder, tmp_path, monkeypatch):
    def stop(*_, **__):
        raise Started

    monkeypatch.setattr("transformers.Trainer.train", stop)
    settings = local_settings(experiment, data)
    # The sample is too small for their sizes.
    smaller = {"max_train_samples": 100}
    encoder = {} if settings.get("architecture") == "bilstm" else {"model_name_or_path": tiny_encoder}
    with pytest.raises(Started):
        ProgressiveSelfTrainer(PSTConfig(**settings | smaller | encoder, output_dir=tmp_path, use_cpu=True)).train()


def test_slices_share_stages_resume_and_make_a_page(data, tiny_encoder, tmp_path, capsys, monkeypatch):
    def run(*flags):
        table = ["run", "methods", "--data_sets", "lap14", "--variants", "supervised", "pst", "--seeds", "5"]
        places = ["--data", data, "--work_dir", tmp_path, "--results_dir", tmp_path / "results"]
        quick = ["--model_name_or_path", tiny_encoder, "--effort", "0.01", "--max_unlabeled_samples", "20"]
        main(list(map(str, [*table, *places, *quick, *flags])))
        return [line for line in capsys.readouterr().out.splitlines() if line.startswith("cpu/")]

    def in_this_process(command):
        return SimpleNamespace(returncode=pst_hf_main(command[3:]))

    monkeypatch.setattr("study.running.subprocess", SimpleNamespace(run=in_this_process))
    assert run("--slice", "2/2", "--num_rounds", "1") == ["cpu/lap14/pst-5"]
    assert run() == ["cpu/lap14/supervised-5"]
    assert run() == []
    assert len([each for each in (tmp_path / "stages").glob("baseline-*") if each.is_dir()]) == 1
    result = stored_runs(tmp_path / "results")["cpu/lap14/pst-5"]
    right, predicted, gold = (sum(map(int, row.split())) for row in result["final"]["counts"])
    assert (result["final"]["f1"], gold > 0) == (2 * right / (predicted + gold), True)
    write_pages(tmp_path, tmp_path / "results")
    assert f"| lap14 | `pst` | 1 | {100 * result['final']['f1']:.1f} |" in (tmp_path / "paper.md").read_text("utf-8")


def test_a_gain_is_paired_and_seeds_that_disagree_widen_its_interval():
    def model(right):
        return {"counts": [" ".join(str(int(index < right)) for index in range(100)), *["1 " * 100] * 2]}

    assert paired_gain([model(50)], [model(50)]) == (0, 0, 0)
    agreeing, disagreeing = (paired_gain([model(50)] * 2, [model(a), model(b)]) for a, b in [(60, 60), (40, 80)])
    assert agreeing.mean == disagreeing.mean == 10
    assert disagreeing.low < 0 < agreeing.low < 10 < agreeing.high < disagreeing.high


def test_minutes_are_not_averaged_over_different_machines(tmp_path):
    result = stored_runs(ROOT / "recipes" / "results")["cpu/lap14/supervised-0"]
    runs = [
        result
        | {
            "name": f"cpu/lap14/supervised-{seed}",
            "machine": result["machine"] | {"cpu": cpu},
            "cpu_seconds": 60 * minutes,
        }
        for seed, (cpu, minutes) in enumerate([("fast", 10), ("slow", 30), ("slow", 32)])
    ]
    write_json_lines(tmp_path / "paper.jsonl", runs)
    write_pages(tmp_path, tmp_path)
    page = (tmp_path / "paper.md").read_text("utf-8")
    assert ("| 31.0 ± 1.4 |" in page, "ran on slow" in page) == (True, True)


def test_the_committed_pages_show_the_committed_results(tmp_path):
    for name in PAGES.values():
        shutil.copy(ROOT / "docs" / name, tmp_path)
    write_pages(tmp_path, ROOT / "recipes" / "results")
    for name in PAGES.values():
        assert (tmp_path / name).read_bytes() == (ROOT / "docs" / name).read_bytes(), "run `experiments.py report`"


@pytest.mark.parametrize(("flag", "cause"), [("--seed=1", "See --seeds"), ("--num_rounds=1", "another --results_dir")])
def test_a_flag_that_would_mislabel_a_result_is_refused(flag, cause, capsys):
    with pytest.raises(SystemExit, match="2"):
        main(["run", "methods", "--dry_run", flag])
    assert cause in capsys.readouterr().err


@pytest.mark.parametrize("data_set", ["lap14", "res14", "res15", "res16", "cluener"])
def test_the_real_labelled_files_are_read_as_a_recipe_says(shared, data_set):
    settings = local_settings(Experiment("cpu", data_set, "supervised", 0), shared / "data")
    assert len(load_run_data(PSTConfig(**settings), {}).train) == 300
