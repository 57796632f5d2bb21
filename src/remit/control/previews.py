"""Trying a schedule out."""

from remit.control.session import Session, needs
from remit.model.actor import Scope
from remit.schedule import Preview
from remit.schedule.upcoming import upcoming


@needs(Scope.READ)
def preview(
    session: Session, schedule: str, timezone: str | None = None, after: str | None = None, count: int = 5
) -> Preview:
    return upcoming(schedule, timezone, after, count, session.store.clock())
