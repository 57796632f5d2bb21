"""Slots, worked out with none of Remit's code: by watching a zone's clock, as cron does."""

from bisect import bisect_right
from datetime import UTC, datetime, timedelta
from functools import cache
from typing import NamedTuple
from zoneinfo import ZoneInfo

from tests.simulation.machine import SECOND, instant, micros

HOUR = 3600 * SECOND
DAY = 24 * HOUR
MARGIN = 3 * DAY
"""How far the clock may be set from where it began, which keeps within the week that a key lasts."""
_QUARTER = timedelta(minutes=15)


class ClockChange(NamedTuple):
    """A zone, and a moment at which its clocks change."""

    zone: str
    change: int


SEASONS = [
    ClockChange("Europe/Berlin", micros(datetime(2030, 3, 31, 1, tzinfo=UTC))),
    ClockChange("Europe/Berlin", micros(datetime(2030, 10, 27, 1, tzinfo=UTC))),
    ClockChange("Australia/Lord_Howe", micros(datetime(2030, 4, 6, 15, tzinfo=UTC))),
    ClockChange("Australia/Lord_Howe", micros(datetime(2030, 10, 5, 15, 30, tzinfo=UTC))),
]
INTERVALS = {"every 5s": 5, "every 10s": 10, "every 15s": 15, "every 1m": 60}
WAITS = (3, 40)
"""The bounds of `next_run`, in seconds."""
PATTERNS = {  # its hours, its minutes, and whether they are fixed times
    "*/30 * * * *": (range(24), (0, 30), False),
    "*/15 2 * * *": ((2,), (0, 15, 30, 45), False),
    "@hourly": (range(24), (0,), False),
    "daily at 2:15": ((2,), (15,), True),
    "0,30 1-3 * * *": ((1, 2, 3), (0, 30), True),
}


def slots_of(schedule, clock_change):
    """In order, for some days either side of the change."""
    if schedule in INTERVALS:
        return range(0, clock_change.change + 10 * MARGIN, INTERVALS[schedule] * SECOND)
    if schedule in PATTERNS:
        return _watched(schedule, clock_change)
    return [micros(datetime.fromisoformat(schedule.removeprefix("once at ")))] if schedule else []


class ChosenSlots:
    """The slots of a task whose run has chosen the first: that one, and then those of its schedule."""

    def __init__(self, chosen, scheduled):
        self.chosen, self.scheduled, self._passed_over = chosen, scheduled, bisect_right(scheduled, chosen)

    def __len__(self):
        return 1 + len(self.scheduled) - self._passed_over

    def __getitem__(self, index):
        if isinstance(index, slice):
            return map(self.__getitem__, range(len(self))[index])
        return self.scheduled[self._passed_over + index - 1] if index else self.chosen


@cache
def _watched(schedule, clock_change):
    (hours, minutes, is_fixed), zone = PATTERNS[schedule], ZoneInfo(clock_change.zone)
    slots, furthest = [], None
    for time in range(clock_change.change - 2 * MARGIN, clock_change.change + 2 * MARGIN, HOUR // 4):
        shown = instant(time).astimezone(zone).replace(tzinfo=None)
        furthest = furthest or shown
        newly_reached = [furthest + _QUARTER * (n + 1) for n in range((shown - furthest) // _QUARTER)]
        if any(each.hour in hours and each.minute in minutes for each in (newly_reached if is_fixed else [shown])):
            slots.append(time)
        furthest = max(furthest, shown)
    return slots
