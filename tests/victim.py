"""A real run in a process of its own, which dies at a chosen point."""

import multiprocessing
import os
import signal
import sys
from fnmatch import fnmatch
from pathlib import Path

import yaml

from pst_hf.cli.main import main


def run_until(settings, folder, pattern=None, signal_name="SIGKILL", max_file_size=None):
    """Returns the exit status and standard error. The signal comes just before the first file operation on a path
    that matches `pattern`. Forking a server that has imported torch saves seconds for each process."""
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["pst_hf.trainer", "tests.warm"])
    (folder / "run.yaml").write_text(yaml.safe_dump(settings))
    process = context.Process(target=_train, args=(folder, pattern, signal_name, max_file_size))
    process.start()
    process.join()
    return process.exitcode, (folder / "log").read_text()


def _train(folder, pattern, signal_name, max_file_size):
    sys.stderr = (folder / "log").open("w", buffering=1)
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a shell has its background jobs ignore it
    armed = [pattern] if pattern else []

    def watch(event, arguments):
        touches = event in ("open", "os.rename", "shutil.rmtree") and isinstance(arguments[0], str | Path)
        if armed and touches and fnmatch(f"{event} {arguments[0]}", armed[0]):
            armed.clear()
            os.kill(os.getpid(), getattr(signal, signal_name))

    sys.addaudithook(watch)
    if max_file_size:
        import resource

        resource.setrlimit(resource.RLIMIT_FSIZE, (max_file_size, max_file_size))
    sys.exit(main(["train", "--config", str(folder / "run.yaml")]))
