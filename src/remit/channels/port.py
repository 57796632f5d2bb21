"""The interface of a channel: the `Message` that it is given, and the `Result` that it returns."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any


@dataclass(frozen=True)
class Message:
    """One message to send, whatever the channel."""

    id: str
    """The delivery's id, the same on every try."""
    event: str
    title: str
    body: str
    at: datetime
    data: Mapping[str, Any] = field(default_factory=dict)
    """Detail for programs, as JSON values. Only a webhook carries it."""


@dataclass(frozen=True)
class Sent:
    """The message arrived."""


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


@dataclass(frozen=True)
class Rejected:
    """The message did not arrive, and trying again is of no use until somebody changes something."""

    why: str
    http_status: int | None = field(default=None, compare=False)
    """The status of the answer, if there was one. `why` says it too."""


Result = Sent | TryLater | Rejected
