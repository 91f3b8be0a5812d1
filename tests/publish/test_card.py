import argparse
import ast
import re
import shlex
import shutil

import pytest
from huggingface_hub import ModelCard

from pst_hf import PSTConfig
from pst_hf.cli.main import main
from pst_hf.cli.train import add_arguments, read_config
from pst_hf.models import builtin
from pst_hf.models.folder import RunFolder
from pst_hf.publish.card import EXAMPLES, refresh_card, write_card
from pst_hf.publish.report import write_report
from pst_hf.text.language import identify_language
from pst_hf.utils.files import read_json, write_json


def block(card, language):
    return re.search(rf"```{language}\n(.*?)```", card.text, re.DOTALL)[1]


def test_the_scores_are_those_of_results_json(finished_run):
    card, results = ModelCard.load(finished_run / "README.md"), read_json(finished_run / "results.json")
    metrics = ("precision", "recall", "f1")
    assert {each.metric_type: each.metric_value for each in card.data.eval_results} == {
        name: results["final"]["test"][name] for name in metrics
    }
    for title, model in (("baseline, without self-training", "baseline"), ("**this model**", "final")):
        for split in ("validation", "test"):
            scores = " | ".join(f"{100 * results[model][split][name]:.1f}" for name in metrics)
            assert f"| {split} | {title} | {scores} |" in card.text
    for each in results["rounds"]:
        assert f"| {each['offered']} | {each['kept']} | {each['kept_terms']} |" in card.text
    assert f"| {sum(each['kept'] for each in results['rounds'])} | | model-labelled" in card.text


def test_the_metadata_guesses_nothing(finished_run):
    card = ModelCard.load(finished_run / "README.md")
    data = card.data
    assert (data.pipeline_tag, data.library_name, data.language) == ("token-classification", "transformers", "en")
    assert (data.license, data.base_model, data.datasets) == (None, None, None)
    assert data.widget
    assert "human-labelled" not in card.text


@pytest.mark.parametrize(
    ("given", "code"),
    [("en-US", "en"), ("English", "en"), ("pt_BR", "pt"), ("DE", "de"), ("yue", "yue"), ("German", None)],
)
def test_the_language_is_a_code_that_the_hub_takes(model, caplog, given, code):
    results = read_json(model / "results.json")
    results["data"]["language"] = given
    write_json(model / "results.json", results)
    write_card(RunFolder(model), PSTConfig())
    card = ModelCard.load(model / "README.md")
    assert (card.data.language, "widget" in card.data) == (code, code in EXAMPLES)
    assert ("Akku" in block(card, "python"), "Akku" in str(card.data.get("widget"))) == (code == "de",) * 2
    assert ("battery" in card.text) == (code not in ("de", "pt"))
    assert ("names no language" in caplog.text) == (code is None)


def test_names_on_the_hub_are_credited(model):
    results = model / "results.json"
    text = results.read_text().replace('"dataset_name": null', '"dataset_name": "team/reviews"')
    results.write_text(text.replace(read_json(results)["plan"]["encoder"], "team/encoder"))
    write_card(RunFolder(model), PSTConfig(license="apache-2.0"))
    data = ModelCard.load(model / "README.md").data
    assert (data.base_model, data.datasets, data.license) == ("team/encoder", ["team/reviews"], "apache-2.0")


def test_each_example_is_in_its_language_and_holds_its_term():
    for code, (sentence, term) in EXAMPLES.items():
        assert (identify_language([sentence]), term in sentence) == (code, True)


def test_a_model_that_starts_from_a_built_in_one_credits_its_data_and_so_do_its_descendants(model, tmp_path):
    def documents(folder, encoder):
        results = read_json(folder / "results.json")
        write_json(folder / "results.json", results | {"plan": results["plan"] | {"encoder": str(encoder)}})
        write_card(RunFolder(folder), PSTConfig())
        write_report(RunFolder(folder))
        return [(folder / name).read_text("utf-8") for name in ("README.md", "report.html")]

    child = shutil.copytree(model, tmp_path / "child")
    builtin_card = tmp_path / "exported" / "README.md"
    builtin_card.parent.mkdir()
    shutil.copy(builtin.card_file("builtin"), builtin_card)
    assert not any("DMASTE" in text for text in documents(child, model))
    for text in (*documents(model, "builtin"), *documents(child, model), *documents(child, builtin_card.parent)):
        assert all(source in text for source in ("DMASTE", "ROAST", "starter corpus"))
    results = read_json(model / "results.json")
    results["data"]["train"] = {"sentences": 0, "terms": 0}
    write_json(model / "results.json", results)
    for text in documents(model, "builtin"):
        assert "The run was given no labels" in text
        assert not re.search(r"on the starter corpus|\| starter corpus|same labels", text)
    card = ModelCard.load(model / "README.md")
    assert card.data.base_model == "sentence-transformers/all-MiniLM-L6-v2"
    assert "huggingface.co/builtin" not in card.text
    assert "--model_name_or_path builtin " in block(card, "sh")


def test_a_pool_that_no_stage_learnt_is_not_named(model):
    results = read_json(model / "results.json")
    results["config"]["unlabeled_dataset_name"] = "team/raw"
    supervised = results | {"rounds": [], "gain": None, "final": results["final"] | {"round": 0}}
    for stored, is_named in ((results, True), (supervised, False)):
        write_json(model / "results.json", stored)
        write_card(RunFolder(model), PSTConfig())
        write_report(RunFolder(model))
        assert (ModelCard.load(model / "README.md").data.datasets == ["team/raw"]) == is_named
        assert ("a pool of" in (model / "report.html").read_text("utf-8")) == is_named


def test_the_snippet_runs_as_pasted(finished_run, monkeypatch, capsys):
    monkeypatch.chdir(finished_run)
    snippet = block(ModelCard.load("README.md"), "python")
    assert "aggregation_strategy=" in snippet
    assert "stride=" in snippet
    exec(snippet, {})
    assert "screen" in ast.literal_eval(capsys.readouterr().out)


def test_the_command_gives_the_runs_settings_without_its_paths(own_run, tmp_path, monkeypatch):
    card = ModelCard.load(own_run / "README.md")
    monkeypatch.chdir(tmp_path)
    (tmp_path / "settings.yaml").write_text(block(card, "yaml"))
    add_arguments(parser := argparse.ArgumentParser())
    config = vars(read_config(parser.parse_args(shlex.split(block(card, "sh").replace("\\\n", ""))[2:])))
    used = read_json(own_run / "results.json")["config"]
    for name in ("stages", "learning_rate", "max_unlabeled_samples", "num_rounds", "select", "seed"):
        assert config[name] == used[name]
    assert (config["train_file"], config["model_name_or_path"]) == (["TRAIN_FILE"], "MODEL_NAME_OR_PATH")


def test_the_users_words_stay_text(own_run):
    card = ModelCard.load(own_run / "README.md")
    assert r"our \*shop\* \| \<b\>2024\</b\>" in card.text
    assert card.data.eval_results[0].dataset_name == "our *shop* | <b>2024</b>"
    assert "| human-labelled |" in card.text


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_a_licence_added_later_keeps_the_owners_edits(model, encoding, newline):
    path = model / "README.md"
    scores = ModelCard.load(path).data.eval_results
    path.write_text(path.read_text() + "\nFor our café.\n", encoding=encoding, newline=newline)
    refresh_card(RunFolder(model), PSTConfig(license="mit"))
    card = ModelCard.load(path)
    assert (card.data.license, card.data.eval_results) == ("mit", scores)
    assert card.text.rstrip().endswith("For our café.")
    assert "model-index" not in card.text


@pytest.mark.parametrize(
    ("content", "cause"),
    [(b"---\nlicense: [mit\n---\nText", "cannot read the model card"), ("Text".encode("utf-16"), "not in UTF-8")],
)
def test_a_card_that_cannot_be_read_is_named(hub, model, capsys, content, cause):
    (model / "README.md").write_bytes(content)
    assert main(["push", str(model), "me/x"]) == 2
    assert re.search(f"README.md: .*{cause}", capsys.readouterr().err)
