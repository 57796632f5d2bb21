"""What a worker sends to a runner. It answers with an `Outcome`; a `None` sent meanwhile cancels the job."""

from dataclasses import dataclass

from remit.home import Home
from remit.model.request import Request


@dataclass(frozen=True)
class Job:
    request: Request
    home: Home
    sandbox: str
    """The config's preference."""


@dataclass(frozen=True)
class Question:
    """What a runner may send before its outcome. It then waits for the text of an answer."""

    text: str
    seconds: float
