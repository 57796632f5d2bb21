"""Answers a run's socket calls. It makes each socket, and no `connect` of the run's own can reach past the grant."""

# ruff: noqa: E402
import sys

assert sys.platform == "linux"

import errno
import socket
import struct
from collections.abc import Callable
from functools import partial

from remit.model.access.hosts import ANY
from remit.model.outcome import Refusal
from remit.sandbox.access_recorder import AccessRecorder
from remit.sandbox.linux.ruleset import UNIX_SOCKET_ABI
from remit.sandbox.linux.seccomp import SOCKET_TYPE_MASK, by_number
from remit.sandbox.linux.supervisor.call import Call, Opened, Proceed, failure
from remit.sandbox.linux.supervisor.held_sockets import Held, HeldSockets, inode_of
from remit.sandbox.linux.supervisor.tcp_sockets import TcpSockets, connect_later
from remit.sandbox.linux.supervisor.unix_sockets import UnixSockets
from remit.sandbox.processes import libc
from remit.sandbox.processes.child import Loopback

CALLS = by_number({name: name for name in ("socket", "connect", "bind", "listen", "sendto")})

_INTERNET = (socket.AF_INET, socket.AF_INET6)
_LONGEST_ADDRESS = 128
_NETLINK_SOCK_DIAG = 4
_NOT_TCP = {socket.IPPROTO_ICMP: "ping", socket.IPPROTO_ICMPV6: "ping", socket.IPPROTO_UDP: "UDP"}
"""The C library also asks for UDP, only to sort addresses. It names no protocol when it does."""


class Sockets:
    def __init__(
        self,
        witness: AccessRecorder,
        loopback: Loopback,
        abi: int,
        private_socket: Callable[[int], socket.socket] | None,
    ) -> None:
        """`private_socket` makes one on the run's own network, if it has one."""
        self._witness, self._any_host = witness, witness.permissions.any_host
        # Before that, a run could slip in a Unix socket once its `connect` had been let through.
        self._connects_itself = self._any_host and abi >= UNIX_SOCKET_ABI
        self._held = HeldSockets()
        self._listening: set[int] = set()
        self._tcp = TcpSockets(witness, loopback, self._held, private_socket)
        self._unix = UnixSockets(witness, self._held, private_socket)

    def handle(self, call: Call) -> Opened | None:
        if (name := CALLS[call.number]) == "socket":
            return self._make(call, call.integer(0), call.integer(1), call.integer(2))
        self._use(call, name)
        return None

    def _use(self, call: Call, name: str) -> None:
        held = self._held.find(call)
        if name == "listen":
            return self._listen(call, held)
        at = 4 if name == "sendto" else 1
        address = call.memory(at, max(0, min(call.integer(at + 1), _LONGEST_ADDRESS)))
        if held and held.socket.family == socket.AF_UNIX:
            if _family_of(address) != socket.AF_UNIX:
                raise failure(errno.EINVAL)
            handler = {"connect": self._unix.connect, "bind": self._unix.bind, "sendto": self._unix.send_to}[name]
            return handler(call, held, address[2:])
        if name == "sendto":
            raise Proceed
        if self._any_host:
            return self._with_any_host(call, held, address, binds=name == "bind")
        if not held:
            raise Proceed if name == "bind" else failure(errno.EISCONN)  # `listen` takes only what was bound here
        return (self._tcp.bind if name == "bind" else self._tcp.connect)(call, held, address)

    def close(self) -> None:
        self._held.close()
        self._tcp.close()
        self._unix.close()

    def _make(self, call: Call, family: int, kind: int, protocol: int) -> Opened:
        base = kind & SOCKET_TYPE_MASK
        if family == socket.AF_UNIX and base in (socket.SOCK_STREAM, socket.SOCK_SEQPACKET):
            return self._held.make(family, kind)
        if family == socket.AF_UNIX and base == socket.SOCK_DGRAM:
            return self._held.make(family, kind - base + socket.SOCK_SEQPACKET, is_datagram=True)
        if (family, protocol) == (socket.AF_NETLINK, _NETLINK_SOCK_DIAG) and self._witness.permissions.processes:
            ours = socket.socket(family, kind & ~socket.SOCK_CLOEXEC, protocol)  # by which `ss` lists the machine's
            return Opened(call.keep(ours.detach()), close_on_exec=bool(kind & socket.SOCK_CLOEXEC))
        if self._any_host:
            # Resolvers list the machine's addresses through the routing protocol.
            if (family, protocol) == (socket.AF_NETLINK, socket.NETLINK_ROUTE):
                raise Proceed
            if family in _INTERNET and self._connects_itself:
                raise Proceed
            if family in _INTERNET:
                return self._held.make(family, kind, protocol)
        elif family in _INTERNET and base == socket.SOCK_STREAM:
            if protocol not in (0, socket.IPPROTO_TCP):
                raise failure(errno.EPROTONOSUPPORT)
            return self._held.make(family, kind)
        elif family in _INTERNET and protocol in _NOT_TCP:
            self._witness.refuse(Refusal("host", f"hosts by {_NOT_TCP[protocol]}", ANY))
        elif family == socket.AF_NETLINK and call.program() in ("ip", "hostname"):
            self._witness.refuse(Refusal("host", "the network's interfaces", ANY))
        raise failure(errno.EACCES)

    def _listen(self, call: Call, held: Held | None) -> None:
        if not held:
            if self._any_host:
                raise Proceed
            if inode_of(call) not in self._listening:
                raise failure(errno.EACCES)
            return
        if held.socket.family == socket.AF_UNIX:
            self._unix.listen(call, held)
        elif self._any_host:
            held.socket.listen(call.integer(1))
        else:
            self._tcp.listen(call, held)
        self._listening.add(held.inode)
        self._held.drop(held)

    def _with_any_host(self, call: Call, held: Held | None, address: bytes, *, binds: bool) -> None:
        if binds and held and _family_of(address) in _INTERNET:
            self._held.free(str(int.from_bytes(address[2:4])))
            libc.call("bind", held.socket.fileno(), address, len(address))
            held.bound = str(held.socket.getsockname()[1])
            return
        if binds or (self._connects_itself and _family_of(address) != socket.AF_UNIX):
            raise Proceed
        if not held:
            raise failure(errno.EISCONN)
        if held.socket.type != socket.SOCK_STREAM:  # which never waits, and can be connected again
            libc.call("connect", held.socket.fileno(), address, len(address))
            return
        connect_later(call, self._held, held, partial(_connect, address))


def _connect(address: bytes, ours: socket.socket) -> None:
    libc.call("connect", ours.fileno(), address, len(address))


def _family_of(address: bytes) -> int:
    family: int = struct.unpack_from("=H", address.ljust(2, b"\0"))[0]
    return family
