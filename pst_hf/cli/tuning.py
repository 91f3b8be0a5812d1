"""Process-wide settings. The commands own their process, so only they apply these."""

import ctypes
import os
import platform
import signal
from contextlib import suppress

ENVIRONMENT = {
    # No usage reports go to Hugging Face.
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "HF_UPDATE_DOWNLOAD_COUNTS": "0",
    # Users get our messages rather than the libraries'.
    "TRANSFORMERS_VERBOSITY": "error",
    "HF_HUB_VERBOSITY": "error",
    "HF_DATASETS_DISABLE_PROGRESS_BARS": "1",
    # oneDNN keeps kernels for 32 shapes, not 1,024. Ours seldom repeat, and the leftovers double the heap's size.
    "ONEDNN_PRIMITIVE_CACHE_CAPACITY": "32",
    "LRU_CACHE_CAPACITY": "32",
}
# From glibc's malloc.h. Its own threshold for mapping adapts, up to 32 MB.
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _M_ARENA_MAX = -1, -3, -8


def set_environment() -> None:
    """Set the variables that the user has not. The libraries read them when they are imported."""
    for name, value in ENVIRONMENT.items():
        os.environ.setdefault(name, value)
    # Torch's waiting threads must soon sleep, or they starve the one that a busy machine has held up.
    if "OMP_WAIT_POLICY" not in os.environ:
        os.environ.setdefault("GOMP_SPINCOUNT", "300")


def keep_freed_memory() -> None:
    """Stop glibc from handing each training step's memory back to the system, for the next to fault in again."""
    if platform.libc_ver()[0] == "glibc":
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(_M_MMAP_THRESHOLD, 2**25)
        mallopt(_M_TRIM_THRESHOLD, 2**31 - 1)
        mallopt(_M_ARENA_MAX, 1)  # a thread's own arena is handed back whatever the threshold


def until_stopped() -> suppress:
    """Return a context that Ctrl-C or SIGTERM ends cleanly, so that a server exits with status 0."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    return suppress(KeyboardInterrupt)
