"""Limits on connections, which uvicorn leaves to a proxy."""

import asyncio
import resource
import socket
from contextlib import suppress

from uvicorn.protocols.http.h11_impl import H11Protocol

CONNECTIONS = 500
ACCEPTED_AT_ONCE = 8
"""In one turn of the event loop. It takes a few turns to close those that they displace."""
_FILES_EACH = 3
"""A connection's socket, and the store's files that its request opens."""
_OTHER_FILES = 64
FILES_WANTED = CONNECTIONS * _FILES_EACH + _OTHER_FILES
HEAD_SECONDS = 10
"""For a request's line and headers to arrive."""

_REFUSAL = b'{"error": {"code": "too-many", "message": "There are too many connections."}}'
_TOO_MANY = (
    b"HTTP/1.1 429 Too Many Requests\r\nRetry-After: 1\r\nConnection: close\r\nContent-Type: application/json\r\n"
    b"Content-Length: %d\r\n\r\n%s" % (len(_REFUSAL), _REFUSAL)
)


def _most_connections() -> int:
    """Fewer where the limit on open files is low, so that a request can still open what it needs."""
    files = resource.getrlimit(resource.RLIMIT_NOFILE)[0]
    if files == resource.RLIM_INFINITY:
        return CONNECTIONS
    return min(CONNECTIONS, max(ACCEPTED_AT_ONCE, (files - _OTHER_FILES) // _FILES_EACH))


class Connection(H11Protocol):
    _deadline: asyncio.TimerHandle | None = None

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        # asyncio does this only for a socket that it made. Without it, each answer's body waits 40 ms for an ACK.
        with suppress(OSError):
            transport.get_extra_info("socket").setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._await_request()
        if len(self.connections) <= _most_connections():
            return
        # One that has asked for nothing gives way, so that idle connections cannot keep everyone else out.
        idle = [each for each in self.connections if isinstance(each, Connection) and each._is_idle]
        evicted = min(idle, key=lambda each: each._deadline.when() if each._deadline else 0)
        evicted.transport.write(_TOO_MANY if evicted is self else b"")
        evicted.transport.close()

    def on_response_complete(self) -> None:
        self._await_request()
        super().on_response_complete()

    def connection_lost(self, exc: Exception | None) -> None:
        if self._deadline:
            self._deadline.cancel()
        super().connection_lost(exc)

    @property
    def _is_idle(self) -> bool:
        return (self.cycle is None or self.cycle.response_complete) and not self.transport.is_closing()

    def _await_request(self) -> None:
        if self._deadline:
            self._deadline.cancel()
        self._deadline = self.loop.call_later(HEAD_SECONDS, self._close_if_idle)

    def _close_if_idle(self) -> None:
        if self._is_idle:
            self.transport.close()
