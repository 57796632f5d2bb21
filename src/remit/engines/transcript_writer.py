"""Writes what an agent says and does into the transcript, with its secrets masked."""

from collections.abc import Sequence

from remit.model.limits import KIB
from remit.model.secrets.masking import MASK, Mask
from remit.runfiles.transcript import Kind, TranscriptWriter

_MESSAGE_BYTES = 256 * KIB
_ENTRY_BYTES = 256 * KIB
_ERRORS_BYTES = 4 * KIB
_NAME_CHARS = 200


class MaskedTranscript:
    def __init__(self, transcript: TranscriptWriter, mask: Mask, keys: Sequence[str] = ()) -> None:
        """`keys`: those that are good for this attempt alone."""
        self._transcript = transcript
        self._mask = mask
        self._keys = keys
        self._saying = mask.stream()
        self._said = bytearray()
        self._errors = b""

    def masked(self, text: str) -> str:
        for key in self._keys:
            text = text.replace(key, MASK)
        return self._mask(text)

    def cut_short(self, text: str) -> str:
        """For the start of something longer, which can end in the middle of a secret."""
        start = self._mask.excerpt(text.encode(errors="replace"), cut_after=True).decode(errors="replace")
        return f"{start}\n[The rest is left out.]"

    def add(self, kind: Kind, text: str, tool: str | None = None) -> None:
        self.end_message()
        self._write(kind, text, tool)

    def says(self, chunk: str) -> None:
        """A piece of a message, which can end in the middle of a secret."""
        self._said += self._saying.add(chunk.encode(errors="replace"))
        if len(self._said) > _MESSAGE_BYTES:
            self._write_message()

    def end_message(self) -> None:
        self._said += self._saying.end()
        self._write_message()

    def errs(self, chunk: bytes) -> None:
        """What it prints outside the protocol. That is mostly noise, so only the end is kept, for a failure."""
        self._errors = (self._errors + chunk[-_ERRORS_BYTES:])[-_ERRORS_BYTES:]

    def last_errors(self) -> str:
        errors = self._mask.excerpt(self._errors, cut_before=len(self._errors) == _ERRORS_BYTES)
        return self.masked(errors.decode(errors="replace")).strip()

    def _write_message(self) -> None:
        if said := self._said.decode(errors="replace").strip():
            self._write("message", said, None)
        self._said.clear()

    def _write(self, kind: Kind, text: str, tool: str | None) -> None:
        data, half = self.masked(text).encode(), _ENTRY_BYTES // 2
        if kind != "message" and len(data) > _ENTRY_BYTES:
            data = data[:half] + f"\n[{len(data) - _ENTRY_BYTES:,} bytes are left out here.]\n".encode() + data[-half:]
        self._transcript.add(kind, data.decode(errors="replace"), tool and self.masked(tool)[:_NAME_CHARS])
