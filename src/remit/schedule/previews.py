"""Lists a schedule's next slots, with a note wherever they may surprise, as when a clock change touches one."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

from remit.model.errors import BadInput
from remit.model.text.durations import format_duration
from remit.schedule.base import SECOND, Schedule
from remit.schedule.clock import ClockChange, changes_between, instants_showing, wall_time
from remit.schedule.interval import IntervalSchedule
from remit.schedule.jitter import JitteredSchedule
from remit.schedule.times import format_time

MAX_PREVIEW_TIMES = 1000


@dataclass(frozen=True, slots=True)
class Preview:
    """A schedule in words, its next slots, and notes on any that may surprise."""

    description: str
    timezone: str
    times: tuple[datetime, ...]
    notes: tuple[str, ...]


def preview(schedule: Schedule, after: datetime, count: int = 5) -> Preview:
    """Return a preview of the next `count` slots after `after`, or of as many as are left."""
    if not 1 <= count <= MAX_PREVIEW_TIMES:
        raise BadInput(f"A preview lists from 1 to {MAX_PREVIEW_TIMES} times, not {count}.")
    times: list[datetime] = []
    while len(times) < count and (slot := schedule.next_after(times[-1] if times else after)):
        times.append(slot)
    if isinstance(schedule, JitteredSchedule):
        plain_times = list(map(schedule.find_plain_slot, times))
        notes = (*_jitter_note(times, plain_times), *_list_notes(schedule.plain, plain_times))
    else:
        notes = _list_notes(schedule, times)
    return Preview(schedule.description, schedule.timezone, tuple(times), notes)


def _list_notes(schedule: Schedule, times: list[datetime]) -> tuple[str, ...]:
    return (*schedule.notes, *_whole_days_note(schedule), *_clock_change_notes(schedule, times))


def _jitter_note(times: list[datetime], plain_times: list[datetime]) -> list[str]:
    delays = {time - plain for time, plain in zip(times, plain_times, strict=True)}
    if not delays:
        return []
    shorter = ", or less where that would reach the next slot" if len(delays) > 1 else ""
    return [f"These times include this task's jitter, which is {format_duration(max(delays))} each time{shorter}."]


def _whole_days_note(schedule: Schedule) -> list[str]:
    if not isinstance(schedule, IntervalSchedule) or schedule.start or schedule.length % timedelta(days=1):
        return []
    weeks, odd_days = divmod(schedule.length.days, 7)
    if odd_days:
        calendar_form = "daily" if schedule.length.days == 1 else f"every {schedule.length.days} days"
    else:
        calendar_form = "every monday" if weeks == 1 else f"every {weeks} weeks on monday"
    return [
        f"It counts from midnight UTC on Thursday 1 January 1970. For a {'' if odd_days else 'day and a '}local time, "
        f"write such as '{calendar_form} at 9:00'."
    ]


def _clock_change_notes(schedule: Schedule, times: list[datetime]) -> tuple[str, ...]:
    """Return one note for each clock change that touches the slots, however many it touches."""
    zone = ZoneInfo(schedule.timezone)
    touched: dict[ClockChange, set[datetime]] = {}
    for slot in times:
        wall = wall_time(slot, zone)
        instants = instants_showing(wall, zone)
        start, end = instants if len(instants) == 2 else (slot - SECOND, slot)
        for change in changes_between(start, end, zone):
            if len(instants) == 2:
                touched.setdefault(change, set()).add(wall)
            elif skipped := schedule.fixed_time_in(change.old, change.new):
                touched[change] = {skipped}
    return tuple(
        _gap_note(change, min(walls)) if change.new > change.old else _repeat_note(schedule, change, sorted(walls))
        for change, walls in touched.items()
    )


def _gap_note(change: ClockChange, skipped: datetime) -> str:
    day = skipped.date()
    resumed = format_time(change.new.time()) + ("" if change.new.date() == day else f" on {change.new.date()}")
    return (
        f"On {day} the clocks go forward from {format_time(change.old.time())} to {resumed} and skip "
        f"{format_time(skipped.time())}, so it runs right after the gap, at {resumed}."
    )


def _repeat_note(schedule: Schedule, change: ClockChange, walls: list[datetime]) -> str:
    earliest, latest = format_time(walls[0].time()), format_time(walls[-1].time())
    repeated = earliest if len(walls) == 1 else f"each time from {earliest} to {latest}"
    if schedule.fixed_time_in(change.new, change.old):
        result = "It runs once, the first time."
    else:
        result = "The schedule follows real time: tell the two passes apart by their offset from UTC."
    return (
        f"On {walls[0].date()} the clocks go back from {format_time(change.old.time())} to "
        f"{format_time(change.new.time())}, so {repeated} comes twice. {result}"
    )
