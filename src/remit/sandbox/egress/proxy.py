"""An HTTP proxy that reaches only the hosts of one grant. It has no listener: it is handed each connection."""

import socket
import threading
from collections.abc import Callable

from remit.model.outcome import Refusal
from remit.sandbox.egress.dial import Dialler, Resolver, look_up

CONNECTIONS = 200
"""At once. Each takes a thread and two descriptors, of which a process often has only 1,024."""


class Proxy:
    def __init__(
        self, network: tuple[str, ...], on_refusal: Callable[[Refusal], None], *, resolve: Resolver = look_up
    ) -> None:
        """`on_refusal` is called before the client learns of it, by one thread at a time, and never after `close`."""
        self._dialler = Dialler(network, resolve)
        self._on_refusal = on_refusal
        self._reporting = threading.Lock()
        self._places = threading.Semaphore(CONNECTIONS)

    def serve(self, client: socket.socket) -> None:
        """Take over a connected socket, and return at once."""
        if not self._places.acquire(blocking=False):
            client.close()
            return
        try:
            self._dialler.hold(client)
            threading.Thread(target=self._attend, args=(client,), name="egress", daemon=True).start()
        except (OSError, RuntimeError):  # closed, or out of threads
            self._let_go(client)

    def close(self) -> None:
        """End every connection. A thread that is looking up a name is left to finish, and dials nothing."""
        with self._reporting:
            self._dialler.hang_up()

    def _attend(self, client: socket.socket) -> None:
        try:
            from remit.sandbox.egress.requests import answer  # most runs never connect, and h11 is slow to import

            answer(client, self._dialler, self._report)
        finally:
            self._let_go(client)

    def _report(self, refusal: Refusal) -> None:
        with self._reporting:
            if not self._dialler.has_hung_up:
                self._on_refusal(refusal)

    def _let_go(self, client: socket.socket) -> None:
        self._places.release()
        self._dialler.release(client)
