"""What a program printed, as a model is shown it."""

from dataclasses import dataclass, field

from remit.model.secrets.masking import Mask


@dataclass
class Output:
    """The start and the end of what a program printed, in bounded memory."""

    keep: int
    mask: Mask
    head: bytearray = field(default_factory=bytearray)
    tail: bytearray = field(default_factory=bytearray)
    size: int = 0
    code: int | None = None
    timed_out: bool = False

    def add(self, chunk: bytes) -> None:
        room = self.keep // 2 - len(self.head)
        self.head += chunk[:room]
        self.tail += chunk[room:]
        del self.tail[: -(self.keep // 2)]
        self.size += len(chunk)

    @property
    def data(self) -> bytes:
        left_out = self.size - len(self.head) - len(self.tail)
        if not left_out:
            return bytes(self.head + self.tail)
        head = self.mask.excerpt(bytes(self.head), cut_after=True)
        tail = self.mask.excerpt(bytes(self.tail), cut_before=True)
        return head + f"\n[{left_out:,} bytes are left out here.]\n".encode() + tail


def as_text(data: bytes) -> str:
    return data.decode(errors="replace").replace("\0", "\ufffd")
