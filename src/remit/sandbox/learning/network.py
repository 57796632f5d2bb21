"""Collects the hosts, Unix sockets and ports that a grant would need for a traced run's socket calls."""

# ruff: noqa: E402
import sys

assert sys.platform == "linux"

import errno
import os
import re
import socket
import stat
import struct
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Literal, TypeVar

from remit.model.access.hosts import RESERVED_WORDS, Address, format_host_port, is_public, parse_ip_address
from remit.model.access.sockets import ABSTRACT, FREE_PORT
from remit.model.text.storable import is_storable
from remit.sandbox.access_recorder import Write, WriteKind
from remit.sandbox.learning import host_names
from remit.sandbox.learning.files import FileNeeds
from remit.sandbox.learning.job_text import JobText
from remit.sandbox.learning.obstacles import CannotLearn, quote_path
from remit.sandbox.learning.stable_paths import ProposalRules
from remit.sandbox.learning.traced_call import REAL_VIEW, OnResult, TracedCall
from remit.sandbox.linux.seccomp import SOCKET_TYPE_MASK
from remit.sandbox.linux.supervisor.resolve_path import resolve_for_caller
from remit.sandbox.linux.supervisor.tcp_sockets import parse_sockaddr
from remit.sandbox.linux.supervisor.unix_sockets import parse_socket_name
from remit.sandbox.policy.incidental import is_browser, is_browser_vendor_host, is_name_service
from remit.sandbox.policy.paths import is_within

TOO_MANY_HOSTS = "It reaches too many hosts to list, and Remit never proposes `network: any`."

_NEEDS_ANY = "which needs `network: any`, and Remit never proposes that."
_DNS_PORT, _NETLINK_SOCK_DIAG = 53, 4
_MOST_REMEMBERED = 5000
_NO_ROUTE = (-errno.ENETUNREACH, -errno.EADDRNOTAVAIL, -errno.EAFNOSUPPORT)
_DNS_TOOLS = ("dig", "host", "nslookup", "drill")
_Layout = Literal["buffer", "vector", "message"]
T = TypeVar("T")


@dataclass
class _ReachedAddress:
    """An address and port that the run connected to."""

    names: set[str] = field(default_factory=set)
    """The names by which the run knew it. The address itself is among them if the run wrote it out."""
    was_looked_up: bool = True
    """Whether each name came from a name server, so that the sandbox will know the address by that name."""
    connections: int = 0


@dataclass
class _InspectedSocket:
    """A socket whose traffic is read for names."""

    kind: Literal["dns", "resolved", "tcp", "udp"]
    peer: tuple[Address, int] | None = None
    question: str | None = None


class NetworkNeeds:
    """The hosts, sockets and ports that a run needs. Methods raise CannotLearn."""

    def __init__(self, files: FileNeeds, rules: ProposalRules, text: JobText) -> None:
        self.sockets: set[str] = set()
        self.own_abstract_sockets: set[str] = set()
        self.proxied_hosts: set[str] = set()
        self.setup_hosts: set[str] = set()
        self._files, self._rules, self._text = files, rules, text
        self._destinations: dict[tuple[Address, int], _ReachedAddress] = {}
        self._names: dict[Address, str] = {}
        """For each address, the name whose lookup gave it last."""
        self._conversations: dict[int, dict[int, _InspectedSocket]] = {}
        """By descriptor, which is quick to rule out, and then by the socket's inode."""
        self._own_socket_files: set[str] = set()
        self._bound: dict[int, tuple[Address, int]] = {}
        """The address that each TCP socket asked for, by inode."""
        self._free_ports: set[int] = set()
        """The ports that the kernel chose for the run."""
        self._listening: set[int] = set()
        self._accepted = 0
        self._has_browser = False

    def build_handlers(self) -> dict[str, Callable[[TracedCall], OnResult | None]]:
        """Return, by name, what to do at the entry to each socket call."""
        return {
            "connect": self._observe_connect,
            "bind": self._observe_bind,
            "listen": self._observe_listen,
            "getsockname": self._observe_own_address,
            **dict.fromkeys(("accept", "accept4"), self._observe_accept),
            "sendto": self._observe_sendto,
            **dict.fromkeys(("sendmsg", "sendmmsg"), self._observe_sendmsg),
            "write": partial(self._observe_send, "buffer"),
            "writev": partial(self._observe_send, "vector"),
            **dict.fromkeys(("read", "recvfrom"), partial(self._observe_receive, "buffer")),
            "recvmsg": partial(self._observe_receive, "message"),
            "close": self._forget_conversation,
        }

    def list_hosts(self) -> set[str]:
        """Return the entries for `network`. A private address is listed beside its name, as the sandbox demands."""
        entries, reached = set(), set()
        for (address, port), destination in self._destinations.items():
            if self._is_own_server(address, port):
                continue
            names = destination.names or {"localhost" if str(address) in ("127.0.0.1", "::1") else str(address)}
            reached |= names
            if names := {name for name in names if not self._is_in_passing(name)}:
                needs_address = not (destination.was_looked_up and is_public(address)) and names != {"localhost"}
                entries |= {format_host_port(host, port) for host in (*names, *([str(address)] * needs_address))}
        # A name that was only looked up must be granted too, or it would not be found.
        return entries | {name for name in set(self._names.values()) - reached if not self._is_in_passing(name)}

    def end_setup(self) -> None:
        """Move the hosts that have been reached so far to `setup_hosts`."""
        self.setup_hosts, self._names = self.list_hosts(), {}
        self._destinations = {key: each for key, each in self._destinations.items() if self._is_own_server(*key)}

    def list_ports(self, *, has_own_loopback: bool) -> set[str]:
        """Return the entries for `listen`. On a loopback of its own, a run needs none to serve only itself."""
        own = {key[1]: each.connections for key, each in self._destinations.items() if self._is_own_server(*key)}
        has_visitors = self._accepted > sum(own.values())
        return {
            FREE_PORT if port in self._free_ports else str(port)
            for port in self._listening
            if has_visitors or not has_own_loopback or not (port in own or port in self._free_ports or not port)
        }

    def is_for_listing_sockets(self, call: TracedCall) -> bool:
        """Whether a call of `socket` makes the kind with which `ss` lists the machine's sockets."""
        return (call.int_argument(0), call.int_argument(2)) == (socket.AF_NETLINK, _NETLINK_SOCK_DIAG)

    def observe_new_socket(self, call: TracedCall) -> None:
        family, kind, protocol = call.int_argument(0), call.int_argument(1) & SOCKET_TYPE_MASK, call.int_argument(2)
        is_internet = family in (socket.AF_INET, socket.AF_INET6)
        is_raw = is_internet and (kind == socket.SOCK_RAW or protocol in (socket.IPPROTO_ICMP, socket.IPPROTO_ICMPV6))
        is_about_interfaces = (family, protocol) == (socket.AF_NETLINK, socket.NETLINK_ROUTE) and call.program() in (
            "ip",
            "hostname",
        )
        if is_raw or is_about_interfaces or (is_internet and call.program() in _DNS_TOOLS):
            raise CannotLearn(f"It runs {quote_path(call.program())}, {_NEEDS_ANY}")

    def _is_in_passing(self, name: str) -> bool:
        is_own_name = name == socket.gethostname().lower() and not self._text.mentions(name)
        return name in RESERVED_WORDS or is_own_name or (self._has_browser and is_browser_vendor_host(name))

    def _is_own_server(self, address: Address, port: int) -> bool:
        is_local = address.is_loopback or address.is_unspecified
        return is_local and (port in self._listening or port in self._free_ports)

    def _observe_connect(self, call: TracedCall) -> OnResult | None:
        sockaddr = call.read_memory(call.arguments[1], call.int_argument(2))
        if _family(sockaddr) == socket.AF_UNIX:
            return self._plan_unix_socket(call, sockaddr)
        address, port = parse_sockaddr(sockaddr)
        if port == _DNS_PORT or not _is_tcp(call):
            # The C library connects a UDP socket only to choose among addresses, and sends nothing.
            self._start_conversation(call, _InspectedSocket("dns" if port == _DNS_PORT else "udp", (address, port)))
            return None
        return lambda result: None if result in _NO_ROUTE else self._record_connection(call, address, port)

    def _record_connection(self, call: TracedCall, address: Address, port: int) -> None:
        if len(self._destinations) >= _MOST_REMEMBERED:
            raise CannotLearn(TOO_MANY_HOSTS)
        self._has_browser |= is_browser(call)
        destination = self._destinations.setdefault((address, port), _ReachedAddress())
        destination.connections += 1
        if name := self._names.get(address):
            destination.names.add(name)
        else:
            candidates = (*self._hosts_file.get(address, ()), str(address))
            written = [name for name in candidates if _is_in_arguments(name, call)]
            destination.names.update((written or list(filter(self._text.mentions, candidates)))[:1])
            destination.was_looked_up = False
        self._start_conversation(call, _InspectedSocket("tcp", (address, port)))

    def _is_written_out(self, host: str, call: TracedCall) -> bool:
        return _is_in_arguments(host, call) or self._text.mentions(host)

    def _record_lookup(self, call: TracedCall, name: str, addresses: list[Address]) -> None:
        if len(self._names) >= _MOST_REMEMBERED:
            raise CannotLearn(TOO_MANY_HOSTS)
        self._has_browser |= is_browser(call)
        # The resolver may have added a search domain, which it does not do for a confined run.
        short = name.partition(".")[0]
        is_short = not self._is_written_out(name, call) and name.partition(".")[2] in self._search_domains
        self._names |= dict.fromkeys(addresses, short if is_short and self._is_written_out(short, call) else name)

    @cached_property
    def _hosts_file(self) -> dict[Address, list[str]]:
        return host_names.read_hosts_file()

    @cached_property
    def _search_domains(self) -> list[str]:
        return host_names.read_search_domains()

    def _plan_unix_socket(self, call: TracedCall, sockaddr: bytes) -> OnResult | None:
        if (name := parse_socket_name(sockaddr[2:])).startswith("\0"):
            target = ABSTRACT + name[1:]
        elif name and (resolved := resolve_for_caller(call, REAL_VIEW, name, follow=True)):
            target = resolved.host_path
        else:
            return None
        if "/systemd/resolve/" in target:
            self._start_conversation(call, _InspectedSocket("resolved"))
        is_own = (
            target in self._own_socket_files or target in self.own_abstract_sockets or self._rules.is_private(target)
        )
        if is_own or is_name_service(target) or is_browser(call) or len(self.sockets) >= _MOST_REMEMBERED:
            return None

        def on_result(result: int) -> None:
            is_there = not target.startswith(ABSTRACT) and stat.S_ISSOCK(os.stat(target).st_mode)
            if result < 0 and (result == -errno.EACCES or not is_there):
                return
            if is_within(target, self._rules.remit_home) or not is_storable(target):
                raise CannotLearn(f"It connects to the socket {quote_path(target)}, which no grant can name.")
            self.sockets.add(target)

        return on_result

    def _observe_bind(self, call: TracedCall) -> OnResult | None:
        sockaddr = call.read_memory(call.arguments[1], call.int_argument(2))
        if len(self._own_socket_files) + len(self.own_abstract_sockets) >= _MOST_REMEMBERED:
            return None
        if _family(sockaddr) != socket.AF_UNIX:
            if _is_tcp(call):
                _put_bounded(self._bound, _inode(call), parse_sockaddr(sockaddr))
        elif (name := parse_socket_name(sockaddr[2:])).startswith("\0"):
            self.own_abstract_sockets.add(ABSTRACT + name[1:])
        elif name and (resolved := resolve_for_caller(call, REAL_VIEW, name, follow=False)):
            self._own_socket_files.add(resolved.host_path)
            return self._files.plan_writes([Write(WriteKind.CREATE, resolved.host_path)], call)
        return None

    def _observe_own_address(self, call: TracedCall) -> OnResult | None:
        """Learn which port the kernel has chosen, at the call by which the program does."""
        if not (bound := self._bound.get(_inode(call))) or bound[1]:
            return None
        return lambda _: self._free_ports.add(parse_sockaddr(call.read_memory(call.arguments[1], 16))[1])

    def _observe_listen(self, call: TracedCall) -> None:
        if bound := self._bound.get(_inode(call)):
            address, port = bound
            if not (address.is_loopback or address.is_unspecified):
                raise CannotLearn(f"It listens at {format_host_port(str(address), port)}, {_NEEDS_ANY}")
            self._listening.add(port)

    def _observe_accept(self, call: TracedCall) -> OnResult | None:
        def on_result(result: int) -> None:
            self._accepted += result >= 0

        return on_result if _inode(call) in self._bound else None

    def _observe_sendto(self, call: TracedCall) -> OnResult | None:
        return self._observe_datagram(call, call.arguments[4], call.int_argument(5), "buffer")

    def _observe_sendmsg(self, call: TracedCall) -> OnResult | None:
        name, size = struct.unpack_from("=QI", call.read_buffer(1, 12))
        return self._observe_datagram(call, name, size, "message")

    def _observe_datagram(self, call: TracedCall, name: int, size: int, layout: _Layout) -> OnResult | None:
        """Observe a send that may have an address of its own."""
        sockaddr = call.read_memory(name, size) if name else b""
        if _family(sockaddr) == socket.AF_UNIX:
            return self._plan_unix_socket(call, sockaddr)
        if _family(sockaddr) in (socket.AF_INET, socket.AF_INET6):
            peer = parse_sockaddr(sockaddr)
            if peer[1] != _DNS_PORT and _is_tcp(call):  # TCP Fast Open
                self._record_connection(call, *peer)
            else:
                self._start_conversation(call, _InspectedSocket("dns" if peer[1] == _DNS_PORT else "udp", peer))
        self._observe_send(layout, call)
        return None

    def _observe_send(self, layout: _Layout, call: TracedCall) -> None:
        if not (conversation := self._find_conversation(call)) or conversation.kind == "dns":
            return
        data = _read_data(call, layout)
        if not conversation.peer:
            conversation.question = host_names.parse_resolved_question(data)
            return
        address, port = conversation.peer
        self._forget_conversation(call)
        if conversation.kind == "udp":
            if not is_browser(call):  # which falls back on TCP
                raise CannotLearn(f"It sends UDP to {format_host_port(str(address), port)}, {_NEEDS_ANY}")
        elif proxied := host_names.find_proxied_host(data):
            self.proxied_hosts.update([proxied] if len(self.proxied_hosts) < _MOST_REMEMBERED else [])
        elif not (destination := self._destinations[address, port]).names:
            name = host_names.find_requested_host(data)
            destination.names.update([name] if name else [])
            # A cache such as nscd gave the address, where a confined run asks a name server.
            destination.was_looked_up = address not in self._hosts_file and not parse_ip_address(name)

    def _observe_receive(self, layout: _Layout, call: TracedCall) -> OnResult | None:
        if not (conversation := self._find_conversation(call)) or conversation.kind not in ("dns", "resolved"):
            return None

        def on_result(size: int) -> None:
            data = _read_data(call, layout, size) if size > 0 else b""
            if conversation.question:
                self._record_lookup(call, conversation.question, host_names.parse_resolved_answer(data))
            # Over TCP, a length comes first.
            elif answer := host_names.parse_dns_answer(data) or host_names.parse_dns_answer(data[2:]):
                self._record_lookup(call, *answer)

        return on_result

    def _start_conversation(self, call: TracedCall, conversation: _InspectedSocket) -> None:
        _put_bounded(self._conversations.setdefault(call.int_argument(0), {}), _inode(call), conversation, most=100)

    def _find_conversation(self, call: TracedCall) -> _InspectedSocket | None:
        by_inode = self._conversations.get(call.arguments[0])
        return by_inode.get(_inode(call)) if by_inode else None

    def _forget_conversation(self, call: TracedCall) -> None:
        if by_inode := self._conversations.get(call.arguments[0]):
            by_inode.pop(_inode(call), None)


def _put_bounded(mapping: dict[int, T], key: int, value: T, most: int = _MOST_REMEMBERED) -> None:
    """Add an item, and drop the oldest if there are too many."""
    mapping[key] = value
    if len(mapping) > most:
        del mapping[next(iter(mapping))]


def _is_in_arguments(host: str, call: TracedCall) -> bool:
    return bool(re.search(rf"(?<![\w.-]){re.escape(host)}(?![\w.-])", " ".join(call.command_line())))


def _family(sockaddr: bytes) -> int:
    return int.from_bytes(sockaddr[:2], sys.byteorder)


def _inode(call: TracedCall) -> int:
    return os.stat(call.descriptor_link(call.int_argument(0))).st_ino


def _is_tcp(call: TracedCall) -> bool:
    return b"TCP" in os.getxattr(call.descriptor_link(call.int_argument(0)), "system.sockprotoname")


def _read_data(call: TracedCall, layout: _Layout, size: int | None = None) -> bytes:
    """Return the start of what a call sends or has received, from the first of its buffers."""
    address, length = call.arguments[1:3]
    if layout == "message":
        address = int.from_bytes(call.read_memory(address + 16, 8), sys.byteorder)
    if layout != "buffer":
        address, length = struct.unpack("=2Q", call.read_memory(address, 16).ljust(16, b"\0"))
    return call.read_memory(address, length if size is None else min(size, length))
