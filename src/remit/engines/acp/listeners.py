"""The loopback addresses at which an agent reaches what Remit serves to it."""

import socket
from collections.abc import Callable
from contextlib import ExitStack

from remit.sandbox.connections import Acceptor
from remit.sandbox.policy.variables import LOOPBACK


class LoopbackListeners:
    """A run that may reach any host makes its own connections, so somebody must listen.

    Any other is connected by its supervisor. Its ports are then only reserved, and nobody else can connect at all.
    """

    def __init__(self, *, listen: bool) -> None:
        self.services: dict[int, Callable[[socket.socket], None]] = {}
        self._listens = listen
        self._cleanup = ExitStack()

    def open(self, serve: Callable[[socket.socket], None]) -> int:
        """The port."""
        listener = self._cleanup.enter_context(socket.socket())
        listener.bind((LOOPBACK, 0))
        port: int = listener.getsockname()[1]
        self.services[port] = serve
        if self._listens:
            listener.listen()
            self._cleanup.callback(Acceptor(listener, serve).close)
        return port

    def close(self) -> None:
        self._cleanup.close()
