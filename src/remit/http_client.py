"""Helpers for what httpx leaves to its caller: a deadline for a whole request, cancelling one, and a bounded read."""

import logging
import socket
import threading
import time
from collections.abc import Callable, Iterable
from concurrent.futures import Future, wait
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any, TypeVar

T = TypeVar("T")

_POLL_SECONDS = 0.05
_MOST_SECONDS = 1e9
_KEEPALIVE = {"TCP_KEEPIDLE": 60, "TCP_KEEPALIVE": 60, "TCP_KEEPINTVL": 15, "TCP_KEEPCNT": 4}
"""TCP keepalive options, in seconds but for the count. The first two are one option's names on Linux and macOS."""

for _library in ("httpx2", "httpcore2"):
    logging.getLogger(_library).setLevel(logging.WARNING)  # below this they log addresses, which can hold tokens


def run_in_background(work: Callable[[], T]) -> Future[T]:
    """Run a function on a daemon thread, and return its future.

    An executor would hold up the process's exit while a thread is stuck looking up a host name.
    """
    future: Future[T] = Future()

    def run() -> None:
        try:
            future.set_result(work())
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return future


def run_with_deadline(work: Callable[[], T], seconds: float, check: Callable[[], None] = lambda: None) -> Future[T]:
    """Run a function on a daemon thread, wait up to `seconds`, and return its future, which may not be done.

    A timeout of httpx's covers only one read, and no name lookup. `check` is called often meanwhile, and may raise.
    """
    future, deadline = run_in_background(work), time.monotonic() + seconds
    while not wait([future], _POLL_SECONDS).done and time.monotonic() < deadline:
        check()
    return future


def read_at_most(limit: int, chunks: Iterable[bytes]) -> bytes | None:
    """Join the chunks of a body, or return None as soon as they exceed `limit` bytes."""
    content = bytearray()
    for chunk in chunks:
        content += chunk
        if len(content) > limit:
            return None
    return bytes(content)


def parse_retry_after(header: str) -> float | None:
    """Parse a `Retry-After` header, which holds seconds or a date, into seconds. None if it is neither, or past."""
    from email.utils import parsedate_to_datetime

    try:
        seconds = float(header)
    except ValueError:
        try:
            until = parsedate_to_datetime(header)
        except (ValueError, OverflowError):
            return None
        seconds = (until.replace(tzinfo=until.tzinfo or UTC) - datetime.now(UTC)).total_seconds()
    return min(seconds, _MOST_SECONDS) if seconds >= 0 else None


def enable_keepalive(connection: socket.socket) -> None:
    """Turn on TCP keepalive, so that a dead connection, as after a laptop's sleep, does not pass for a slow one."""
    with suppress(OSError):
        connection.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
        for name, value in _KEEPALIVE.items():
            if hasattr(socket, name):
                connection.setsockopt(socket.IPPROTO_TCP, getattr(socket, name), value)


def is_sending(event: str, details: dict[str, Any]) -> bool:
    """Whether this event of httpx's trace is the start of a request to the server itself, and not to a proxy."""
    return event.endswith("send_request_headers.started") and details["request"].method != b"CONNECT"


class RequestCanceller:
    """Lets one thread end the request that another is waiting on, in a client with one connection at a time."""

    def __init__(self) -> None:
        self._socket: socket.socket | None = None
        self.is_cut = False

    def extensions(self, on_send: Callable[[], None] = lambda: None) -> dict[str, Any]:
        """Return the `extensions` to give httpx with each request, by which this object learns of its socket.

        `on_send` is called just before the request's first byte goes out, and may raise.
        """

        def trace(event: str, details: dict[str, Any]) -> None:
            if event.endswith(("connect_tcp.complete", "start_tls.complete")):
                self._socket = connection = details["return_value"].get_extra_info("socket")
                enable_keepalive(connection)
            elif event.endswith("send_request_headers.started"):
                if self.is_cut:
                    raise ConnectionAbortedError
                if is_sending(event, details):
                    on_send()

        return {"trace": trace}

    def cut(self, how: int = socket.SHUT_RDWR) -> None:
        """Shut down the current request's socket, and let no later request be sent."""
        self.is_cut = True
        if self._socket:
            with suppress(OSError):  # not TLS's own method, which takes away what the reading thread is using
                socket.socket.shutdown(self._socket, how)
