"""Parses dates and instants as people write them, always with the year first."""

import re
from datetime import UTC, date, datetime, time, timedelta, timezone
from zoneinfo import ZoneInfo

from remit.model.errors import BadInput
from remit.schedule.base import CALENDAR_END, EPOCH
from remit.schedule.clock import instant_reaching
from remit.schedule.times import parse_time
from remit.schedule.zones import resolve_timezone

_LONGEST_TEXT = 80
_DATE_AND_TIME = re.compile(
    r"(?:(?P<date>[0-9]{4}-[0-9]{1,2}-[0-9]{1,2})|(?P<compact>[0-9]{8}))"
    r"(?:(?:,? at |, ?| |t)(?P<time>.+?) ?(?P<offset>z|utc|[+-][0-9]{2}(?::?[0-9]{2})?)?)?"
)
_YEAR_LAST = re.compile(r"[0-9]{1,2}[/.-][0-9]{1,2}[/.-][0-9]{2,4}\b")


def parse_instant(text: str, timezone: str) -> datetime:
    """Read RFC 3339, or a date or a local time in `timezone`. A date alone means its first moment."""
    zone = ZoneInfo(resolve_timezone(timezone))
    day, time_of_day = parse_date_and_time(" ".join(text.lower().split()))
    return to_instant(datetime.combine(day, time_of_day or time()), zone)


def parse_date_and_time(text: str) -> tuple[date, time | None]:
    """Parse a date and any time from lower-case, single-spaced text.

    The time has a tzinfo only if an offset was written.
    """
    if year_last := _YEAR_LAST.match(text):
        raise BadInput(
            f"The date {year_last[0]!r} is ambiguous: some write the day first and some the month. "
            "Write it as YYYY-MM-DD, such as 2027-03-01."
        )
    match = _DATE_AND_TIME.fullmatch(text) if len(text) <= _LONGEST_TEXT else None
    if not match:
        raise BadInput(
            f"{text[:_LONGEST_TEXT]!r} is not a date and time. Write one such as 2027-03-01 09:00 or 2027-03-01T08:00Z."
        )
    day = _parse_date(match["date"] or match["compact"])
    if not match["time"]:
        return day, None
    return day, parse_time(match["time"]).replace(tzinfo=_parse_offset(match["offset"]) if match["offset"] else None)


def to_instant(written: datetime, zone: ZoneInfo) -> datetime:
    """Convert a datetime to UTC. One without an offset means when the clocks of `zone` first reach or skip it."""
    if written.tzinfo:
        instant = written.astimezone(UTC)
    else:
        instant = instant_reaching(written.replace(microsecond=0), zone).replace(microsecond=written.microsecond)
    if instant >= CALENDAR_END:
        raise _out_of_range_error(written.year)
    return instant


def _parse_date(text: str) -> date:
    try:
        day = date(*map(int, text.split("-"))) if "-" in text else date.fromisoformat(text)
    except ValueError:
        raise BadInput(f"There is no such date as {text}. Write a real one as YYYY-MM-DD.") from None
    if not EPOCH.year <= day.year < CALENDAR_END.year:
        raise _out_of_range_error(day.year)
    return day


def _parse_offset(text: str) -> timezone:
    if text in ("z", "utc"):
        return UTC
    hours, minutes = int(text[1:3]), int(text[3:].lstrip(":") or 0)
    if hours > 23 or minutes > 59:
        raise BadInput(f"{text!r} is not an offset from UTC. Write one such as +02:00, or Z.")
    return timezone(timedelta(hours=hours, minutes=minutes) * (-1 if text[0] == "-" else 1))


def _out_of_range_error(year: int) -> BadInput:
    return BadInput(f"That time in {year} is out of range. Give one from {EPOCH.year} to {CALENDAR_END.year - 1}.")
