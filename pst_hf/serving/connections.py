"""The uvicorn server, with the limits on connections that uvicorn lacks.

Left alone, uvicorn keeps any number of connections, and waits for ever for a client that never sends a request or
never reads its answer.
"""

import json
from functools import partial
from typing import Any

import uvicorn
from uvicorn.protocols.http.h11_impl import H11Protocol

from pst_hf.serving.settings import BACKLOG, Limits

_ERROR = json.dumps({"error": "the service has too many connections. Try again shortly"})
_TOO_MANY_CONNECTIONS = (
    "HTTP/1.1 503 Service Unavailable\r\nContent-Type: application/json\r\nRetry-After: 1\r\nConnection: close\r\n"
    f"Content-Length: {len(_ERROR)}\r\n\r\n{_ERROR}"
).encode()


class _Connection(H11Protocol):
    """A connection that is dropped when its client keeps the server waiting."""

    connections: set["_Connection"]  # type: ignore[assignment]

    def __init__(self, limits: Limits, **arguments: Any) -> None:
        super().__init__(**arguments)
        self._limits = limits
        self._stopping = False
        self._timer = self.loop.call_later(limits.idle_seconds, self._time_out)

    def connection_made(self, transport: Any) -> None:
        super().connection_made(transport)
        if len(self.connections) > self._limits.max_connections:
            # The longest idle gives way, so idle clients cannot lock others out. If all are busy, that is this one.
            idle = [each for each in self.connections if not each._has_request() and not each._unsent_bytes()]
            oldest = min(idle, key=lambda each: each._timer.when())
            oldest.transport.write(_TOO_MANY_CONNECTIONS)
            oldest._drop()

    def on_response_complete(self) -> None:
        if not self.flow.write_paused:
            self._wait(self._limits.idle_seconds)
        super().on_response_complete()

    def pause_writing(self) -> None:
        super().pause_writing()
        self._wait(self._limits.idle_seconds if self._stopping else self._limits.transfer_seconds)
        unread = [each for each in self.connections if each is not self and each._unsent_bytes()]
        unread.sort(key=lambda each: each._timer.when())
        while sum(each._unsent_bytes() for each in unread) > self._limits.max_transit_bytes:
            unread.pop(0)._drop()

    def resume_writing(self) -> None:
        super().resume_writing()
        self._wait(self._limits.idle_seconds)

    def shutdown(self) -> None:
        self._stopping = True
        self._wait(self._limits.idle_seconds)
        super().shutdown()

    def connection_lost(self, exc: Exception | None) -> None:
        self._timer.cancel()
        super().connection_lost(exc)

    def _wait(self, seconds: float) -> None:
        self._timer.cancel()
        self._timer = self.loop.call_later(seconds, self._time_out)

    def _time_out(self) -> None:
        # While the server runs, the application times an upload itself, and answers a late one with 408.
        if not self._has_request() or self._unsent_bytes() or (self._stopping and self.cycle.more_body):
            self._drop()

    def _drop(self) -> None:
        self.connections.discard(self)
        self.transport.abort()  # `close` would wait for the client to read

    def _has_request(self) -> bool:
        return self.cycle is not None and not self.cycle.response_complete

    def _unsent_bytes(self) -> int:
        return self.transport.get_write_buffer_size()


def build_server(app: Any, limits: Limits) -> uvicorn.Server:
    """Build a server that, when it is stopped, finishes the requests in progress."""
    protocol: Any = partial(_Connection, limits)
    # The access log would hold query strings, where a caller may have put a review.
    quiet: Any = {"access_log": False, "log_config": None}
    return uvicorn.Server(uvicorn.Config(app, http=protocol, ws="none", lifespan="off", backlog=BACKLOG, **quiet))
