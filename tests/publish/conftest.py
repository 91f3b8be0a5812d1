import shutil

import pytest

SCRIPT = "<script>document.title = 'ran'</script><img src=x onerror=\"document.title = 'ran'\">"


@pytest.fixture
def model(finished_run, tmp_path):
    return shutil.copytree(finished_run, tmp_path / "my model")


@pytest.fixture(scope="session")
def own_run(tiny_encoder, tmp_path_factory):
    """A run on the user's own files, in which every sentence has markup and a word that must stay private."""
    from pst_hf.data import sample
    from pst_hf.utils.files import read_json_lines, write_json_lines
    from tests.tiny import quick_run

    folder = tmp_path_factory.mktemp("confidential")
    for file, size in ((sample.TRAIN_FILE, 60), (sample.TEST_FILE, 20)):
        rows = read_json_lines(file)[:size]
        write_json_lines(folder / file.name, [row | {"text": f"{row['text']} confidential {SCRIPT}"} for row in rows])
    quick_run(
        tiny_encoder,
        folder / "model",
        train_file=folder / sample.TRAIN_FILE.name,
        test_file=folder / sample.TEST_FILE.name,
        unlabeled_file=shutil.copy(sample.UNLABELED_FILE, folder),
        max_unlabeled_samples=30,
        num_rounds=2,
        stages={name: {"max_steps": 4} for name in ("baseline", "pretrain", "finetune", "discriminator")},
        trainer_settings={"logging_steps": 2},
        report_to="tensorboard",
        data_name="our *shop* | <b>2024</b>",
    )
    return folder / "model"
