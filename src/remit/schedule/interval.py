"""Interval schedules, such as `every 15m`."""

from dataclasses import dataclass
from datetime import datetime, timedelta

from remit.model.text.durations import parse_duration
from remit.schedule.base import CALENDAR_END, EPOCH, SECOND, Schedule

_UNIT_SECONDS = {"day": 86400, "hour": 3600, "minute": 60, "second": 1}


@dataclass(frozen=True, slots=True)
class IntervalSchedule(Schedule):
    """A schedule with a slot at each multiple of `length` from its `start`, or else from the Unix epoch.

    So its slots depend on its text alone.
    """

    length: timedelta
    start: datetime | None = None

    def _next_after(self, instant: datetime) -> datetime | None:
        if self.start and instant < self.start:
            return self.start
        origin = self.start or EPOCH
        elapsed = ((instant - origin) // self.length + 1) * self.length
        return origin + elapsed if elapsed < CALENDAR_END - origin else None

    def _count_slots(self, first: datetime, last: datetime) -> int:
        return (last - first) // self.length + 1


def parse_interval(duration: str, timezone: str) -> IntervalSchedule:
    length = parse_duration(duration)
    return IntervalSchedule(f"Every {describe_length(length)}", timezone, length)


def describe_length(length: timedelta) -> str:
    remaining, parts = length // SECOND, []
    for unit, seconds in _UNIT_SECONDS.items():
        count, remaining = divmod(remaining, seconds)
        if count:
            parts.append(f"{count} {unit}" if count == 1 else f"{count} {unit}s")
    words = " ".join(parts)
    if words == "1 day":
        return "24 hours"  # "Every day" would suggest a fixed local time
    return words.removeprefix("1 ") if len(parts) == 1 else words
