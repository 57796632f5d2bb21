"""A worker: a Remit process that starts runs and holds their leases."""

import re
from collections import Counter
from dataclasses import field
from enum import StrEnum
from typing import Literal

from remit.model.errors import BadInput
from remit.model.fast_dataclass import frozen

LEASE_SECONDS = 20.0
LONGEST_LEASE_SECONDS = 600.0
LONG_RUN_SECONDS = 10.0
"""The time after which a run gives up its place to another, unless `workers` is set in the config."""
RUN_CEILING = 128
"""The most runs that a worker has at a time, counting the long ones that have given up their places."""
OPEN_TO_ANY_OWNER = 64
"""The number of runs past which a worker serves only owners who have fewer runs than it has places.

This keeps one owner from shutting all others out.
"""


WorkerLiveness = Literal["live", "draining", "silent"]


# The `remit` command that a worker's process is running. A docstring would show in the API.
class Role(StrEnum):
    SERVE = "serve"
    WORKER = "worker"
    TICK = "tick"
    RUN = "run"

    @property
    def fires_slots(self) -> bool:
        return self in (Role.SERVE, Role.TICK)

    @property
    def is_long_lived(self) -> bool:
        """Whether a worker in this role keeps running until it is stopped."""
        return self in (Role.SERVE, Role.WORKER)


@frozen
class Worker:
    """A worker's record in the store: its role, what it can take, and when it last showed a sign of life."""

    id: str
    role: Role
    beat: float
    """The time of its last heartbeat, by the machine's monotonic clock or, in a shared store, by the database's."""
    host: str = ""
    node: str | None = None
    """The id of the home that it works in, if the store is shared."""
    labels: tuple[str, ...] = ()
    sandbox: str | None = None
    places: int = 0
    """How many runs it takes at a time."""
    is_draining: bool = False
    lease: float = LEASE_SECONDS
    """The seconds of silence after which it loses its runs."""
    ceiling: int = 0
    """The most runs that it may have, counting long ones that gave up their places. 0 if they keep their places."""
    is_outdated: bool = False
    """Whether it is draining because Remit's files have changed, and no new worker has taken over yet."""
    has_left_store: bool = False
    """Whether it has closed the store for a newer Remit's sake, and reports on its runs through files."""
    silence: float = field(default=0.0, compare=False)
    """Seconds since its last sign of life."""

    @property
    def is_frozen(self) -> bool:
        """Whether the worker has been silent for longer than its lease."""
        return self.silence > self.lease and not self.has_left_store

    @property
    def most_runs(self) -> int:
        return self.ceiling or self.places

    def is_fit_for(self, label: str | None) -> bool:
        """Whether the worker has places, and has the label that a task's `runs_on` asks for."""
        return self.places > 0 and (label is None or label in self.labels)

    def can_take(self, label: str | None) -> bool:
        """Whether it would start a run that is open to any worker with this label."""
        return self.role is not Role.RUN and not self.is_draining and self.is_fit_for(label)


def owner_has_room(worker: Worker, runs_by_owner: Counter[str], owner: str) -> bool:
    """Whether the worker may take another run of this owner. `runs_by_owner` counts its runs by owner."""
    return not worker.ceiling or runs_by_owner.total() < OPEN_TO_ANY_OWNER or runs_by_owner[owner] < worker.places


def parse_label(text: str) -> str:
    """Return a worker's label in lower case, or raise BadInput."""
    # It ends up in the name of a PostgreSQL channel, which has 63 bytes.
    if not re.fullmatch(r"[\w.-]{1,32}", label := text.strip().lower(), re.ASCII):
        raise BadInput("a label is up to 32 letters a to z, digits, - _ and .")
    return label
