"""TLS on one end of a relay, and the name that a client asks for in its first bytes."""

import ssl
import time
from collections.abc import Iterator
from contextlib import suppress

from remit.sandbox.egress.relay import READ_BYTES, RelayEnd

HANDSHAKE_SECONDS = 30.0
HANDSHAKE_BYTE = b"\x16"
"""What every TLS connection starts with."""

_RECORD_BYTES = 16 * 1024
_HELLO_BYTES = 64 * 1024


class TlsEnd(RelayEnd):
    """An end whose bytes are encrypted on its socket. With a `host` it is the client of that host, and verifies it."""

    def __init__(self, plain: RelayEnd, context: ssl.SSLContext, host: str | None = None) -> None:
        super().__init__(plain.connection)
        self._incoming, self._outgoing = ssl.MemoryBIO(), ssl.MemoryBIO()
        self._tls = context.wrap_bio(self._incoming, self._outgoing, server_side=not host, server_hostname=host)

    def shake_hands(self, received: bytes = b"") -> bytes:
        """Complete the handshake, which may begin in `received`. Return what came right after it. Raises OSError."""
        deadline = time.monotonic() + HANDSHAKE_SECONDS
        self._incoming.write(received)
        while True:
            try:
                self._tls.do_handshake()
                return self._decrypt()
            except ssl.SSLWantReadError:
                pass
            finally:
                with suppress(OSError):
                    self.connection.sendall(self._outgoing.read())
            self.wait_until_readable(deadline)
            if not (data := self.connection.recv(_RECORD_BYTES)):
                raise ConnectionResetError("it hung up during the TLS handshake")
            self._incoming.write(data)

    def write(self, data: bytes) -> None:
        view = memoryview(data)
        while view:
            view = view[self._tls.write(view) :]
        self.unsent += self._outgoing.read()

    def receive(self, size: int = READ_BYTES) -> Iterator[bytes]:
        for encrypted in super().receive(size):
            self._incoming.write(encrypted)
        if data := self._decrypt():
            yield data
        if self.has_ended:
            yield b""

    def finish(self) -> None:
        with suppress(ssl.SSLError):  # which it raises while the peer has yet to do the same
            self._tls.unwrap()
        self.unsent += self._outgoing.read()
        super().finish()

    def _decrypt(self) -> bytes:
        records = []
        with suppress(ssl.SSLWantReadError):
            with suppress(ssl.SSLZeroReturnError):
                while record := self._tls.read(_RECORD_BYTES):
                    records.append(record)
            self.has_ended = True
        return b"".join(records)


def read_server_name(client: RelayEnd, received: bytes) -> tuple[str | None, bytes]:
    """Read a client's hello without answering it. Return the name that it asks for, and all that it has sent."""
    names: list[str | None] = []
    context, incoming = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER), ssl.MemoryBIO()
    context.sni_callback = lambda _tls, name, _context: names.append(name)
    tls, deadline = context.wrap_bio(incoming, ssl.MemoryBIO(), server_side=True), time.monotonic() + HANDSHAKE_SECONDS
    data = received
    with suppress(ssl.SSLError):  # with no certificate, the handshake ends right after the hello
        while data and len(received) < _HELLO_BYTES:
            incoming.write(data)
            with suppress(ssl.SSLWantReadError):
                tls.do_handshake()
            received += (data := client.read(deadline))
    return (names[0] if names else None), received
