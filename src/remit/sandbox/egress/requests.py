"""Answers the HTTP requests on one connection to the egress proxy: CONNECT tunnels, and plain requests to forward."""

import re
import socket
import struct
import time
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

import h11

from remit.model.outcome import Refusal
from remit.sandbox.egress.dial import Dialler, HostRefused
from remit.sandbox.egress.forward import HEADER_BYTES, HttpForwarder, rewrite_request
from remit.sandbox.egress.relay import RelayEnd, tunnel

HEADER_SECONDS = 30.0

_LINGER_SECONDS = 2.0
_READ_BYTES = 4096
_TUNNEL = re.compile(r"(?P<host>.+):(?P<port>[0-9]{1,5})")
_URL = re.compile(
    r"(?P<scheme>https?)://(?:[^/?#]*@)?(?P<host>\[[^/?#]+\]|[^/?#:]+)(?::(?P<port>[0-9]{0,5}))?(?P<path>[/?][^#]*)?(#.*)?",
    re.IGNORECASE,
)


class ProxyTarget(NamedTuple):
    """Where a request asks the proxy to connect."""

    host: str
    """The host as the client wrote it, and not yet checked."""
    port: int
    path: str | None
    """The path of a plain HTTP request. None for a tunnel or an https:// URL."""


def parse_target(request: h11.Request) -> ProxyTarget:
    """Read where a request is to go from its first line alone: the Host header has no say."""
    is_tunnel = request.method == b"CONNECT"
    target = (_TUNNEL if is_tunnel else _URL).fullmatch(request.target.decode("latin-1"))
    is_plain = target is not None and not is_tunnel and target["scheme"].lower() == "http"
    if not target or not 0 < (port := int(target["port"] or (80 if is_plain else 443))) < 65536:
        raise h11.RemoteProtocolError("the request names no host and port")
    path = "/" + (target["path"] or "").removeprefix("/") if is_plain else None
    return ProxyTarget(target["host"].removeprefix("[").removesuffix("]"), port, path)


def answer_requests(client: socket.socket, dialler: Dialler, report: Callable[[Refusal], None]) -> None:
    """Serve one client until its connection ends, and `report` each host that the grant does not allow.

    A plain request that fails gets no response at all, since the client would take one for the site's own.
    """
    inbound = h11.Connection(h11.SERVER, max_incomplete_event_size=HEADER_BYTES)
    try:
        if client.family != socket.AF_UNIX:
            client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        while request := _read_request(client, inbound):
            if request.method == b"CONNECT":
                _open_tunnel(request, client, inbound, dialler, report)
                return
            _forward(request, client, inbound, dialler)
            if (inbound.our_state, inbound.their_state) != (h11.DONE, h11.DONE):
                _finish_sending(client)
                return
            inbound.start_next_cycle()
    except HostRefused as error:
        report(error.refusal)
    except (OSError, h11.ProtocolError):
        # By a reset, so that a body which was cut short cannot pass for a whole one.
        with suppress(OSError):
            client.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))


def _read_request(client: socket.socket, inbound: h11.Connection) -> h11.Request | None:
    deadline = time.monotonic() + HEADER_SECONDS
    while (event := inbound.next_event()) is h11.NEED_DATA:
        try:
            inbound.receive_data(_receive(client, deadline))
        except TimeoutError:
            return None
    return event if isinstance(event, h11.Request) else None


def _open_tunnel(
    request: h11.Request,
    client: socket.socket,
    inbound: h11.Connection,
    dialler: Dialler,
    report: Callable[[Refusal], None],
) -> None:
    try:
        given_host, port, _ = parse_target(request)
        host = dialler.dial(given_host, port)
    except HostRefused as error:
        report(error.refusal)
        _decline(client, "403 The task's grant does not allow this host")
    except h11.RemoteProtocolError:
        _decline(client, "400 Name a host and a port")
    except OSError:
        _decline(client, "502 The host cannot be reached")
    else:
        try:
            client.sendall(b"HTTP/1.1 200 Connection established\r\n\r\n")
            tunnel(RelayEnd(client), RelayEnd(host, unsent=inbound.trailing_data[0]))
        finally:
            dialler.release(host)


def _forward(request: h11.Request, client: socket.socket, inbound: h11.Connection, dialler: Dialler) -> None:
    given_host, port, path = parse_target(request)
    name = dialler.check_host(given_host, port)
    if path is None:
        raise h11.RemoteProtocolError("HTTPS needs CONNECT")
    onward = rewrite_request(request, name, port, path)
    host = dialler.dial(name, port)
    try:
        HttpForwarder(RelayEnd(client), inbound, RelayEnd(host)).forward(onward)
    finally:
        dialler.release(host)


def _decline(client: socket.socket, status: str) -> None:
    client.sendall(f"HTTP/1.1 {status}\r\nContent-Length: 0\r\nConnection: close\r\n\r\n".encode())
    _finish_sending(client)


def _finish_sending(client: socket.socket) -> None:
    """Half-close the connection, and discard what the client still sends for a short while.

    Closing with bytes unread would reset the connection, and the client could lose the response.
    """
    deadline = time.monotonic() + _LINGER_SECONDS
    with suppress(OSError):
        client.shutdown(socket.SHUT_WR)
        while _receive(client, deadline):
            pass


def _receive(client: socket.socket, deadline: float) -> bytes:
    if (remaining := deadline - time.monotonic()) <= 0:
        raise TimeoutError
    client.settimeout(remaining)
    try:
        return client.recv(_READ_BYTES)
    finally:
        client.settimeout(None)
