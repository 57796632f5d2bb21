"""Writes what an agent says and does into the transcript, with its secrets masked."""

import codecs
from collections.abc import Callable, Sequence

from remit.engines.quoting import cut_middle
from remit.model.limits import KIB, MIB
from remit.model.secrets.masking import MASK, Mask
from remit.model.text.storable import make_storable
from remit.runfiles.transcript import EntryKind, TranscriptWriter

_MESSAGE_BYTES = 256 * KIB
_ENTRY_BYTES = 256 * KIB
_STDERR_BYTES = 4 * KIB
_NAME_CHARS = 200
_LIVE_COMMAND_BYTES, _LIVE_ATTEMPT_BYTES = 1 * MIB, 8 * MIB
"""How much of what commands print is shown as they run: for one command, and for all in an attempt."""
_LIVE_PAUSE_NOTE = "\n[Live output pauses here. The command goes on, and its end is shown when it has finished.]\n"


class MaskedTranscript:
    """An agent's transcript, in which every entry is masked and bounded in size.

    `keys` are masked as well as the task's secrets. They are the keys that Remit made for this attempt alone.
    """

    def __init__(self, transcript: TranscriptWriter, mask: Mask, keys: Sequence[str] = ()) -> None:
        self._writer = transcript
        self._mask = mask
        self._keys = keys
        self._message_masker = mask.stream()
        self._message = bytearray()
        self._stderr = b""
        self._live_bytes = 0

    def mask(self, text: str) -> str:
        for key in self._keys:
            text = text.replace(key, MASK)
        return self._mask(text)

    def mask_truncated(self, text: str) -> str:
        """Mask the start of a longer text, which can end in the middle of a secret, and say that it is cut."""
        return f"{self.mask_cut_off(text)}\n[The rest is left out.]"

    def mask_cut_off(self, text: str) -> str:
        return self._mask.excerpt(text.encode(errors="replace"), cut_after=True).decode(errors="replace")

    def add(self, kind: EntryKind, text: str, tool: str | None = None) -> None:
        """Write an entry, after any message that is still being streamed."""
        self.end_message()
        self._write(kind, text, tool)

    def add_message_chunk(self, chunk: str) -> None:
        """Add a piece of a streamed message, which can end in the middle of a secret."""
        self._message += self._message_masker.add(chunk.encode(errors="replace"))
        if len(self._message) > _MESSAGE_BYTES:
            self._write_message()

    def end_message(self) -> None:
        self._message += self._message_masker.end()
        self._write_message()

    def start_tool_output(self, tool: str) -> Callable[[bytes], None]:
        """Return a function that shows a command's output as it comes, in chunks that can split a secret."""
        secrets, keys = self._mask.stream(), Mask({key: key for key in self._keys}).stream()
        decoder = codecs.getincrementaldecoder("utf-8")("replace")
        limit, is_paused = min(self._live_bytes + _LIVE_COMMAND_BYTES, _LIVE_ATTEMPT_BYTES), False

        def show(chunk: bytes) -> None:
            nonlocal is_paused
            if is_paused:
                return
            room = max(0, limit - self._live_bytes)
            text = decoder.decode(secrets.add(keys.add(chunk[:room])))
            if is_paused := len(chunk) > room:
                text += _LIVE_PAUSE_NOTE
            if text:
                self._live_bytes += self._writer.add_tool_output(make_storable(text), tool)

        return show

    def add_stderr(self, chunk: bytes) -> None:
        """Take what the agent prints outside its protocol. That is mostly noise, so only the end is kept."""
        self._stderr = (self._stderr + chunk[-_STDERR_BYTES:])[-_STDERR_BYTES:]

    def stderr_tail(self) -> str:
        """Return the end of what `add_stderr` was given, masked, to explain a failure."""
        errors = self._mask.excerpt(self._stderr, cut_before=len(self._stderr) == _STDERR_BYTES)
        return self.mask(errors.decode(errors="replace")).strip()

    def _write_message(self) -> None:
        if message := self._message.decode(errors="replace").strip():
            self._write("message", message, None)
        self._message.clear()

    def _write(self, kind: EntryKind, text: str, tool: str | None) -> None:
        masked = self.mask(text) if kind == "message" else cut_middle(self.mask(text), _ENTRY_BYTES)
        self._writer.add(kind, masked, tool and self.mask(tool)[:_NAME_CHARS])
