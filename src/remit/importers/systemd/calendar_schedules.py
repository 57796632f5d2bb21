"""Converts a timer's calendar events into Remit's schedules, which together name each of the events' times once."""

from calendar import monthrange
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from datetime import UTC, date, datetime, timedelta
from functools import lru_cache
from itertools import combinations
from zoneinfo import ZoneInfo

from remit.importers.day_fields import ALL_DAYS, ALL_WEEKDAYS, format_day_fields, format_values, format_weekdays
from remit.importers.systemd.calendar_events import LAST_YEAR, CalendarEvent
from remit.model.errors import BadInput
from remit.schedule.clock import ClockChange, changes_between
from remit.schedule.cronfields import MONTH
from remit.schedule.words import format_ordinal

MAX_SCHEDULES = 24

_SETS = ("times", "weekdays", "months", "days", "years")
_MINUTES_A_DAY = 24 * 60
_MAX_LISTED_TIMES = 24
_LEAP_YEAR, _COMMON_YEAR = 2024, 2023


@dataclass
class TimerSchedule:
    """One schedule for some of a timer's times."""

    text: str
    """The schedule, or empty if there is none for these times."""
    zone: str = ""
    """An IANA name, or empty for the machine's zone."""
    hold_reason: str = ""
    """Why the task must not start by itself, if it must not."""
    notes: list[str] = field(default_factory=list)


def convert_events(events: list[CalendarEvent], local_zone: str, now: datetime) -> list[TimerSchedule]:
    """Return the fewest schedules found for the events. Raise BadInput if they need too many."""
    events = _merge([_simplify(event, local_zone, now.year) for event in events])
    if len(events) == 2 and (either := _convert_either_day(events, local_zone, now)):
        return [either]
    schedules: list[TimerSchedule] = []
    covered: list[CalendarEvent] = []
    for event in sorted(events, key=lambda event: LAST_YEAR not in event.years):
        parts = [event]
        for earlier in covered:
            parts = [rest for part in parts for rest in _subtract(part, earlier)]
            _check_count(len(parts))
        for part in filter(_has_dates, parts):
            converted = list(_convert(part, local_zone, now))
            if any(_may_coincide(part, earlier) for earlier in covered):
                reason = "some of these times may be another OnCalendar='s too, and would then run twice"
                converted = [replace(each, hold_reason=each.hold_reason or reason) for each in converted]
            schedules += converted
            if not any(each.hold_reason for each in converted):
                covered.append(part)
        _check_count(len(schedules))
    return schedules or [TimerSchedule("", hold_reason="its calendar names no date that exists")]


def _check_count(count: int) -> None:
    if count > MAX_SCHEDULES:
        raise BadInput(f"its times need more than {MAX_SCHEDULES} schedules.")


def _simplify(event: CalendarEvent, local_zone: str, this_year: int) -> CalendarEvent:
    """Rewrite an event so that equal times have equal sets."""
    coming = frozenset(range(this_year, LAST_YEAR + 1))
    lengths = {monthrange(year, month)[1] for year in (_LEAP_YEAR, _COMMON_YEAR) for month in event.months}
    days = event.days
    if len(lengths) == 1 and days != frozenset(range(-7, 0)):
        days = frozenset(day if day > 0 else max(lengths) + 1 + day for day in days)
    zone = "" if event.zone == local_zone else event.zone
    return replace(event, years=coming if event.years >= coming else event.years, days=days, zone=zone)


def _merge(events: list[CalendarEvent]) -> list[CalendarEvent]:
    """Join the events that differ in only one of their sets, where a schedule can say the result."""
    for first, second in combinations(events, 2):
        differing = [name for name in _SETS if getattr(first, name) != getattr(second, name)]
        if len(differing) <= 1 and (first.seconds, first.zone) == (second.seconds, second.zone):
            joined = replace(first, **{name: getattr(first, name) | getattr(second, name) for name in differing})
            has_schedule = LAST_YEAR in first.years & second.years and (_day_fields(joined) or _can_list_times(joined))
            if has_schedule or not differing:
                return _merge([joined if event is first else event for event in events if event is not second])
    return events


def _subtract(event: CalendarEvent, other: CalendarEvent) -> Iterator[CalendarEvent]:
    """Yield events that hold those of `event`'s times that are not `other`'s, as far as their sets show that."""
    is_comparable = (event.zone, event.seconds) == (other.zone, other.seconds)
    if not is_comparable or not all(getattr(event, name) & getattr(other, name) for name in _SETS):
        yield event
        return
    for name in _SETS:
        if outside := getattr(event, name) - getattr(other, name):
            yield replace(event, **{name: outside})
        event = replace(event, **{name: getattr(event, name) & getattr(other, name)})


def _may_coincide(event: CalendarEvent, other: CalendarEvent) -> bool:
    """Whether two events share a time although their sets do not show it, as the last day and the 31st do."""
    if event.zone != other.zone:  # zones differ by whole quarters of an hour
        return bool({time % 15 for time in event.times} & {time % 15 for time in other.times})
    if not all(getattr(event, name) & getattr(other, name) for name in _SETS if name != "days"):
        return False
    return any(_days_of(event, length) & _days_of(other, length) for length in range(28, 32))


def _days_of(event: CalendarEvent, month_length: int) -> set[int]:
    return {day if day > 0 else month_length + 1 + day for day in event.days if day <= month_length}


def _has_dates(event: CalendarEvent) -> bool:
    return any(_days_of(event, monthrange(_LEAP_YEAR, month)[1]) for month in event.months)


def _falls_on(event: CalendarEvent, day: date) -> bool:
    is_in_month = day.month in event.months and day.day in _days_of(event, monthrange(day.year, day.month)[1])
    return is_in_month and day.isoweekday() % 7 in event.weekdays


def _day_fields(event: CalendarEvent) -> tuple[str, str] | None:
    return format_day_fields(event.days, event.weekdays)


def _convert_either_day(events: list[CalendarEvent], local_zone: str, now: datetime) -> TimerSchedule | None:
    """Return one schedule for an event on some weekdays and one on some days of the month, as cron can give."""
    weekly, monthly = sorted(events, key=lambda event: event.days != ALL_DAYS)
    if replace(weekly, days=monthly.days, weekdays=ALL_WEEKDAYS) != monthly or weekly.days != ALL_DAYS:
        return None
    schedule, *others = _convert(monthly, local_zone, now)
    if others or not _has_dates(monthly) or not schedule.text.endswith(" *") or schedule.hold_reason:
        return None
    return replace(schedule, text=schedule.text.removesuffix("*") + format_weekdays(weekly.weekdays))


def _convert(event: CalendarEvent, local_zone: str, now: datetime) -> Iterator[TimerSchedule]:
    """Yield the schedules for one event: several if its times of day do not fit into one."""

    def held(reason: str) -> TimerSchedule:
        return TimerSchedule("", event.zone, reason)

    second, step, day_fields = min(event.seconds), 60 // len(event.seconds), _day_fields(event)
    if not event.years >= set(range(now.year, LAST_YEAR + 1)):
        once = _format_once(event)
        yield TimerSchedule(once, event.zone) if once else held("it ran only in certain years")
    elif not (day_fields or _can_list_times(event)):
        if event.weekdays == ALL_WEEKDAYS:
            yield held("its days count back from the end of the month, with too many times in each")
        else:
            yield held("it needs both the day of the month and the weekday to match")
    elif len(event.seconds) > 1:
        is_always = len(event.times) == _MINUTES_A_DAY and len(event.months) == 12 and day_fields == ("*", "*")
        if is_always and event.seconds == set(range(0, 60, step)) and 60 % step == 0:
            yield TimerSchedule(f"every {step}s", event.zone)
        else:
            yield held("its calendar names several seconds of a minute")
    else:
        changes = _list_clock_changes(event.zone or local_zone, now.date())
        notes = [f"it started at second {second} of the minute, and now starts at second 0."] if second else []
        if any(_gains_a_run(event, change) for change in changes):
            notes.append("systemd skips a time that the clocks jump over, and Remit runs it right after the jump.")
        for text in _format_recurring(event, day_fields, has_clock_changes=bool(changes)):
            yield TimerSchedule(text, event.zone, notes=notes)


def _format_once(event: CalendarEvent) -> str | None:
    """Return the schedule for an event that names a single moment."""
    sets = (event.years, event.months, event.days, event.times, event.seconds)
    if any(len(values) > 1 for values in sets):
        return None
    year, month, _, time, second = map(min, sets)
    days = _days_of(event, monthrange(year, month)[1])
    if not days or not _falls_on(event, day := date(year, month, min(days))):
        return None
    return f"once at {day} {time // 60:02}:{time % 60:02}" + (f":{second:02}" if second else "")


def _format_recurring(
    event: CalendarEvent, day_fields: tuple[str, str] | None, *, has_clock_changes: bool
) -> list[str]:
    minutes_by_hour, hours_by_minutes = defaultdict(set), defaultdict(set)
    for time in sorted(event.times):
        minutes_by_hour[time // 60].add(time % 60)
    for hour, minutes in minutes_by_hour.items():
        hours_by_minutes[frozenset(minutes)].add(hour)
    if not day_fields or (len(hours_by_minutes) > 1 and _can_list_times(event)):
        times = ",".join(f"{time // 60:02}:{time % 60:02}" for time in sorted(event.times))
        return [f"{_format_days_in_words(event)} at {times}"]
    # systemd runs once in an hour that the clocks repeat, and a schedule that starts with * would run twice.
    star = not has_clock_changes
    dates = f"{day_fields[0]} {format_values(event.months, 1, 12)} {day_fields[1]}"
    return [
        f"{format_values(minutes, 0, 59, star=star)} {format_values(hours, 0, 23, star=star)} {dates}"
        for minutes, hours in hours_by_minutes.items()
    ]


def _can_list_times(event: CalendarEvent) -> bool:
    """Whether an event can be written as a phrase, which unlike cron can list any times of day."""
    has_one_kind_of_day = event.days >= ALL_DAYS or event.weekdays == ALL_WEEKDAYS
    return has_one_kind_of_day and len(event.times) <= _MAX_LISTED_TIMES


def _format_days_in_words(event: CalendarEvent) -> str:
    """Return an event's dates as the start of a phrase, such as `mon-fri` or `monthly on 1,last in jan`."""
    months = "" if len(event.months) == 12 else " in " + ",".join(MONTH.names[n - 1][:3] for n in sorted(event.months))
    if event.days >= ALL_DAYS:
        return ("daily" if event.weekdays == ALL_WEEKDAYS else format_weekdays(event.weekdays)) + months
    from_start = [str(day) for day in sorted(event.days) if day > 0]
    from_end = ["last" if day == -1 else f"{format_ordinal(-day)} last day" for day in sorted(event.days) if day < 0]
    return f"monthly on {','.join(from_start + from_end)}{months}"


@lru_cache(maxsize=64)
def _list_clock_changes(zone: str, today: date) -> list[ClockChange]:
    """Return a zone's clock changes in the coming year."""
    start = datetime(today.year, today.month, today.day, tzinfo=UTC)
    return list(changes_between(start, start + timedelta(days=366), ZoneInfo(zone)))


def _gains_a_run(event: CalendarEvent, change: ClockChange) -> bool:
    """Whether the clocks jump over one of the event's times, to a time that is not one of them."""
    old, new = (60 * wall.hour + wall.minute for wall in (change.old, change.new))
    return new not in event.times and _falls_on(event, change.old) and not event.times.isdisjoint(range(old, new))
