"""A Remit process that can hold leases."""

import re
from collections import Counter
from dataclasses import dataclass, field
from enum import StrEnum

from remit.model.errors import BadInput

LEASE_SECONDS = 20.0
LONGEST_LEASE_SECONDS = 600.0
LONG_RUN_SECONDS = 10.0
"""Unless `workers` is set, a run gives up its place once it has gone on for this long."""
CEILING = 128
"""The most runs that a worker then has at a time."""
OPEN_TO_ANY_OWNER = 64
"""Past this many, it takes runs only of owners who have fewer than it has places, so that one cannot shut all out."""


class Role(StrEnum):
    SERVE = "serve"
    WORKER = "worker"
    TICK = "tick"
    RUN = "run"

    @property
    def fires_slots(self) -> bool:
        return self in (Role.SERVE, Role.TICK)

    @property
    def stays(self) -> bool:
        """Until it is stopped."""
        return self in (Role.SERVE, Role.WORKER)


@dataclass(frozen=True)
class Worker:
    id: str
    role: Role
    beat: float
    """Its last sign of life: by the machine's monotonic clock, or in a shared store by the database's."""
    host: str = ""
    node: str | None = None
    """In a shared store, the home that it works in."""
    labels: tuple[str, ...] = ()
    sandbox: str | None = None
    places: int = 0
    """How many runs it takes at a time."""
    is_draining: bool = False
    lease: float = LEASE_SECONDS
    """The seconds of silence after which it loses its runs."""
    ceiling: int = 0
    """How many it may have with the long ones, if those give up their places."""
    is_outdated: bool = False
    """It drains because Remit's files have changed, and no new one has taken over yet."""
    has_left_store: bool = False
    """It has closed the store for a newer Remit's sake, and reports on its runs by files."""
    silence: float = field(default=0.0, compare=False)
    """Seconds since its last sign of life."""

    @property
    def is_frozen(self) -> bool:
        return self.silence > self.lease and not self.has_left_store

    @property
    def most_runs(self) -> int:
        return self.ceiling or self.places

    def is_fit_for(self, label: str | None) -> bool:
        return self.places > 0 and (label is None or label in self.labels)

    def takes(self, label: str | None) -> bool:
        """Whether it would start a run that is open to any worker with this label."""
        return self.role is not Role.RUN and not self.is_draining and self.is_fit_for(label)


def owner_has_room(worker: Worker, runs_by_owner: Counter[str], owner: str) -> bool:
    """Whether the worker may take another run of this owner. `runs_by_owner` counts its runs by owner."""
    return not worker.ceiling or runs_by_owner.total() < OPEN_TO_ANY_OWNER or runs_by_owner[owner] < worker.places


def parse_label(text: str) -> str:
    # It ends up in the name of a PostgreSQL channel, which has 63 bytes.
    if not re.fullmatch(r"[\w.-]{1,32}", label := text.strip().lower(), re.ASCII):
        raise BadInput("a label is up to 32 letters a to z, digits, - _ and .")
    return label
