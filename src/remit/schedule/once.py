"""One-shot schedules, such as `once at 2027-03-01 09:00`."""

from dataclasses import dataclass
from datetime import datetime
from zoneinfo import ZoneInfo

from remit.model.errors import BadInput
from remit.schedule.base import SECOND, Schedule
from remit.schedule.clock import wall_time
from remit.schedule.instants import parse_date_and_time, to_instant
from remit.schedule.times import format_time


@dataclass(frozen=True, slots=True)
class OnceSchedule(Schedule):
    """A schedule with a single slot."""

    slot: datetime
    wall: datetime | None  # the local time as written, or None if it was written with an offset

    def fixed_time_in(self, start: datetime, end: datetime) -> datetime | None:
        return self.wall if self.wall and start <= self.wall < end else None

    def _next_after(self, instant: datetime) -> datetime | None:
        return self.slot if self.slot > instant else None

    def _count_slots(self, first: datetime, last: datetime) -> int:
        return 1


def parse_once(text: str, zone: ZoneInfo) -> OnceSchedule:
    """Parse the date and time that follow `once at`."""
    day, time_of_day = parse_date_and_time(text)
    if time_of_day is None:
        raise BadInput(f"Add a time of day, as in 'once at {day} 09:00'.")
    written = datetime.combine(day, time_of_day.replace(microsecond=0))
    if time_of_day.microsecond:
        written += SECOND  # slots are whole seconds, and must not come early
    slot = to_instant(written, zone)
    shown = wall_time(slot, zone) if written.tzinfo else written
    description = f"Once at {format_time(shown.time())} on {shown.date()}"
    return OnceSchedule(description, zone.key, slot, None if written.tzinfo else written)
