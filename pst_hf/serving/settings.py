"""The service's settings: where it listens, who may call it, and its limits. This module needs no extra."""

import ipaddress
import os
import re
import socket
from dataclasses import dataclass

from pst_hf.errors import PSTError

LOOPBACK = "127.0.0.1"
TOKEN_VARIABLE = "PST_HF_SERVE_TOKEN"
# Connections that wait to be accepted. asyncio takes them all at once, so more could use up the process's open files.
BACKLOG = 256


@dataclass(frozen=True)
class Limits:
    max_body_bytes: int = 1_000_000
    max_concurrent_requests: int = 256
    max_connections: int = 512
    idle_seconds: float = 5
    transfer_seconds: float = 30

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            if value <= 0:
                raise PSTError(f"{name} must be above 0, not {value}.")

    @property
    def max_transit_bytes(self) -> int:
        """The total size of the bodies that are still arriving, and likewise of the answers not yet read."""
        return 32 * self.max_body_bytes


def browser_origin(address: str) -> str:
    """Spell an origin as browsers do in their `Origin` header, since it is compared letter by letter."""
    origin = address.strip().lower().removesuffix("/")
    if origin != "*" and not re.fullmatch(r"[a-z][a-z0-9+.-]*://[a-z0-9_.:\[\]-]+", origin):
        raise PSTError(f"--allow_origin takes `*` or a site with no path, like https://x.example, not {address!r}.")
    return origin.removesuffix({"http": ":80", "https": ":443"}.get(origin.partition(":")[0], ""))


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
