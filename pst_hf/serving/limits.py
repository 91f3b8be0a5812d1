"""How much work the service takes on."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, fields

from pst_hf.errors import PSTError

# A larger body takes more than a few milliseconds to tokenize and decode.
SMALL_BODY_BYTES = 4096
# The large requests in hand may add up to this many of the largest. Their tokens take far more memory than their text.
LARGEST_BODIES_IN_HAND = 4


@dataclass(frozen=True)
class Limits:
    max_body_bytes: int = 1_000_000
    max_concurrent_requests: int = 256
    upload_seconds: float = 30

    def __post_init__(self) -> None:
        for field in fields(self):
            if (value := getattr(self, field.name)) <= 0:
                raise PSTError(f"{field.name} must be above 0, not {value}.")


class QueueFullError(Exception):
    """The service has as much work in hand as it may take."""


class Admission:
    """Counts the requests in hand. Large ones have an allowance of their own, so that they leave room for others."""

    def __init__(self, limits: Limits) -> None:
        self._limits = limits
        self._requests = self._large_bytes = 0

    @contextmanager
    def admit(self, body_bytes: int) -> Iterator[None]:
        large_bytes = body_bytes if body_bytes > SMALL_BODY_BYTES else 0
        if self._requests >= self._limits.max_concurrent_requests:
            raise QueueFullError(f"the queue is full, with {self._requests:,} requests in hand")
        if self._large_bytes + large_bytes > LARGEST_BODIES_IN_HAND * self._limits.max_body_bytes:
            raise QueueFullError(f"the queue for large requests is full, with {self._large_bytes:,} bytes in hand")
        self._requests += 1
        self._large_bytes += large_bytes
        try:
            yield
        finally:
            self._requests -= 1
            self._large_bytes -= large_bytes
