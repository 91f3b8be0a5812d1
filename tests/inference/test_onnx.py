import json
import shutil
import subprocess
import sys

import numpy as np
import pytest
from safetensors.torch import load_file, save_file

from pst_hf import Extractor, PSTConfig, PSTError
from pst_hf.cli.main import main
from pst_hf.data import sample
from pst_hf.inference import export as onnx_export
from pst_hf.inference.onnx_backend import GRAPHS, import_onnxruntime, is_current, open_session
from pst_hf.metrics.scores import span_scores
from pst_hf.models.folder import RunFolder, model_files
from pst_hf.utils.files import read_json_lines
from tests.publish.loopback_hub import Repository
from tests.tiny import quick_run

TEXTS = [row["text"] for row in read_json_lines(sample.TEST_FILE)]
WITHOUT_TORCH = "import sys; sys.modules['torch'] = None; from pst_hf.cli.main import main; sys.exit(main())"


@pytest.fixture(scope="module")
def exported(finished_run, tmp_path_factory):
    folder = shutil.copytree(finished_run, tmp_path_factory.mktemp("exported") / "model")
    assert main(["export", str(folder)]) == 0
    return folder


def spans(terms):
    return [[(term["start"], term["end"]) for term in each] for each in terms]


def test_the_float_graph_gives_torchs_logits_and_terms(exported):
    texts = ["", *TEXTS, " ".join(TEXTS), "screen " * 300]
    expected, found = (Extractor.from_pretrained(exported, backend).predict(texts) for backend in ("torch", "onnx"))
    np.testing.assert_allclose(
        *(np.concatenate([each.logits for each in side]) for side in (found, expected)), atol=1e-3
    )
    assert spans(each.terms for each in found) == spans(each.terms for each in expected)


def test_the_int8_graph_is_smaller_and_nearly_agrees(exported):
    expected, found = (Extractor.from_pretrained(exported, backend)(TEXTS) for backend in ("torch", "onnx-int8"))
    assert span_scores(found, expected)["f1"] > 0.9
    assert (exported / "onnx/model_quantized.onnx").stat().st_size < (exported / "onnx/model.onnx").stat().st_size / 2


def test_int8_gives_a_text_the_same_logits_in_any_company(exported):
    extractor = Extractor.from_pretrained(exported, "onnx-int8")
    texts = [*TEXTS, " ".join(TEXTS[:3]), "!!! ???"]
    for text, together in zip(texts, extractor.predict(texts), strict=True):
        np.testing.assert_array_equal(extractor.predict([text])[0].logits, together.logits)


def test_int8_takes_a_layer_that_feeds_the_next_directly_and_one_without_a_bias():
    """As in ELECTRA's projection of its embeddings, and in ModernBERT."""
    import_onnxruntime()
    from onnxscript import ir

    from pst_hf.inference.int8 import quantize

    rng, x = np.random.default_rng(0), ir.val("x", ir.DataType.FLOAT, (50, 8))
    tape = ir.tape.Tape(graph := ir.Graph([x], [], nodes=[], opset_imports={"": 20}, name="layers"))
    for number, (operator, shape) in enumerate(
        [("MatMul", (8, 8)), ("Add", 8), ("MatMul", (8, 8)), ("MatMul", (8, 3))]
    ):
        x = tape.op(operator, [x, tape.initializer(ir.tensor(rng.normal(size=shape).astype("f")), f"w{number}")])
    graph.outputs.append(x)
    model, inputs = ir.Model(graph, ir_version=10), {"x": rng.normal(size=(50, 8)).astype("f")}

    def run():
        return open_session(ir.to_proto(model).SerializeToString()).run(None, inputs)[0]

    expected = run()
    quantize(model, [inputs])
    assert [node.op_type for node in graph] == ["Mul", "QuantizeLinear", "MatMulIntegerToFloat"] * 2 + ["MatMul"]
    np.testing.assert_allclose(run(), expected, atol=0.03 * np.abs(expected).max())


def test_a_finished_run_is_exported_unasked_but_only_once(tiny_encoder, tmp_path):
    settings = {"method": "supervised", "stages": {"baseline": {"max_steps": 100}}, "export_onnx": None}
    quick_run(tiny_encoder, tmp_path, **settings)
    assert Extractor.from_pretrained(tmp_path, use_cpu=True).fingerprint.startswith("onnx:")
    shutil.rmtree(tmp_path / "onnx")
    quick_run(tiny_encoder, tmp_path, **settings)
    assert not (tmp_path / "onnx").exists()


def test_a_run_whose_export_fails_is_finished_all_the_same(tiny_encoder, tmp_path, caplog):
    (theirs := tmp_path / "onnx" / "model.onnx").parent.mkdir()
    theirs.write_text("someone else's")
    quick_run(tiny_encoder, tmp_path, method="supervised", stages={"baseline": {"max_steps": 1}}, export_onnx=None)
    assert RunFolder(tmp_path).finished
    assert "was not exported" in caplog.text
    assert theirs.read_text() == "someone else's"


def test_an_export_that_cannot_be_had_stops_the_run_before_it_trains(tiny_encoder, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "onnxscript", None)
    with pytest.raises(PSTError, match="exporting needs onnxscript"):
        quick_run(tiny_encoder, tmp_path, export_onnx=True)
    assert not RunFolder(tmp_path).started
    with pytest.raises(PSTError, match="BiLSTM cannot be exported"):
        PSTConfig(architecture="bilstm", export_onnx=True)


def test_extract_takes_the_float_graph_by_itself_and_imports_no_torch(exported):
    assert Extractor.from_pretrained(exported, use_cpu=True).fingerprint.startswith("onnx:")
    command = [sys.executable, "-c", WITHOUT_TORCH, "extract", exported, sample.TEST_FILE, "--use_cpu"]
    lines = subprocess.run(command, capture_output=True, check=True).stdout.splitlines()
    assert spans(json.loads(line)["terms"] for line in lines) == spans(
        Extractor.from_pretrained(exported, "torch")(TEXTS)
    )


def test_a_model_on_the_hub_runs_on_its_graph(exported, hub, tmp_path, monkeypatch):
    names = [*model_files("tagger"), *GRAPHS.values()]
    hub.repositories["me/tiny"] = Repository(False, {name: (exported / name).read_bytes() for name in names})
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path / "cache"))
    theirs, ours = (Extractor.from_pretrained(model, "onnx-int8") for model in ("me/tiny", exported))
    assert theirs(TEXTS) == ours(TEXTS)


def test_an_export_of_older_weights_is_never_used(exported, tmp_path, caplog):
    folder = shutil.copytree(exported, tmp_path / "model")
    assert all(is_current(folder / name) for name in GRAPHS.values())
    weights = {name: tensor + 0.01 for name, tensor in load_file(folder / "model.safetensors").items()}
    save_file(weights, folder / "model.safetensors", metadata={"format": "pt"})
    assert not any(is_current(folder / name) for name in GRAPHS.values())
    assert Extractor.from_pretrained(folder, use_cpu=True).fingerprint.startswith("torch:")
    assert "not exported from its present weights" in caplog.text
    with pytest.raises(PSTError, match="Run `pst-hf export`"):
        Extractor.from_pretrained(folder, "onnx-int8")


def test_a_graph_names_no_path_of_the_machine_that_made_it(exported):
    for graph in (exported / "onnx").iterdir():
        assert b"site-packages" not in graph.read_bytes()


def test_starting_a_run_again_deletes_its_graphs(exported, tmp_path):
    folder = shutil.copytree(exported, tmp_path / "model")
    RunFolder(folder).clear()
    assert not (folder / "onnx").exists()


def test_a_graph_that_disagrees_with_torch_is_not_kept(finished_run, tmp_path, monkeypatch, capsys):
    folder, trace = shutil.copytree(finished_run, tmp_path / "model"), onnx_export._trace

    def faulty(model):
        model.classifier.bias.data += 1
        return trace(model)

    monkeypatch.setattr(onnx_export, "_trace", faulty)
    assert main(["export", str(folder)]) == 2
    assert "differ from torch's by 1" in capsys.readouterr().err
    assert list((folder / "onnx").iterdir()) == []


@pytest.mark.parametrize(
    ("name", "damage"),
    [
        ("tokenizer.json", lambda content: content[:500]),
        ("config.json", lambda content: content[:50]),
        ("config.json", lambda _: b"[]"),
        ("config.json", lambda _: b'{"id2label": {"0": "O"}}'),
        ("onnx/model.onnx", lambda content: content[1000:]),
    ],
)
def test_a_damaged_file_is_named(exported, tmp_path, name, damage):
    folder = shutil.copytree(exported, tmp_path / "model")
    (folder / name).write_bytes(damage((folder / name).read_bytes()))
    with pytest.raises(PSTError, match=name):
        Extractor.from_pretrained(folder, use_cpu=True)
