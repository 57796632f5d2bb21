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
