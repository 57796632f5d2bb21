"""The interface of a channel: the `Message` that it is given, and the `Result` that it returns."""

import mimetypes
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from remit.model.channels.pairing import ChatPost
from remit.model.delivery import BodyFormat
from remit.model.text.safe_text import strip_terminal_codes


@dataclass(frozen=True)
class Attachment:
    """A file that goes with a message."""

    name: str
    content: bytes = field(repr=False)

    @property
    def media_type(self) -> str:
        media_type, compression = mimetypes.guess_type(self.name)
        return media_type if media_type and not compression else "application/octet-stream"


@dataclass(frozen=True)
class Message:
    """One message to send, whatever the channel. Terminal codes are taken out of its body."""

    id: str
    """The delivery's id, the same on every try."""
    event: str
    title: str
    body: str
    at: datetime
    data: Mapping[str, Any] = field(default_factory=dict)
    """Detail for programs, as JSON values. Only a webhook carries it."""
    format: BodyFormat = BodyFormat.TEXT
    links: Sequence[tuple[str, str]] = ()
    """The words and the address of each page that it leads to, with the most useful first."""
    files: Sequence[Attachment] = ()
    notes: Sequence[str] = ()
    """Remit's remarks, such as why a file is not attached."""
    settled: tuple[str, str] | None = None
    """For a request that no longer waits, the title that says so, and how it was settled."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "body", strip_terminal_codes(self.body))

    @property
    def footer(self) -> str:
        """The notes and links, as lines of plain text to follow the body."""
        return "\n".join([*self.notes, *(f"{words}: {url}" for words, url in self.links)])


@dataclass(frozen=True)
class Sent:
    """The message arrived."""

    posts: tuple[ChatPost, ...] = field(default=(), kw_only=True, repr=False)
    """The record of each part, if a bot sent it."""


@dataclass(frozen=True)
class TryLater:
    """The message did not arrive whole, and another try may work."""

    why: str
    """The reason, which is stored with the delivery and shown to its owner. It may be `Advice`."""
    after: float | None = None
    """The seconds that the destination asked us to wait."""
    parts_sent: int = 0
    """How many parts have arrived, over all tries. The next try starts after them."""
    http_status: int | None = field(default=None, compare=False)
    """The status of the answer, if there was one. `why` says it too."""
    reason: str = field(default="", compare=False, repr=False)
    """The destination's own words, which may quote a credential. `send` makes them safe and moves them to `why`."""
    posts: tuple[ChatPost, ...] = field(default=(), repr=False)
    """The record of each part that did arrive, if a bot sent it."""


@dataclass(frozen=True)
class Rejected:
    """The message did not arrive, and trying again is of no use until somebody changes something."""

    why: str
    http_status: int | None = field(default=None, compare=False)
    """The status of the answer, if there was one. `why` says it too."""
    reason: str = field(default="", compare=False, repr=False)
    """As for `TryLater`."""


Result = Sent | TryLater | Rejected
