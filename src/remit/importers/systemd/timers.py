"""Converts a timer's settings: when it fires, its random delay, and whether it makes up for downtime."""

from datetime import UTC, datetime

from remit.importers.job import SourceJob, UnusableJob
from remit.importers.systemd.calendar_events import parse_calendar_event
from remit.importers.systemd.calendar_schedules import TimerSchedule, convert_events
from remit.importers.systemd.syntax import parse_milliseconds
from remit.importers.systemd.units import SystemdUnit
from remit.importers.work import format_milliseconds
from remit.model.errors import BadInput
from remit.schedule import local_timezone

_MAX_EVENTS = 50
_AFTER_START = ("OnBootSec", "OnStartupSec", "OnActiveSec")
_PERSISTENT_GRACE = "366d"


def read_schedules(job: SourceJob, timer: SystemdUnit) -> list[TimerSchedule]:
    """Return the timer's schedules, of which there is at least one, and set the job's other keys about time."""
    timer.ignore("AccuracySec", "RemainAfterElapse", "FixedRandomDelay", "Persistent")
    if events := timer.values("OnCalendar"):
        with timer.reading("OnCalendar"):
            if len(events) > _MAX_EVENTS:
                raise BadInput(f"is given more than {_MAX_EVENTS} times.")
            parsed = [parse_calendar_event(timer.expand("OnCalendar", event)) for event in events]
            schedules = convert_events(parsed, local_timezone(), datetime.now(UTC))
        job.keys |= {"grace": _PERSISTENT_GRACE} if timer.is_on("Persistent") else {}
    else:
        schedules = [_read_monotonic(job, timer)]
    if delay := timer.milliseconds("RandomizedDelaySec"):
        job.keys["jitter"] = format_milliseconds(delay)
        if not timer.is_on("FixedRandomDelay"):
            job.note(timer.place_of("RandomizedDelaySec"), "the delay is now the same for each run.")
    return schedules


def _read_monotonic(job: SourceJob, timer: SystemdUnit) -> TimerSchedule:
    """Return the schedule of a timer that counts from boot, or from its service's last run."""
    if interval := _shortest_span(timer, "OnUnitActiveSec"):
        place = timer.place_of("OnUnitActiveSec")
        job.note(place, "the interval is kept, but it counts from midnight UTC, 1970, and not from the last run.")
        return TimerSchedule(f"every {format_milliseconds(interval)}")
    if pause := _shortest_span(timer, "OnUnitInactiveSec"):
        reason = "it waited from the end of each run, and an interval counts from the start and would run more often"
        return TimerSchedule(f"every {format_milliseconds(pause)}", hold_reason=reason)
    if [span for key in _AFTER_START for span in timer.values(key)]:
        return TimerSchedule("", hold_reason="it ran once after each start (a start-up script can call `remit run`)")
    if timer.is_on("OnClockChange") or timer.is_on("OnTimezoneChange"):
        return TimerSchedule("", hold_reason="it ran only when the clock or the time zone was changed")
    raise UnusableJob(timer.name, "names no time. Give its [Timer] section an OnCalendar=.")


def _shortest_span(timer: SystemdUnit, key: str) -> int:
    """Return the shortest of a setting's time spans in milliseconds, or 0 if it has none."""
    with timer.reading(key):
        return min(filter(None, (parse_milliseconds(timer.expand(key, span)) for span in timer.values(key))), default=0)
