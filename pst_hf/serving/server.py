"""Where the service listens, and who may call it."""

import ipaddress
import os
import socket
from collections.abc import Callable
from importlib.util import find_spec
from typing import TYPE_CHECKING

from pst_hf.errors import PSTError

if TYPE_CHECKING:
    import uvicorn
    from fastapi import FastAPI

LOOPBACK = "127.0.0.1"
TOKEN_VARIABLE = "PST_HF_SERVE_TOKEN"
# Connections that the system holds until the server takes them. It is uvicorn's own default.
BACKLOG = 2048


def check_installed() -> None:
    if missing := [name for name in ("fastapi", "uvicorn") if not find_spec(name)]:
        raise PSTError(f"serving needs {' and '.join(missing)}. Install pst-hf with its extra `serve`.")


def token_for(host: str) -> str | None:
    """Return the bearer token from the environment. Only loopback may be served without one."""
    token = os.environ.get(TOKEN_VARIABLE, "").strip()
    if not token and not _is_loopback(host):
        raise PSTError(f"other machines could reach the host {host!r}. Set {TOKEN_VARIABLE} to a secret for callers.")
    if not (token.isascii() and token.isprintable()):
        raise PSTError(f"{TOKEN_VARIABLE} has a character that cannot go in an HTTP header. Use ASCII.")
    return token or None


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def listen(host: str, port: int) -> socket.socket:
    """Open the listening socket. Port 0 takes any free one."""
    if not 0 <= port < 2**16:
        raise PSTError(f"port must be from 0 to 65535, not {port}.")
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family, backlog=BACKLOG)
    except OSError as error:
        cause = (error.strerror or str(error)).partition(" (")[0]
        raise PSTError(f"cannot listen on port {port} of {host}: {cause}. Choose another --port or --host.") from error
    # asyncio sets this only on sockets of its own making. Without it, each answer waits 40 ms for an acknowledgement.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def address_of(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def build_server(app: "FastAPI", on_ready: Callable[[], object]) -> "uvicorn.Server":
    """Build a server that calls `on_ready` once it answers. When stopped, it finishes the requests in hand."""
    import uvicorn

    class Server(uvicorn.Server):
        async def startup(self, sockets: list[socket.socket] | None = None) -> None:
            await super().startup(sockets)
            if self.started:
                on_ready()

    # The access log would hold query strings, where a caller may have put a review.
    return Server(uvicorn.Config(app, lifespan="on", access_log=False, log_config=None, ws="none"))
