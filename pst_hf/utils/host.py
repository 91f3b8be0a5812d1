"""Leaving the program that calls this library as it was found. Process-wide tuning belongs to the commands."""

import logging
import os
import random
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import numpy as np
import torch

from pst_hf.utils import distributed


@contextmanager
def keeping_random_state() -> Iterator[None]:
    """Restore the global generators of Python, numpy and torch, all of which a `Trainer` reseeds."""
    python_state, numpy_state = random.getstate(), np.random.get_state()
    gpus = range(torch.cuda.device_count()) if torch.cuda.is_initialized() else []
    try:
        with torch.random.fork_rng(gpus, device_type="cuda"):
            yield
    finally:
        random.setstate(python_state)
        np.random.set_state(numpy_state)


@contextmanager
def as_guest() -> Iterator[None]:
    """Restore the threads, generators and environment afterwards, and meanwhile make our messages visible."""
    package, environment = logging.getLogger("pst_hf"), dict(os.environ)
    with ExitStack() as stack:
        stack.enter_context(keeping_random_state())
        stack.callback(torch.set_num_threads, torch.get_num_threads())
        stack.callback(distributed.use_threads, distributed.num_threads())
        stack.callback(_restore_environment, environment)
        if not package.hasHandlers():  # a program or notebook that has not set up logging
            package.addHandler(handler := logging.StreamHandler())
            stack.callback(package.removeHandler, handler)
            stack.callback(package.setLevel, package.level)
            package.setLevel(package.level or (logging.INFO if distributed.is_main() else logging.ERROR))
        yield


def _restore_environment(before: dict[str, str]) -> None:
    for name in os.environ.keys() - before.keys():
        del os.environ[name]
    os.environ.update(before)
