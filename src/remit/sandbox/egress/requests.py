"""Answers the HTTP requests on one connection to the egress proxy: CONNECT tunnels, and plain requests to forward."""

import re
import socket
import struct
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from typing import TYPE_CHECKING, NamedTuple

import h11

from remit.model.access.hosts import canonical_host
from remit.model.outcome import Refusal
from remit.sandbox.egress.dial import Dialler, HostRefused
from remit.sandbox.egress.forward import HEADER_BYTES, HttpForwarder, read_request, rewrite_request
from remit.sandbox.egress.relay import RelayEnd, tunnel

if TYPE_CHECKING:
    from remit.sandbox.egress.inspector import Inspector

HEADER_SECONDS = 30.0

_ESTABLISHED = b"HTTP/1.1 200 Connection established\r\n\r\n"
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


@contextmanager
def serve_client(client: socket.socket, report: Callable[[Refusal], None]) -> Iterator[RelayEnd]:
    """Give the client as an end of a relay. Then `report` a refusal, or reset its connection after a failure."""
    try:
        if client.family != socket.AF_UNIX:
            client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        yield RelayEnd(client)
    except HostRefused as error:
        report(error.refusal)
    except (OSError, h11.ProtocolError):
        # By a reset, so that a body which was cut short cannot pass for a whole one.
        with suppress(OSError):
            client.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))


class ProxyConnection:
    """Serves one client until its connection ends, and has each host that the grant does not allow reported.

    A plain request that fails gets no response at all, since the client would take one for the site's own.
    """

    def __init__(
        self, client: RelayEnd, dialler: Dialler, report: Callable[[Refusal], None], inspector: "Inspector | None"
    ) -> None:
        self._client, self._dialler, self._report, self._inspector = client, dialler, report, inspector
        self._inbound = h11.Connection(h11.SERVER, max_incomplete_event_size=HEADER_BYTES)

    def serve(self) -> None:
        """Raises HostRefused, OSError or h11.ProtocolError."""
        inbound = self._inbound
        while request := read_request(self._client, inbound, HEADER_SECONDS):
            if request.method == b"CONNECT":
                self._open_tunnel(request)
                return
            self._forward(request)
            if (inbound.our_state, inbound.their_state) != (h11.DONE, h11.DONE):
                self._client.finish()
                return
            inbound.start_next_cycle()

    def _open_tunnel(self, request: h11.Request) -> None:
        client, early = self._client, self._inbound.trailing_data[0]
        try:
            given_host, port, _ = parse_target(request)
            inspected = self._find_inspected_hosts(given_host, port)
            host = None if inspected else self._dialler.dial(given_host, port)
        except HostRefused as error:
            self._report(error.refusal)
            return self._decline("403 The task's grant does not allow this host")
        except h11.RemoteProtocolError:
            return self._decline("400 Name a host and a port")
        except OSError:
            return self._decline("502 The host cannot be reached")
        try:
            client.connection.sendall(_ESTABLISHED)
            if host:
                tunnel(client, RelayEnd(host, unsent=early))
            elif self._inspector:
                self._inspector.serve_tunnel(client, given_host, port, inspected, early, self._dialler, self._report)
        finally:
            if host:
                self._dialler.release(host)
        return None

    def _forward(self, request: h11.Request) -> None:
        given_host, port, path = parse_target(request)
        inspected = self._find_inspected_hosts(given_host, port)
        name = inspected[0] if inspected else self._dialler.check_host(given_host, port)
        if path is None:
            raise h11.RemoteProtocolError("HTTPS needs CONNECT")
        if inspected and self._inspector:
            with closing(self._inspector.open_plain_host(name, port, self._dialler, self._report)) as host:
                return host.answer(self._client, self._inbound, request, path)
        route = self._dialler.open_route(name, port, is_plain_http=True)
        try:
            outbound = h11.Connection(h11.CLIENT, max_incomplete_event_size=HEADER_BYTES)
            forwarder = HttpForwarder(self._client, self._inbound, RelayEnd(route.connection), outbound)
            return forwarder.forward(rewrite_request(request, name, port, path, route.proxy))
        finally:
            self._dialler.release(route.connection)

    def _find_inspected_hosts(self, given_host: str, port: int) -> list[str]:
        if not self._inspector or not (name := canonical_host(given_host)):
            return []
        return self._inspector.inspection.find_hosts_behind(name, port)

    def _decline(self, status: str) -> None:
        self._client.write(f"HTTP/1.1 {status}\r\nContent-Length: 0\r\nConnection: close\r\n\r\n".encode())
        self._client.finish()
