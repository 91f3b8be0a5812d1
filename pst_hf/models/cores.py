"""Giving each core whole batches of its own, which beats dividing every operator among threads that must then meet."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import torch
from transformers import PreTrainedModel

from pst_hf.models.packing import PACKABLE

# Python runs one thread at a time between operators, so more workers would wait for each other.
MAX_WORKERS = 4


def count_workers(model: PreTrainedModel, threads: int, most: int = MAX_WORKERS) -> int:
    """Return how many workers can run the model side by side, each with an equal share of the threads."""
    # Another architecture may keep state in a forward pass, or draw from torch's one generator.
    if model.device.type != "cpu" or model.config.model_type not in PACKABLE:
        return 1
    return max(count for count in range(1, max(1, min(most, MAX_WORKERS)) + 1) if threads % count == 0)


@contextmanager
def worker_pool(workers: int) -> Iterator[ThreadPoolExecutor]:
    """Start workers that divide the calling thread's torch threads among them."""
    threads = torch.get_num_threads()

    def take_share() -> None:
        torch.get_num_threads()  # a thread's first call resets its count
        torch.set_num_threads(threads // workers)

    try:
        with ThreadPoolExecutor(workers, initializer=take_share) as pool:
            yield pool
    finally:
        torch.set_num_threads(threads)  # the last count that any thread sets is the one that new threads get
