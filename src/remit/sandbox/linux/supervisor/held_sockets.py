"""The supervisor's copies of a run's unconnected sockets.

The supervisor makes each socket and keeps a copy, on which it later connects or listens. Asking the kernel for one of
the run's descriptors is forbidden in many containers.
"""

# ruff: noqa: E402
import sys

assert sys.platform == "linux"

import os
import socket
import time
from contextlib import suppress
from dataclasses import dataclass, field

from remit.sandbox.connections import share_of_descriptors
from remit.sandbox.linux.supervisor.call import Call, Opened

_MOST = 4_096
"""Past this the oldest goes, which the run has most likely closed."""
_YOUNG_SECONDS = 5
"""One that is younger may be about to connect, as in a burst of threads. Three times as many of those are kept."""
_OPTIONS = (
    *((socket.SOL_SOCKET, each) for each in (socket.SO_REUSEADDR, socket.SO_REUSEPORT, socket.SO_KEEPALIVE)),
    *((socket.SOL_SOCKET, each) for each in (socket.SO_RCVTIMEO, socket.SO_SNDTIMEO, socket.SO_LINGER)),
    (socket.IPPROTO_TCP, socket.TCP_NODELAY),
    (socket.IPPROTO_IPV6, socket.IPV6_V6ONLY),
)


@dataclass
class Held:
    socket: socket.socket
    inode: int
    is_private: bool = False
    """It is on the run's own network."""
    is_datagram: bool = False
    """The run asked for a Unix datagram socket, which could send to any address. It got one that must be connected."""
    bound: str | None = None
    """What the run has bound it to: a path, an abstract name or a port."""
    made_at: float = field(default_factory=time.monotonic)


class HeldSockets:
    def __init__(self) -> None:
        self._held: dict[int, Held] = {}
        self._most = share_of_descriptors(4, _MOST)

    def make(self, family: int, kind: int, protocol: int = 0, *, is_datagram: bool = False) -> Opened:
        """`kind` has the flags that the run gave."""
        ours = socket.socket(family, kind & ~socket.SOCK_CLOEXEC, protocol)
        self._hold(Held(ours, os.fstat(ours.fileno()).st_ino, is_datagram=is_datagram))
        return Opened(ours.fileno(), close_on_exec=bool(kind & socket.SOCK_CLOEXEC))

    def find(self, call: Call) -> Held | None:
        """The socket in the call's first argument."""
        return self._held.get(inode_of(call))

    def swap(self, call: Call, old: Held, new: socket.socket, *, is_private: bool) -> Held:
        """Give the run a socket on another network in the place of one that is not yet connected."""
        for level, option in _OPTIONS:
            with suppress(OSError):
                new.setsockopt(level, option, old.socket.getsockopt(level, option, 16))
        os.set_blocking(new.fileno(), os.get_blocking(old.socket.fileno()))
        self.drop(old)
        self._hold(held := Held(new, os.fstat(new.fileno()).st_ino, is_private))
        call.replace_descriptor(call.integer(0), new.fileno())
        return held

    def take(self, held: Held) -> socket.socket:
        """For the caller to close."""
        self._held.pop(held.inode, None)
        return held.socket

    def put_back(self, held: Held) -> None:
        self._hold(held)

    def drop(self, held: Held) -> None:
        self.take(held).close()

    def free(self, name: str) -> None:
        """Our copy of a socket that the run has closed would keep its port taken."""
        for held in [each for each in self._held.copy().values() if each.bound == name]:
            self.drop(held)

    def close(self) -> None:
        for held in list(self._held.values()):
            self.drop(held)

    def _hold(self, held: Held) -> None:
        while len(self._held) >= self._most:
            oldest = next(iter(self._held.copy().values()))
            if time.monotonic() - oldest.made_at < _YOUNG_SECONDS and len(self._held) < 3 * self._most:
                break
            self.drop(oldest)
        self._held[held.inode] = held


def inode_of(call: Call) -> int:
    return os.fstat(call.file(call.integer(0))).st_ino
