"""Process-wide settings that make torch faster on a CPU. The commands own their process, so only they apply these."""

import ctypes
import os
import platform

# From glibc's malloc.h. Its own threshold for mapping adapts, up to 32 MB.
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _M_ARENA_MAX = -1, -3, -8


def limit_kernel_caches() -> None:
    """Keep kernels for 32 shapes, not 1,024. Ours seldom repeat, and the leftovers double the heap's size."""
    for name in ("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "LRU_CACHE_CAPACITY"):
        os.environ.setdefault(name, "32")


def limit_spinning() -> None:
    """Let torch's waiting threads soon sleep, or they starve the one that a busy machine has held up.

    GNU OpenMP, which torch uses on Linux, reads this when torch is imported. Its own count is 300,000.
    """
    if "OMP_WAIT_POLICY" not in os.environ:
        os.environ.setdefault("GOMP_SPINCOUNT", "300")


def keep_freed_memory() -> None:
    """Stop glibc from handing each training step's memory back to the system, for the next to fault in again."""
    if platform.libc_ver()[0] == "glibc":
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(_M_MMAP_THRESHOLD, 2**25)
        mallopt(_M_TRIM_THRESHOLD, 2**31 - 1)
        mallopt(_M_ARENA_MAX, 1)  # a thread's own arena is handed back whatever the threshold
