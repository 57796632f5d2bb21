"""The loopback ports at which a coding agent reaches the model gateway and Remit's tools."""

import socket
from collections.abc import Callable
from contextlib import ExitStack

from remit.sandbox.connections import Acceptor
from remit.sandbox.policy.variables import LOOPBACK


class LoopbackListeners:
    """Gives each of an attempt's services a port on 127.0.0.1.

    A run that may reach any host makes its own connections, so `listen` must be set for it. Any other run is connected
    to `services` by its sandbox. The ports are then only reserved, and nobody else can connect at all, unless the
    sandbox has to call `listen`.
    """

    def __init__(self, *, listen: bool) -> None:
        self.services: dict[int, Callable[[socket.socket], None]] = {}
        self._listens = listen
        self._reserved: list[socket.socket] = []
        self._cleanup = ExitStack()

    def open(self, serve: Callable[[socket.socket], None]) -> int:
        """Take a free port whose connections go to `serve`, and return its number."""
        listener = self._cleanup.enter_context(socket.socket())
        listener.bind((LOOPBACK, 0))
        port: int = listener.getsockname()[1]
        self.services[port] = serve
        self._reserved.append(listener)
        if self._listens:
            self.listen()
        return port

    def listen(self) -> None:
        """Accept connections at each port that is so far only reserved."""
        while self._reserved:
            (listener := self._reserved.pop()).listen()
            self._cleanup.callback(Acceptor(listener, self.services[listener.getsockname()[1]]).close)

    def close(self) -> None:
        self._cleanup.close()


def find_free_port() -> int:
    """Return a port of 127.0.0.1 that nothing uses now."""
    with socket.socket() as probe:
        probe.bind((LOOPBACK, 0))
        port: int = probe.getsockname()[1]
        return port
