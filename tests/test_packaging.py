import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest
import yaml

import pst_hf
from tests.tiny import quick_settings

TRAIN = (
    "import sys, pst_hf.cli.main as cli; print(cli.__file__); sys.exit(cli.main(['train', '--config', 'run.yaml']))"
)


def test_the_wheel_trains_on_its_sample_outside_the_checkout(tiny_encoder, tmp_path):
    build = [
        sys.executable,
        "-m",
        "build",
        "--wheel",
        "--no-isolation",
        "--outdir",
        tmp_path,
        Path(__file__).parents[1],
    ]
    subprocess.run(build, check=True, capture_output=True)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall(tmp_path / "site")
    (tmp_path / "run.yaml").write_text(yaml.safe_dump(quick_settings(tiny_encoder, "out", method="supervised")))
    environment = os.environ | {"PYTHONPATH": str(tmp_path / "site")}
    done = subprocess.run([sys.executable, "-c", TRAIN], cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert done.stdout.startswith(str(tmp_path / "site"))
    assert (tmp_path / "out" / "README.md").is_file()


@pytest.mark.skipif(not shutil.which("make"), reason="needs make")
def test_make_refuses_an_old_python_before_it_makes_an_environment(tmp_path):
    (tmp_path / "sitecustomize.py").write_text("import sys; sys.version_info, sys.version = (3, 9, 1), '3.9.1'")
    command = ["make", "run", f"PYTHON={sys.executable}", f"VENV={tmp_path / 'venv'}"]
    environment = os.environ | {"PYTHONPATH": str(tmp_path)}
    done = subprocess.run(command, cwd=Path(__file__).parents[1], env=environment, capture_output=True, text=True)
    assert (done.returncode, "needs Python 3.11 or later" in done.stderr) == (2, True)
    assert not (tmp_path / "venv").exists()


@pytest.mark.skipif(not shutil.which("make"), reason="needs make")
def test_make_keeps_an_environment_that_works(tmp_path):
    for name in ("pyvenv.cfg", "mine.txt"):
        (tmp_path / name).touch()
    command = ["make", tmp_path / ".python", f"VENV={tmp_path}", f"BIN={Path(sys.executable).parent}"]
    subprocess.run(command, cwd=Path(__file__).parents[1], check=True, capture_output=True)
    assert (tmp_path / "mine.txt").exists()


def test_every_public_name_resolves():
    assert [getattr(pst_hf, name).__name__ for name in pst_hf.__all__] == pst_hf.__all__
