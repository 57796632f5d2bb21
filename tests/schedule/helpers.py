"""Short ways to write a time in UTC, and to list a schedule's slots."""

from datetime import UTC, datetime

from hypothesis import settings

from remit.schedule import Schedule

seeded = settings(derandomize=True, database=None, deadline=None)


def utc(text: str) -> datetime:
    return datetime.fromisoformat(text).replace(tzinfo=UTC)


def slots(schedule: Schedule, after: datetime, until: datetime) -> list[datetime]:
    found = []
    while (slot := schedule.next_after(after)) and slot <= until:
        assert slot > after
        found.append(after := slot)
    return found
