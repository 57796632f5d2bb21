"""Decides the connections of programs that ignore the proxy, and answers their DNS queries."""

import socket
import struct
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress

from remit.model.access.hosts import (
    Address,
    allows_address,
    allows_directly,
    allows_host,
    allows_host_on_some_port,
    canonical_host,
    parse_ip_address,
)
from remit.model.access.request_rules import list_named_hosts
from remit.model.outcome import Refusal
from remit.model.refusals import make_address_refusal, make_host_refusal
from remit.sandbox.connections import ConnectionServer
from remit.sandbox.egress.dial import Resolver, look_up

_HEADER = struct.Struct("!6H")
_ANSWER = struct.Struct("!3HIH")
_REPLY, _SERVER_FAILED, _NO_SUCH_NAME = 0x8180, 2, 3
_QUESTION_NAME_POINTER, _CLASS_IN = 0xC000 | _HEADER.size, 1
_VERSION_BY_TYPE = {1: 4, 28: 6}
_CONNECTIONS = 64
_SILENT_SECONDS = 30


class DirectAccess:
    """The name server of one run, which also decides whether the run may connect straight to an address.

    It looks up only the names that the grant has, and remembers their addresses, so that a later connection to one of
    them can be judged by its name. The run's resolver is told to ask over TCP, so that its queries arrive here.
    """

    def __init__(
        self, network: tuple[str, ...], on_refusal: Callable[[Refusal], None], *, resolve: Resolver = look_up
    ) -> None:
        self._network = network
        self._on_refusal = on_refusal
        self._resolve = resolve
        self._names_by_address: dict[Address, frozenset[str]] = defaultdict(frozenset)
        self._server = ConnectionServer(self._handle_connection, limit=_CONNECTIONS, thread_name="dns")

    def is_allowed(self, address: Address, port: int) -> bool:
        """Whether the grant allows this address, by itself or through a name that the run has looked up."""
        by_name = (
            allows_address(self._network, name, address, port) for name in self._names_by_address.get(address, ())
        )
        return allows_directly(self._network, address, port) or any(by_name)

    def get_names(self, address: Address) -> frozenset[str]:
        """Return the names by which the run has found this address."""
        return self._names_by_address.get(address, frozenset())

    def explain_refusal(self, address: Address, port: int) -> Refusal:
        """Describe a connection that is not allowed, by the name that the run looked up if there was one."""
        name = min(self._names_by_address.get(address, ()), default=str(address))
        if allows_host(self._network, name, port):
            return make_address_refusal(name, address, port)
        return make_host_refusal(name, port)

    def serve_dns(self, client: socket.socket) -> None:
        """Take over a connected socket and answer its DNS queries on another thread. This returns at once."""
        self._server.serve(client)

    def _handle_connection(self, client: socket.socket) -> None:
        client.settimeout(_SILENT_SECONDS)
        with client.makefile("rb") as stream, suppress(IndexError, struct.error):
            while query := stream.read(int.from_bytes(stream.read(2))):
                reply = self._answer_query(query)
                client.sendall(len(reply).to_bytes(2) + reply)

    def _answer_query(self, query: bytes) -> bytes:
        labels, offset = [], _HEADER.size
        while length := query[offset]:
            labels.append(query[offset + 1 : (offset := offset + 1 + length)].decode(errors="replace"))
        (record_type,) = struct.unpack_from("!H", query, offset + 1)
        code, addresses = self._look_up(canonical_host(".".join(labels)), _VERSION_BY_TYPE.get(record_type))
        answers = [
            _ANSWER.pack(_QUESTION_NAME_POINTER, record_type, _CLASS_IN, 0, len(address)) + address
            for address in addresses
        ]
        header = _HEADER.pack(int.from_bytes(query[:2]), _REPLY | code, 1, len(answers), 0, 0)
        return b"".join([header, query[_HEADER.size : offset + 5], *answers])

    def _look_up(self, name: str | None, version: int | None) -> tuple[int, list[bytes]]:
        """Return the DNS response code, and the name's packed addresses of this IP version."""
        if not name or not version:
            return _NO_SUCH_NAME, []
        if not allows_host_on_some_port(list_named_hosts(self._network), name):
            if name != socket.gethostname().lower():  # git, Java and others ask after their own machine in passing
                self._on_refusal(Refusal("host", name, name))
            return _NO_SUCH_NAME, []
        try:
            found = [address for address in dict.fromkeys(map(parse_ip_address, self._resolve(name))) if address]
        except OSError as error:
            return _NO_SUCH_NAME if error.errno == socket.EAI_NONAME else _SERVER_FAILED, []
        for address in found:
            self._names_by_address[address] |= {name}
        return 0, [address.packed for address in found if address.version == version]
