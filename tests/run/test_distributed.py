"""Real `accelerate launch` commands, with CPU processes that talk over loopback."""

import json
import os
import socket
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import psutil
import pytest
import torch
import yaml
from safetensors.torch import load_file

from pst_hf.utils.files import read_json, read_json_lines
from tests.run.divided_work import work
from tests.tiny import outcome, quick_settings, steps

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="names Linux's loopback interface")

ROOT = Path(__file__).parents[2]
PATIENCE_SECONDS = 300
VARIANTS = {
    "bilstm": {"architecture": "bilstm", "model_name_or_path": None},
    "post-trained reader": {"architecture": "reading_comprehension", "post_train": True},
    "student": {"method": "distill", "time_budget": 1e-6},
}


@pytest.fixture(scope="module")
def launch():
    started = []

    def launch(log, *arguments):
        command = [sys.executable, "-m", "accelerate.commands.launch", "--multi_gpu", "--num_processes", "2"]
        environment = os.environ | {"ACCELERATE_USE_CPU": "true", "GLOO_SOCKET_IFNAME": "lo", "PYTHONPATH": str(ROOT)}
        with log.open("w") as file:
            command += map(str, arguments)
            started.append(subprocess.Popen(command, env=environment, stdout=file, stderr=subprocess.STDOUT))
        return started[-1]

    yield launch
    for launcher in started:
        if launcher.poll() is None:
            kill(launcher)


def kill(launcher):
    for process in [*psutil.Process(launcher.pid).children(recursive=True), launcher]:
        with suppress(psutil.NoSuchProcess):
            process.kill()
    launcher.wait()


def recipe(encoder, folder):
    changes = {"stages": steps(baseline=50, pretrain=4, finetune=4, discriminator=4)}
    (folder / "run.yaml").write_text(yaml.safe_dump(quick_settings(encoder, folder / "model", **changes)))
    return ROOT / "recipes" / "pst.py", "--config", folder / "run.yaml"


@pytest.fixture(scope="module")
def two_process_run(launch, tiny_encoder, tmp_path_factory):
    folder = tmp_path_factory.mktemp("two")
    launcher = launch(folder / "log", "--main_process_port", 0, *recipe(tiny_encoder, folder))
    assert launcher.wait(PATIENCE_SECONDS) == 0, (folder / "log").read_text()
    return folder


@pytest.fixture(scope="module")
def divided(launch, tiny_encoder, tiny_tagger, tmp_path_factory):
    """One launch does all the work, since starting its processes takes longer than that."""
    folder, script = tmp_path_factory.mktemp("divided"), Path(__file__).with_name("divided_work.py")
    short = {"method": "supervised", "stages": steps(post_training=3, baseline=3), "max_unlabeled_samples": 40}
    runs = [quick_settings(tiny_encoder, folder / name, **short | variant) for name, variant in VARIANTS.items()]
    launcher = launch(folder / "log", "--main_process_port", 0, script, tiny_tagger, folder / "two", json.dumps(runs))
    assert launcher.wait(PATIENCE_SECONDS) == 0, (folder / "log").read_text()
    return folder


def test_two_processes_take_the_step_and_make_the_predictions_of_one(divided, tiny_tagger, tmp_path):
    one, two = tmp_path / "one", divided / "two"
    work(str(tiny_tagger), one)
    alone, together = read_json(one / "found.json"), read_json(two / "found.json")
    assert (alone["processes"], together["processes"]) == (1, 2)
    assert together["losses"] == pytest.approx(alone["losses"], rel=1e-4)
    assert together["labels"] == alone["labels"]
    assert [len(rows) for rows in together["labels"]] == [25, 1, 0]
    start = load_file(tiny_tagger / "model.safetensors")
    for batch in ("batch-7", "batch-1"):
        first, second = (load_file(folder / batch / "model.safetensors") for folder in (one, two))
        torch.testing.assert_close(second, first, atol=1e-6, rtol=1e-5)
        assert not torch.allclose(first["classifier.weight"], start["classifier.weight"], atol=1e-5)


def test_the_recipe_runs_on_two_processes_and_one_of_them_speaks(two_process_run):
    log, model = (two_process_run / "log").read_text(), two_process_run / "model"
    assert read_json(model / "results.json")["environment"]["device"].startswith("2 processes")
    assert (log.count("Plan: "), log.count("<- delivered")) == (1, 1)
    offered = [row["text"] for number in (1, 2) for row in read_json_lines(model / "rounds" / f"{number}.jsonl")]
    pool = sorted(read_json_lines(model / "data" / "pool.jsonl"), key=lambda row: -row["ease"])
    assert offered == [row["text"] for row in pool]


@pytest.mark.parametrize("name", VARIANTS)
def test_the_other_models_train_on_two_processes(divided, name):
    assert read_json(divided / name / "results.json")["environment"]["device"].startswith("2 processes")


def test_when_one_of_two_machines_dies_the_other_ends_and_the_run_resumes(
    launch, tiny_encoder, two_process_run, tmp_path
):
    def launch_both():
        with socket.create_server(("127.0.0.1", 0)) as probe:
            port = probe.getsockname()[1]
        meeting = ["--num_machines", 2, "--main_process_ip", "127.0.0.1", "--main_process_port", port]
        command = recipe(tiny_encoder, tmp_path)
        return [launch(tmp_path / f"log-{rank}", *meeting, "--machine_rank", rank, *command) for rank in (0, 1)]

    survivor, victim = launch_both()
    while not any((tmp_path / "model").glob("stages/baseline-*/checkpoint-[234]0/complete")):
        assert survivor.poll() is None, (tmp_path / "log-0").read_text()
        time.sleep(0.01)
    kill(victim)
    assert survivor.wait(PATIENCE_SECONDS) != 0
    assert "lost contact with another process" in (tmp_path / "log-0").read_text()
    assert [launcher.wait(PATIENCE_SECONDS) for launcher in launch_both()] == [0, 0]
    assert "Resuming" in (tmp_path / "log-0").read_text()
    assert outcome(tmp_path / "model") == outcome(two_process_run / "model")
