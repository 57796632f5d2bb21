"""Connects the TCP sockets of a run that has a list of hosts, and lets it listen on loopback."""

# ruff: noqa: E402
import sys

assert sys.platform == "linux"

import errno
import socket
import struct
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cached_property, partial
from typing import TYPE_CHECKING, NoReturn

from remit.model.access.hosts import Address, as_address, refusal_of
from remit.model.access.sockets import FREE_PORT, port_in_words
from remit.model.outcome import Refusal
from remit.sandbox.access_recorder import AccessRecorder
from remit.sandbox.linux.supervisor.call import Call, failure
from remit.sandbox.linux.supervisor.held_sockets import Held, HeldSockets
from remit.sandbox.policy.variables import LOOPBACK, PROXY
from remit.sandbox.processes.child import Loopback

if TYPE_CHECKING:
    from remit.sandbox.egress.direct import Direct
    from remit.sandbox.egress.proxy import Proxy

_ADDRESS_AT = {socket.AF_INET: slice(4, 8), socket.AF_INET6: slice(8, 24)}
_NAME_SERVICE_PORT = 53
_ACCEPT_SECONDS = 5
_LISTENING = "0A"


class TcpSockets:
    def __init__(
        self,
        witness: AccessRecorder,
        loopback: Loopback,
        held: HeldSockets,
        private_socket: Callable[[int], socket.socket] | None,
    ) -> None:
        self._witness, self._loopback, self._held, self._private_socket = witness, loopback, held, private_socket
        self._private_ports: set[int] = set()
        self._free_ports: set[int] = set()
        """The machine's ports that the kernel has chosen for the run."""
        self._servers: set[int] = set()
        """The inodes of the run's listening sockets on the machine's loopback."""
        self._may_listen_once = loopback.may_listen

    def close(self) -> None:
        if "_proxy" in vars(self):
            self._proxy.close()

    def connect(self, call: Call, held: Held, packed: bytes) -> None:
        address, port = _unpacked(packed)
        is_local = address.is_loopback or address.is_unspecified
        serve = self._loopback.services.get(port) if str(address) == LOOPBACK else None
        if (str(address), port) == PROXY:
            serve = self._proxy.serve
        if not serve and is_local and port in self._private_ports:
            held = self._on_network(call, held, private=True)
            connect_later(call, self._held, held, partial(_connect, address, port))
        if not (serve or self._direct.allows(address, port) or (is_local and self._is_own_server(address, port))):
            if port != _NAME_SERVICE_PORT:
                self._refuse(address, port, is_local=is_local)
            serve = self._direct.serve_names
        held = self._on_network(call, held, private=False)
        if not serve:
            connect_later(call, self._held, held, partial(_connect, address, port))
        _connect_to_service(self._held.take(held), serve)

    def bind(self, call: Call, held: Held, packed: bytes) -> None:
        """A socket that is bound to a port of the kernel's choice may only be a probe, so `listen` judges that one."""
        address, port = _unpacked(packed)
        is_local = address.is_loopback or address.is_unspecified
        asked = FREE_PORT if not port or port in self._free_ports else str(port)
        is_granted = is_local and not {asked, str(port)}.isdisjoint(self._witness.permissions.listen)
        is_private = is_local and self._private_socket is not None and not is_granted
        if not (is_granted or is_private or asked == FREE_PORT):
            self._refuse_listening(asked, is_local=is_local)
        self._held.free(str(port))
        held = self._on_network(call, held, private=is_private)
        if address.is_unspecified and not is_private:
            is_v6_only = held.socket.family == socket.AF_INET6 and _is_v6_only(held.socket)
            held.socket.bind((_spelled_for(held.socket, "::1" if is_v6_only else LOOPBACK), port))
        else:
            held.socket.bind((_spelled_for(held.socket, address), port))
        port = held.socket.getsockname()[1]
        held.bound = str(port)
        if is_private or asked == FREE_PORT:
            (self._private_ports if is_private else self._free_ports).add(port)

    def listen(self, call: Call, held: Held) -> None:
        if not held.bound:
            raise failure(errno.EACCES)
        host, port = held.socket.getsockname()[:2]
        if not held.is_private:
            asked, is_local = FREE_PORT if port in self._free_ports else str(port), _is_loopback(host)
            if is_local and asked == FREE_PORT and self._may_listen_once:
                self._may_listen_once = False
            elif not is_local or {asked, str(port)}.isdisjoint(self._witness.permissions.listen):
                self._refuse_listening(asked, is_local=is_local)
            self._servers.add(held.inode)
        held.socket.listen(call.integer(1))
        # A script starts its server, and tries it until it answers.
        self._witness.withdraw(lambda each: each.kind == "host" and each.target == f"{LOOPBACK}:{port}")

    @cached_property
    def _proxy(self) -> "Proxy":
        from remit.sandbox.egress.proxy import Proxy

        return Proxy(self._witness.permissions.network, self._witness.refuse)

    @cached_property
    def _direct(self) -> "Direct":
        from remit.sandbox.egress.direct import Direct

        return Direct(self._witness.permissions.network, self._witness.refuse)

    def _on_network(self, call: Call, held: Held, *, private: bool) -> Held:
        """The socket, or one that takes its place on the right network. One bound to loopback can reach no host."""
        if private and self._private_socket:
            new = None if held.is_private else self._private_socket(held.socket.family)
        else:
            new = socket.socket(held.socket.family) if held.is_private or held.bound else None
        return self._held.swap(call, held, new, is_private=private) if new else held

    def _is_own_server(self, address: Address, port: int) -> bool:
        found = set(_listeners(address, port)) if self._servers else set()
        return bool(found) and found <= self._servers

    def _refuse(self, address: Address, port: int, *, is_local: bool) -> NoReturn:
        if not is_local or any(_listeners(address, port)):
            self._witness.refuse(self._direct.refusal(address, port))
            raise failure(errno.EACCES)
        # Nobody is there. Programs try both of localhost's addresses, so one name stands for the two.
        is_own = port in self._free_ports or str(port) in self._witness.permissions.listen
        is_granted = any(self._direct.allows(each, port) for each in map(as_address, (LOOPBACK, "::1")) if each)
        if not (is_own or is_granted):
            self._witness.refuse(refusal_of(LOOPBACK, port), may_be_withdrawn=True)
        raise failure(errno.ECONNREFUSED)

    def _refuse_listening(self, port: str, *, is_local: bool) -> NoReturn:
        where = "" if is_local else " of the network"
        self._witness.refuse(Refusal("listen", port_in_words(port) + where, port if is_local else None))
        raise failure(errno.EACCES)


def connect_later(call: Call, sockets: HeldSockets, held: Held, connect: Callable[[socket.socket], None]) -> NoReturn:
    """Connect in a thread of its own. A socket that fails to can be tried again."""
    ours = sockets.take(held)

    def work() -> None:
        try:
            connect(ours)
        except OSError as error:
            ours.close() if error.errno == errno.EINPROGRESS else sockets.put_back(held)
            raise
        ours.close()

    call.defer(work)


def _unpacked(packed: bytes) -> tuple[Address, int]:
    packed = packed.ljust(24, b"\0")
    (family,), (port,) = struct.unpack_from("=H", packed), struct.unpack_from("!H", packed, 2)
    if family not in _ADDRESS_AT or not (address := as_address(socket.inet_ntop(family, packed[_ADDRESS_AT[family]]))):
        raise failure(errno.EAFNOSUPPORT)
    return address, port


def _listeners(address: Address, port: int) -> Iterator[int]:
    """The inodes of the machine's sockets that might take a connection to this local address."""
    for family, table in ((socket.AF_INET, "tcp"), (socket.AF_INET6, "tcp6")):
        with suppress(OSError), open(f"/proc/self/net/{table}") as lines:
            for fields in map(str.split, lines):
                if fields[3] == _LISTENING and int(fields[1][-4:], 16) == port:
                    words = [int(fields[1][at : at + 8], 16) for at in range(0, len(fields[1]) - 5, 8)]
                    bound = as_address(socket.inet_ntop(family, struct.pack(f"={len(words)}I", *words)))
                    if bound and (bound == address or bound.is_unspecified or address.is_unspecified):
                        yield int(fields[9])


def _is_loopback(host: str) -> bool:
    address = as_address(host)
    return address is not None and address.is_loopback


def _is_v6_only(ours: socket.socket) -> bool:
    return bool(ours.getsockopt(socket.IPPROTO_IPV6, socket.IPV6_V6ONLY))


def _connect(address: Address, port: int, ours: socket.socket) -> None:
    ours.connect((_spelled_for(ours, address), port))


def _spelled_for(ours: socket.socket, address: Address | str) -> str:
    return f"::ffff:{address}" if ours.family == socket.AF_INET6 and "." in str(address) else str(address)


def _connect_to_service(ours: socket.socket, serve: Callable[[socket.socket], None]) -> None:
    """Through a listener that lasts for this one connection, so that nobody else on the machine can use the grant."""
    is_v6_only = ours.family == socket.AF_INET6 and _is_v6_only(ours)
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
