"""Connections to the provider, which are kept for the next request and can be cut from another thread."""

import ssl
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager

import httpx2

from remit.engines.gateway import apis
from remit.engines.model_errors import CONNECT_SECONDS
from remit.http_client import RequestCanceller
from remit.model.request import Endpoint


class ProviderConnection(RequestCanceller):
    """An HTTP client with one connection, so that it is known which socket a request is on."""

    def __init__(self, address: str, key_header: Mapping[str, str], trust: ssl.SSLContext) -> None:
        super().__init__()
        timeout = httpx2.Timeout(None, connect=CONNECT_SECONDS)  # a model may think until the attempt ends
        kept = httpx2.Limits(max_connections=1, keepalive_expiry=60)  # the default is shorter than many a tool call
        self._address = httpx2.URL(address)
        self._http = httpx2.Client(headers=key_header, verify=trust, timeout=timeout, limits=kept)

    @contextmanager
    def post(
        self,
        path: str,
        query: Mapping[str, str],
        headers: Mapping[str, str],
        body: bytes,
        on_sending: Callable[[], None],
    ) -> Iterator[httpx2.Response]:
        """Send a POST, and give its streamed response. `on_sending` is called just before the first byte goes out."""
        url = self._address.copy_with(path=self._address.path.rstrip("/") + path).copy_merge_params(query)
        extensions = self.extensions(on_sending)
        with self._http.stream("POST", url, headers=headers, content=body, extensions=extensions) as response:
            yield response

    def close(self) -> None:
        self._http.close()


class ProviderPool:
    """The gateway's pool of connections to one provider."""

    def __init__(self, endpoint: Endpoint) -> None:
        """Raises ValueError for a key, address, proxy or certificate file that cannot be used."""
        self._lock = threading.Lock()
        self._busy: set[ProviderConnection] = set()
        self._is_closed = False
        try:
            self._settings = (apis.get_base_url(endpoint), apis.build_key_header(endpoint), httpx2.create_ssl_context())
            self._idle = [ProviderConnection(*self._settings)]
        except (OSError, ImportError, httpx2.InvalidURL) as error:
            raise ValueError(error) from error

    @contextmanager
    def connection(self) -> Iterator[ProviderConnection]:
        """Lend a connection for one request. One that has been cut is not used again."""
        with self._lock:
            if self._is_closed:
                raise ConnectionAbortedError
            connection = self._idle.pop() if self._idle else ProviderConnection(*self._settings)
            self._busy.add(connection)
        try:
            yield connection
        finally:
            with self._lock:
                self._busy.remove(connection)
                if connection.is_cut:
                    connection.close()
                else:
                    self._idle.append(connection)

    def close(self) -> None:
        """Cut the connections in use, close the rest, and lend no more."""
        with self._lock:
            self._is_closed = True
            for connection in self._busy:
                connection.cut()
            while self._idle:
                self._idle.pop().close()
