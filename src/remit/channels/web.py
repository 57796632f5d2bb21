"""One HTTP request, with a deadline for the whole of it. The answer's body is never read."""

import logging
import socket
import ssl
import threading
from collections.abc import Mapping
from contextlib import suppress
from queue import Empty, SimpleQueue
from typing import Any

import httpx2

from remit.channels.answers import http_failure, too_slow
from remit.channels.port import Rejected, Result, Sent, TryLater

for _library in ("httpx2", "httpcore2"):
    logging.getLogger(_library).setLevel(logging.WARNING)  # below this they log addresses


def request(method: str, url: str, headers: Mapping[str, str], body: bytes | None, seconds: float) -> Result:
    """In a thread, since a timeout covers only one read, and no name lookup."""
    line = _Line()
    results: SimpleQueue[Result] = SimpleQueue()

    def exchange() -> None:
        try:
            with (
                httpx2.Client(timeout=seconds, headers={"user-agent": "Remit"}) as client,
                client.stream(method, url, headers=headers, content=body, extensions={"trace": line.watch}) as answer,
            ):
                wait = answer.headers.get("retry-after")
                results.put(Sent() if answer.is_success else http_failure(answer.status_code, wait))
        except Exception as error:
            results.put(_fault(error, seconds))

    threading.Thread(target=exchange, name="remit-request", daemon=True).start()
    try:
        return results.get(timeout=seconds)
    except Empty:
        return too_slow(seconds)
    finally:
        line.hang_up()


class _Line:
    """A request's connection, which another thread can cut so that the request's own thread ends."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._socket: socket.socket | None = None
        self._is_over = False

    def watch(self, event: str, details: Mapping[str, Any]) -> None:
        if event.endswith("connect_tcp.complete"):
            with self._lock:
                self._socket = details["return_value"].get_extra_info("socket").dup()  # TLS detaches the original
            if self._is_over:
                self.hang_up()

    def hang_up(self) -> None:
        with self._lock:
            self._is_over = True
            if self._socket:
                with self._socket, suppress(OSError):
                    self._socket.shutdown(socket.SHUT_RDWR)


def _fault(error: BaseException, seconds: float) -> TryLater | Rejected:
    """In Remit's own words, as the library's may quote the address."""
    if isinstance(error, httpx2.InvalidURL | UnicodeError):
        return Rejected("its address is not valid.")
    if isinstance(error, httpx2.TimeoutException):
        return too_slow(seconds)
    cause: BaseException | None = error
    while cause:
        if isinstance(cause, ssl.SSLCertVerificationError):
            return TryLater("its TLS certificate is not trusted.")
        if isinstance(cause, socket.gaierror):
            return TryLater("its host name was not found.")
        if isinstance(cause, ConnectionRefusedError):
            return TryLater("it refused the connection.")
        cause = cause.__cause__ or cause.__context__
    return TryLater(f"the connection failed ({type(error).__name__}).")
