"""A grant that has not been given yet: what a person reviews."""

import hashlib
from dataclasses import dataclass
from datetime import datetime, timedelta

from remit.control.approval.model_key import ModelKey
from remit.model.grants.carried_rights import Carried
from remit.model.people import Person
from remit.model.request import Authority
from remit.model.task import Task


@dataclass(frozen=True)
class Offer:
    task: Task
    authority: Authority
    expires_at: datetime | None
    model_key: ModelKey | None = None
    lasts: timedelta | None = None
    """What `expires_at` was counted from now by, if it was."""
    carried: Carried | None = None
    """What it was made from, before a person's terms."""
    in_bulk: bool = False
    """Its task was not named, but came along with others."""

    @property
    def keeps_pause(self) -> bool:
        """Whether enabling passes its task over."""
        return self.in_bulk and self.task.paused_for is not None

    @property
    def fingerprint(self) -> str:
        """For a surface that cannot hold the offer while a person reads it."""
        task, expiry = self.task, self.lasts or self.expires_at
        shown = (
            task.id,
            task.revision.digest,
            task.revision.number,
            task.grant,
            self.authority,
            self.model_key,
            expiry,
        )
        return hashlib.sha256(repr(shown).encode(errors="backslashreplace")).hexdigest()


def beyond_bounds(person: Person, offer: Offer) -> str | None:
    definition = offer.task.definition
    if excess := person.excess(offer.authority.permissions, definition.workspace, definition.repository):
        return f"{offer.task.name} asks for more than an admin has let you grant: {', '.join(excess)}."
    return None
