"""Converts between instants and wall times, and finds a zone's clock changes.

A wall time is a naive datetime, as the zone's clocks show it. When the clocks go forward they skip a gap of wall times,
and when they go back they repeat some.
"""

from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

from remit.schedule.base import SECOND

# zoneinfo does not list a zone's changes, so they are found by probing. No zone changes twice in a day.
_PROBE_STEP = timedelta(days=1)


@dataclass(frozen=True, slots=True)
class ClockChange:
    """A change of a zone's offset: at the instant `at`, the clocks leave the wall time `old` and show `new`."""

    at: datetime
    old: datetime
    new: datetime


def wall_time(instant: datetime, zone: ZoneInfo) -> datetime:
    return instant.astimezone(zone).replace(tzinfo=None, fold=0)


def instants_showing(wall: datetime, zone: ZoneInfo) -> tuple[datetime, ...]:
    """Return when the clocks show `wall`, in order: never in a gap, twice in a repeated hour, otherwise once."""
    by_old_offset, by_new_offset = _instants_by_both_offsets(wall, zone)
    if by_old_offset == by_new_offset:
        return (by_old_offset,)
    return (by_old_offset, by_new_offset) if by_old_offset < by_new_offset else ()


def instant_reaching(wall: datetime, zone: ZoneInfo) -> datetime:
    """Return the instant when the clocks first show `wall`, or jump over it."""
    by_old_offset, by_new_offset = _instants_by_both_offsets(wall, zone)
    if by_old_offset <= by_new_offset:
        return by_old_offset
    return next(changes_between(by_new_offset, by_old_offset, zone)).at


def earliest_wall_time_from(instant: datetime, zone: ZoneInfo) -> datetime:
    """Return a wall time that the clocks never fall behind after `instant`, even if they are about to go back."""
    wall = wall_time(instant, zone)
    return wall - (_instants_by_both_offsets(wall, zone)[1] - instant)


def changes_between(start: datetime, end: datetime, zone: ZoneInfo) -> Iterator[ClockChange]:
    """Yield the clock changes in (start, end], both on whole seconds."""
    offset = start.astimezone(zone).utcoffset()
    while start < end:
        probe = min(start + _PROBE_STEP, end)
        if (probed := probe.astimezone(zone).utcoffset()) != offset:
            yield _find_change(start, probe, zone)
        start, offset = probe, probed


def _find_change(start: datetime, end: datetime, zone: ZoneInfo) -> ClockChange:
    """Find the one clock change in (start, end], by a binary search."""
    offset = start.astimezone(zone).utcoffset()

    def has_changed(seconds: int) -> bool:
        return (start + seconds * SECOND).astimezone(zone).utcoffset() != offset

    at = start + bisect_left(range((end - start) // SECOND), True, key=has_changed) * SECOND
    return ClockChange(at, wall_time(at - SECOND, zone) + SECOND, wall_time(at, zone))


def _instants_by_both_offsets(wall: datetime, zone: ZoneInfo) -> tuple[datetime, datetime]:
    """Return `wall` as an instant by the offset before a clock change, and by the one after.

    The two differ only if the change skips or repeats `wall`.
    """
    return wall.replace(tzinfo=zone, fold=0).astimezone(UTC), wall.replace(tzinfo=zone, fold=1).astimezone(UTC)
