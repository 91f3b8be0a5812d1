import sys

import pytest
from tensorboard.backend.event_processing.event_multiplexer import EventMultiplexer

from pst_hf.cli.main import main
from pst_hf.utils.files import read_json


def test_the_stages_are_one_run(own_run):
    board = EventMultiplexer().AddRunsFromDirectory(str(own_run)).Reload()
    assert list(board.Runs()) == ["tensorboard"]
    stages = ["baseline", "discriminator-0", "discriminator-1", "pretrain-1", "pretrain-2", "finetune-1", "finetune-2"]
    assert set(board.Runs()["tensorboard"]["scalars"]) == {
        *(f"loss/{stage}" for stage in stages),
        *(f"rounds/{chart}" for chart in ("validation_f1", "offered", "kept")),
    }
    results = read_json(own_run / "results.json")
    scores = [each["validation"]["f1"] for each in (results["baseline"], *results["rounds"])]
    points = board.Scalars("tensorboard", "rounds/validation_f1")
    assert [point.step for point in points] == [0, 1, 2]
    assert [point.value for point in points] == pytest.approx(scores)
    assert [point.step for point in board.Scalars("tensorboard", "loss/finetune-2")] == [2, 4]


def test_without_tensorboard_the_run_says_what_to_install(tiny_encoder, tmp_path, monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, "tensorboard", None)
    flags = ["--model_name_or_path", str(tiny_encoder), "--output_dir", str(tmp_path), "--report_to", "tensorboard"]
    assert main(["train", *flags]) == 2
    assert "extra `tensorboard`" in capsys.readouterr().err
