import signal
import sys

import pytest

from pst_hf import Extractor, PSTError
from tests.tiny import outcome, quick_settings
from tests.victim import run_until

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="needs fork and POSIX signals")

# In the order of the run. Each is reached only if the resumed run gets past the one before.
KILLS = [
    "os.rename */data/validation.jsonl.partial",
    "open */baseline-*/checkpoint-30/trainer_state.json",
    "os.rename */baseline-*.partial",
    "open */validation-0-*/rows.jsonl.partial",
    "open */difficulty-*/rows.jsonl.partial",
    "open */discriminator-0-*/checkpoint-20/trainer_state.json",
    "open */labels-1-*/rows.jsonl.partial",
    "open */filter-1-*/rows.jsonl.partial",
    "open */pretrain-1-*.partial/tokenizer_config.json",
    "open */finetune-1-*/checkpoint-10/trainer_state.json",
    "os.rename */discriminator-1-*.partial",
    "open */finetune-2-*.partial/tokenizer_config.json",
    "open */accuracy-*/rows.jsonl.partial",
    "os.rename */model/config.json.partial",
]


def test_a_run_killed_in_each_kind_of_stage_ends_as_the_unbroken_one(tiny_encoder, finished_run, tmp_path):
    output = tmp_path / "model"
    settings = quick_settings(tiny_encoder, output)
    logs = []
    for pattern in KILLS:
        status, log = run_until(settings, tmp_path, pattern)
        assert status == -signal.SIGKILL, f"{pattern}\n{log}"
        with pytest.raises(PSTError, match="run is unfinished"):
            Extractor.from_pretrained(output)
        logs.append(log)
    assert "| 20/60 " in logs[2].partition("baseline:")[2].splitlines()[0], "from the last whole checkpoint"
    assert "baseline:" not in logs[4], "a finished stage is not run again"
    assert run_until(settings, tmp_path, "shutil.rmtree */model/stages")[0] == -signal.SIGKILL
    assert run_until(settings, tmp_path)[0] == 0
    assert outcome(output) == outcome(finished_run)


def test_a_truncated_checkpoint_is_trained_again(tiny_encoder, finished_run, tmp_path):
    settings = quick_settings(tiny_encoder, tmp_path / "model")
    run_until(settings, tmp_path, "open */baseline-*/checkpoint-30/trainer_state.json")
    (state,) = tmp_path.glob("model/stages/baseline-*/checkpoint-20/optimizer.pt")
    state.write_bytes(state.read_bytes()[:1000])
    status, log = run_until(settings, tmp_path)
    assert (status, "checkpoint-20 is damaged" in log) == (0, True), log
    assert outcome(tmp_path / "model") == outcome(finished_run)


def test_ctrl_c_and_a_full_disk_say_so_and_lose_nothing(tiny_encoder, finished_run, tmp_path):
    settings = quick_settings(tiny_encoder, tmp_path / "model")
    weights = (finished_run / "model.safetensors").stat().st_size
    # No room for the weights, then none for the optimiser's state: two libraries, two kinds of error.
    for room in (weights - 1000, weights + 1000):
        status, log = run_until(settings, tmp_path, max_file_size=room)
        assert (status, "no room to write" in log, "Traceback" in log) == (2, True, False), log
    status, log = run_until(settings, tmp_path, "open */pretrain-2-*/checkpoint-10/trainer_state.json", "SIGINT")
    assert (status, "Traceback" in log) == (130, False)
    assert run_until(settings, tmp_path)[0] == 0
    assert outcome(tmp_path / "model") == outcome(finished_run)
