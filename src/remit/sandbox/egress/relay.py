"""Moves bytes both ways between two sockets, holding no more than one read for each."""

import select
import socket
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass

HALF_CLOSED_SECONDS = 300
"""How long a connection may be silent once one end has finished sending. That end may well have gone."""

READ_BYTES = 256 * 1024
_FIRST_BYTES = 4096
_LINGER_SECONDS = 2.0


@dataclass(eq=False)
class RelayEnd:
    """One of the two sockets of a relay, with the bytes that are waiting to be sent to it."""

    connection: socket.socket
    unsent: bytes = b""
    has_ended: bool = False
    """The peer will send no more."""
    is_unwritable: bool = False
    """The peer takes no more, though what it has sent can still be read."""

    def write(self, data: bytes) -> None:
        """Queue bytes for the peer."""
        self.unsent += data

    def receive(self, size: int = READ_BYTES) -> Iterator[bytes]:
        """Read once from a socket that is readable, and yield what came of that. An empty read is the last."""
        data = self.connection.recv(size)
        self.has_ended = not data
        yield data

    def read(self, deadline: float) -> bytes:
        """Wait for a few bytes from the peer, or return none if it has finished. Raises TimeoutError."""
        while not self.has_ended:
            self.wait_until_readable(deadline)
            if data := b"".join(self.receive(_FIRST_BYTES)):
                return data
        return b""

    def wait_until_readable(self, deadline: float) -> None:
        """Wait until a time on the monotonic clock, and then raise TimeoutError."""
        if (remaining := deadline - time.monotonic()) <= 0 or not self._is_readable(remaining):
            raise TimeoutError

    def is_idle(self) -> bool:
        """Whether the peer is still there and has said nothing. What it did say is lost."""
        with suppress(OSError):
            return not (self.has_ended or (self._is_readable(0) and list(self.receive())))
        return False

    def drain(self) -> None:
        """Send all that is queued, however long that takes."""
        unsent, self.unsent = self.unsent, b""
        if unsent:
            self.connection.sendall(unsent)

    def finish(self) -> None:
        """Half-close the connection, and discard what the peer still sends for a short while.

        Closing with bytes unread would reset the connection, and the peer could lose the response.
        """
        with suppress(OSError):
            self.drain()
            self.connection.shutdown(socket.SHUT_WR)
            deadline = time.monotonic() + _LINGER_SECONDS
            while True:
                self.wait_until_readable(deadline)
                if not self.connection.recv(READ_BYTES):
                    return

    def _is_readable(self, seconds: float) -> bool:
        poller = select.poll()
        poller.register(self.connection, select.POLLIN)
        return bool(poller.poll(seconds * 1000))

    def flush(self) -> None:
        """Send as much of `unsent` as the socket takes without blocking."""
        try:
            self.unsent = self.unsent[self.connection.send(self.unsent, socket.MSG_DONTWAIT) :]
        except BlockingIOError:
            pass
        except OSError:
            self.unsent, self.is_unwritable = b"", True


def relay_once(client: RelayEnd, host: RelayEnd, *, read_client: bool = True) -> Iterator[tuple[RelayEnd, bytes]]:
    """Wait until either socket is ready, send what can be sent, and yield each read with the end that it came from.

    An empty read means that its end has finished sending. Raises TimeoutError if a half-closed connection stays silent,
    and BrokenPipeError if the client takes no more.
    """
    poller, ends = select.poll(), {}
    for end, other, wanted in ((client, host, read_client), (host, client, True)):
        is_reading = wanted and not end.has_ended and not other.unsent
        if events := (select.POLLIN if is_reading else 0) | (select.POLLOUT if end.unsent else 0):
            poller.register(end.connection, events)
            ends[end.connection.fileno()] = end, is_reading
    if not (ready := poller.poll(HALF_CLOSED_SECONDS * 1000 if client.has_ended or host.has_ended else None)):
        raise TimeoutError
    for descriptor, events in ready:
        end, is_reading = ends[descriptor]
        if end.unsent:
            end.flush()
        if is_reading and events & ~select.POLLOUT:
            for data in end.receive():
                yield end, data
    if client.is_unwritable:
        raise BrokenPipeError


def tunnel(client: RelayEnd, host: RelayEnd) -> None:
    """Copy bytes both ways until both ends have finished. Each learns when the other has, and may go on sending."""
    while not (client.has_ended and host.has_ended):
        if host.is_unwritable and host.has_ended:
            raise BrokenPipeError
        for source, data in relay_once(client, host):
            sink = host if source is client else client
            sink.write(data)
            if not data:
                with suppress(OSError):
                    sink.connection.shutdown(socket.SHUT_WR)
