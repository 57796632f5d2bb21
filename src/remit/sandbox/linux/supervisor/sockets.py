"""Handles a run's socket calls.

The supervisor creates each socket, and connects its own copy to an address that it has checked. So the run cannot reach
past its grant by changing the address after the check.
"""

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
from remit.sandbox.linux.ruleset import UNIX_SOCKET_ABI, LandlockRuleset
from remit.sandbox.linux.seccomp import SOCKET_TYPE_MASK, key_by_syscall_number
from remit.sandbox.linux.supervisor.call import ContinueInKernel, DescriptorResult, TrappedCall, os_error
from remit.sandbox.linux.supervisor.held_sockets import HeldSocket, HeldSockets, socket_inode
from remit.sandbox.linux.supervisor.tcp_sockets import TcpHandler, connect_in_thread
from remit.sandbox.linux.supervisor.unix_sockets import UnixSocketHandler
from remit.sandbox.processes import libc
from remit.sandbox.processes.child import LoopbackAccess

SYSCALLS = key_by_syscall_number({name: name for name in ("socket", "connect", "bind", "listen", "sendto")})

_INTERNET = (socket.AF_INET, socket.AF_INET6)
_MAX_ADDRESS_BYTES = 128
_NETLINK_SOCK_DIAG = 4
_NOT_TCP = {socket.IPPROTO_ICMP: "ping", socket.IPPROTO_ICMPV6: "ping", socket.IPPROTO_UDP: "UDP"}
"""The protocols whose refusal is recorded.

The C library also asks for a UDP socket, only to sort addresses, but it names no protocol when it does.
"""


class SocketCallHandler:
    """Creates a run's sockets, and passes the calls on them to the TCP or the Unix handler."""

    def __init__(
        self,
        recorder: AccessRecorder,
        loopback: LoopbackAccess,
        ruleset: LandlockRuleset,
        new_private_socket: Callable[[int], socket.socket] | None,
    ) -> None:
        """`new_private_socket` creates a socket in the run's network namespace, if it has one."""
        self._recorder, self._any_host = recorder, recorder.permissions.any_host
        # Until Landlock checks Unix sockets, a run could swap one in after its `connect` had been let through.
        self._run_connects_itself = self._any_host and ruleset.abi >= UNIX_SOCKET_ABI and not recorder.inspector
        self._held = HeldSockets()
        self._listening: set[int] = set()
        self._tcp = TcpHandler(recorder, loopback, self._held, new_private_socket)
        self._unix = UnixSocketHandler(recorder, ruleset, self._held, new_private_socket)

    def handle(self, call: TrappedCall) -> DescriptorResult | None:
        if (name := SYSCALLS[call.number]) == "socket":
            return self._create(call, call.int_argument(0), call.int_argument(1), call.int_argument(2))
        self._handle_existing(call, name)
        return None

    def _handle_existing(self, call: TrappedCall, name: str) -> None:
        """Handle `connect`, `bind`, `listen` or `sendto`."""
        held = self._held.find(call)
        if name == "listen":
            return self._listen(call, held)
        address_index = 4 if name == "sendto" else 1
        address = call.read_buffer(address_index, max(0, min(call.int_argument(address_index + 1), _MAX_ADDRESS_BYTES)))
        if held and held.socket.family == socket.AF_UNIX:
            if _address_family(address) != socket.AF_UNIX:
                raise os_error(errno.EINVAL)
            handler = {"connect": self._unix.connect, "bind": self._unix.bind, "sendto": self._unix.send_to}[name]
            return handler(call, held, address[2:])
        if name == "sendto":
            raise ContinueInKernel
        if self._any_host and not (name == "connect" and self._may_need_proxy(held, address)):
            return self._bind_or_connect_any_host(call, held, address, binds=name == "bind")
        if not held:
            # A `bind` is harmless, since `listen` accepts only a socket that the supervisor has bound.
            raise ContinueInKernel if name == "bind" else os_error(errno.EISCONN)
        return (self._tcp.bind if name == "bind" else self._tcp.connect)(call, held, address)

    def close(self) -> None:
        self._held.close()
        self._tcp.close()
        self._unix.close()

    def _create(self, call: TrappedCall, family: int, kind: int, protocol: int) -> DescriptorResult:
        """Handle `socket`, for the kinds of socket that the grant allows."""
        socket_type = kind & SOCKET_TYPE_MASK
        if family == socket.AF_UNIX and socket_type in (socket.SOCK_STREAM, socket.SOCK_SEQPACKET):
            return self._held.create(family, kind)
        if family == socket.AF_UNIX and socket_type == socket.SOCK_DGRAM:
            return self._held.create(family, kind - socket_type + socket.SOCK_SEQPACKET, is_datagram=True)
        if (family, protocol) == (socket.AF_NETLINK, _NETLINK_SOCK_DIAG) and self._recorder.permissions.processes:
            # `ss` lists the host's sockets with this.
            own_copy = socket.socket(family, kind & ~socket.SOCK_CLOEXEC, protocol)
            return DescriptorResult(call.close_later(own_copy.detach()), close_on_exec=bool(kind & socket.SOCK_CLOEXEC))
        if self._any_host:
            # Resolvers list the machine's addresses through the routing protocol.
            if (family, protocol) == (socket.AF_NETLINK, socket.NETLINK_ROUTE):
                raise ContinueInKernel
            if family in _INTERNET and self._run_connects_itself:
                raise ContinueInKernel
            if family in _INTERNET:
                return self._held.create(family, kind, protocol)
        elif family in _INTERNET and socket_type == socket.SOCK_STREAM:
            if protocol not in (0, socket.IPPROTO_TCP):
                raise os_error(errno.EPROTONOSUPPORT)
            return self._held.create(family, kind)
        elif family in _INTERNET and protocol in _NOT_TCP:
            self._recorder.record_refusal(Refusal("host", f"hosts by {_NOT_TCP[protocol]}", ANY))
        elif family == socket.AF_NETLINK and call.program() in ("ip", "hostname"):
            self._recorder.record_refusal(Refusal("host", "the network's interfaces", ANY))
        raise os_error(errno.EACCES)

    def _listen(self, call: TrappedCall, held: HeldSocket | None) -> None:
        if not held:
            if self._any_host:
                raise ContinueInKernel
            if socket_inode(call) not in self._listening:
                raise os_error(errno.EACCES)
            return
        if held.socket.family == socket.AF_UNIX:
            self._unix.listen(call, held)
        elif self._any_host:
            held.socket.listen(call.int_argument(1))
        else:
            self._tcp.listen(call, held)
        self._listening.add(held.inode)
        self._held.drop(held)

    def _may_need_proxy(self, held: HeldSocket | None, address: bytes) -> bool:
        """Whether a run that may reach any host could be connecting to the proxy, or to the host of a credential."""
        is_new_stream = held is not None and held.socket.type == socket.SOCK_STREAM and not held.bound
        return bool(self._recorder.inspector) and is_new_stream and _address_family(address) in _INTERNET

    def _bind_or_connect_any_host(
        self, call: TrappedCall, held: HeldSocket | None, address: bytes, *, binds: bool
    ) -> None:
        """Handle `bind` or `connect` for a run that may reach any host, but still not any Unix socket."""
        if binds and held and _address_family(address) in _INTERNET:
            self._held.free_address(str(int.from_bytes(address[2:4])))
            libc.call("bind", held.socket.fileno(), address, len(address))
            held.bound = str(held.socket.getsockname()[1])
            return
        if binds or (self._run_connects_itself and _address_family(address) != socket.AF_UNIX):
            raise ContinueInKernel
        if not held:
            raise os_error(errno.EISCONN)
        if held.socket.type != socket.SOCK_STREAM:  # which never waits, and can be connected again
            libc.call("connect", held.socket.fileno(), address, len(address))
            return
        connect_in_thread(call, self._held, held, partial(_connect, address))


def _connect(address: bytes, own_copy: socket.socket) -> None:
    libc.call("connect", own_copy.fileno(), address, len(address))


def _address_family(address: bytes) -> int:
    family: int = struct.unpack_from("=H", address.ljust(2, b"\0"))[0]
    return family
