"""Holds the supervisor's copies of a run's unconnected sockets.

The supervisor creates each socket and keeps a copy, on which it later connects or listens. It cannot fetch one from the
run when it needs it, since many containers forbid `pidfd_getfd`.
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
from remit.sandbox.linux.supervisor.call import DescriptorResult, TrappedCall

_MAX_HELD = 4_096
"""Past this the oldest socket is dropped, which the run has most likely closed."""
_YOUNG_SECONDS = 5
"""A younger socket may be about to connect, as in a burst of threads. Up to three times the limit are kept then."""
_COPIED_OPTIONS = (
    *((socket.SOL_SOCKET, option) for option in (socket.SO_REUSEADDR, socket.SO_REUSEPORT, socket.SO_KEEPALIVE)),
    *((socket.SOL_SOCKET, option) for option in (socket.SO_RCVTIMEO, socket.SO_SNDTIMEO, socket.SO_LINGER)),
    (socket.IPPROTO_TCP, socket.TCP_NODELAY),
    (socket.IPPROTO_IPV6, socket.IPV6_V6ONLY),
)


@dataclass
class HeldSocket:
    """The supervisor's copy of one of the run's sockets."""

    socket: socket.socket
    inode: int
    is_private: bool = False
    """Whether the socket is in the run's network namespace."""
    is_datagram: bool = False
    """Whether the run asked for a Unix datagram socket.

    That could send to any address, so it got SOCK_SEQPACKET instead.
    """
    bound: str | None = None
    """What the run has bound the socket to: a path, an abstract name or a port."""
    created_at: float = field(default_factory=time.monotonic)


class HeldSockets:
    """The held sockets of one command, by inode."""

    def __init__(self) -> None:
        self._held: dict[int, HeldSocket] = {}
        self._limit = share_of_descriptors(4, _MAX_HELD)

    def create(self, family: int, kind: int, protocol: int = 0, *, is_datagram: bool = False) -> DescriptorResult:
        """Create a socket for the run, and hold a copy. `kind` is the type with its flags, as the run gave it."""
        own_copy = socket.socket(family, kind & ~socket.SOCK_CLOEXEC, protocol)
        self._hold(HeldSocket(own_copy, os.fstat(own_copy.fileno()).st_ino, is_datagram=is_datagram))
        return DescriptorResult(own_copy.fileno(), close_on_exec=bool(kind & socket.SOCK_CLOEXEC))

    def find(self, call: TrappedCall) -> HeldSocket | None:
        """Return the socket in the call's first argument, if it is held."""
        return self._held.get(socket_inode(call))

    def replace(self, call: TrappedCall, old: HeldSocket, new: socket.socket, *, is_private: bool) -> HeldSocket:
        """Replace the run's unconnected socket with one from another network namespace, keeping its options."""
        for level, option in _COPIED_OPTIONS:
            with suppress(OSError):
                new.setsockopt(level, option, old.socket.getsockopt(level, option, 16))
        os.set_blocking(new.fileno(), os.get_blocking(old.socket.fileno()))
        self.drop(old)
        self._hold(held := HeldSocket(new, os.fstat(new.fileno()).st_ino, is_private))
        call.replace_descriptor(call.int_argument(0), new.fileno())
        return held

    def take(self, held: HeldSocket) -> socket.socket:
        """Stop holding a socket and return it, for the caller to close."""
        self._held.pop(held.inode, None)
        return held.socket

    def put_back(self, held: HeldSocket) -> None:
        self._hold(held)

    def drop(self, held: HeldSocket) -> None:
        self.take(held).close()

    def free_address(self, address: str) -> None:
        """Drop the sockets that are bound to an address.

        Our copy of one that the run has closed would keep it in use.
        """
        for held in [other for other in self._held.copy().values() if other.bound == address]:
            self.drop(held)

    def close(self) -> None:
        for held in list(self._held.values()):
            self.drop(held)

    def _hold(self, held: HeldSocket) -> None:
        while len(self._held) >= self._limit:
            oldest = next(iter(self._held.copy().values()))
            if time.monotonic() - oldest.created_at < _YOUNG_SECONDS and len(self._held) < 3 * self._limit:
                break
            self.drop(oldest)
        self._held[held.inode] = held


def socket_inode(call: TrappedCall) -> int:
    """Return the inode of the socket in the call's first argument."""
    return os.fstat(call.open_descriptor(call.int_argument(0))).st_ino
