"""Checks a name, looks it up once, and connects only to an address that was checked."""

import socket
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress

from remit.model.access.hosts import (
    Address,
    allows_address,
    allows_host,
    as_address,
    canonical_host,
    refusal_of,
    refusal_of_address,
    spelled,
)
from remit.model.outcome import Refusal

Resolver = Callable[[str], Sequence[str]]
"""From a name to its addresses. Raises OSError."""

CONNECT_SECONDS = 30.0
_CONNECT_SECONDS_WITH_MORE_TO_TRY = 4.0


class HostRefused(Exception):
    def __init__(self, refusal: Refusal) -> None:
        super().__init__(refusal.target)
        self.refusal = refusal


def look_up(name: str) -> list[str]:
    return [str(found[4][0]) for found in socket.getaddrinfo(name, None, type=socket.SOCK_STREAM)]


class Dialler:
    """Keeps the sockets in use, so that `hang_up` can wake every thread that waits on one."""

    def __init__(self, network: Sequence[str], resolve: Resolver = look_up) -> None:
        self._network = network
        self._resolve = resolve
        self._lock = threading.Lock()
        self._held: list[socket.socket] = []
        self.has_hung_up = False

    def check(self, host: str, port: int) -> str:
        """The host in its one spelling, if the grant names it."""
        if (name := canonical_host(host)) is None:
            raise HostRefused(Refusal("host", spelled(ascii(host[:255])[1:-1], port)))
        if not allows_host(self._network, name, port):
            raise HostRefused(refusal_of(name, port))
        return name

    def dial(self, host: str, port: int) -> socket.socket:
        """A blocking socket, to be given back to `release`. Raises HostRefused or OSError."""
        # Before the look-up, since a question to a name server can itself carry data out.
        name = self.check(host, port)
        found = self._addresses(name)
        allowed = [address for address in found if allows_address(self._network, name, address, port)]
        if not allowed:
            likeliest = min(found, key=lambda address: address.version)
            raise HostRefused(refusal_of_address(name, likeliest, port))
        for address in allowed[:-1]:
            with suppress(OSError):
                return self._connect(address, port, _CONNECT_SECONDS_WITH_MORE_TO_TRY)
        return self._connect(allowed[-1], port, CONNECT_SECONDS)

    def release(self, connection: socket.socket) -> None:
        with self._lock:
            with suppress(ValueError):
                self._held.remove(connection)
            connection.close()

    def hang_up(self) -> None:
        with self._lock:
            self.has_hung_up = True
            for connection in self._held:
                with suppress(OSError):
                    connection.shutdown(socket.SHUT_RDWR)

    def _addresses(self, name: str) -> list[Address]:
        written = ["127.0.0.1", "::1"] if name == "localhost" else [name] if as_address(name) else self._resolve(name)
        if not (found := [address for address in dict.fromkeys(map(as_address, written)) if address]):
            raise OSError(f"{name} has no address")
        return found

    def _connect(self, address: Address, port: int, seconds: float) -> socket.socket:
        connection = socket.socket(socket.AF_INET if address.version == 4 else socket.AF_INET6)
        try:
            with self._lock:
                self._refuse_if_hung_up()
                self._held.append(connection)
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
