"""No dependency reports to its maker. Ruff's rule TID251 keeps any other code from importing ONNX Runtime."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
IMPORT_ONNXRUNTIME = """
import os, sys
def stop_unless_opted_out(event, arguments):
    if event == "import" and arguments[0].startswith("onnxruntime") and os.environ["ORT_DISABLE_TELEMETRY"] != "1":
        os._exit(3)
sys.addaudithook(stop_unless_opted_out)
from pst_hf.inference.onnx_backend import import_onnxruntime
before = dict(os.environ)
import_onnxruntime().SessionOptions()
assert os.environ == before
"""
RUN_A_COMMAND = """
from pst_hf.cli.main import main
assert main(["convert", "missing.jsonl"]) == 2
from huggingface_hub import constants
import os
assert constants.HF_HUB_DISABLE_TELEMETRY and os.environ["HF_UPDATE_DOWNLOAD_COUNTS"] == "0"
"""


@pytest.mark.parametrize("program", [IMPORT_ONNXRUNTIME, RUN_A_COMMAND], ids=["onnxruntime", "hub"])
def test_telemetry_is_off_before_a_library_is_imported(program):
    inherited = {
        name: value for name, value in os.environ.items() if not name.endswith(("TELEMETRY", "TRACK", "COUNTS"))
    }
    environment = inherited | {"ORT_DISABLE_TELEMETRY": "0"}
    done = subprocess.run([sys.executable, "-c", program], cwd=ROOT, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
