"""Serves a run's connections, a limited number at once. The rest wait their turn."""

import resource
import socket
import threading
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

_DESCRIPTORS = 65_536


class ConnectionQueue:
    def __init__(self, at_once: int, attend: Callable[[socket.socket], None], name: str) -> None:
        """`attend` is called on a thread of this name, and closes the connection."""
        self._at_once, self._attend, self._name = at_once, attend, name
        self._lock = threading.Lock()
        self._waiting: deque[socket.socket] = deque()
        self._threads = 0
        self._is_closed = False

    def add(self, connection: socket.socket) -> None:
        """Take over a connected socket, and return at once."""
        with self._lock:
            self._waiting.append(connection)
            if not self._is_closed and self._threads < self._at_once:
                self._start_thread()
            if self._is_closed or not self._threads:
                self._waiting.pop().close()

    def close(self) -> None:
        """End the connections that wait, and any that come later."""
        with self._lock:
            self._is_closed = True
            while self._waiting:
                self._waiting.pop().close()

    def _start_thread(self) -> None:
        with suppress(RuntimeError):  # the machine is out of threads, so it waits for one of ours
            threading.Thread(target=self._work, name=self._name, daemon=True).start()
            self._threads += 1

    def _work(self) -> None:
        try:
            while connection := self._next():
                self._attend(connection)
        except BaseException:
            with self._lock:
                self._threads -= 1
                if self._waiting:
                    self._start_thread()
            raise

    def _next(self) -> socket.socket | None:
        with self._lock:
            if self._waiting:
                return self._waiting.popleft()
            self._threads -= 1
            return None


@contextmanager
def more_descriptors() -> Iterator[None]:
    """Raise this process's limit, as it holds its own end of each of a run's connections.

    It is put back afterwards, so that the next command does not inherit it.
    """
    usual = soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    for wanted in (_DESCRIPTORS, 10_240):  # macOS may allow only the second
        wanted = wanted if hard == resource.RLIM_INFINITY else min(wanted, hard)
        with suppress(OSError, ValueError):
            if 0 <= soft < wanted:
                resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))
            break
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, usual)


def share_of_descriptors(part: int, most: int) -> int:
    """One in `part` of those that this process can have under `more_descriptors`, up to `most`."""
    hard = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    return most if hard == resource.RLIM_INFINITY else max(1, min(most, hard // part))
