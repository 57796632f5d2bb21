"""Carries HTTP requests to an inspected host: each is checked, given its credentials, and has its reply masked."""

import ssl
from collections.abc import Callable
from contextlib import suppress
from http import HTTPStatus

import h11

from remit.model.access.hosts import format_host_port
from remit.model.outcome import Refusal
from remit.model.refusals import describe_refusals
from remit.sandbox.egress.company_proxy import CompanyProxyError
from remit.sandbox.egress.dial import Dialler, HostRefused, HostRoute
from remit.sandbox.egress.forward import (
    HEADER_BYTES,
    WEBSOCKET_HEADERS,
    HttpForwarder,
    address_request,
    list_end_to_end_headers,
)
from remit.sandbox.egress.inspection import Inspection
from remit.sandbox.egress.relay import RelayEnd, relay_once
from remit.sandbox.egress.reply_mask import Header, MaskedBody, UnreadableReply, ValueMask
from remit.sandbox.egress.tls import TlsEnd

_UNHELD_IN_WEBSOCKET = 7
"""A message that happens to end as a secret starts must not wait for the next."""


class InspectedHost:
    """One client's way to an inspected host. It connects at the first allowed request, and keeps the connection."""

    def __init__(
        self,
        name: str,
        port: int,
        inspection: Inspection,
        dialler: Dialler,
        report: Callable[[Refusal], None],
        *,
        uses_tls: bool,
    ) -> None:
        self._name, self._port, self._uses_tls = name, port, uses_tls
        self._inspection, self._dialler, self._report = inspection, dialler, report
        self._mask = inspection.get_mask(name, port)
        self._open: tuple[HostRoute, RelayEnd, h11.Connection] | None = None

    def answer(self, client: RelayEnd, inbound: h11.Connection, request: h11.Request, target: str) -> None:
        """Answer one request, whose path and query are `target`. Raises HostRefused, OSError or h11.ProtocolError."""
        name, port = self._name, self._port
        is_websocket = any(key == b"upgrade" and value.lower() == b"websocket" for key, value in request.headers)
        claimed = [header for header in request.headers if header[0] == b"host"]
        headers = claimed + [header for header in list_end_to_end_headers(request) if header[0].lower() != b"host"]
        try:
            target, headers = self._inspection.check_request(
                name, port, request.method.decode(), target, headers, is_websocket=is_websocket
            )
            route, host, outbound = self._connect()
        except HostRefused as error:
            self._report(error.refusal)
            _refuse(client, inbound, request, error.refusal)
            return
        headers = self._inspection.add_credentials(
            name, port, headers[len(claimed) :], is_private=self._uses_tls or route.is_loopback
        )
        if is_websocket:  # with no compression, which would hide a credential from the mask
            headers = [each for each in headers if each[0].lower() != b"sec-websocket-extensions"] + WEBSOCKET_HEADERS
        authority = format_host_port(name, None if port == (443 if self._uses_tls else 80) else port)
        try:
            HttpForwarder(client, inbound, host, outbound, self._mask).forward(
                address_request(request.method, authority, target, headers, route.proxy)
            )
        except UnreadableReply as error:
            self._inspection.warn(f"A reply from {authority} was dropped, since {error}, and so could not be masked.")
            raise
        if outbound.their_state is h11.SWITCHED_PROTOCOL:
            _relay_websocket(client, inbound.trailing_data[0], host, outbound.trailing_data[0], self._mask)
        elif (outbound.our_state, outbound.their_state) == (h11.DONE, h11.DONE) and not outbound.trailing_data[0]:
            outbound.start_next_cycle()
            return
        self.close()

    def close(self) -> None:
        if self._open:
            self._dialler.release(self._open[0].connection)
            self._open = None

    def _connect(self) -> tuple[HostRoute, RelayEnd, h11.Connection]:
        if self._open and not self._open[1].is_idle():  # the host has closed it since the last request
            self.close()
        if self._open:
            return self._open
        name, port = self._name, self._port
        try:
            route = self._dialler.open_route(
                name, port, is_plain_http=not self._uses_tls, is_narrowed=self._inspection.is_narrowed(name, port)
            )
        except OSError as error:
            if not isinstance(error, CompanyProxyError):  # the client, which is connected, sees only a reset
                self._inspection.warn(
                    f"{format_host_port(name, port)} could not be reached: {error.strerror or error}."
                )
            raise
        host, outbound = RelayEnd(route.connection), h11.Connection(h11.CLIENT, max_incomplete_event_size=HEADER_BYTES)
        self._open = route, host, outbound
        if self._uses_tls:
            host = TlsEnd(host, self._inspection.client_context, name)
            try:
                host.shake_hands()
            except ssl.SSLCertVerificationError as error:
                self._inspection.warn(
                    f"Nothing was sent to {format_host_port(name, port)}, whose certificate could not be verified: "
                    f"{error.verify_message.rstrip('.')}. To trust its authority, set SSL_CERT_FILE where Remit runs."
                )
                raise
            self._open = route, host, outbound
        return self._open


def _refuse(client: RelayEnd, inbound: h11.Connection, request: h11.Request, refusal: Refusal) -> None:
    body = f"Remit: the task's grant does not allow it to {describe_refusals([refusal])}.\n".encode()
    headers: list[Header] = [
        (b"Content-Type", b"text/plain"),
        (b"Content-Length", b"%d" % len(body)),
        (b"Connection", b"close"),
    ]
    client.write(inbound.send(h11.Response(status_code=HTTPStatus.FORBIDDEN, reason=b"Forbidden", headers=headers)))
    client.write(b"" if request.method == b"HEAD" else body)
    client.drain()


def _relay_websocket(
    client: RelayEnd, from_client: bytes, host: RelayEnd, from_host: bytes, mask: ValueMask | None
) -> None:
    """Copy a WebSocket's frames both ways, from the bytes that came with its handshake, until one end finishes."""
    masked = MaskedBody(mask or ValueMask(()), _UNHELD_IN_WEBSOCKET)
    host.write(from_client)
    client.write(b"".join(masked.add(from_host)))
    while not (client.has_ended or host.has_ended):
        for source, data in relay_once(client, host):
            if source is client:
                host.write(data)
            else:
                client.write(b"".join(masked.add(data) if data else masked.end()))
    with suppress(OSError):
        host.drain()
    client.drain()
