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
    """The agent broke the protocol. The text says how, as the end of a sentence that starts with the agent's name."""


def parse_message(line: bytes | bytearray) -> Json | None:
    """Parse a JSON object, or return None if the line is anything else or too large."""
    with suppress(ValueError, RecursionError):
        if not has_too_many_values(line) and isinstance(message := json.loads(line), dict):
            return message
    return None


def encode_message(message: Json) -> bytes:
    return json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n"


class JsonRpcPipe:
    """The pipes to an agent's stdin and from its stdout. `on_stray` is given each line that is no message."""

    def __init__(self, on_stray: Callable[[bytes], None]) -> None:
        self._on_stray = on_stray
        self._open()

    def reopen(self) -> None:
        """Replace the pipes with empty ones, for another start of the agent."""
        self.close()
        self._open()

    def _open(self) -> None:
        self.agent_stdin, self._writer = os.pipe()
        self.reader, self.agent_stdout = os.pipe()
        for descriptor in (self._writer, self.reader):
            os.set_blocking(descriptor, False)
            if sys.platform == "linux":
                with suppress(OSError):
                    fcntl.fcntl(descriptor, fcntl.F_SETPIPE_SZ, _PIPE_BYTES)
        self._unsent = bytearray()
        self._partial = bytearray()
        self._stray_lines = 0

    def close(self) -> None:
        for end in (self.agent_stdin, self._writer, self.reader, self.agent_stdout):
            os.close(end)

    def send(self, **message: object) -> None:
        self._unsent += encode_message(message)
        self._flush()
        if len(self._unsent) > _UNSENT_BYTES:
            raise ProtocolError("kept asking, and did not read the answers")

    def receive(self) -> Iterator[Json]:
        """Yield every message that the agent has written so far. One read is enough, as it empties the pipe."""
        self._flush()
        try:
            *ends, rest = os.read(self.reader, _PIPE_BYTES).split(b"\n")
        except BlockingIOError:
            return
        for end in ends:
            line, self._partial = self._partial + end, bytearray()
            if (message := parse_message(line)) and ("method" in message or "id" in message):
                yield message
            elif line.strip():
                self._on_stray(bytes(line) + b"\n")
                self._stray_lines += 1
                if self._stray_lines > _STRAY_LINES:
                    raise ProtocolError(f"wrote more than {_STRAY_LINES} lines that are not the Agent Client Protocol")
        self._partial += rest
        if len(self._partial) > LINE_BYTES:
            raise ProtocolError(f"wrote a line of more than {LINE_BYTES // MIB} MiB")

    def _flush(self) -> None:
        with suppress(BlockingIOError):
            if self._unsent:
                del self._unsent[: os.write(self._writer, self._unsent)]
