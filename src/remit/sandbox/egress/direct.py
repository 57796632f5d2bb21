"""For programs that know nothing of proxies: looks up the names that the grant has, and remembers their addresses.

The run's resolver is told to ask over TCP, so that its questions arrive here. No other name is passed on.
"""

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
    as_address,
    canonical_host,
    names_host,
    refusal_of,
    refusal_of_address,
)
from remit.model.outcome import Refusal
from remit.sandbox.connections import ConnectionServer
from remit.sandbox.egress.dial import Resolver, look_up

_HEADER = struct.Struct("!6H")
_ANSWER = struct.Struct("!3HIH")
_REPLY, _SERVER_FAILED, _NO_SUCH_NAME = 0x8180, 2, 3
_THE_NAME_ASKED, _INTERNET = 0xC000 | _HEADER.size, 1
_VERSION_BY_TYPE = {1: 4, 28: 6}
_CONNECTIONS = 64
_SILENT_SECONDS = 30


class Direct:
    def __init__(
        self, network: tuple[str, ...], on_refusal: Callable[[Refusal], None], *, resolve: Resolver = look_up
    ) -> None:
        self._network = network
        self._on_refusal = on_refusal
        self._resolve = resolve
        self._names: dict[Address, frozenset[str]] = defaultdict(frozenset)
        self._server = ConnectionServer(self._handle_connection, limit=_CONNECTIONS, thread_name="dns")

    def allows(self, address: Address, port: int) -> bool:
        by_name = (allows_address(self._network, name, address, port) for name in self._names.get(address, ()))
        return allows_directly(self._network, address, port) or any(by_name)

    def refusal(self, address: Address, port: int) -> Refusal:
        name = min(self._names.get(address, ()), default=str(address))
        if allows_host(self._network, name, port):
            return refusal_of_address(name, address, port)
        return refusal_of(name, port)

    def serve_names(self, client: socket.socket) -> None:
        """Take over a connected socket, and return at once."""
        self._server.serve(client)

    def _handle_connection(self, client: socket.socket) -> None:
        client.settimeout(_SILENT_SECONDS)
        with client.makefile("rb") as stream, suppress(IndexError, struct.error):
            while query := stream.read(int.from_bytes(stream.read(2))):
                reply = self._reply(query)
                client.sendall(len(reply).to_bytes(2) + reply)

    def _reply(self, query: bytes) -> bytes:
        labels, at = [], _HEADER.size
        while length := query[at]:
            labels.append(query[at + 1 : (at := at + 1 + length)].decode(errors="replace"))
        (kind,) = struct.unpack_from("!H", query, at + 1)
        code, addresses = self._look_up(canonical_host(".".join(labels)), _VERSION_BY_TYPE.get(kind))
        answers = [_ANSWER.pack(_THE_NAME_ASKED, kind, _INTERNET, 0, len(each)) + each for each in addresses]
        header = _HEADER.pack(int.from_bytes(query[:2]), _REPLY | code, 1, len(answers), 0, 0)
        return b"".join([header, query[_HEADER.size : at + 5], *answers])

    def _look_up(self, name: str | None, version: int | None) -> tuple[int, list[bytes]]:
        if not name or not version:
            return _NO_SUCH_NAME, []
        if not names_host(self._network, name):
            if name != socket.gethostname().lower():  # git, Java and others ask after their own machine in passing
                self._on_refusal(Refusal("host", name, name))
            return _NO_SUCH_NAME, []
        try:
            found = [each for each in dict.fromkeys(map(as_address, self._resolve(name))) if each]
        except OSError as error:
            return _NO_SUCH_NAME if error.errno == socket.EAI_NONAME else _SERVER_FAILED, []
        for address in found:
            self._names[address] |= {name}
        return 0, [address.packed for address in found if address.version == version]
