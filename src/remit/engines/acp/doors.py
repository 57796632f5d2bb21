"""The loopback addresses at which an agent reaches what Remit serves to it."""

import socket
import threading
import time
from collections.abc import Callable
from contextlib import suppress

from remit.sandbox.variables import LOOPBACK


class Doors:
    """A run that may reach any host makes its own connections, so somebody must listen.

    Any other is connected by its supervisor. Its ports are then only reserved, and nobody else can connect at all.
    """

    def __init__(self, *, listen: bool) -> None:
        self.services: dict[int, Callable[[socket.socket], None]] = {}
        self._listens = listen
        self._sockets: list[socket.socket] = []
        self._threads: list[threading.Thread] = []
        self._is_closed = False

    def open(self, serve: Callable[[socket.socket], None]) -> int:
        """The port."""
        self._sockets.append(door := socket.socket())
        door.bind((LOOPBACK, 0))
        port: int = door.getsockname()[1]
        self.services[port] = serve
        if self._listens:
            door.listen()
            self._threads.append(threading.Thread(target=self._admit, args=(door, serve), name="door", daemon=True))
            self._threads[-1].start()
        return port

    def close(self) -> None:
        self._is_closed = True
        for door in self._sockets:
            with suppress(OSError):
                door.shutdown(socket.SHUT_RDWR)  # which wakes the thread that waits on it
        for thread in self._threads:
            thread.join()
        for door in self._sockets:
            door.close()

    def _admit(self, door: socket.socket, serve: Callable[[socket.socket], None]) -> None:
        while not self._is_closed:
            try:
                serve(door.accept()[0])
            except OSError:  # closed, or out of descriptors for the moment
                time.sleep(0 if self._is_closed else 0.1)
