"""What a task has sent to its pull requests, by which its next run finds the one to add to."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from remit.model.delivery import DeliveryStatus
from remit.model.fast_dataclass import frozen
from remit.model.outcome import CloneResult


class RunWork(NamedTuple):
    """What an earlier run did in its clone, for a run that goes on from there."""

    run_id: str
    work: CloneResult


@frozen
class Push:
    """One run's commits on their way to a pull request, as the outbox records them."""

    run_id: str
    status: DeliveryStatus
    branch: str
    """The pull request's branch."""
    commit: str
    target: str
    """The branch that the pull request goes into."""
    subject: int | None = None
    """The issue or pull request whose event started the work."""
    number: int | None = None
    """The pull request's number, once the commits have arrived."""
    unsent: RunWork | None = None
    """The run's work while it waits in the outbox. Only a request's pushes have it."""


class Report(NamedTuple):
    """The report on one of a task's pull requests, which its next run is given."""

    facts: str
    """Remit's own words."""
    quoted: str = ""
    """What others wrote, which cannot be trusted."""


@dataclass
class EarlierPulls:
    """What a run goes on from, and is told of."""

    branch: str | None = None
    """The branch of the pull request that it adds to."""
    is_open: bool = False
    """Whether that is open already. If not, it waits in the outbox."""
    target: str | None = None
    """The branch that it goes into."""
    subject: int | None = None
    unsent: list[RunWork] = field(default_factory=list)
    """The work that is still on its way there."""
    merged: set[str] = field(default_factory=set)
    """The branches of the pull requests that were found merged."""
    reports: list[Report] = field(default_factory=list)


def list_branches(pushes: Iterable[Push]) -> list[str]:
    """Return the branches of these pushes, each once, in their order."""
    return list(dict.fromkeys(push.branch for push in pushes))


def select_pushes(pushes: Sequence[Push], target: str, subject: int | None) -> list[Push]:
    """Return the pushes that share one open pull request: those into the same branch, about the same issue or none."""
    return [push for push in pushes if (push.target, push.subject) == (target, subject)]
