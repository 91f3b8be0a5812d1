"""What the commands change about their own process."""

import os
import re
import subprocess
import sys

import pytest


@pytest.mark.skipif(sys.platform != "linux", reason="only on Linux does torch use GNU OpenMP")
@pytest.mark.parametrize(("chosen", "expected"), [({}, "300"), ({"OMP_WAIT_POLICY": "PASSIVE"}, "0")])
def test_waiting_threads_spin_briefly_unless_the_user_has_chosen(chosen, expected, tmp_path):
    inherited = {name: value for name, value in os.environ.items() if not name.startswith(("OMP_", "GOMP_"))}
    command = [sys.executable, "-m", "pst_hf", "train", "--train_file", "missing.jsonl"]
    environment = inherited | chosen | {"OMP_DISPLAY_ENV": "VERBOSE"}
    printed = subprocess.run(command, env=environment, cwd=tmp_path, capture_output=True, text=True).stderr
    assert set(re.findall(r"GOMP_SPINCOUNT = '(\d+)'", printed)) == {expected}
