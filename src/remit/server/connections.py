"""Limits how many HTTP connections are open and how long one may sit idle, which uvicorn leaves to a proxy."""

import asyncio
import resource
import socket
from contextlib import suppress

from uvicorn.protocols.http.h11_impl import H11Protocol

MAX_CONNECTIONS = 500
ACCEPTED_AT_ONCE = 8
"""The most connections accepted in one turn of the event loop. Closing those that they evict takes a few turns."""
_FILES_PER_CONNECTION = 3
"""A connection's socket, and the store's files that its request opens."""
_OTHER_FILES = 64
FILES_WANTED = MAX_CONNECTIONS * _FILES_PER_CONNECTION + _OTHER_FILES
"""The limit on open files that is needed for the full number of connections."""
HEAD_SECONDS = 10
"""How long a request's line and headers may take to arrive."""

_REFUSAL = b'{"error": {"code": "too-many", "message": "There are too many connections."}}'
_TOO_MANY = (
    b"HTTP/1.1 429 Too Many Requests\r\nRetry-After: 1\r\nConnection: close\r\nContent-Type: application/json\r\n"
    b"Content-Length: %d\r\n\r\n%s" % (len(_REFUSAL), _REFUSAL)
)


def _get_connection_limit() -> int:
    """Return the limit on connections, lowered if need be so that each request can still open its files."""
    files = resource.getrlimit(resource.RLIMIT_NOFILE)[0]
    if files == resource.RLIM_INFINITY:
        return MAX_CONNECTIONS
    return min(MAX_CONNECTIONS, max(ACCEPTED_AT_ONCE, (files - _OTHER_FILES) // _FILES_PER_CONNECTION))


class LimitedConnection(H11Protocol):
    """uvicorn's HTTP/1.1 protocol, with a deadline for each request's headers and a cap on open connections."""

    _deadline: asyncio.TimerHandle | None = None

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        # asyncio does this only for a socket that it made. Without it, each answer's body waits 40 ms for an ACK.
        with suppress(OSError):
            transport.get_extra_info("socket").setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._restart_deadline()
        if len(self.connections) <= _get_connection_limit():
            return
        # The longest idle connection is closed, so that idle ones cannot keep everyone else out.
        idle = [other for other in self.connections if isinstance(other, LimitedConnection) and other._is_idle]
        evicted = min(idle, key=lambda other: other._deadline.when() if other._deadline else 0)
        evicted.transport.write(_TOO_MANY if evicted is self else b"")
        evicted.transport.close()

    def on_response_complete(self) -> None:
        self._restart_deadline()
        super().on_response_complete()

    def connection_lost(self, exc: Exception | None) -> None:
        if self._deadline:
            self._deadline.cancel()
        super().connection_lost(exc)

    @property
    def _is_idle(self) -> bool:
        return (self.cycle is None or self.cycle.response_complete) and not self.transport.is_closing()

    def _restart_deadline(self) -> None:
        if self._deadline:
            self._deadline.cancel()
        self._deadline = self.loop.call_later(HEAD_SECONDS, self._close_if_idle)

    def _close_if_idle(self) -> None:
        if self._is_idle:
            self.transport.close()
