"""Moves bytes both ways between two sockets, holding no more than one read for each."""

import select
import socket
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass

HALF_CLOSED_SECONDS = 300
"""How long a connection may be silent once one end has finished sending. That end may well have gone."""

_READ_BYTES = 64 * 1024


@dataclass(eq=False)
class RelayEnd:
    """One of the two sockets of a relay, with the bytes that are waiting to be sent to it."""

    connection: socket.socket
    unsent: bytes = b""
    has_ended: bool = False
    """The peer will send no more."""
    is_unwritable: bool = False
    """The peer takes no more, though what it has sent can still be read."""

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
            data = end.connection.recv(_READ_BYTES)
            end.has_ended = not data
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
            sink.unsent += data
            if not data:
                with suppress(OSError):
                    sink.connection.shutdown(socket.SHUT_WR)
