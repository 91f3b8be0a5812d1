import re
import shlex
import shutil
import subprocess
import sys
import time
from types import SimpleNamespace

import pytest
from huggingface_hub import ModelCard
from huggingface_hub.utils import _http

from pst_hf import ProgressiveSelfTrainer, PSTConfig, PSTError
from pst_hf.cli.main import main
from pst_hf.inference.onnx_backend import weights_mark
from pst_hf.inference.stock_pipeline import pipeline_terms
from pst_hf.models import builtin
from pst_hf.models.loading import load_tokenizer, load_trained
from tests.publish.loopback_hub import DROP, TOKEN, Repository
from tests.tiny import quick_run, quick_settings

PUSHED = {"README.md", "config.json", "model.safetensors", "tokenizer.json", "tokenizer_config.json"}


@pytest.fixture(autouse=True)
def _retries_do_not_wait(monkeypatch):
    monkeypatch.setattr(_http, "time", SimpleNamespace(**vars(time) | {"sleep": lambda _: None}))


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_the_pushed_cards_snippet_loads_the_model_by_name(hub, model, tmp_path, capsys):
    assert main(["push", str(model), "laptops"]) == 0
    assert capsys.readouterr().out == f"{hub.url}/me/laptops\n"
    repository = hub.repositories["me/laptops"]
    assert (set(repository.files), repository.commits, repository.private) == (PUSHED, 1, True)

    snippet = re.search(r"```python\n(.*?)```", repository.files["README.md"].decode(), re.DOTALL)[1]
    assert 'model="me/laptops"' in snippet
    without_us = "import sys; sys.modules['pst_hf'] = None\n"
    done = subprocess.run([sys.executable, "-c", without_us + snippet], cwd=tmp_path, capture_output=True, text=True)
    expected = pipeline_terms(model, [re.search(r'text = "(.*)"', snippet)[1]], "cpu")[0]
    assert expected
    assert done.stdout == f"{[term['text'] for term in expected]}\n", done.stderr
    assert any(path.endswith("/model.safetensors") for path in hub.requests)


def test_a_bilstm_is_pushed_with_its_code(hub, tmp_path):
    settings = {"architecture": "bilstm", "method": "supervised", "stages": {"baseline": {"max_steps": 1}}}
    quick_run("", tmp_path, **settings, model_name_or_path=None, push_to_hub=True, hub_model_id="me/bilstm")
    assert set(hub.repositories["me/bilstm"].files) == PUSHED | {"bilstm.py"}


def test_no_sentence_path_or_token_leaves_or_is_stored(hub, own_run, tiny_encoder, tmp_path, monkeypatch, caplog):
    model = shutil.copytree(own_run, tmp_path / "model")
    monkeypatch.delenv("HF_TOKEN")
    ProgressiveSelfTrainer(PSTConfig(output_dir=model)).push_to_hub("me/own", token=TOKEN)
    assert b"confidential" in (model / "report.html").read_bytes()
    for name, content in hub.repositories["me/own"].files.items():
        for private in ("confidential", str(own_run.parents[1]), str(tiny_encoder), TOKEN):
            assert private.encode() not in content, name
    assert not any(TOKEN.encode() in content for content in contents(tmp_path).values())
    assert TOKEN not in caplog.text


def test_flags_make_it_public_and_add_a_licence_and_examples(hub, model):
    flags = ["--hub_private_repo", "false", "--license", "mit", "--widget_examples", "no: #1 'fan'"]
    assert main(["push", str(model), "team/laptops", *flags]) == 0
    repository = hub.repositories["team/laptops"]
    data = ModelCard(repository.files["README.md"].decode()).data
    assert (repository.private, data.license, data.widget) == (False, "mit", [{"text": "no: #1 'fan'"}])


@pytest.mark.parametrize("repo_id", ["me/laptops", "laptops"])
def test_a_private_push_to_a_public_repository_sends_nothing(hub, model, tiny_encoder, tmp_path, capsys, repo_id):
    repository = hub.repositories["me/laptops"] = Repository(private=False)
    train = ["train", "--model_name_or_path", str(tiny_encoder), "--output_dir", str(tmp_path / "out")]
    for command in (["push", str(model), repo_id], [*train, "--push_to_hub", "--hub_model_id", repo_id]):
        assert main(command) == 2
        assert "me/laptops is public" in capsys.readouterr().err
    assert set(hub.requests) <= {"/api/repos/create", "/api/models/me/laptops", "/api/whoami-v2"}
    assert not (tmp_path / "out").exists(), "training stops before it begins"
    assert main(["push", str(model), repo_id, "--hub_private_repo", "false"]) == 0
    assert set(repository.files) == PUSHED


def test_a_built_in_model_is_pushed_by_name_and_from_its_export(hub, tiny_tagger, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(builtin, "load", lambda _: (load_trained(tiny_tagger), load_tokenizer(str(tiny_tagger))))
    builtin.export("builtin", tmp_path / "stock")
    (tmp_path / "stock" / "notes.txt").write_text("Not for the Hub.")
    assert main(["push", "builtin", "me/named"]) == main(["push", str(tmp_path / "stock"), "me/exported"]) == 0
    for name in ("me/named", "me/exported"):
        files = hub.repositories[name].files
        assert set(files) == PUSHED
        assert files["model.safetensors"] == (tmp_path / "stock" / "model.safetensors").read_bytes()
    assert main(["push", str(tmp_path), "me/x"]) == 2
    assert "holds no model" in capsys.readouterr().err


def test_only_graphs_of_the_present_weights_are_on_the_hub(hub, model, capsys):
    (model / "onnx").mkdir()
    for name in ("model.onnx", "model_quantized.onnx"):
        (model / "onnx" / name).write_text(f"{name} {weights_mark(model / 'model.safetensors')}")
    main(["push", str(model), "me/laptops"])
    repository = hub.repositories["me/laptops"]
    assert set(repository.files) == PUSHED | {"onnx/model.onnx", "onnx/model_quantized.onnx"}
    assert repository.commits == 1

    (model / "onnx" / "model.onnx").write_text(weights_mark(model / "config.json"))
    main(["push", str(model), "me/laptops"])
    assert set(repository.files) == PUSHED | {"onnx/model_quantized.onnx"}
    assert "Leaving out onnx/model.onnx" in capsys.readouterr().err


@pytest.mark.parametrize("step", ["repos/create", "preupload", "storage", "commit"])
@pytest.mark.parametrize(
    ("fault", "cause"),
    [(401, "hf auth login"), (403, "write token"), (429, "Wait"), (500, "500"), (503, "503"), (DROP, "connection")],
)
def test_a_failed_upload_loses_nothing_and_says_how_to_try_again(hub, model, capfd, caplog, step, fault, cause):
    before = contents(model)
    hub.faults[step] = fault
    assert main(["push", str(model), "me/laptops", "--hub_private_repo", "false"]) == 2
    said = capfd.readouterr().err
    assert cause in said.rpartition("error: the upload failed")[2]
    assert TOKEN not in said + caplog.text
    assert contents(model) == before
    assert not any(repository.files for repository in hub.repositories.values())

    hub.faults.clear()
    program, *again = shlex.split(said.splitlines()[-1])
    assert (program, main(again)) == ("pst-hf", 0)
    assert set(hub.repositories["me/laptops"].files) == PUSHED
    assert not hub.repositories["me/laptops"].private


def test_training_stops_at_once_without_a_token(hub, tiny_encoder, tmp_path, monkeypatch, capsys):
    monkeypatch.delenv("HF_TOKEN")
    flags = ["--model_name_or_path", str(tiny_encoder), "--output_dir", str(tmp_path / "out"), "--push_to_hub"]
    assert main(["train", *flags]) == 2
    assert "needs a token" in capsys.readouterr().err
    assert not (tmp_path / "out").exists()
    assert not hub.requests


def test_training_keeps_its_model_when_the_push_fails_and_pushes_when_run_again(hub, tiny_encoder, tmp_path):
    changes = {"method": "supervised", "stages": {"baseline": {"max_steps": 2}}, "push_to_hub": True}
    trainer = ProgressiveSelfTrainer(PSTConfig(**quick_settings(tiny_encoder, tmp_path / "laptops", **changes)))
    hub.faults["commit"] = 500
    with pytest.raises(PSTError, match="pst-hf push"):
        trainer.train()
    weights = (tmp_path / "laptops" / "model.safetensors").read_bytes()
    hub.faults.clear()
    trainer.train()
    assert set(hub.repositories["me/laptops"].files) == PUSHED
    assert hub.repositories["me/laptops"].files["model.safetensors"] == weights


@pytest.mark.parametrize(
    ("lost", "repo_id", "cause"),
    [
        ("config.json", "me/x", "unfinished"),
        ("tokenizer.json", "me/x", "lost its tokenizer.json"),
        ("README.md", "me/x", "card is missing"),
        ("report.html", "me/two words", "cannot push to a repository named"),
    ],
)
def test_what_cannot_be_pushed_is_refused_before_any_request(hub, model, capsys, lost, repo_id, cause):
    (model / lost).unlink()
    assert main(["push", str(model), repo_id]) == 2
    said = capsys.readouterr().err
    assert cause in said
    assert "To try again" not in said
    assert not hub.requests
