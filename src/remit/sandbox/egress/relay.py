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
class End:
    connection: socket.socket
    unsent: bytes = b""
    ended: bool = False
    """It will send no more."""
    deaf: bool = False
    """It takes no more, though what it has sent can still be read."""

    def flush(self) -> None:
        try:
            self.unsent = self.unsent[self.connection.send(self.unsent, socket.MSG_DONTWAIT) :]
        except BlockingIOError:
            pass
        except OSError:
            self.unsent, self.deaf = b"", True


def step(client: End, host: End, *, hear_client: bool = True) -> Iterator[tuple[End, bytes]]:
    """Wait until something can move, send what can be sent, and yield what has arrived: empty for an end's last."""
    poller, ends = select.poll(), {}
    for end, other, wanted in ((client, host, hear_client), (host, client, True)):
        listening = wanted and not end.ended and not other.unsent
        if events := (select.POLLIN if listening else 0) | (select.POLLOUT if end.unsent else 0):
            poller.register(end.connection, events)
            ends[end.connection.fileno()] = end, listening
    if not (ready := poller.poll(HALF_CLOSED_SECONDS * 1000 if client.ended or host.ended else None)):
        raise TimeoutError
    for descriptor, events in ready:
        end, listening = ends[descriptor]
        if end.unsent:
            end.flush()
        if listening and events & ~select.POLLOUT:
            data = end.connection.recv(_READ_BYTES)
            end.ended = not data
            yield end, data
    if client.deaf:
        raise BrokenPipeError


def tunnel(client: End, host: End) -> None:
    """Until both have finished. Each learns when the other has, and may go on sending."""
    while not (client.ended and host.ended):
        if host.deaf and host.ended:
            raise BrokenPipeError
        for source, data in step(client, host):
            sink = host if source is client else client
            sink.unsent += data
            if not data:
                with suppress(OSError):
                    sink.connection.shutdown(socket.SHUT_WR)
