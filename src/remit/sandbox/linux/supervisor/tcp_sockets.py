"""Handles `connect`, `bind` and `listen` on TCP sockets, for a run that may not reach every host."""

# ruff: noqa: E402
import sys

assert sys.platform == "linux"

import errno
import socket
import struct
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cached_property, partial
from ipaddress import ip_address
from typing import TYPE_CHECKING, NoReturn

from remit.model.access.hosts import Address, parse_ip_address
from remit.model.access.sockets import FREE_PORT, describe_port
from remit.model.outcome import Refusal
from remit.model.refusals import make_host_refusal
from remit.sandbox.access_recorder import AccessRecorder
from remit.sandbox.linux.supervisor.call import TrappedCall, os_error
from remit.sandbox.linux.supervisor.held_sockets import HeldSocket, HeldSockets
from remit.sandbox.policy.variables import LOOPBACK, PROXY
from remit.sandbox.processes.child import LoopbackAccess

if TYPE_CHECKING:
    from remit.sandbox.egress.direct import DirectAccess
    from remit.sandbox.egress.proxy import EgressProxy

_ADDRESS_BYTES = {socket.AF_INET: slice(4, 8), socket.AF_INET6: slice(8, 24)}
_DNS_PORT = 53
_ACCEPT_SECONDS = 5
_TCP_LISTEN = "0A"
"""The state of a listening socket in /proc/net/tcp."""


class TcpHandler:
    """Connects a run to its granted hosts, Remit's services and its own servers, and lets it listen on loopback."""

    def __init__(
        self,
        recorder: AccessRecorder,
        loopback: LoopbackAccess,
        held: HeldSockets,
        new_private_socket: Callable[[int], socket.socket] | None,
    ) -> None:
        self._recorder, self._loopback, self._held = recorder, loopback, held
        self._new_private_socket = new_private_socket
        self._private_ports: set[int] = set()
        """The ports that the run has bound in its own network namespace."""
        self._ephemeral_ports: set[int] = set()
        """The host's ports that the kernel has chosen for the run."""
        self._listener_inodes: set[int] = set()
        """The run's listening sockets on the host's loopback."""
        self._may_listen_once = loopback.may_listen

    def close(self) -> None:
        if "_proxy" in vars(self):
            self._proxy.close()

    def connect(self, call: TrappedCall, held: HeldSocket, sockaddr: bytes) -> None:
        """Connect the socket, or record a refusal. Remit itself answers at the proxy's address and on the DNS port."""
        address, port = parse_sockaddr(sockaddr)
        is_local = address.is_loopback or address.is_unspecified
        serve = self._loopback.services.get(port) if str(address) == LOOPBACK else None
        if (str(address), port) == PROXY:
            serve = self._proxy.serve
        if not serve and is_local and port in self._private_ports:
            held = self._move_to_network(call, held, private=True)
            connect_in_thread(call, self._held, held, partial(_connect, address, port))
        if not serve and self._recorder.inspector and not (is_local and self._is_own_server(address, port)):
            serve = self._find_inspected_service(address, port)
        if not (serve or self._direct.is_allowed(address, port) or (is_local and self._is_own_server(address, port))):
            if port != _DNS_PORT:
                self._refuse_connection(address, port, is_local=is_local)
            serve = self._direct.serve_dns
        held = self._move_to_network(call, held, private=False)
        if not serve:
            connect_in_thread(call, self._held, held, partial(_connect, address, port))
        _connect_to_service(self._held.take(held), serve)

    def bind(self, call: TrappedCall, held: HeldSocket, sockaddr: bytes) -> None:
        """Bind the socket: on the host's loopback for a granted port, or else in the run's own network.

        A program may bind to port 0 only to find a free port, so that case is left for `listen` to check.
        """
        address, port = parse_sockaddr(sockaddr)
        is_local = address.is_loopback or address.is_unspecified
        requested = FREE_PORT if not port or port in self._ephemeral_ports else str(port)
        is_granted = is_local and not {requested, str(port)}.isdisjoint(self._recorder.permissions.listen)
        is_private = is_local and self._new_private_socket is not None and not is_granted
        if not (is_granted or is_private or requested == FREE_PORT):
            self._refuse_listening(requested, is_local=is_local)
        self._held.free_address(str(port))
        held = self._move_to_network(call, held, private=is_private)
        if address.is_unspecified and not is_private:
            is_v6_only = held.socket.family == socket.AF_INET6 and _is_v6_only(held.socket)
            held.socket.bind((_format_address(held.socket, "::1" if is_v6_only else LOOPBACK), port))
        else:
            held.socket.bind((_format_address(held.socket, address), port))
        port = held.socket.getsockname()[1]
        held.bound = str(port)
        if is_private or requested == FREE_PORT:
            (self._private_ports if is_private else self._ephemeral_ports).add(port)

    def listen(self, call: TrappedCall, held: HeldSocket) -> None:
        """Listen on a bound socket. On the host's network that must be on loopback, at a port that is allowed."""
        if not held.bound:
            raise os_error(errno.EACCES)
        host, port = held.socket.getsockname()[:2]
        if not held.is_private:
            requested, is_local = FREE_PORT if port in self._ephemeral_ports else str(port), _is_loopback(host)
            if is_local and requested == FREE_PORT and self._may_listen_once:
                self._may_listen_once = False
            elif not is_local or {requested, str(port)}.isdisjoint(self._recorder.permissions.listen):
                self._refuse_listening(requested, is_local=is_local)
            self._listener_inodes.add(held.inode)
        held.socket.listen(call.int_argument(1))
        # A script starts its server and polls it until it answers, so the earlier failures were no refusals.
        self._recorder.withdraw_refusals(
            lambda refusal: refusal.kind == "host" and refusal.target == f"{LOOPBACK}:{port}"
        )

    @cached_property
    def _proxy(self) -> "EgressProxy":
        from remit.sandbox.egress.proxy import EgressProxy

        return EgressProxy(
            self._recorder.permissions.network,
            self._recorder.record_refusal,
            inspector=self._recorder.inspector,
            warn=self._recorder.record_network_warning,
        )

    @cached_property
    def _direct(self) -> "DirectAccess":
        from remit.sandbox.egress.direct import DirectAccess

        return DirectAccess(self._recorder.permissions.network, self._recorder.record_refusal)

    def _find_inspected_service(self, address: Address, port: int) -> Callable[[socket.socket], None] | None:
        """Return what has the proxy serve a connection to this address, if an inspected host may be there."""
        inspector, names = self._recorder.inspector, self._direct.get_names(address)
        if address.is_unspecified:  # which Linux connects to loopback
            address = ip_address(LOOPBACK if address.version == 4 else "::1")
        if not inspector or (port == _DNS_PORT and not names and not self._direct.is_allowed(address, port)):
            return None
        destination = inspector.find_destination(address, port, names)
        return partial(self._proxy.serve_direct, destination) if destination else None

    def _move_to_network(self, call: TrappedCall, held: HeldSocket, *, private: bool) -> HeldSocket:
        """Return the socket, or its replacement in the right network namespace.

        For the host's network a bound socket is replaced too, since one that is bound to loopback can reach no host.
        """
        if private and self._new_private_socket:
            new = None if held.is_private else self._new_private_socket(held.socket.family)
        else:
            new = socket.socket(held.socket.family) if held.is_private or held.bound else None
        return self._held.replace(call, held, new, is_private=private) if new else held

    def _is_own_server(self, address: Address, port: int) -> bool:
        """Whether something listens at this local address, and every such listener is the run's."""
        found = set(_find_listeners(address, port)) if self._listener_inodes else set()
        return bool(found) and found <= self._listener_inodes

    def _refuse_connection(self, address: Address, port: int, *, is_local: bool) -> NoReturn:
        if not is_local or any(_find_listeners(address, port)):
            self._recorder.record_refusal(self._direct.explain_refusal(address, port))
            raise os_error(errno.EACCES)
        # Nothing listens there. Programs try both of localhost's addresses, so one name stands for the two.
        is_own = port in self._ephemeral_ports or str(port) in self._recorder.permissions.listen
        is_granted = any(
            self._direct.is_allowed(loopback, port) for loopback in map(parse_ip_address, (LOOPBACK, "::1")) if loopback
        )
        if not (is_own or is_granted):
            self._recorder.record_refusal(make_host_refusal(LOOPBACK, port), may_be_withdrawn=True)
        raise os_error(errno.ECONNREFUSED)

    def _refuse_listening(self, port: str, *, is_local: bool) -> NoReturn:
        where = "" if is_local else " of the network"
        self._recorder.record_refusal(Refusal("listen", describe_port(port) + where, port if is_local else None))
        raise os_error(errno.EACCES)


def connect_in_thread(
    call: TrappedCall, sockets: HeldSockets, held: HeldSocket, connect: Callable[[socket.socket], None]
) -> NoReturn:
    """Connect a socket in a thread of its own, which responds to the call. A socket that fails can be tried again."""
    own_copy = sockets.take(held)

    def work() -> None:
        try:
            connect(own_copy)
        except OSError as error:
            own_copy.close() if error.errno == errno.EINPROGRESS else sockets.put_back(held)
            raise
        own_copy.close()

    call.defer(work)


def parse_sockaddr(sockaddr: bytes) -> tuple[Address, int]:
    sockaddr = sockaddr.ljust(24, b"\0")
    (family,), (port,) = struct.unpack_from("=H", sockaddr), struct.unpack_from("!H", sockaddr, 2)
    if family not in _ADDRESS_BYTES or not (
        address := parse_ip_address(socket.inet_ntop(family, sockaddr[_ADDRESS_BYTES[family]]))
    ):
        raise os_error(errno.EAFNOSUPPORT)
    return address, port


def _find_listeners(address: Address, port: int) -> Iterator[int]:
    """Yield the inodes of the host's sockets that might accept a connection to this local address."""
    for family, table in ((socket.AF_INET, "tcp"), (socket.AF_INET6, "tcp6")):
        with suppress(OSError), open(f"/proc/self/net/{table}") as lines:
            for fields in map(str.split, lines):
                if fields[3] == _TCP_LISTEN and int(fields[1][-4:], 16) == port:
                    words = [int(fields[1][offset : offset + 8], 16) for offset in range(0, len(fields[1]) - 5, 8)]
                    bound = parse_ip_address(socket.inet_ntop(family, struct.pack(f"={len(words)}I", *words)))
                    if bound and (bound == address or bound.is_unspecified or address.is_unspecified):
                        yield int(fields[9])


def _is_loopback(host: str) -> bool:
    address = parse_ip_address(host)
    return address is not None and address.is_loopback


def _is_v6_only(own_copy: socket.socket) -> bool:
    return bool(own_copy.getsockopt(socket.IPPROTO_IPV6, socket.IPV6_V6ONLY))


def _connect(address: Address, port: int, own_copy: socket.socket) -> None:
    own_copy.connect((_format_address(own_copy, address), port))


def _format_address(own_copy: socket.socket, address: Address | str) -> str:
    """Return the address as this socket takes it: IPv4-mapped, for an IPv4 address on an IPv6 socket."""
    return f"::ffff:{address}" if own_copy.family == socket.AF_INET6 and "." in str(address) else str(address)


def _connect_to_service(own_copy: socket.socket, serve: Callable[[socket.socket], None]) -> None:
    """Connect the run's socket to one of Remit's services, and hand the other end to `serve`.

    The listener lasts for this one connection, so that nobody else on the machine can use the run's grant.
    """
    is_v6_only = own_copy.family == socket.AF_INET6 and _is_v6_only(own_copy)
    loopback, family = ("::1", socket.AF_INET6) if is_v6_only else ("127.0.0.1", socket.AF_INET)
    with own_copy, socket.create_server((loopback, 0), family=family) as listener:
        listener.settimeout(_ACCEPT_SECONDS)
        with suppress(BlockingIOError):
            own_copy.connect((_format_address(own_copy, loopback), listener.getsockname()[1]))
        while True:
            accepted, peer = listener.accept()
            if peer[:2] == (loopback, own_copy.getsockname()[1]):
                return serve(accepted)
            accepted.close()
