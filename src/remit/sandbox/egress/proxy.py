"""The HTTP proxy through which a run's commands reach the hosts that its grant names."""

import socket
import threading
from collections.abc import Callable

from remit.model.outcome import Refusal
from remit.sandbox.connections import ConnectionServer, share_of_descriptors
from remit.sandbox.egress.dial import Dialler, Resolver, look_up

CONNECTIONS = 1_000
"""The most connections at once, if there are descriptors enough: each takes two, and a thread. The rest wait."""


class EgressProxy:
    """An HTTP proxy that reaches only the hosts of one grant. It has no listener: it is handed each connection.

    `on_refusal` is called before the client learns of a refusal, by one thread at a time, and never after `close`.
    """

    def __init__(
        self, network: tuple[str, ...], on_refusal: Callable[[Refusal], None], *, resolve: Resolver = look_up
    ) -> None:
        self._dialler = Dialler(network, resolve)
        self._on_refusal = on_refusal
        self._report_lock = threading.Lock()
        limit = share_of_descriptors(5, CONNECTIONS)
        self._server = ConnectionServer(self._handle_connection, limit=limit, thread_name="egress")

    def serve(self, client: socket.socket) -> None:
        """Take over a connected socket, and return at once."""
        self._server.serve(client)

    def close(self) -> None:
        """End every connection. A thread that is looking up a name is left to finish, and dials nothing."""
        self._server.close()
        with self._report_lock:
            self._dialler.hang_up()

    def _handle_connection(self, client: socket.socket) -> None:
        from remit.sandbox.egress.requests import answer_requests  # most runs never connect, and h11 is slow to import

        answer_requests(client, self._dialler, self._report_refusal)

    def _report_refusal(self, refusal: Refusal) -> None:
        with self._report_lock:
            if not self._dialler.has_hung_up:
                self._on_refusal(refusal)
