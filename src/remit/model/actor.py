"""Who is asking."""

from dataclasses import dataclass

SCHEDULER = "scheduler"
"""The name under which Remit's own changes are recorded."""


@dataclass(frozen=True)
class Actor:
    name: str
    """Recorded with every change."""
    owner: str
    """Whose tasks they see and change."""
