"""`every 15m`: elapsed time, counted from the Unix epoch so that the slots depend on the text alone."""

from dataclasses import dataclass
from datetime import datetime, timedelta

from remit.model.text.durations import parse_duration
from remit.schedule.base import CALENDAR_END, EPOCH, SECOND, Schedule

_UNITS = {"day": 86400, "hour": 3600, "minute": 60, "second": 1}


@dataclass(frozen=True, slots=True)
class Interval(Schedule):
    length: timedelta

    def _next_after(self, instant: datetime) -> datetime | None:
        elapsed = ((instant - EPOCH) // self.length + 1) * self.length
        return EPOCH + elapsed if elapsed < CALENDAR_END - EPOCH else None

    def _count(self, first: datetime, last: datetime) -> int:
        return (last - first) // self.length + 1


def parse_interval(duration: str, timezone: str) -> Interval:
    length = parse_duration(duration)
    return Interval(f"Every {_in_words(length)}", timezone, length)


def _in_words(length: timedelta) -> str:
    left, parts = length // SECOND, []
    for unit, seconds in _UNITS.items():
        count, left = divmod(left, seconds)
        if count:
            parts.append(f"{count} {unit}" if count == 1 else f"{count} {unit}s")
    words = " ".join(parts)
    if words == "1 day":
        return "24 hours"  # "Every day" would suggest a fixed local time
    return words.removeprefix("1 ") if len(parts) == 1 else words
