"""A Remit process that can hold leases."""

from dataclasses import dataclass
from enum import StrEnum


class Role(StrEnum):
    SERVE = "serve"
    TICK = "tick"
    RUN = "run"


@dataclass(frozen=True)
class Worker:
    id: str
    role: Role
    beat: float
    """Its last sign of life, by the machine's monotonic clock, which setting the time does not move."""
