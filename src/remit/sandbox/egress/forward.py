"""Forwards one plain HTTP request from the egress proxy to its host, and the response back."""

import h11

from remit.model.access.hosts import format_host_port
from remit.sandbox.egress.relay import RelayEnd, relay_once

HEADER_BYTES = 64 * 1024

_HOP_BY_HOP = {
    *(b"connection", b"keep-alive", b"te", b"trailer", b"upgrade"),
    *(b"proxy-authenticate", b"proxy-authorization", b"proxy-connection"),
}
_FRAMING = {b"content-length", b"transfer-encoding"}
_CLOSE = (b"Connection", b"close")


def rewrite_request(request: h11.Request, name: str, port: int, path: str) -> h11.Request:
    """Build the request to send to the host, with no hop-by-hop headers and with `name` as its Host.

    One server answers to many names, so the Host header must be the name that was checked.
    """
    authority = format_host_port(name, None if port == 80 else port)
    headers = [
        (b"Host", authority.encode()),
        *(header for header in _end_to_end_headers(request) if header[0].lower() != b"host"),
        _CLOSE,
    ]
    return h11.Request(method=request.method, target=path, headers=headers)


class HttpForwarder:
    """Relays one request and its response between a client and a host.

    Both bodies flow at once, since a host may answer before it has read the whole request.
    """

    def __init__(self, client: RelayEnd, inbound: h11.Connection, host: RelayEnd) -> None:
        self._client, self._inbound = client, inbound
        self._host, self._outbound = host, h11.Connection(h11.CLIENT, max_incomplete_event_size=HEADER_BYTES)

    def forward(self, request: h11.Request) -> None:
        """Send the request and its body, and return once the whole response has been sent to the client."""
        self._send_to_host(request)
        self._pass_request_body()
        while self._inbound.our_state in (h11.SEND_RESPONSE, h11.SEND_BODY):
            has_room = len(self._inbound.trailing_data[0]) <= HEADER_BYTES  # for requests that are sent ahead
            for source, data in relay_once(self._client, self._host, read_client=has_room):
                if source is self._client:
                    self._inbound.receive_data(data)
                    self._pass_request_body()
                else:
                    self._outbound.receive_data(data)
                    self._pass_response()
        self._client.connection.sendall(self._client.unsent)

    def _pass_request_body(self) -> None:
        while self._inbound.their_state is h11.SEND_BODY and (event := self._inbound.next_event()) is not h11.NEED_DATA:
            self._send_to_host(event if isinstance(event, h11.Data) else h11.EndOfMessage())

    def _pass_response(self) -> None:
        while (event := self._outbound.next_event()) is not h11.NEED_DATA:
            if isinstance(event, h11.Response):
                headers = _end_to_end_headers(event) + ([_CLOSE] if self._inbound.their_state is h11.SEND_BODY else [])
                self._send_to_client(h11.Response(status_code=event.status_code, reason=event.reason, headers=headers))
            elif isinstance(event, h11.InformationalResponse):
                if self._inbound.their_http_version != b"1.0":
                    self._send_to_client(h11.InformationalResponse(status_code=event.status_code, headers=[]))
            elif isinstance(event, h11.Data):
                self._send_to_client(event)
            else:
                self._send_to_client(h11.EndOfMessage())
                return

    def _send_to_host(self, event: h11.Event) -> None:
        self._host.unsent += self._outbound.send(event) or b""

    def _send_to_client(self, event: h11.Event) -> None:
        self._client.unsent += self._inbound.send(event) or b""


def _end_to_end_headers(message: h11.Request | h11.Response) -> list[tuple[bytes, bytes]]:
    named = {
        word.strip().lower() for name, value in message.headers if name == b"connection" for word in value.split(b",")
    }
    dropped = _HOP_BY_HOP | (named - _FRAMING)
    if any(name == b"transfer-encoding" for name, _ in message.headers):
        dropped.add(b"content-length")  # or the next reader might end the body elsewhere than we do
    return [(name, value) for name, value in message.headers.raw_items() if name.lower() not in dropped]
