"""What a worker sends to a runner. It answers with an `Outcome`; a `None` sent meanwhile cancels the job."""

from dataclasses import dataclass
from typing import NamedTuple

from remit.home import Home
from remit.model.request import Request


class Job(NamedTuple):
    request: Request
    home: Home
    sandbox: str
    """The config's preference."""
    not_before: float = 0.0
    """By the monotonic clock. It is sent a moment ahead of its slot, to be made ready."""


@dataclass(frozen=True)
class Question:
    """What a runner may send before its outcome. It then waits for the text of an answer."""

    text: str
    seconds: float
