"""Makes and connects a run's TCP sockets, unless it may reach any host. No `connect` of its own is ever carried out."""

# ruff: noqa: E402
import sys

assert sys.platform == "linux"

import errno
import os
import socket
import struct
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property, partial
from typing import TYPE_CHECKING

from pyseccomp import EQ, Arg

from remit.model.hosts import Address, as_address
from remit.sandbox.child import Loopback
from remit.sandbox.filters import SOCKET_TYPE_MASK, Rule, by_number
from remit.sandbox.supervisor.call import Call, Opened, failure
from remit.sandbox.variables import LOOPBACK, PROXY
from remit.sandbox.witness import Witness

if TYPE_CHECKING:
    from remit.sandbox.egress.direct import Direct
    from remit.sandbox.egress.proxy import Proxy

CALLS = by_number({name: name for name in ("socket", "connect", "bind", "listen")})

_ADDRESS_AT = {socket.AF_INET: slice(4, 8), socket.AF_INET6: slice(8, 24)}
_LONGEST_ADDRESS = 128
_MOST_UNCONNECTED = 256
_NAME_SERVICE_PORT = 53
_ACCEPT_SECONDS = 5


def rules(any_host: bool, listens: bool) -> list[Rule]:
    calls = ("connect", "bind", "listen") if listens else ("connect",)
    return [] if any_host else [*map(Rule, calls), *(Rule("socket", (Arg(0, EQ, family),)) for family in _ADDRESS_AT)]


class Sockets:
    def __init__(self, witness: Witness, loopback: Loopback) -> None:
        self._witness = witness
        self._loopback = loopback
        self._own_server: socket.socket | None = None
        """Held to the end, so that its port does not pass to another program."""
        self._unconnected: dict[int, socket.socket] = {}
        """Our copy of each, by inode. Asking the kernel for a run's descriptor is forbidden in many containers."""

    def handle(self, call: Call) -> Opened | None:
        if CALLS[call.number] == "socket":
            return self._make(call.integer(0), call.integer(1), call.integer(2))
        {"connect": self._connect, "bind": self._bind, "listen": self._listen}[CALLS[call.number]](call)
        return None

    def close(self) -> None:
        for ours in self._unconnected.values():
            ours.close()
        if self._own_server:
            self._own_server.close()
        if "_proxy" in vars(self):
            self._proxy.close()

    @cached_property
    def _proxy(self) -> "Proxy":
        from remit.sandbox.egress.proxy import Proxy

        return Proxy(self._witness.permissions.network, self._witness.refuse)

    @cached_property
    def _direct(self) -> "Direct":
        from remit.sandbox.egress.direct import Direct

        return Direct(self._witness.permissions.network, self._witness.refuse)

    def _make(self, family: int, kind: int, protocol: int) -> Opened:
        if kind & SOCKET_TYPE_MASK != socket.SOCK_STREAM or protocol not in (0, socket.IPPROTO_TCP):
            raise failure(errno.EPROTONOSUPPORT)
        if len(self._unconnected) >= _MOST_UNCONNECTED:
            self._unconnected.pop(next(iter(self._unconnected))).close()
        ours = socket.socket(family, socket.SOCK_STREAM | kind & socket.SOCK_NONBLOCK)
        self._unconnected[os.fstat(ours.fileno()).st_ino] = ours
        return Opened(ours.fileno(), close_on_exec=bool(kind & socket.SOCK_CLOEXEC))

    def _connect(self, call: Call) -> None:
        address, port = _read_address(call)
        if (inode := os.fstat(call.file(call.integer(0))).st_ino) not in self._unconnected:
            raise failure(errno.EISCONN)
        if (str(address), port) == PROXY:
            _connect_to_service(self._unconnected.pop(inode), self._proxy.serve)
        elif str(address) == LOOPBACK and (serve := self._loopback.services.get(port)):
            _connect_to_service(self._unconnected.pop(inode), serve)
        elif self._is_own_server(address, port) or self._direct.allows(address, port):
            call.defer(partial(_connect_to_host, self._unconnected.pop(inode), address, port))
        elif port == _NAME_SERVICE_PORT:
            _connect_to_service(self._unconnected.pop(inode), self._direct.serve_names)
        else:
            self._witness.refuse(self._direct.refusal(address, port))
            raise failure(errno.EACCES)

    def _bind(self, call: Call) -> None:
        (address, port), inode = _read_address(call), os.fstat(call.file(call.integer(0))).st_ino
        if self._own_server or str(address) != LOOPBACK or inode not in self._unconnected:
            raise failure(errno.EACCES)
        if port:  # it could pass for a service of this machine
            raise failure(errno.EADDRINUSE)
        self._unconnected[inode].bind((LOOPBACK, 0))
        self._own_server = self._unconnected.pop(inode)

    def _listen(self, call: Call) -> None:
        ours, theirs = self._own_server, os.fstat(call.file(call.integer(0)))
        if not ours or not os.path.samestat(os.fstat(ours.fileno()), theirs):
            raise failure(errno.EACCES)
        ours.listen(call.integer(1))

    def _is_own_server(self, address: Address, port: int) -> bool:
        ours = self._own_server
        is_listening = ours and ours.getsockopt(socket.SOL_SOCKET, socket.SO_ACCEPTCONN)
        return bool(ours and is_listening and ours.getsockname() == (str(address), port))


def _read_address(call: Call) -> tuple[Address, int]:
    packed = call.memory(1, max(0, min(call.integer(2), _LONGEST_ADDRESS))).ljust(_LONGEST_ADDRESS, b"\0")
    (family,), (port,) = struct.unpack_from("=H", packed), struct.unpack_from("!H", packed, 2)
    if family not in _ADDRESS_AT or not (address := as_address(socket.inet_ntop(family, packed[_ADDRESS_AT[family]]))):
        raise failure(errno.EAFNOSUPPORT)
    return address, port


def _connect_to_host(ours: socket.socket, address: Address | str, port: int) -> None:
    with ours:
        ours.connect((_spelled_for(ours, address), port))


def _spelled_for(ours: socket.socket, address: Address | str) -> str:
    return f"::ffff:{address}" if ours.family == socket.AF_INET6 and "." in str(address) else str(address)


def _connect_to_service(ours: socket.socket, serve: Callable[[socket.socket], None]) -> None:
    """Through a listener that lasts for this one connection, so that nobody else on the machine can use the grant."""
    is_v6_only = ours.family == socket.AF_INET6 and ours.getsockopt(socket.IPPROTO_IPV6, socket.IPV6_V6ONLY)
    loopback, family = ("::1", socket.AF_INET6) if is_v6_only else ("127.0.0.1", socket.AF_INET)
    with ours, socket.create_server((loopback, 0), family=family) as listener:
        listener.settimeout(_ACCEPT_SECONDS)
        with suppress(BlockingIOError):
            ours.connect((_spelled_for(ours, loopback), listener.getsockname()[1]))
        while True:
            served, peer = listener.accept()
            if peer[:2] == (loopback, ours.getsockname()[1]):
                return serve(served)
            served.close()
