"""JSON-RPC on an agent's stdin and stdout, a message a line. It never blocks, and holds a bounded amount.

The protocol's own library takes a second to import. The tests check these messages against its schema.
"""

import fcntl
import json
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import suppress

from remit.model.limits import MIB
from remit.model.loose_json import Json, has_too_many_values

LINE_BYTES = 32 * MIB
_UNSENT_BYTES = 8 * MIB
_PIPE_BYTES = MIB
_STRAY_LINES = 100


class ProtocolError(Exception):
    """What the agent did that the protocol has no place for, as the end of a sentence."""


def parsed(line: bytes | bytearray) -> Json | None:
    with suppress(ValueError, RecursionError):
        if not has_too_many_values(line) and isinstance(message := json.loads(line), dict):
            return message
    return None


def encoded(message: Json) -> bytes:
    return json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n"


class JsonRpcPipe:
    def __init__(self, on_stray: Callable[[bytes], None]) -> None:
        """`on_stray` is given each line that is no message, such as a banner."""
        self._on_stray = on_stray
        self.its_stdin, self._sending = os.pipe()
        self.receiving, self.its_stdout = os.pipe()
        for ours in (self._sending, self.receiving):
            os.set_blocking(ours, False)
            if sys.platform == "linux":
                with suppress(OSError):
                    fcntl.fcntl(ours, fcntl.F_SETPIPE_SZ, _PIPE_BYTES)
        self._unsent = bytearray()
        self._partial = bytearray()
        self._strays = 0

    def close(self) -> None:
        for end in (self.its_stdin, self._sending, self.receiving, self.its_stdout):
            os.close(end)

    def send(self, **message: object) -> None:
        self._unsent += encoded(message)
        self._flush()
        if len(self._unsent) > _UNSENT_BYTES:
            raise ProtocolError("kept asking, and did not read the answers")

    def receive(self) -> Iterator[Json]:
        """All that it has written so far, since that fits in one read."""
        self._flush()
        try:
            *ends, rest = os.read(self.receiving, _PIPE_BYTES).split(b"\n")
        except BlockingIOError:
            return
        for end in ends:
            line, self._partial = self._partial + end, bytearray()
            if (message := parsed(line)) and ("method" in message or "id" in message):
                yield message
            elif line.strip():
                self._on_stray(bytes(line) + b"\n")
                self._strays += 1
                if self._strays > _STRAY_LINES:
                    raise ProtocolError(f"wrote more than {_STRAY_LINES} lines that are not the Agent Client Protocol")
        self._partial += rest
        if len(self._partial) > LINE_BYTES:
            raise ProtocolError(f"wrote a line of more than {LINE_BYTES // MIB} MiB")

    def _flush(self) -> None:
        with suppress(BlockingIOError):
            if self._unsent:
                del self._unsent[: os.write(self._sending, self._unsent)]
