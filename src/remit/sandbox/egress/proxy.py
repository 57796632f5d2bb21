"""The HTTP proxy through which a run's commands reach the hosts that its grant names."""

import socket
import threading
from collections.abc import Callable
from typing import TYPE_CHECKING
from weakref import WeakKeyDictionary

from remit.model.outcome import Refusal
from remit.sandbox.connections import ConnectionServer, share_of_descriptors
from remit.sandbox.egress.dial import Dialler, Resolver, look_up

if TYPE_CHECKING:
    from remit.sandbox.egress.inspected_connection import ConnectionTarget
    from remit.sandbox.egress.inspector import Inspector

CONNECTIONS = 1_000
"""The most connections at once, if there are descriptors enough: each takes two, and a thread. The rest wait."""


class EgressProxy:
    """An HTTP proxy that reaches only the hosts of one grant. It has no listener: it is handed each connection.

    `on_refusal` is called before the client learns of a refusal, by one thread at a time, and never after `close`.
    """

    def __init__(
        self,
        network: tuple[str, ...],
        on_refusal: Callable[[Refusal], None],
        *,
        inspector: "Inspector | None" = None,
        warn: Callable[[str], None] = lambda _: None,
        resolve: Resolver = look_up,
    ) -> None:
        self._dialler = Dialler(network, resolve, warn)
        self._inspector = inspector
        self._destinations: WeakKeyDictionary[socket.socket, ConnectionTarget] = WeakKeyDictionary()
        self._on_refusal = on_refusal
        self._report_lock = threading.Lock()
        limit = share_of_descriptors(5, CONNECTIONS)
        self._server = ConnectionServer(self._handle_connection, limit=limit, thread_name="egress")

    def serve(self, client: socket.socket) -> None:
        """Take over a connected socket, and return at once."""
        self._server.serve(client)

    def serve_direct(self, destination: "ConnectionTarget", client: socket.socket) -> None:
        """Take over a socket that a program meant to connect straight to an inspected host, and return at once."""
        self._destinations[client] = destination
        self._server.serve(client)

    def close(self) -> None:
        """End every connection. A thread that is looking up a name is left to finish, and dials nothing."""
        self._server.close()
        with self._report_lock:
            self._dialler.hang_up()

    def _handle_connection(self, client: socket.socket) -> None:
        # Most runs never connect, and h11 is slow to import.
        from remit.sandbox.egress.requests import ProxyConnection, serve_client

        with serve_client(client, self._report_refusal) as end:
            if self._inspector and (destination := self._destinations.get(client)):
                self._inspector.serve_direct(end, destination, self._dialler, self._report_refusal)
            else:
                ProxyConnection(end, self._dialler, self._report_refusal, self._inspector).serve()

    def _report_refusal(self, refusal: Refusal) -> None:
        with self._report_lock:
            if not self._dialler.has_hung_up:
                self._on_refusal(refusal)
