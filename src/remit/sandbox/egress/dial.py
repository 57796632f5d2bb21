"""Makes outgoing connections for a run: checks the host's name, looks it up once, and connects to a checked address."""

import socket
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import NamedTuple

from remit.model.access.hosts import (
    Address,
    allows_address,
    allows_host,
    canonical_host,
    format_host_port,
    parse_ip_address,
)
from remit.model.outcome import Refusal
from remit.model.refusals import make_address_refusal, make_host_refusal
from remit.sandbox.egress.company_proxy import CompanyProxy, CompanyProxyError, find_company_proxy

Resolver = Callable[[str], Sequence[str]]
"""A function from a host's name to its addresses. It raises OSError if the look-up fails."""

CONNECT_SECONDS = 30.0
_CONNECT_SECONDS_WITH_MORE_TO_TRY = 4.0


class HostRefused(Exception):
    """The grant does not allow a host, or any of the addresses that its name leads to."""

    def __init__(self, refusal: Refusal) -> None:
        super().__init__(refusal.target)
        self.refusal = refusal


class HostRoute(NamedTuple):
    """A connection by which a host is reached."""

    connection: socket.socket
    is_loopback: bool = False
    proxy: CompanyProxy | None = None
    """Set if the other end is not the host but the company's proxy, which takes plain requests for whole URLs."""


def look_up(name: str) -> list[str]:
    """Find a host's addresses with the system's resolver."""
    return [str(found[4][0]) for found in socket.getaddrinfo(name, None, type=socket.SOCK_STREAM)]


def find_addresses(name: str, resolve: Resolver) -> list[Address]:
    """Return the addresses of a canonical host. Raises OSError if it has none."""
    texts = ["127.0.0.1", "::1"] if name == "localhost" else [name] if parse_ip_address(name) else resolve(name)
    if not (found := [address for address in dict.fromkeys(map(parse_ip_address, texts)) if address]):
        raise OSError(f"{name} has no address")
    return found


class Dialler:
    """Opens TCP connections, but only to the hosts and addresses that a grant's `network` allows.

    It tracks the sockets in use, so that `hang_up` can wake every thread that waits on one.
    """

    def __init__(
        self, network: Sequence[str], resolve: Resolver = look_up, warn: Callable[[str], None] = lambda _: None
    ) -> None:
        """`warn` is given a sentence for the receipt when the company's proxy fails."""
        self._warn = warn
        self._network = network
        self._resolve = resolve
        self._lock = threading.Lock()
        self._open_sockets: list[socket.socket] = []
        self.has_hung_up = False

    def check_host(self, host: str, port: int) -> str:
        """Return the host's canonical name. Raises HostRefused unless the grant names that host and port."""
        if (name := canonical_host(host)) is None:
            raise HostRefused(Refusal("host", format_host_port(ascii(host[:255])[1:-1], port)))
        if not allows_host(self._network, name, port):
            raise HostRefused(make_host_refusal(name, port))
        return name

    def dial(self, host: str, port: int) -> socket.socket:
        """Connect to a host, and return a blocking socket to give back to `release`. Raises HostRefused or OSError."""
        return self.open_route(host, port).connection

    def open_route(self, host: str, port: int, *, is_plain_http: bool = False, is_narrowed: bool = False) -> HostRoute:
        """Connect as `dial` does, but say by which way.

        `is_narrowed` means that the host is canonical and has rules, to which the caller holds each request.
        """
        # Before the look-up, since a question to a name server can itself carry data out.
        name = host if is_narrowed else self.check_host(host, port)
        network = (*self._network, format_host_port(name, port)) if is_narrowed else self._network
        scheme = "http" if is_plain_http else "https"
        try:
            try:
                found = find_addresses(name, self._resolve)
            except OSError:  # in many companies, only the proxy can look up a name on the internet
                if proxy := find_company_proxy(scheme, name, port):
                    return self._go_through(proxy, name, port, is_plain_http=is_plain_http)
                raise
            if not (allowed := [address for address in found if allows_address(network, name, address, port)]):
                likeliest = min(found, key=lambda address: address.version)
                raise HostRefused(make_address_refusal(name, likeliest, port))
            is_local = all(address.is_loopback for address in allowed)
            if not is_local and (proxy := find_company_proxy(scheme, name, port)):
                if refused := [address for address in found if address not in allowed]:  # which the proxy might choose
                    raise HostRefused(make_address_refusal(name, refused[0], port))
                return self._go_through(proxy, name, port, is_plain_http=is_plain_http)
        except CompanyProxyError as error:
            self._warn(str(error))
            raise
        return HostRoute(self._connect_to_any(allowed, port), is_local)

    def release(self, connection: socket.socket) -> None:
        """Close a socket that `dial` returned."""
        with self._lock:
            with suppress(ValueError):
                self._open_sockets.remove(connection)
            connection.close()

    def hang_up(self) -> None:
        """Shut down every open connection, and refuse to make any more. Any thread may call this."""
        with self._lock:
            self.has_hung_up = True
            for connection in self._open_sockets:
                with suppress(OSError):
                    connection.shutdown(socket.SHUT_RDWR)

    def _go_through(self, proxy: CompanyProxy, name: str, port: int, *, is_plain_http: bool) -> HostRoute:
        connection = None
        try:
            connection = self._connect_to_any(find_addresses(proxy.host, self._resolve), proxy.port)
            if is_plain_http:
                return HostRoute(connection, proxy=proxy)
            connection.settimeout(CONNECT_SECONDS)
            proxy.open_tunnel(connection, name, port)
            connection.settimeout(None)
            return HostRoute(connection)
        except OSError as error:
            if connection:
                self.release(connection)
            if isinstance(error, CompanyProxyError):
                raise
            raise CompanyProxyError(f"{proxy} could not be reached: {error.strerror or error}.") from error

    def _connect_to_any(self, addresses: Sequence[Address], port: int) -> socket.socket:
        for address in addresses[:-1]:
            with suppress(OSError):
                return self._connect(address, port, _CONNECT_SECONDS_WITH_MORE_TO_TRY)
        return self._connect(addresses[-1], port, CONNECT_SECONDS)

    def _connect(self, address: Address, port: int, seconds: float) -> socket.socket:
        connection = socket.socket(socket.AF_INET if address.version == 4 else socket.AF_INET6)
        try:
            with self._lock:
                self._refuse_if_hung_up()
                self._open_sockets.append(connection)
            connection.settimeout(seconds)
            connection.connect((str(address), port))
            self._refuse_if_hung_up()  # a socket that has not begun to connect cannot be shut down
            connection.settimeout(None)
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        except OSError:
            self.release(connection)
            raise
        return connection

    def _refuse_if_hung_up(self) -> None:
        if self.has_hung_up:
            raise ConnectionAbortedError("the run has ended")
