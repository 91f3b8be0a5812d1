"""What the benchmarks share: a description of the machine, and sides that take turns."""

import multiprocessing
import os
import platform
import subprocess
import sys
import time
from collections.abc import Callable, Mapping
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from importlib.metadata import version
from pathlib import Path
from statistics import median
from typing import Any

from pst_hf.utils.distributed import usable_cores

MINILM = "sentence-transformers/all-MiniLM-L6-v2"

Turn = dict[str, Any]


def machine(*packages: str) -> dict[str, Any]:
    info = Path("/proc/cpuinfo")
    lines = info.read_text().splitlines() if info.exists() else []
    cpu = next((line.partition(": ")[2] for line in lines if line.startswith("model name")), platform.processor())
    versions = {name: version(name) for name in ("torch", "transformers", *packages)}
    flags = next((line.split() for line in lines if line.startswith("flags")), [])
    is_masked = "avx2_only" in os.environ.get("LD_PRELOAD", "")
    instructions = ["avx2"] if is_masked else ["avx2", "avx512f", "avx512_vnni", "avx512_bf16"]
    return {
        "cpu": f"{cpu}, limited to AVX2" if is_masked else cpu,
        "instructions": [name for name in instructions if name in flags],
        "cores": usable_cores(),
        "python": platform.python_version(),
        "versions": versions,
    }


def take_turns(sides: Mapping[str, Callable[[int], Turn]], turns: int) -> dict[str, list[Turn]]:
    """Call each side with the number of the turn. Linux only.

    Alternating spreads the machine's drift over all sides. Each has a process of its own, so its memory is its own.
    """
    found: dict[str, list[Turn]] = {name: [] for name in sides}
    with ExitStack() as stack:
        spawn = multiprocessing.get_context("spawn")
        workers = {name: stack.enter_context(ProcessPoolExecutor(1, spawn)) for name in sides}
        for turn in range(turns):
            for name, side in sides.items():
                found[name].append(workers[name].submit(_with_peak_memory, side, turn).result())
                print(turn, name, found[name][-1], file=sys.stderr)
    return found


def _with_peak_memory(side: Callable[[int], Turn], turn: int) -> Turn:
    result = side(turn)
    # getrusage would count the parent's memory at the time of the fork.
    status = dict(line.split(":", 1) for line in Path("/proc/self/status").read_text().splitlines())
    return result | {"peak_megabytes": round(int(status["VmHWM"].split()[0]) / 1024)}


def speed_up(ours: list[Turn], theirs: list[Turn]) -> dict[str, float]:
    """The ratios within each turn."""
    ratios = [our["tokens_per_second"] / their["tokens_per_second"] for our, their in zip(ours, theirs, strict=True)]
    return {"median": round(median(ratios), 2), "min": round(min(ratios), 2), "max": round(max(ratios), 2)}


def measured_command(*arguments: Any, module: str = "pst_hf") -> dict[str, float]:
    return measured_process(sys.executable, "-m", module, *arguments)


def measured_process(*command: Any) -> dict[str, float]:
    """Run a command in a process of its own, and return what it cost. Linux only."""
    started = time.perf_counter()
    child = os.posix_spawn(command[0], list(map(str, command)), os.environ)
    _, status, usage = os.wait4(child, 0)
    if status:
        sys.exit(f"{' '.join(map(str, command))} failed")
    return {
        "seconds": round(time.perf_counter() - started, 2),
        "cpu_seconds": round(usage.ru_utime + usage.ru_stime, 2),
        "peak_megabytes": round(usage.ru_maxrss / 1024),
    }


def build_tiny_encoder(folder: Path) -> str:
    """The random one of the tests. It is built in another process, which keeps torch out of this one's memory."""
    code = "import sys, tests.tiny; tests.tiny.build_encoder(sys.argv[1])"
    subprocess.run([sys.executable, "-c", code, folder], cwd=Path(__file__).parents[2], check=True)
    return str(folder)
