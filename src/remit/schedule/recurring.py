"""Recurring schedules: a pattern of wall times in a zone, under Debian cron's two rules for clock changes."""

from dataclasses import dataclass
from datetime import datetime
from zoneinfo import ZoneInfo

from remit.schedule.base import SECOND, Schedule
from remit.schedule.clock import (
    changes_between,
    earliest_wall_time_from,
    instant_reaching,
    instants_showing,
    wall_time,
)
from remit.schedule.pattern import WallTimePattern


@dataclass(frozen=True, slots=True)
class FixedTimeSchedule(Schedule):
    """A schedule that names its times of day. Each runs once, when the clocks first reach it or jump over it."""

    pattern: WallTimePattern
    zone: ZoneInfo

    def fixed_time_in(self, start: datetime, end: datetime) -> datetime | None:
        wall = next(self.pattern.times_after(start - SECOND), end)
        return wall if wall < end else None

    def _next_after(self, instant: datetime) -> datetime | None:
        for wall in self.pattern.times_after(wall_time(instant, self.zone)):
            if (slot := instant_reaching(wall, self.zone)) > instant:
                return slot
        return None

    def _count_slots(self, first: datetime, last: datetime) -> int:
        # The clocks pass each wall time once, so count those, then merge the ones that share the end of a gap.
        total = 1 + self.pattern.count(wall_time(first, self.zone) + SECOND, wall_time(last, self.zone) + SECOND)
        for change in changes_between(first, last, self.zone):
            total -= max(0, self.pattern.count(change.old, change.new + SECOND) - 1)
        return total


@dataclass(frozen=True, slots=True)
class WildcardSchedule(Schedule):
    """A cron schedule whose minute or hour starts with `*`, which follows real time through clock changes.

    It runs whenever the clocks show a matching time: never in a gap, and in both passes of a repeated hour.
    """

    pattern: WallTimePattern
    zone: ZoneInfo

    def _next_after(self, instant: datetime) -> datetime | None:
        candidates: list[datetime] = []
        for wall in self.pattern.times_after(earliest_wall_time_from(instant, self.zone)):
            occurrences = instants_showing(wall, self.zone)
            candidates += (occurrence for occurrence in occurrences if occurrence > instant)
            # A second pass can be overtaken by a later wall time's first pass; a first pass cannot.
            if occurrences and occurrences[0] > instant:
                break
        return min(candidates, default=None)

    def _count_slots(self, first: datetime, last: datetime) -> int:
        total, start = 0, wall_time(first, self.zone)
        for change in changes_between(first, last, self.zone):
            total += self.pattern.count(start, change.old)
            start = change.new
        return total + self.pattern.count(start, wall_time(last, self.zone) + SECOND)
