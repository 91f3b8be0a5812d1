"""Dividing work among the processes that `accelerate launch` starts. With one process, nothing here needs torch."""

import gc
import os
from collections.abc import Callable, Sequence
from datetime import timedelta
from typing import Any, TypeVar

from pst_hf.errors import PSTError

Item = TypeVar("Item")
Result = TypeVar("Result")

_num_threads: int | None = None


def process_count() -> int:
    return int(os.environ.get("WORLD_SIZE", "1"))


def process_index() -> int:
    return int(os.environ.get("RANK", "0"))


def is_main() -> bool:
    return process_index() == 0


def start(use_cpu: bool = False, num_threads: int | None = None, timeout: float | None = None) -> None:
    """Choose this process's share of the cores, and join any other processes, waiting `timeout` seconds for them."""
    if num_threads is not None and num_threads < 1:
        raise PSTError(f"num_threads must be at least 1, not {num_threads}.")
    use_threads(num_threads or max(1, usable_cores() // int(os.environ.get("LOCAL_WORLD_SIZE", "1"))))
    if process_count() > 1:
        # transformers imports this module, whose default arguments would keep the group and its threads alive for
        # ever. A thread of gloo's that is still at work when Python exits aborts the process.
        import torch.distributed.nn  # noqa: F401
        from accelerate import PartialState

        patience = {"timeout": timedelta(seconds=float(timeout))} if timeout else {}
        PartialState(cpu=device(use_cpu).type == "cpu", **patience)
        device(use_cpu)  # accelerate has just made its own choice of threads


def use_threads(count: int | None) -> None:
    global _num_threads
    _num_threads = count


def num_threads() -> int | None:
    """Return the threads that `start` chose, or None where the choice is the calling program's."""
    return _num_threads


def device(use_cpu: bool = False) -> Any:
    """Return this process's torch device, and give torch the threads that `start` chose. It joins no other process."""
    import torch

    if _num_threads is not None:
        # A plain `accelerate launch` sets OMP_NUM_THREADS=1.
        torch.set_num_threads(_num_threads)
    use_cpu = use_cpu or os.environ.get("ACCELERATE_USE_CPU", "").lower() in ("1", "true")
    accelerator = None if use_cpu else torch.accelerator.current_accelerator(check_available=True)
    if accelerator and "LOCAL_RANK" in os.environ:
        return torch.device(accelerator.type, int(os.environ["LOCAL_RANK"]) % torch.accelerator.device_count())
    return accelerator or torch.device("cpu")


def gather(value: Item) -> list[Item]:
    """Collect every process's value, in the order of the processes."""
    if process_count() == 1:
        return [value]
    import torch.distributed

    values: list[Any] = [None] * process_count()
    try:
        torch.distributed.all_gather_object(values, value)
    except RuntimeError as error:
        raise lost_contact(error) from error
    return values


def lost_contact(error: Exception) -> PSTError:
    return PSTError(f"lost contact with another process ({str(error).splitlines()[0]}). The same command resumes.")


def barrier() -> None:
    gather(None)


def from_main(value: Item) -> Item:
    return gather(value if is_main() else None)[0]  # type: ignore[return-value]


def on_main(action: Callable[[], Result]) -> Result:
    """Run `action` in the main process. The others wait, and share its result or the user's mistake that it found."""
    outcome: tuple[Any, Exception | None] = (None, None)
    if is_main():
        try:
            outcome = (action(), None)
        except (PSTError, OSError) as error:
            outcome = (None, error)
    result, failure = from_main(outcome)
    if failure is not None:
        raise failure
    return result


def sharded(function: Callable[[list[Item]], Sequence[Result]], items: Sequence[Item]) -> list[Result]:
    """Apply `function` to this process's share of the items, and give every process all the results in order."""
    count = process_count()
    share = list(items[process_index() :: count])
    results: list[Any] = [None] * len(items)
    for index, part in enumerate(gather(list(function(share)) if share else [])):
        results[index::count] = part
    return results


def stop() -> None:
    """Leave the other processes. No trainer may still be in use."""
    if process_count() > 1:
        import torch.distributed

        # A DDP model that outlives the group frees it while holding the GIL, and can deadlock with gloo's threads.
        gc.collect()
        barrier()
        torch.distributed.destroy_process_group()


def usable_cores() -> int:
    import psutil

    # Hyper-threads do not speed up matrix products. macOS has no affinity.
    physical = psutil.cpu_count(logical=False) or 1
    return min(physical, len(os.sched_getaffinity(0))) if hasattr(os, "sched_getaffinity") else physical
