"""The server's side of an agent's HTTP/1.1 connection to the gateway or to the tool server."""

import select
import socket
import threading
import time
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from http import HTTPStatus

import h11

from remit.engines.gateway import limits
from remit.model.limits import MIB

_READ_BYTES = 256 * 1024
_LINGER_SECONDS = 2
_PHRASES = {status.value: status.phrase for status in HTTPStatus}


class HttpRefusal(Exception):
    """Remit refuses a request with this status. The text says why, as the end of a sentence."""

    def __init__(self, status: int, why: str) -> None:
        super().__init__(why)
        self.status = status


@dataclass(frozen=True)
class HttpRequest:
    """A request that has been read whole. Its headers' names are in lower case."""

    method: str
    path: str
    query: str
    headers: dict[str, str]
    body: bytes


class BodyQuota:
    """The memory for requests' bodies, which all connections share."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._left = limits.BODIES_BYTES

    def take(self, size: int) -> None:
        with self._lock:
            if size > self._left:
                raise HttpRefusal(503, "too many large requests are in hand at once")
            self._left -= size

    def give_back(self, size: int) -> None:
        with self._lock:
            self._left += size


class HttpConnection:
    """Reads requests from a socket and writes responses, one at a time.

    Send a response whole with `answer`, or stream it with `start`, `write` and `end`.
    """

    def __init__(self, connection: socket.socket, quota: BodyQuota) -> None:
        self._socket = connection
        self._quota = quota
        self._body_bytes = 0
        self._http = h11.Connection(h11.SERVER, max_incomplete_event_size=limits.HEAD_BYTES)
        self._wants_body = True

    def receive(self) -> HttpRequest | None:
        """Read the next request, or return None if the agent has no more. Raises HttpRefusal or OSError."""
        self._socket.settimeout(limits.SILENT_SECONDS)
        with suppress(OSError):  # only TCP has it
            self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        if not isinstance(head := self._next_event(limits.HEAD_BYTES // 4), h11.Request):
            return None
        self._wants_body = head.method != b"HEAD"
        if self._http.they_are_waiting_for_100_continue:
            self._send(h11.InformationalResponse(status_code=100, headers=[]))
        body = bytearray()
        while isinstance(piece := self._next_event(_READ_BYTES), h11.Data):
            if len(body) + len(piece.data) > limits.BODY_BYTES:
                raise HttpRefusal(413, f"its body is larger than {limits.BODY_BYTES // MIB} MiB")
            self._quota.take(len(piece.data))
            self._body_bytes += len(piece.data)
            body += piece.data
        headers: dict[str, str] = {}
        for raw_name, raw_value in head.headers:
            name, value = raw_name.decode(), raw_value.decode("latin-1")
            headers[name] = f"{headers[name]},{value}" if name in headers else value
        path, _, query = head.target.decode("latin-1").partition("?")
        return HttpRequest(head.method.decode(), path, query, headers, bytes(body))

    def answer(self, status: int, headers: Iterable[tuple[str, str]], body: bytes) -> None:
        closing = [] if self._http.their_state is h11.DONE else [("connection", "close")]
        head = _build_head(status, [*headers, *closing, ("content-length", str(len(body)))])
        self._send(head, h11.Data(body if self._wants_body else b""), h11.EndOfMessage())

    def start(self, status: int, headers: Iterable[tuple[str, str]]) -> None:
        self._send(_build_head(status, headers))

    def write(self, data: bytes) -> None:
        if data:
            self._send(h11.Data(data))

    def end(self) -> None:
        self._send(h11.EndOfMessage())

    def prepare_for_next(self) -> bool:
        """Get ready for another request. False if the last one was not read and answered whole."""
        self._release_body()
        if self._http.states != {h11.CLIENT: h11.DONE, h11.SERVER: h11.DONE}:
            return False
        self._http.start_next_cycle()
        self._wants_body = True
        return True

    def is_connected(self) -> bool:
        try:
            poll = select.poll()
            poll.register(self._socket, select.POLLIN)
            return not poll.poll(0) or bool(self._socket.recv(1, socket.MSG_PEEK))
        except (OSError, ValueError):
            return False

    def close(self) -> None:
        """Free the last request's memory, and finish sending. The socket's owner then closes the socket."""
        self._release_body()
        # Closing on bytes that were not read resets the connection, and the agent would never see its error.
        with suppress(OSError):
            self._socket.shutdown(socket.SHUT_WR)
            self._socket.settimeout(_LINGER_SECONDS)
            until = time.monotonic() + _LINGER_SECONDS
            while self._socket.recv(_READ_BYTES) and time.monotonic() < until:
                pass

    def _release_body(self) -> None:
        self._quota.give_back(self._body_bytes)
        self._body_bytes = 0

    def _next_event(self, size: int) -> object:
        try:
            while (event := self._http.next_event()) is h11.NEED_DATA:
                if not (data := self._socket.recv(size)):
                    raise ConnectionAbortedError
                self._http.receive_data(data)
        except h11.RemoteProtocolError as error:
            raise HttpRefusal(error.error_status_hint, "it is not sound HTTP, or its headers are too long") from error
        return event

    def _send(self, *events: h11.Event) -> None:
        self._socket.sendall(b"".join(self._http.send(event) or b"" for event in events))


def _build_head(status: int, headers: Iterable[tuple[str, str]]) -> h11.Response:
    return h11.Response(status_code=status, reason=_PHRASES.get(status, ""), headers=list(headers))
