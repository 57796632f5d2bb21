"""The messages between a worker and a runner.

The worker sends a `Job`, and the runner answers with an `Outcome`. A `None` sent meanwhile cancels the job.
"""

from dataclasses import dataclass
from typing import NamedTuple

from remit.home import Home
from remit.model.request import Request


class Job(NamedTuple):
    """One attempt for a runner to execute."""

    request: Request
    home: Home
    sandbox: str
    """Which sandbox the config asks for."""
    not_before: float = 0.0
    """When the work may start, by the monotonic clock. A job is sent a moment ahead of its slot, to be made ready."""


class LoginChannel:
    """A runner's word that a socket follows, on which it will send each `LoginQuery`."""


class LoginQuery(NamedTuple):
    """A runner's request for its owner's login to an MCP server, or to replace that."""

    server: str
    swap: tuple[str, str] | None = None
    """The login that is expected to be there, and the one to put in its place."""


@dataclass(frozen=True)
class OwnerQuestion:
    """An agent's question for its owner. The runner that sends it waits up to `seconds` for the text of an answer."""

    text: str
    seconds: float
