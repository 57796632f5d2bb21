"""The actor behind a request, and the scopes that say what an actor may do."""

from collections.abc import Iterable
from enum import StrEnum

from remit.model.errors import BadInput
from remit.model.fast_dataclass import frozen
from remit.model.text.spelling import did_you_mean

SCHEDULER = "scheduler"
"""The name under which Remit's own changes are recorded."""


# One class of things that a token may do. A docstring would show in the API.
class Scope(StrEnum):
    READ = "schedule.read"
    WRITE = "schedule.write"
    CANCEL = "schedule.cancel"
    START = "run.start"
    RUN_READ = "run.read"
    APPROVE = "grant.approve"
    SWEEP = "sweep"
    ADMIN = "admin"


ADMIN_SCOPES = frozenset((Scope.SWEEP, Scope.ADMIN))
"""The scopes that reach past one owner's tasks, and that only an admin can hold."""


def parse_scopes(written: Iterable[str]) -> frozenset[Scope]:
    """Parse the names of scopes. Each text may hold several, with commas or blanks between them. Raises BadInput."""
    words = [word for text in written for word in text.lower().replace(",", " ").split()]
    choices = f"The scopes are {', '.join(Scope)}."
    if unknown := next((word for word in words if word not in set(Scope)), None):
        raise BadInput(f"{unknown[:80]!r} is not a scope. {did_you_mean(unknown, list(Scope), choices)}")
    if not words:
        raise BadInput(f"Name at least one scope. {choices}")
    return frozenset(map(Scope, words))


@frozen
class Actor:
    """Whoever is making a request: a person, or a token that acts for one."""

    name: str
    """The name that is recorded with every change."""
    owner: str
    """The person whose tasks the actor sees and changes."""
    scopes: frozenset[Scope] = frozenset(Scope)
    token_id: str | None = None
    """The id of the actor's token, or None for whoever has opened the home folder itself."""

    def has_scope(self, scope: Scope) -> bool:
        return scope in self.scopes or Scope.ADMIN in self.scopes
