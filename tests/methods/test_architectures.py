"""Whole runs with the paper's other models."""

import gzip
import json
import os
import re
import subprocess
import sys

import pytest
from transformers import AutoModelForMaskedLM

from pst_hf import Discriminator, Extractor, PSTError
from pst_hf.cli.main import main
from pst_hf.data import sample
from pst_hf.inference.export import export
from pst_hf.models.loading import load_tokenizer, load_trained, load_with_new_head, save_model
from pst_hf.text.spans import make_term
from pst_hf.utils.files import read_json, read_json_lines, write_json_lines
from tests.tiny import TAGS, offered, quick_run

TEXTS = [record["text"] for record in read_json_lines(sample.TEST_FILE)]
CARD_TEXT = "The battery life is short, but the screen is lovely."


def cards_snippet(folder):
    return re.search(r"```python\n(.*?)```", (folder / "README.md").read_text("utf-8"), re.DOTALL)[1]


def run_the_cards_snippet(folder, tmp_path, prelude):
    environment = os.environ | {"HF_MODULES_CACHE": str(tmp_path)}
    command = [sys.executable, "-c", prelude + cards_snippet(folder)]
    done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True, input="")
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


@pytest.fixture(scope="module")
def bilstm(tmp_path_factory):
    folder = tmp_path_factory.mktemp("bilstm")
    lines = f"Screen{' 0.5' * 200}\nxylophone {' '.join(map(str, range(200)))}\n"
    (folder / "vectors.gz").write_bytes(gzip.compress(lines.encode()))
    steps = {"baseline": 1, "pretrain": 1, "finetune": 60, "discriminator": 2}
    settings = {"architecture": "bilstm", "word_vectors_file": folder / "vectors.gz", "num_rounds": 1}
    stages = {name: {"max_steps": count} for name, count in steps.items()}
    quick_run("", folder / "model", **settings, model_name_or_path=None, stages=stages, trainer_settings={})
    return folder / "model"


def test_a_bilstm_starts_from_the_users_vectors_and_is_its_own_discriminator(bilstm):
    model, tokenizer = load_trained(bilstm), load_tokenizer(str(bilstm))
    assert model.get_input_embeddings().weight[tokenizer.vocab["xylophone"]].tolist() == list(range(200))
    assert tokenizer.tokenize("The ZZZ screen") == ["the", "[UNK]", "screen"]
    assert read_json(bilstm / "discriminator" / "config.json")["model_type"] == "pst-bilstm"
    terms = [make_term(CARD_TEXT, 4, 16), make_term(CARD_TEXT, 0, 3)]
    assert len(set(Discriminator.from_pretrained(bilstm / "discriminator")([CARD_TEXT], [terms])[0])) == 2


def test_a_bilstm_loads_in_the_stock_pipeline_without_this_package(bilstm, tmp_path):
    ours = [term["text"] for term in Extractor.from_pretrained(bilstm)([CARD_TEXT])[0]]
    assert ours
    assert run_the_cards_snippet(bilstm, tmp_path, "import sys; sys.modules['pst_hf'] = None\n") == str(ours)
    assert "vectors.gz" not in (bilstm / "README.md").read_text("utf-8")


def test_padding_does_not_reach_a_bilstm(bilstm):
    extractor = Extractor.from_pretrained(bilstm)
    for text, together in zip(TEXTS[:20], extractor.predict(TEXTS[:20]), strict=True):
        assert together.logits == pytest.approx(extractor.predict([text])[0].logits, abs=1e-4)


def test_a_bilstm_is_neither_exported_nor_taken_for_an_encoder(bilstm, tmp_path):
    with pytest.raises(PSTError, match="is a BiLSTM"):
        export(bilstm)
    with pytest.raises(PSTError, match="is a BiLSTM"):
        quick_run(bilstm, tmp_path)


def test_a_bilstm_needs_no_vectors(tmp_path):
    settings = {"architecture": "bilstm", "method": "supervised", "stages": {"baseline": {"max_steps": 40}}}
    results = quick_run("", tmp_path, **settings, model_name_or_path=None, trainer_settings={})
    assert results["final"]["test"]["f1"] > 0.3


@pytest.fixture(scope="module")
def reader(tiny_encoder, tmp_path_factory):
    folder = tmp_path_factory.mktemp("reader")
    steps = {"baseline": 5, "pretrain": 2, "finetune": 200, "discriminator": 2}
    stages = {name: {"max_steps": count} for name, count in steps.items()}
    settings = {"architecture": "reading_comprehension", "reading_question": "What is good?", "num_rounds": 1}
    quick_run(tiny_encoder, folder, **settings, stages=stages, trainer_settings={})
    return folder


def test_reading_comprehension_reads_its_question_and_the_sentence_as_a_pair(reader):
    inputs = load_tokenizer(str(reader))("What is good?", CARD_TEXT, return_tensors="pt")
    plain = load_trained(reader)(**inputs).logits[0, [index == 1 for index in inputs.sequence_ids()]]
    assert Extractor.from_pretrained(reader).predict([CARD_TEXT])[0].logits == pytest.approx(plain.detach(), abs=1e-5)


def test_reading_comprehension_goes_through_evaluate_the_card_and_onnx(reader, monkeypatch, capsys):
    results, found = read_json(reader / "results.json"), Extractor.from_pretrained(reader)([*TEXTS, CARD_TEXT])
    assert max(map(len, found)) > 1
    assert "pipeline" not in results
    capsys.readouterr()
    assert main(["evaluate", str(reader), str(sample.TEST_FILE)]) == 0
    assert json.loads(capsys.readouterr().out)["f1"] == pytest.approx(results["final"]["test"]["f1"])
    assert results["final"]["test"]["f1"] > 0.4
    monkeypatch.chdir(reader)
    exec(cards_snippet(reader), {})
    assert capsys.readouterr().out.strip() == str([term["text"] for term in found[-1]])
    export(reader)
    from_onnx = Extractor.from_pretrained(reader, backend="onnx")([*TEXTS, CARD_TEXT])
    assert [[term["text"] for term in terms] for terms in from_onnx] == [[t["text"] for t in each] for each in found]


def test_a_reader_as_the_encoder_of_a_tagger_forgets_its_question(reader):
    assert not hasattr(load_with_new_head(str(reader), TAGS, seed=0).config, "reading_question")


@pytest.mark.parametrize("has_head", [False, True])
def test_post_training_is_done_once_and_every_model_starts_from_it(tiny_encoder, tmp_path, trainings, has_head):
    if has_head:
        model, tokenizer = AutoModelForMaskedLM.from_pretrained(tiny_encoder), load_tokenizer(str(tiny_encoder))
        save_model(model, tokenizer, tiny_encoder := tmp_path / "with-head")
    stages = {
        name: {"max_steps": 2} for name in ("post_training", "baseline", "pretrain", "finetune", "discriminator")
    }
    quick_run(tiny_encoder, tmp_path / "out", post_train=True, stages=stages, bf16=has_head)
    assert "| post-training | 120 |" in (tmp_path / "out" / "README.md").read_text("utf-8")
    if not has_head:
        head = trainings.pop("language-head")
        assert head["before"] == head["after"] == trainings["post-training"]["before"]
    assert list(trainings)[:2] == ["post-training", "baseline"]
    assert trainings["post-training"]["rows"] == 120
    assert trainings["post-training"]["before"] != trainings["post-training"]["after"]
    for name in ("baseline", "discriminator-0"):
        assert trainings[name]["before"] == trainings["post-training"]["after"]


def test_typed_terms_are_scored_by_type_and_asked_about_with_the_users_question(tiny_encoder, tmp_path):
    records = read_json_lines(sample.TRAIN_FILE)
    for term in (term for record in records for term in record["terms"]):
        term["label"] = "电池" if "batter" in term["text"].lower() else "其他"
    write_json_lines(tmp_path / "typed.jsonl", records)
    files = {"train_file": tmp_path / "typed.jsonl", "unlabeled_file": sample.UNLABELED_FILE}
    question, folder = "“{term}”是{label}吗？", tmp_path / "out"
    results = quick_run(tiny_encoder, folder, **files, num_rounds=1, discriminator_question=question)
    assert set(results["final"]["validation"]["by_label"]) == {"电池", "其他"}
    assert "E4" in results["discriminator"]["rejected_by_rule"]
    assert read_json(folder / "discriminator" / "config.json")["question"] == question
    assert {term["label"] for row in offered(folder, 1) for term in row["terms"]} == {"电池", "其他"}
    assert "| 电池 |" in (folder / "README.md").read_text("utf-8")


def test_bf16_trains_a_float32_model(tiny_encoder, tmp_path):
    results = quick_run(tiny_encoder, tmp_path, method="supervised", bf16=True)
    assert results["environment"]["bf16"]
    assert results["final"]["test"]["f1"] > 0.3
    assert read_json(tmp_path / "config.json")["dtype"] == "float32"
