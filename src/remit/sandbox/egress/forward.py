"""Forwards one HTTP request from the egress proxy to its host, and the response back."""

import time
from collections.abc import Iterable, Sequence

import h11

from remit.model.access.hosts import format_host_port
from remit.sandbox.egress.company_proxy import CompanyProxy
from remit.sandbox.egress.relay import RelayEnd, relay_once
from remit.sandbox.egress.reply_mask import Header, MaskedBody, MaskedCompressedBody, ValueMask, make_masked_body

HEADER_BYTES = 64 * 1024
WEBSOCKET_HEADERS = [(b"Connection", b"Upgrade"), (b"Upgrade", b"websocket")]

_HOP_BY_HOP = {
    *(b"connection", b"keep-alive", b"te", b"trailer", b"upgrade"),
    *(b"proxy-authenticate", b"proxy-authorization", b"proxy-connection"),
}
_FRAMING = {b"content-length", b"transfer-encoding"}
_CLOSE = (b"Connection", b"close")


def read_request(client: RelayEnd, inbound: h11.Connection, seconds: float) -> h11.Request | None:
    """Read the head of the client's next request. Return None if it has finished, or takes longer than `seconds`."""
    deadline = time.monotonic() + seconds
    while (event := inbound.next_event()) is h11.NEED_DATA:
        try:
            inbound.receive_data(client.read(deadline))
        except TimeoutError:
            return None
    return event if isinstance(event, h11.Request) else None


def rewrite_request(
    request: h11.Request, name: str, port: int, path: str, proxy: CompanyProxy | None = None
) -> h11.Request:
    """Build the plain request to send to a host that is not inspected, on a connection of its own."""
    authority = format_host_port(name, None if port == 80 else port)
    return address_request(request.method, authority, path, [*list_end_to_end_headers(request), _CLOSE], proxy)


def address_request(
    method: bytes, authority: str, target: str, headers: Iterable[Header], proxy: CompanyProxy | None
) -> h11.Request:
    """Build a request with `authority` as its Host, for the host itself or for the company's proxy.

    One server answers to many names, so the Host header must be the name that was checked.
    """
    headers = [(b"Host", authority.encode()), *(header for header in headers if header[0].lower() != b"host")]
    if proxy:
        target, headers = f"http://{authority}{target}", [*headers, *proxy.headers]
    return h11.Request(method=method, target=target, headers=headers)


class HttpForwarder:
    """Relays one request and its response between a client and a host, through a `mask` if there is one.

    Both bodies flow at once, since a host may answer before it has read the whole request.
    """

    def __init__(
        self,
        client: RelayEnd,
        inbound: h11.Connection,
        host: RelayEnd,
        outbound: h11.Connection,
        mask: ValueMask | None = None,
    ) -> None:
        self._client, self._inbound = client, inbound
        self._host, self._outbound = host, outbound
        self._mask = mask
        self._body: MaskedBody | MaskedCompressedBody | None = None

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
                    self._pass_response(request)
        self._client.drain()

    def _pass_request_body(self) -> None:
        while self._inbound.their_state is h11.SEND_BODY and (event := self._inbound.next_event()) is not h11.NEED_DATA:
            self._send_to_host(event if isinstance(event, h11.Data) else h11.EndOfMessage())

    def _pass_response(self, request: h11.Request) -> None:
        while self._inbound.our_state in (h11.SEND_RESPONSE, h11.SEND_BODY):
            if (event := self._outbound.next_event()) is h11.NEED_DATA:
                return
            if isinstance(event, h11.Response):
                self._send_to_client(self._rewrite_response(request, event))
            elif isinstance(event, h11.InformationalResponse):
                headers = [*self._list_headers(event), *WEBSOCKET_HEADERS] if event.status_code == 101 else []
                if self._inbound.their_http_version != b"1.0":
                    self._send_to_client(
                        h11.InformationalResponse(
                            status_code=event.status_code, reason=self._get_reason(event), headers=headers
                        )
                    )
            elif isinstance(event, h11.Data):
                self._send_body(self._body.add(bytes(event.data)) if self._body else [event.data])
            else:
                self._send_body(self._body.end() if self._body else ())
                self._send_to_client(h11.EndOfMessage())

    def _rewrite_response(self, request: h11.Request, response: h11.Response) -> h11.Response:
        headers = self._list_headers(response) + ([_CLOSE] if self._inbound.their_state is h11.SEND_BODY else [])
        if self._mask and request.method != b"HEAD" and response.status_code not in (204, 304):
            self._body = make_masked_body(self._mask, request.headers, response.headers)
            if isinstance(self._body, MaskedCompressedBody):  # whose length may change
                headers = [header for header in headers if header[0].lower() != b"content-length"]
        return h11.Response(status_code=response.status_code, reason=self._get_reason(response), headers=headers)

    def _list_headers(self, response: h11.Response | h11.InformationalResponse) -> list[Header]:
        headers = list_end_to_end_headers(response)
        return self._mask.mask_headers(headers) if self._mask else headers

    def _get_reason(self, response: h11.Response | h11.InformationalResponse) -> bytes:
        return self._mask(response.reason) if self._mask else response.reason

    def _send_body(self, pieces: Iterable[bytes]) -> None:
        for number, piece in enumerate(filter(None, pieces)):
            if number:  # one read of a compressed body may unpack to a thousand times its size
                self._client.drain()
            self._send_to_client(h11.Data(piece))

    def _send_to_host(self, event: h11.Event) -> None:
        self._host.write(self._outbound.send(event) or b"")

    def _send_to_client(self, event: h11.Event) -> None:
        self._client.write(self._inbound.send(event) or b"")


def list_end_to_end_headers(message: h11.Request | h11.Response | h11.InformationalResponse) -> list[Header]:
    """Return the headers that a proxy passes on, as they were spelt."""
    headers: Sequence[Header] = list(message.headers)
    named = {word.strip().lower() for name, value in headers if name == b"connection" for word in value.split(b",")}
    dropped = _HOP_BY_HOP | (named - _FRAMING)
    if any(name == b"transfer-encoding" for name, _ in headers):
        dropped.add(b"content-length")  # or the next reader might end the body elsewhere than we do
    return [(name, value) for name, value in message.headers.raw_items() if name.lower() not in dropped]
