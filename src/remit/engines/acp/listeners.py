"""The loopback addresses at which an agent reaches what Remit serves to it."""

import select
import socket
import threading
import time
from collections.abc import Callable

from remit.sandbox.policy.variables import LOOPBACK


class LoopbackListeners:
    """A run that may reach any host makes its own connections, so somebody must listen.

    Any other is connected by its supervisor. Its ports are then only reserved, and nobody else can connect at all.
    """

    def __init__(self, *, listen: bool) -> None:
        self.services: dict[int, Callable[[socket.socket], None]] = {}
        self._listens = listen
        self._sockets: list[socket.socket] = []
        self._threads: list[threading.Thread] = []
        self._closed, self._closer = socket.socketpair()

    def open(self, serve: Callable[[socket.socket], None]) -> int:
        """The port."""
        self._sockets.append(door := socket.socket())
        door.bind((LOOPBACK, 0))
        port: int = door.getsockname()[1]
        self.services[port] = serve
        if self._listens:
            door.listen()
            door.setblocking(False)
            self._threads.append(threading.Thread(target=self._admit, args=(door, serve), name="door", daemon=True))
            self._threads[-1].start()
        return port

    def close(self) -> None:
        self._closer.send(b"!")  # on macOS, shutting a listening socket down would not wake its thread
        for thread in self._threads:
            thread.join()
        for each in (*self._sockets, self._closed, self._closer):
            each.close()

    def _admit(self, door: socket.socket, serve: Callable[[socket.socket], None]) -> None:
        poll = select.poll()
        for each in (door, self._closed):
            poll.register(each, select.POLLIN)
        while self._closed.fileno() not in dict(poll.poll()):
            try:
                serve(door.accept()[0])
            except OSError:  # the caller has gone, or descriptors have run out for the moment
                time.sleep(0.1)
