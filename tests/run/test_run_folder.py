import shutil

import pytest

from pst_hf import PSTError
from pst_hf.data import sample
from pst_hf.models.folder import RunFolder
from pst_hf.run.store import StageStore
from pst_hf.utils.files import read_json, write_json
from tests.tiny import build_encoder, quick_run, typed_results

BRIEF = {"method": "supervised", "stages": {"baseline": {"max_steps": 1}}}


@pytest.fixture
def folder(finished_run, tmp_path):
    return shutil.copytree(finished_run, tmp_path / "model")


def snapshot(folder):
    return {path: path.stat().st_mtime_ns for path in folder.rglob("*") if path.is_file() and path.name != ".lock"}


def test_a_finished_folder_holds_two_models_and_no_pickle(finished_run):
    names = [path.relative_to(finished_run).as_posix() for path in snapshot(finished_run)]
    weights = sorted(name for name in names if not name.endswith((".json", ".jsonl", ".md", ".html")))
    assert weights == ["discriminator/model.safetensors", "model.safetensors"]
    assert not (finished_run / "stages").exists()
    assert max(snapshot(finished_run).values()) == (finished_run / "config.json").stat().st_mtime_ns


def test_results_have_the_documented_form(finished_run):
    results = read_json(finished_run / "results.json")
    assert (results["format_version"], results["final"]["round"]) == (1, 2)
    assert results.keys().isdisjoint(["teachers", "discriminator_checks"]), "what a run lacks is absent"
    assert results["trained"] == ["baseline", "discriminator", "pretrain", "finetune"]
    assert results["rounds"][0].keys() == {"round", "offered", "kept", "kept_terms", "validation", "seconds"}
    for model in ("baseline", "final"):
        for split in ("validation", "test"):
            assert all(0 <= results[model][split][name] <= 1 for name in ("precision", "recall", "f1"))
    assert results["seconds"] > sum(each["seconds"] for each in results["rounds"]) > 0


@pytest.mark.parametrize("harmless", [{}, {"method": "pst_dis", "data_seed": 42, "trainer_settings": {}}])
def test_on_a_finished_folder_the_same_run_does_nothing_and_says_so(tiny_encoder, folder, caplog, harmless):
    before = snapshot(folder)
    assert quick_run(tiny_encoder, folder, **harmless) == read_json(folder / "results.json")
    assert snapshot(folder) == before
    assert "nothing to do" in caplog.text


@pytest.mark.parametrize(
    ("change", "named"),
    [
        ({"learning_rate": 0.01}, "learning_rate was 0.005 and is 0.01"),
        ({"max_train_samples": 100}, "max_train_samples was not set and is 100; the training sentences"),
        ({"train_file": sample.TEST_FILE, "unlabeled_file": sample.UNLABELED_FILE}, "the training sentences"),
    ],
)
def test_a_different_run_is_refused_by_name(tiny_encoder, folder, change, named):
    before = snapshot(folder)
    with pytest.raises(PSTError, match=named):
        quick_run(tiny_encoder, folder, **change)
    assert snapshot(folder) == before


def test_an_encoder_that_changed_under_its_name_is_refused(tmp_path):
    quick_run(build_encoder(tmp_path / "encoder"), tmp_path / "out", **BRIEF)
    with pytest.raises(PSTError, match="the encoder's weights"):
        quick_run(build_encoder(tmp_path / "encoder", initializer_range=0.1), tmp_path / "out", **BRIEF)


def test_overwriting_deletes_only_what_the_run_wrote(tiny_encoder, folder):
    theirs = [folder / "notes.txt", folder / "data" / "more.jsonl", folder.parent / "outside.txt"]
    for path in theirs:
        path.write_text("mine")
    manifest = read_json(folder / "run.json")
    write_json(folder / "run.json", manifest | {"files": [*manifest["files"], "../outside.txt"]})
    assert quick_run(tiny_encoder, folder, overwrite_output_dir=True, **BRIEF)["rounds"] == []
    assert [path.read_text() for path in theirs] == ["mine"] * 3
    assert not any((folder / name).exists() for name in ("rounds", "discriminator", "data/pool.jsonl"))


def test_overwriting_never_deletes_the_encoder(folder):
    with pytest.raises(PSTError, match="would delete the encoder"):
        quick_run(folder, folder, overwrite_output_dir=True)
    assert RunFolder(folder).finished


@pytest.mark.parametrize("name", ["README.md", "config.json", "data/train.jsonl"])
def test_someone_elses_file_is_never_replaced(tiny_encoder, tmp_path, name):
    (tmp_path / name).parent.mkdir(exist_ok=True)
    (tmp_path / name).write_text("mine")
    with pytest.raises(PSTError, match=f"holds {name}"):
        quick_run(tiny_encoder, tmp_path, overwrite_output_dir=True)
    assert (tmp_path / name).read_text() == "mine"


def test_a_second_live_run_is_refused(tiny_encoder, tmp_path):
    with RunFolder(tmp_path).locked(), pytest.raises(PSTError, match="another run is using"):
        quick_run(tiny_encoder, tmp_path)


def test_a_folder_from_a_newer_release_is_refused(tiny_encoder, folder):
    write_json(folder / "run.json", read_json(folder / "run.json") | {"format_version": 99})
    with pytest.raises(PSTError, match="format 99, from a newer pst-hf"):
        quick_run(tiny_encoder, folder, overwrite_output_dir=True)


def test_damaged_results_are_named(folder):
    write_json(folder / "results.json", read_json(folder / "results.json") | {"rounds": "none"})
    with pytest.raises(PSTError, match=r"results\.json is damaged"):
        typed_results(folder)


def test_pruning_spares_what_is_kept_and_all_of_a_shared_store(tmp_path):
    for shared, left in [(False, [False, True]), (True, [True, True])]:
        store = StageStore(tmp_path / str(shared), shared)
        stages = [store.run(name, [], lambda folder: (folder / "model.safetensors").touch()) for name in "ab"]
        store.prune(keep={stages[1].key})
        assert [(stage.folder / "model.safetensors").exists() for stage in stages] == left
