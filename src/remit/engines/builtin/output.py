"""Bounds what a program printed, for a model to read."""

from dataclasses import dataclass, field

from remit.model.secrets.masking import Mask


@dataclass
class ProgramOutput:
    """The start and the end of what a program printed, `limit` bytes in all, and how the program ended."""

    limit: int
    mask: Mask
    head: bytearray = field(default_factory=bytearray)
    tail: bytearray = field(default_factory=bytearray)
    size: int = 0
    code: int | None = None
    timed_out: bool = False

    def add(self, chunk: bytes) -> None:
        room = self.limit // 2 - len(self.head)
        self.head += chunk[:room]
        self.tail += chunk[room:]
        del self.tail[: -(self.limit // 2)]
        self.size += len(chunk)

    @property
    def data(self) -> bytes:
        """The output, with a note in place of any middle that was left out."""
        left_out = self.size - len(self.head) - len(self.tail)
        if not left_out:
            return bytes(self.head + self.tail)
        head = self.mask.excerpt(bytes(self.head), cut_after=True)
        tail = self.mask.excerpt(bytes(self.tail), cut_before=True)
        return head + f"\n[{left_out:,} bytes are left out here.]\n".encode() + tail


def decode_text(data: bytes) -> str:
    """Decode bytes as UTF-8, replacing what is invalid and any NUL."""
    return data.decode(errors="replace").replace("\0", "\ufffd")
