"""Lets one thread end an HTTP request that another is waiting on, for which httpx has no call."""

import socket
from collections.abc import Callable
from contextlib import suppress
from typing import Any


class Tether:
    """For a client with one connection at a time."""

    def __init__(self) -> None:
        self._socket: socket.socket | None = None
        self.is_cut = False

    def extensions(self, sending: Callable[[], None]) -> dict[str, Any]:
        """For each request. `sending` is called just before its first byte goes out, and may raise."""

        def trace(event: str, details: dict[str, Any]) -> None:
            if event.endswith(("connect_tcp.complete", "start_tls.complete")):
                self._socket = details["return_value"].get_extra_info("socket")
            elif event.endswith("send_request_headers.started"):
                if self.is_cut:
                    raise ConnectionAbortedError
                if details["request"].method != b"CONNECT":
                    sending()

        return {"trace": trace}

    def cut(self, how: int = socket.SHUT_RDWR) -> None:
        """Nothing is sent after this."""
        self.is_cut = True
        if self._socket:
            with suppress(OSError):  # not TLS's own method, which takes away what the reading thread is using
                socket.socket.shutdown(self._socket, how)
