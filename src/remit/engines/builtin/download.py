"""Downloads a URL for the fetch tool, following redirects, over connections that a dialler has checked."""

import codecs
import re
import socket
import ssl
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING

import httpcore2
import httpx2

from remit.engines.builtin.documents import DOCUMENT_BYTES, is_document
from remit.engines.tools.offered import ToolError
from remit.model.access.hosts import canonical_host, format_host_port
from remit.model.limits import MIB
from remit.sandbox.egress.dial import Dialler

if TYPE_CHECKING:
    from remit.sandbox.egress.inspection import Inspection

BODY_BYTES = 5 * MIB
REDIRECTS = 10

_HEADERS = {"User-Agent": "Remit", "Accept-Encoding": "gzip"}
_META_CHARSET = re.compile(rb"""<meta[^>]{1,200}charset\s*=\s*["']?([\w-]+)""", re.IGNORECASE)
_HEAD_BYTES = 4_096
_FAILURES = (
    *(OSError, ValueError, httpx2.HTTPError, httpx2.InvalidURL),
    *(httpcore2.NetworkError, httpcore2.ProtocolError),
)


@dataclass(frozen=True)
class Download:
    """The last response to a GET, with its body. `is_cut` says that the body was longer than the limit."""

    response: httpx2.Response
    body: bytes
    is_cut: bool
    was_redirected: bool

    @property
    def text(self) -> str:
        """The body in the charset that the server or the page names, or else UTF-8. Raises ToolError for `hex`."""
        try:
            return self.body.decode(self._find_charset(), errors="replace")
        except (LookupError, ValueError) as error:
            raise ToolError("The server names a charset that is not one for text.") from error

    def _find_charset(self) -> str:
        if not self.response.charset_encoding and (named := _META_CHARSET.search(self.body[:_HEAD_BYTES])):
            with suppress(LookupError):
                return codecs.lookup(named[1].decode()).name
        return self.response.encoding or "utf-8"


def download(
    url: str, dialler: Dialler, inspection: "Inspection | None" = None, headers: Sequence[tuple[str, str]] = ()
) -> Download:
    """GET a URL. Raises HostRefused or ToolError. There is no timeout: the dialler's `hang_up` ends it."""
    try:
        with httpx2.Client(
            transport=_DiallerTransport(dialler, inspection), headers=_HEADERS, trust_env=False, timeout=None
        ) as client:
            request = client.build_request("GET", url, headers=list(headers))
            # By hand, as httpx would read the whole body of each redirect, however long.
            for redirects in range(REDIRECTS + 1):
                _check_url(request.url)
                with closing(client.send(request, stream=True)) as response:
                    if response.next_request is None:
                        body, is_cut = _read_body(response)
                        mask = inspection and inspection.get_mask(*_get_host_and_port(request.url))
                        return Download(response, mask(body) if mask else body, is_cut, was_redirected=redirects > 0)
                    request = response.next_request
    except _FAILURES as error:
        raise ToolError(f"It could not be fetched: {str(error)[:500].rstrip('.') or type(error).__name__}.") from error
    raise ToolError(f"It was redirected more than {REDIRECTS} times.")


def _check_url(url: httpx2.URL) -> None:
    has_port = url.port is None or 0 < url.port < 65536
    if url.scheme not in ("http", "https") or not has_port or not canonical_host(url.raw_host.decode()):
        raise ToolError(f"{str(url)[:200]!r} is not a URL with http:// or https:// and a host.")


def _get_host_and_port(url: httpx2.URL) -> tuple[str, int]:
    return canonical_host(url.raw_host.decode()) or "", url.port or (443 if url.scheme == "https" else 80)


def _read_body(response: httpx2.Response) -> tuple[bytes, bool]:
    body = bytearray()
    for chunk in response.iter_bytes():  # unpacked a megabyte at a time
        body += chunk
        limit = DOCUMENT_BYTES + 1 if is_document(body) else BODY_BYTES  # the extra byte shows that it is too large
        if len(body) > limit or response.num_bytes_downloaded > 2 * limit:
            return bytes(body[:limit]), True
    return bytes(body), False


class _DiallerTransport(httpx2.BaseTransport):
    """An httpx transport whose every connection is made by a dialler, and every request checked by the inspection."""

    def __init__(self, dialler: Dialler, inspection: "Inspection | None") -> None:
        self._dialler, self._inspection = dialler, inspection
        self._streams: list[_DialledStream] = []

    def handle_request(self, request: httpx2.Request) -> httpx2.Response:
        url, inspection = request.url, self._inspection
        host, port = _get_host_and_port(url)
        target, headers, is_plain = url.raw_path.decode(), request.headers.raw, url.scheme == "http"
        if inspection and (inspected := inspection.find_hosts_behind(host, port)):
            target, headers = inspection.check_request(inspected[0], port, "GET", target, headers)
        is_narrowed = bool(inspection and inspection.is_narrowed(host, port))
        route = self._dialler.open_route(host, port, is_plain_http=is_plain, is_narrowed=is_narrowed)
        self._streams.append(stream := _DialledStream(self._dialler, route.connection))
        if inspection:
            headers = inspection.add_credentials(host, port, headers, is_private=not is_plain or route.is_loopback)
        if route.proxy:
            target, headers = f"http://{format_host_port(host, url.port)}{target}", [*headers, *route.proxy.headers]
        sent = httpcore2.URL(scheme=url.raw_scheme, host=url.raw_host, port=url.port, target=target)
        connection = httpcore2.HTTPConnection(sent.origin, network_backend=_DialledBackend(stream))
        response = connection.handle_request(httpcore2.Request("GET", sent, headers=headers))
        mask = inspection and inspection.get_mask(host, port)
        received = mask.mask_headers(response.headers) if mask else response.headers
        return httpx2.Response(response.status, headers=received, stream=_ResponseStream(response))

    def close(self) -> None:
        for stream in self._streams:
            stream.close()


class _ResponseStream(httpx2.SyncByteStream):
    def __init__(self, response: httpcore2.Response) -> None:
        self._response = response

    def __iter__(self) -> Iterator[bytes]:
        return self._response.iter_stream()

    def close(self) -> None:
        self._response.close()


class _DialledBackend(httpcore2.NetworkBackend):
    def __init__(self, stream: httpcore2.NetworkStream) -> None:
        self._stream = stream

    def connect_tcp(
        self,
        host: str,
        port: int,
        timeout: float | None = None,
        local_address: str | None = None,
        socket_options: Iterable[httpcore2.SOCKET_OPTION] | None = None,
    ) -> httpcore2.NetworkStream:
        return self._stream


class _DialledStream(httpcore2.NetworkStream):
    def __init__(self, dialler: Dialler, dialled: socket.socket) -> None:
        self._dialler, self._dialled = dialler, dialled
        self._socket = dialled.dup()  # TLS takes its socket over, and the dialler must still be able to hang up

    def read(self, max_bytes: int, timeout: float | None = None) -> bytes:
        return self._socket.recv(max_bytes)

    def write(self, buffer: bytes, timeout: float | None = None) -> None:
        self._socket.sendall(buffer)

    def start_tls(
        self, ssl_context: ssl.SSLContext, server_hostname: str | None = None, timeout: float | None = None
    ) -> httpcore2.NetworkStream:
        try:
            self._socket = ssl_context.wrap_socket(self._socket, server_hostname=server_hostname)
        except BaseException:
            self.close()
            raise
        return self

    def close(self) -> None:
        self._socket.close()
        self._dialler.release(self._dialled)
