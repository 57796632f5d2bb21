"""The offer: a grant that has not been given yet, which is what a person reviews."""

import hashlib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from datetime import datetime, timedelta

from remit.control.approval.model_key import ModelKey
from remit.model.access.scripts import digest_scripts
from remit.model.grants.carried_rights import CarriedRights
from remit.model.grants.grant import list_rights
from remit.model.people import Person
from remit.model.request import Authority
from remit.model.task import Task


@dataclass(frozen=True)
class Offer:
    """The exact grant that approving a task would store."""

    task: Task
    authority: Authority
    expires_at: datetime | None
    model_keys: tuple[ModelKey, ...] = ()
    duration: timedelta | None = None
    """How long the grant lasts, if `expires_at` was counted from now."""
    carried: CarriedRights | None = None
    """The rights that the offer started from, before the approver's terms were applied."""
    in_bulk: bool = False
    """Whether the task is being approved along with others, without having been named."""
    script_texts: Mapping[str, str] | None = None
    """The masked texts of the scripts that it pins, by digest. None if it keeps the pins of the task's grant."""
    unpinned_scripts: tuple[str, ...] = ()
    """What the task's commands run that cannot be known beforehand, as it is written."""

    @property
    def scripts_digest(self) -> str:
        """A digest of the scripts that it pins, by which an approval can say which ones were reviewed."""
        return digest_scripts(self.authority.scripts)

    @property
    def keeps_pause(self) -> bool:
        """Whether the task stays paused even if it is approved with `enable`."""
        return self.in_bulk and self.task.paused_for is not None

    def only_narrows(self, shown: "Offer") -> bool:
        """Whether this differs from an offer for the same task only by having fewer rights or ignoring less."""
        mine, theirs = self.authority, shown.authority
        rest = replace(mine, permissions=theirs.permissions, ignored=theirs.ignored, denied=theirs.denied)
        return (
            set(list_rights(mine.permissions)) <= set(list_rights(theirs.permissions))
            and set(mine.ignored) <= set(theirs.ignored)
            and replace(self, authority=rest).fingerprint == shown.fingerprint
        )

    @property
    def fingerprint(self) -> str:
        """A digest of what the offer grants, by which a web form checks that it approves what it showed."""
        task, expiry = self.task, self.duration or self.expires_at
        shown = (
            task.id,
            task.revision.digest,
            task.revision.number,
            task.grant,
            self.authority,
            self.model_keys,
            expiry,
        )
        return hashlib.sha256(repr(shown).encode(errors="backslashreplace")).hexdigest()


def fingerprint_offers(offers: Iterable[Offer]) -> str:
    """Return one digest of what several offers grant."""
    return hashlib.sha256(" ".join(offer.fingerprint for offer in offers).encode()).hexdigest()


def describe_excess(person: Person, offer: Offer) -> str | None:
    """Say what the offer grants beyond the bounds that an admin set for the person, or return None if nothing."""
    definition = offer.task.definition
    if excess := person.list_beyond_bounds(offer.authority.permissions, definition.workspace, definition.repository):
        return f"{offer.task.name} asks for more than an admin has let you grant: {', '.join(excess)}."
    return None
