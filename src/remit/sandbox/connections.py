"""Accepts and serves a run's connections on threads, for the proxy, the name server, the gateway and the tools."""

import resource
import select
import socket
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from remit.wakeup_pipe import WakeupPipe

_WANTED_DESCRIPTORS = 65_536
_ACCEPT_RETRY_SECONDS = 0.1


class ConnectionServer:
    """Calls a handler for each connected socket that it is given, on at most `limit` threads. The rest wait in order.

    It has no listener, as most connections come from the sandbox's supervisor; `Acceptor` adds one. The server closes
    each socket when its handler returns. An OSError from a handler means that the connection is over, and is dropped.
    """

    def __init__(self, handler: Callable[[socket.socket], None], *, limit: int, thread_name: str) -> None:
        self._handler, self._limit, self._thread_name = handler, limit, thread_name
        self._lock = threading.Lock()
        self._waiting: deque[socket.socket] = deque()
        self._active: set[socket.socket] = set()
        self._thread_count = 0
        self._is_closed = False

    def serve(self, connection: socket.socket) -> None:
        """Take over a connected socket, and return at once."""
        with self._lock:
            self._waiting.append(connection)
            if not self._is_closed and self._thread_count < self._limit:
                self._start_thread()
            if self._is_closed or not self._thread_count:
                self._waiting.pop().close()

    def close(self) -> None:
        """End every connection, and any that comes later. This does not wait for the handlers to return."""
        with self._lock:
            self._is_closed = True
            while self._waiting:
                self._waiting.pop().close()
            for connection in self._active:
                with suppress(OSError):
                    connection.shutdown(socket.SHUT_RDWR)

    def _start_thread(self) -> None:
        with suppress(RuntimeError):  # the machine is out of threads, so the connection waits for one of ours
            threading.Thread(target=self._handle_waiting, name=self._thread_name, daemon=True).start()
            self._thread_count += 1

    def _handle_waiting(self) -> None:
        try:
            while connection := self._take_next():
                self._handle(connection)
        except BaseException:
            with self._lock:
                self._thread_count -= 1
                if self._waiting:
                    self._start_thread()
            raise

    def _take_next(self) -> socket.socket | None:
        """Take the connection that has waited longest. If there is none, the calling thread is counted as ended."""
        with self._lock:
            if not self._waiting:
                self._thread_count -= 1
                return None
            self._active.add(connection := self._waiting.popleft())
            return connection

    def _handle(self, connection: socket.socket) -> None:
        try:
            with suppress(OSError):
                self._handler(connection)
        finally:
            with self._lock, suppress(OSError):
                self._active.remove(connection)
                connection.close()


class Acceptor:
    """A thread that accepts connections on a listening socket and gives each to `serve`, which must not block."""

    def __init__(self, listener: socket.socket, serve: Callable[[socket.socket], None]) -> None:
        listener.setblocking(False)
        self._listener, self._serve = listener, serve
        self._closing = WakeupPipe()  # on macOS, shutting a listening socket down would not wake its thread
        self._thread = threading.Thread(target=self._accept_until_closed, name="acceptor", daemon=True)
        self._thread.start()

    def close(self) -> None:
        """Stop accepting, and wait for the thread. The listening socket is left open."""
        self._closing.wake()
        self._thread.join()
        self._closing.close()

    def _accept_until_closed(self) -> None:
        poll = select.poll()
        poll.register(self._listener, select.POLLIN)
        poll.register(self._closing, select.POLLIN)
        while self._closing.fileno() not in dict(poll.poll()):
            try:
                connection = self._listener.accept()[0]
                connection.setblocking(True)
                self._serve(connection)
            except OSError:  # the caller has gone, or descriptors have run out and the listener stays readable
                time.sleep(_ACCEPT_RETRY_SECONDS)


@contextmanager
def raise_descriptor_limit() -> Iterator[None]:
    """Raise this process's limit on open files, since it holds its own end of each of a run's connections.

    The limit is put back afterwards, so that the next command does not inherit it.
    """
    usual = soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    for wanted in (_WANTED_DESCRIPTORS, 10_240):  # macOS may allow only the second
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
    """Return one `part`th of the hard limit on open files, but at least 1 and no more than `most`."""
    hard = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    return most if hard == resource.RLIM_INFINITY else max(1, min(most, hard // part))
