"""Who is asking, and what they may ask for."""

from collections.abc import Iterable
from dataclasses import dataclass
from enum import StrEnum

from remit.model.errors import BadInput
from remit.model.text.spelling import did_you_mean

SCHEDULER = "scheduler"
"""The name under which Remit's own changes are recorded."""


class Scope(StrEnum):
    READ = "schedule.read"
    WRITE = "schedule.write"
    CANCEL = "schedule.cancel"
    START = "run.start"
    APPROVE = "grant.approve"
    SWEEP = "sweep"
    ADMIN = "admin"


ADMIN_SCOPES = frozenset((Scope.SWEEP, Scope.ADMIN))
"""These reach past one owner's tasks, so only an admin can hold them."""


def parse_scopes(written: Iterable[str]) -> frozenset[Scope]:
    """Each may be a list, with commas or blanks."""
    words = [word for each in written for word in each.lower().replace(",", " ").split()]
    choices = f"The scopes are {', '.join(Scope)}."
    if unknown := next((word for word in words if word not in set(Scope)), None):
        raise BadInput(f"{unknown[:80]!r} is not a scope. {did_you_mean(unknown, list(Scope), choices)}")
    if not words:
        raise BadInput(f"Name at least one scope. {choices}")
    return frozenset(map(Scope, words))


@dataclass(frozen=True)
class Actor:
    name: str
    """Recorded with every change."""
    owner: str
    """Whose tasks they see and change."""
    scopes: frozenset[Scope] = frozenset(Scope)
    token_id: str | None = None
    """None for whoever has opened the home folder itself."""

    def holds(self, scope: Scope) -> bool:
        return scope in self.scopes or Scope.ADMIN in self.scopes
