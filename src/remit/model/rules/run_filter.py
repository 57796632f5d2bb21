"""Which runs a list is to have, and the days that bound it."""

from datetime import UTC, date, datetime, time, timedelta, tzinfo

from remit.model.errors import BadInput
from remit.model.fast_dataclass import frozen
from remit.model.outcome import Status

FAILURES = tuple(status for status in Status if status.is_failure)


@frozen
class RunFilter:
    """Keeps the runs that have one of `statuses`, if any are given, and were due from `since` to before `until`."""

    statuses: tuple[Status, ...] = ()
    since: datetime | None = None
    until: datetime | None = None


ALL_RUNS = RunFilter()


def choose_statuses(status: Status | None, *, failed: bool) -> tuple[Status, ...]:
    """Return the statuses that are asked for by name, or as `failed`, which takes in denied and ambiguous."""
    if failed and status and not status.is_failure:
        raise BadInput(f"No run is both failed and {status}.")
    return (status,) if status else FAILURES if failed else ()


def get_day_bounds(day: date, zone: tzinfo | None) -> tuple[datetime, datetime]:
    """Return the first instant of a day and of the next, in a zone or else in this machine's."""
    start, end = (datetime.combine(each, time(), zone).astimezone(UTC) for each in (day, day + timedelta(days=1)))
    return start, end
