"""Called from Python, the library leaves its host as it found it."""

import json
import os
import subprocess
import sys
from pathlib import Path

from tests.tiny import quick_settings

PROGRAM = """
import ctypes, json, logging, os, random, socket, sys
import datasets, huggingface_hub.utils, numpy, torch, transformers
from transformers import Trainer, pipeline  # what they set when they are imported is not ours

def state():
    return {
        "threads": torch.get_num_threads(),
        "random": [random.getstate(), numpy.random.get_state()[1].tolist(), torch.get_rng_state().tolist()],
        "environment": dict(os.environ),
        "verbosity": [transformers.logging.get_verbosity(), datasets.logging.get_verbosity()],
        "bars": [
            transformers.utils.logging.is_progress_bar_enabled(),
            datasets.is_progress_bar_enabled(),
            huggingface_hub.utils.are_progress_bars_disabled(),
        ],
        "logger": [logging.getLogger("pst_hf").level, len(logging.getLogger("pst_hf").handlers)],
        "timeout": socket.getdefaulttimeout(),
        "process group": torch.distributed.is_initialized(),
    }

def check(what, before):
    changed = [name for name, value in state().items() if value != before[name]]
    assert not changed, f"{what} changed {changed}: {os.environ.items() ^ before['environment'].items()}"

find = ctypes.CDLL.__getitem__
ctypes.CDLL.__getitem__ = lambda self, name: sys.exit("it calls mallopt") if name == "mallopt" else find(self, name)
torch.set_num_threads(3)
socket.setdefaulttimeout(77)
huggingface_hub.utils.disable_progress_bars()
before = state()
from pst_hf import Discriminator, Extractor, ProgressiveSelfTrainer, PSTConfig
settings = json.loads(sys.argv[1])
ProgressiveSelfTrainer(PSTConfig(**settings)).train()
check("training", before)

os.environ.update(WORLD_SIZE="2", RANK="0", LOCAL_RANK="0")  # as in someone else's distributed program
before = state()
Extractor.from_pretrained(settings["output_dir"])(["The screen is good."])
Discriminator.from_pretrained(settings["output_dir"] + "/discriminator")
check("extracting", before)
"""


def test_training_and_extracting_leave_the_process_as_it_was(tiny_encoder, tmp_path):
    steps = {name: {"max_steps": 2} for name in ("baseline", "pretrain", "finetune", "discriminator")}
    settings = quick_settings(tiny_encoder, tmp_path, stages=steps, num_rounds=1)
    environment = {name: value for name, value in os.environ.items() if not name.endswith(("CAPACITY", "_BARS"))}
    command = [sys.executable, "-c", PROGRAM, json.dumps(settings)]
    done = subprocess.run(command, cwd=Path(__file__).parents[2], env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr[-2000:]
    assert "Baseline: validation F1" in done.stderr, "a program without logging still sees the messages"
