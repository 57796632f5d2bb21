"""Parses systemd's calendar events, the values of `OnCalendar=`, into the sets of times and dates that they name."""

import re
from dataclasses import dataclass
from datetime import UTC, datetime

from remit.importers.day_fields import ALL_WEEKDAYS
from remit.model.errors import BadInput
from remit.schedule.cronfields import WEEKDAYS
from remit.schedule.zones import resolve_timezone

FIRST_YEAR, LAST_YEAR = 1970, 2199

_SHORTHANDS = {
    "minutely": "*:*",
    "hourly": "*:0",
    "daily": "0:0",
    "weekly": "mon",
    "monthly": "*-1",
    "quarterly": "1/3-1",
    **dict.fromkeys(("yearly", "annually", "anually"), "1-1"),
    **dict.fromkeys(("semiannually", "semi-annually", "biannually", "bi-annually"), "1,7-1"),
}
_WEEKDAY_NUMBERS = {name: number or 7 for number, day in enumerate(WEEKDAYS) for name in (day, day[:3])}
_EVENT = re.compile(
    r"(?:(?P<weekdays>[a-z][a-z,.-]*+)(?: |$))?"
    r"(?:(?:(?P<years>[0-9*,./]++)-)?(?P<months>[0-9*,./]++)(?P<direction>[-~])(?P<days>[0-9*,./]++)(?: |$))?"
    r"(?:(?P<hours>[0-9*,./]++):(?P<minutes>[0-9*,./]++)(?::(?P<seconds>[0-9*,./]++))?)?"
)
_TERM = re.compile(r"([0-9]{1,4})(?:\.\.([0-9]{1,4}))?(?:/([0-9]{1,4}))?")
_LONGEST_TEXT = 500


@dataclass(frozen=True)
class CalendarEvent:
    """The wall times that match all of these sets, in one zone."""

    weekdays: frozenset[int]
    """Sunday is 0."""
    years: frozenset[int]
    months: frozenset[int]
    days: frozenset[int]
    """A negative day counts from the month's end."""
    times: frozenset[int]
    """In minutes since midnight."""
    seconds: frozenset[int]
    zone: str
    """An IANA name, or empty for the machine's zone."""


def parse_calendar_event(written: str) -> CalendarEvent:
    """Parse an event as systemd.time(7) describes it, or raise BadInput. Fractions of a second are dropped."""
    *words, last = written.split() or [""]
    has_zone = bool(words) and last[:1].isalpha() and last.lower() not in _SHORTHANDS
    zone = resolve_timezone(last) if has_zone else ""
    text = " ".join(words if has_zone else [*words, last]).lower()
    if re.fullmatch(r"@[0-9]{1,10}", text):
        text, zone = f"{datetime.fromtimestamp(int(text[1:]), UTC):%Y-%m-%d %H:%M:%S}", "UTC"
    try:
        if not (0 < len(text) <= _LONGEST_TEXT and (match := _EVENT.fullmatch(_SHORTHANDS.get(text, text)))):
            raise ValueError
        hours, minutes = _parse_values(match["hours"] or "0", 0, 23), _parse_values(match["minutes"] or "0", 0, 59)
        years = re.sub(r"(?<![0-9/])[0-9]{1,2}(?![0-9])", _add_century, match["years"] or "*")
        is_from_end = match["direction"] == "~" and match["days"] != "*"
        return CalendarEvent(
            _parse_weekdays(match["weekdays"]) if match["weekdays"] else ALL_WEEKDAYS,
            _parse_values(years, FIRST_YEAR, LAST_YEAR),
            _parse_values(match["months"] or "*", 1, 12),
            _parse_days_from_end(match["days"]) if is_from_end else _parse_values(match["days"] or "*", 1, 31),
            frozenset(60 * hour + minute for hour in hours for minute in minutes),
            _parse_values(re.sub(r"(?<=[0-9])\.[0-9]+", "", match["seconds"] or "0"), 0, 59),
            zone,
        )
    except (ValueError, KeyError):
        raise BadInput(f"{written[:80]!r} is not a calendar event. Check it with: systemd-analyze calendar") from None


def _add_century(year: re.Match[str]) -> str:
    return str(int(year[0]) + (2000 if int(year[0]) < 70 else 1900))


def _parse_weekdays(text: str) -> frozenset[int]:
    weekdays: set[int] = set()
    for term in text.removesuffix(",").split(","):
        numbers = [_WEEKDAY_NUMBERS[name] for name in re.split(r"\.\.|-", term, maxsplit=1)]
        if numbers[0] > numbers[-1]:
            raise ValueError
        weekdays.update(number % 7 for number in range(numbers[0], numbers[-1] + 1))
    return frozenset(weekdays)


def _parse_values(text: str, low: int, high: int, *, repeats_down: bool = False) -> frozenset[int]:
    """Parse `*`, or a list of values and ranges that may each repeat. Raise ValueError if systemd would refuse it."""
    if text == "*":
        return frozenset(range(low, high + 1))
    values: set[int] = set()
    for term in text.split(","):
        if not (match := _TERM.fullmatch(term)):
            raise ValueError
        start, step = int(match[1]), int(match[3] or 1)
        if match[2]:
            chosen = range(start, int(match[2]) + 1, step)
        elif match[3]:
            chosen = range(start, low - 1, -step) if repeats_down else range(start, high + 1, step)
        else:
            chosen = range(start, start + 1)
        never_repeats = match[3] and not match[2] and len(chosen) == 1
        if not chosen or never_repeats or min(chosen) < low or max(chosen) > high:
            raise ValueError
        values.update(chosen)
    return frozenset(values)


def _parse_days_from_end(text: str) -> frozenset[int]:
    return frozenset(-day for day in _parse_values(text, 1, 28, repeats_down=True))
