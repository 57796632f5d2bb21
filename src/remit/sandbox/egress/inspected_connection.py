"""Serves a connection that may be meant for an inspected host, and came as a tunnel or straight to an address."""

import re
import select
import ssl
import time
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import dataclass
from urllib.parse import urlsplit

import h11

from remit.model.access.hosts import canonical_host, format_host_port, split_host_port
from remit.model.outcome import Refusal
from remit.model.refusals import make_host_refusal
from remit.sandbox.egress.dial import Dialler, HostRefused
from remit.sandbox.egress.forward import HEADER_BYTES, read_request
from remit.sandbox.egress.inspected_requests import InspectedHost
from remit.sandbox.egress.inspection import Inspection, refuse_other_host
from remit.sandbox.egress.relay import RelayEnd, tunnel
from remit.sandbox.egress.tls import HANDSHAKE_BYTE, TlsEnd, read_server_name

IDLE_SECONDS = 300.0

_HTTP_START = re.compile(rb"[A-Za-z]{1,20}(?: (?:/|https?://|\* HTTP/1|\Z)|\Z)")
_CLIENT_FIRST_SECONDS = 0.2
_NARROWED_FIRST_SECONDS = 5.0
_WEB_PORTS = (80, 443)


@dataclass(frozen=True)
class ConnectionTarget:
    """Where a client has connected, and which hosts may be behind that."""

    host: str
    """The canonical name or address that the client asked for."""
    port: int
    inspected: Sequence[str]
    others: Sequence[str] = ()
    """The hosts that are known to share the address, are granted whole, and are not inspected."""
    is_direct: bool = False
    """Whether the client connected to an address by itself, and so has yet to say which name it means."""


class InspectedConnection:
    """Finds out from a client's first bytes what it speaks and to whom, and then serves it.

    What is not HTTP, such as ssh to a host that has a credential, goes through unread unless a rule narrows the host.
    """

    def __init__(
        self,
        client: RelayEnd,
        destination: ConnectionTarget,
        inspection: Inspection,
        dialler: Dialler,
        report: Callable[[Refusal], None],
    ) -> None:
        self._client, self._destination, self._port = client, destination, destination.port
        self._inspection, self._dialler, self._report = inspection, dialler, report
        self._narrowed = [name for name in destination.inspected if inspection.is_narrowed(name, self._port)]

    def serve(self, received: bytes = b"") -> None:
        """Serve the client, which has already sent `received`. Raises HostRefused, OSError or h11.ProtocolError."""
        if not (received := received or self._wait_for_first_bytes()):
            return
        if received.startswith(HANDSHAKE_BYTE):
            self._serve_tls(received)
        elif _HTTP_START.match(received):
            self._serve_http(self._client, received, None)
        else:
            self._pass_through(received)

    def _wait_for_first_bytes(self) -> bytes:
        """Return what the client sends first. If the host is the one to speak first, tunnel and return nothing."""
        is_web = self._port in _WEB_PORTS
        is_only_http = self._narrowed and not self._destination.others
        seconds = IDLE_SECONDS if is_web else _NARROWED_FIRST_SECONDS if is_only_http else _CLIENT_FIRST_SECONDS
        try:
            return self._client.read(time.monotonic() + seconds)
        except TimeoutError:
            if is_web:
                return b""
        host = self._dial_unread()
        try:
            poller = select.poll()
            for connection in (self._client.connection, host.connection):
                poller.register(connection, select.POLLIN)
            if self._client.connection.fileno() in dict(poller.poll()):
                return self._client.read(time.monotonic() + IDLE_SECONDS)
            tunnel(self._client, host)
            return b""
        finally:
            self._dialler.release(host.connection)

    def _serve_tls(self, received: bytes) -> None:
        claimed, received = read_server_name(self._client, received)
        name = self._choose_host(claimed)
        if not self._inspection.is_inspected(name, self._port) if name else not self._narrowed:
            self._pass_through(received, name)
            return
        if not name:
            raise refuse_other_host(claimed or self._destination.host, self._narrowed[0], self._port)
        client = TlsEnd(self._client, self._inspection.authority.get_server_context(name))
        try:
            received = client.shake_hands(received)
        except ssl.SSLError as error:
            self._inspection.warn(
                f"A program's TLS to {format_host_port(name, self._port)} failed ({error.reason}). That host is "
                "inspected, so a program must speak HTTP/1.1 and trust the authorities in $SSL_CERT_FILE."
            )
            raise
        self._serve_http(client, received, name)

    def _serve_http(self, client: RelayEnd, received: bytes, name: str | None) -> None:
        """Answer requests. Without TLS there is no `name` yet, and the first request's Host header chooses one."""
        inbound = h11.Connection(h11.SERVER, max_incomplete_event_size=HEADER_BYTES)
        if received:
            inbound.receive_data(received)
        if not (request := read_request(client, inbound, IDLE_SECONDS)):
            return
        claimed = split_host_port(dict(request.headers).get(b"host", b"").decode("latin-1"))[0]
        name = name or self._choose_host(claimed) or (self._narrowed or self._destination.inspected)[0]
        host = InspectedHost(
            name, self._port, self._inspection, self._dialler, self._report, uses_tls=client is not self._client
        )
        with closing(host):
            while request:
                host.answer(client, inbound, request, self._read_target(request, name))
                if (inbound.our_state, inbound.their_state) != (h11.DONE, h11.DONE):
                    break
                inbound.start_next_cycle()
                request = read_request(client, inbound, IDLE_SECONDS)
        client.finish()

    def _read_target(self, request: h11.Request, name: str) -> str:
        """Return a request's path and query. One that is written as a whole URL must name the connection's host."""
        target = request.target.decode("latin-1")
        if request.method != b"CONNECT" and (target.startswith("/") or target == "*"):
            return target
        try:
            url = urlsplit(target)
            if canonical_host(url.hostname or "") == name and url.port in (None, self._port):
                return (url.path or "/") + (f"?{url.query}" if url.query else "")
        except ValueError:
            pass
        raise refuse_other_host(target.partition("?")[0], name, self._port)

    def _choose_host(self, claimed: str | None) -> str | None:
        """Return the host that a client means, if it may be behind this connection."""
        destination = self._destination
        name = canonical_host(claimed) if claimed else destination.host
        if name in destination.inspected or (
            name and destination.is_direct and self._inspection.is_unread(name, self._port)
        ):
            return name
        # The request's own Host is then refused, with a response that says why.
        is_read = self._narrowed or not destination.is_direct
        return destination.host if destination.host in destination.inspected and is_read else None

    def _pass_through(self, received: bytes, name: str | None = None) -> None:
        host = self._dial_unread(name)
        try:
            host.write(received)
            tunnel(self._client, host)
        finally:
            self._dialler.release(host.connection)

    def _dial_unread(self, name: str | None = None) -> RelayEnd:
        """Connect for bytes that will not be read: to the host of this name, or else to one that no rule narrows."""
        name = name or next(iter(self._destination.others), None)
        if self._narrowed and not name:
            raise HostRefused(make_host_refusal(self._narrowed[0], self._port))
        return RelayEnd(self._dialler.dial(name or self._destination.inspected[0], self._port))
